//! Decides which requests an allowed host may receive. Nothing here uses the network.

use hedgerow_formats::{HostPattern, pattern};
use http::Method;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::addresses::AddressClass;
use crate::registries::RegistryCredential;

/// Whose code a command runs, which decides the requests and secrets that it is allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CodeTrust {
    DefaultBranch,
    /// Code from an agent or another branch, or a dependency that such code selected.
    #[default]
    Change,
}

/// Why a host is allowed.
#[derive(Clone, Debug)]
pub(crate) enum AllowReason {
    /// It is a registry, whose index is at this URL.
    Registry(Url),
    /// A registry's index names it as a download host. Cargo also sends its credential there.
    Files(Option<RegistryCredential>),
    Forge,
    /// `sandbox.allow_hosts`.
    Listed,
    /// An allowed host redirected to this URL. No other URL on the host is allowed.
    Redirect(Url),
}

#[derive(Clone, Debug)]
pub(crate) struct HostRule {
    pub host: HostPattern,
    pub reason: AllowReason,
    pub addresses: AddressClass,
}

impl HostRule {
    pub(crate) fn new(url: &Url, reason: AllowReason, addresses: AddressClass) -> Option<Self> {
        Some(Self { host: HostPattern::of(url)?, reason, addresses })
    }

    pub(crate) fn listed(host: HostPattern) -> Self {
        let addresses = if host.is_wildcard() { AddressClass::Public } else { AddressClass::Any };
        Self { host, reason: AllowReason::Listed, addresses }
    }

    /// The rule for a URL that this rule's host named in an index or a redirect.
    pub(crate) fn for_target(&self, from: &Url, to: &Url, reason: AllowReason) -> Option<Self> {
        let (source, target) = (from.host_str()?, to.host_str()?);
        let is_related = target == source || target.ends_with(&format!(".{source}"));
        let addresses = match self.reason {
            // Anyone with an account can make a forge redirect.
            AllowReason::Forge if !is_related => AddressClass::Public,
            _ if self.host.is_loopback() && !matches!(self.reason, AllowReason::Forge) => {
                self.addresses
            }
            _ => self.addresses.min(AddressClass::Private),
        };
        Self::new(to, reason, addresses)
    }

    fn permits(&self, trust: CodeTrust, method: &Method, url: &Url) -> bool {
        match (&self.reason, trust) {
            (AllowReason::Listed, CodeTrust::DefaultBranch) => true,
            _ if !is_download(method, url) => false,
            (AllowReason::Forge, CodeTrust::Change) => is_fetch(url),
            (AllowReason::Redirect(target), _) => decoded(target.as_str()) == decoded(url.as_str()),
            (
                AllowReason::Registry(_)
                | AllowReason::Files(_)
                | AllowReason::Forge
                | AllowReason::Listed,
                _,
            ) => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Denial {
    NotListed,
    NotADownload,
    PrivateAddress,
}

/// The first rule for the request's host that permits the request.
pub(crate) fn decide<'a>(
    rules: &'a [HostRule],
    trust: CodeTrust,
    method: &Method,
    url: &Url,
) -> Result<&'a HostRule, Denial> {
    let on_host = || rules.iter().filter(|rule| rule.host.matches(url));
    let is_forge = on_host().any(|rule| matches!(rule.reason, AllowReason::Forge));
    // The forge's restrictions apply even if its host is also a registry or is listed.
    let applies = |rule: &&HostRule| match rule.reason {
        AllowReason::Registry(ref index) if is_beside_forge(index, url) => true,
        AllowReason::Registry(_) | AllowReason::Files(_) => !is_forge || is_forge_package(url),
        AllowReason::Listed => !is_forge || trust == CodeTrust::DefaultBranch,
        AllowReason::Forge | AllowReason::Redirect(_) => true,
    };
    let Some(rule) = on_host().filter(applies).find(|rule| rule.permits(trust, method, url)) else {
        let is_known = on_host().any(|rule| !matches!(rule.reason, AllowReason::Redirect(_)));
        return Err(if is_known { Denial::NotADownload } else { Denial::NotListed });
    };
    // Only IP literals are checked here. A host name is checked when it is resolved.
    let literal = url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse().ok());
    match literal {
        Some(address) if !rule.addresses.include(address) => Err(Denial::PrivateAddress),
        _ => Ok(rule),
    }
}

pub(crate) fn is_download(method: &Method, url: &Url) -> bool {
    match *method {
        Method::GET | Method::HEAD => !decoded(url.as_str()).contains("git-receive-pack"),
        Method::POST => is_git(url),
        _ => false,
    }
}

fn is_git(url: &Url) -> bool {
    is_plain(url) && url.path().ends_with("/git-upload-pack") && !is_forge_api(url)
}

fn is_forge_api(url: &Url) -> bool {
    let path = decoded(url.path()).to_lowercase().replace("//", "/");
    let routes = ["v1/", "v3/", "v4/", "packages/", "graphql", "internal/"];
    path.starts_with("/api/") || routes.iter().any(|route| path.contains(&format!("/api/{route}")))
}

/// Whether `index` is a separate server on the forge's host, under a path that contains `url`.
fn is_beside_forge(index: &Url, url: &Url) -> bool {
    let folder = |url: &Url| url.path().split('/').nth(1).map(str::to_owned);
    folder(index) == folder(url) && is_plain(url) && !is_forge_api(url) && !is_forge_api(index)
}

/// False for routes on which a registry issues credentials or manages accounts.
pub(crate) fn may_get_credential(url: &Url) -> bool {
    const ACCOUNT_ROUTES: &str = "(?i)/api/+(security|system|oauth2?|auth)/|/access/+api/\
        |/service/+rest/|/v2/+(token|auth)/*$|/jwt/+auth|/-/+(npm|user|whoami)\
        |/api/+npm/+(auth|[^/]+/+auth/+[^-])";
    is_plain(url) && !pattern!(ACCOUNT_ROUTES).is_match(&decoded(url.path()))
}

/// Whether the path is unambiguous, so that the server cannot interpret it differently.
fn is_plain(url: &Url) -> bool {
    let path = decoded(url.path());
    !path.contains([';', '\\', '?', '#', '%']) && !path.split('/').any(|name| name == "..")
}

/// Whether git or a package manager would use this URL to fetch a repository's files.
fn is_fetch(url: &Url) -> bool {
    let names = Vec::from_iter(url.path().split('/').skip(1));
    let is_file = |name: &&str| {
        ["archive", "download", "downloads", "raw", "tarball", "zipball", "tar.gz", "zip"]
            .contains(name)
    };
    is_plain(url)
        && (!is_forge_api(url) || is_forge_package(url))
        && (url.path().ends_with("/info/refs")
            || url.path().ends_with("/git-upload-pack")
            || url.query() == Some("go-get=1")
            || is_forge_package(url)
            || names.iter().skip(2).any(is_file))
}

/// Gitea's and GitLab's package registries.
fn is_forge_package(url: &Url) -> bool {
    let names = Vec::from_iter(url.path().split('/').skip_while(|name| *name != "api").skip(1));
    is_plain(url)
        && matches!(
            names[..],
            ["packages", ..]
                | [_, "packages", ..]
                | [_, "projects", _, "packages", ..]
                | [_, "groups", _, "-", "packages", ..]
        )
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
