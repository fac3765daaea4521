//! One job's allow-list: the hosts that the settings allow, and those that allowed hosts point to.

mod credentials;
mod downloads;
mod host_search;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hedgerow_domain::RequestedHosts;
use hedgerow_formats::HostPattern;
use http::Method;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::addresses::AddressClass;
use crate::default_registries::{ASK_YARN, urls_in};
use crate::registries::{RegistryIndex, RegistryKind};
use crate::rules::{AllowReason, Denial, HostRule, decide};
use crate::setup_secrets::SetupSecret;
use crate::{CodeTrust, ProcessEnv, Registries, index_pages};

pub use downloads::DownloadError;

const MAX_HOSTS: usize = 50;

/// The inputs to a job's allow-list that come from its repository and settings.
#[derive(Clone, Debug, Default)]
pub struct EgressPolicy {
    /// Where the repository is fetched from: a URL, `user@host:path`, or a folder.
    pub remote: String,
    pub allow_hosts: Vec<HostPattern>,
    /// The names of the variables in `sandbox.setup_secrets`.
    pub setup_secrets: Vec<String>,
    /// The words of the setup commands, which include the programs that they run.
    pub programs: BTreeSet<String>,
}

/// What the proxy observed during the default branch's setup. It is saved for later jobs, which run
/// untrusted code and so cannot observe it safely.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EgressRecord {
    /// The default registries of package managers that setup installed.
    registries: BTreeSet<String>,
    /// The origins that each setup secret was sent to, by the secret's name.
    secret_origins: BTreeMap<String, BTreeSet<String>>,
    /// The hosts that responded. A setting may also name a host that is always down.
    working_hosts: BTreeSet<String>,
}

/// One job's allow-list and credentials. It starts an [`EgressProxy`](crate::EgressProxy) for each
/// command that needs the network.
pub struct Egress {
    pub(crate) registries: Arc<Registries>,
    secrets: Vec<SetupSecret>,
    /// The variables of `secrets`, with placeholders for the secret values.
    pub(crate) masked: ProcessEnv,
    programs: BTreeSet<String>,
    state: Mutex<EgressState>,
    /// Locked while one request searches for a host, so that the others wait for the result.
    search_lock: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct EgressState {
    /// Redirects come last, oldest first.
    rules: Vec<HostRule>,
    /// Index pages not yet searched for download hosts, each with the rule that allowed it.
    pages: VecDeque<(Url, RegistryKind, HostRule)>,
    /// Likewise, a well-known page of each index.
    well_known_pages: Vec<(Url, RegistryKind, HostRule)>,
    /// How many package managers have been asked for their defaults.
    asked: usize,
    record: EgressRecord,
    hosts: RequestedHosts,
}

impl EgressState {
    fn add_index(&mut self, index: &RegistryIndex, addresses: AddressClass) {
        let rule = HostRule::new(&index.url, AllowReason::Registry(index.url.clone()), addresses);
        let page = index_pages::well_known_page(index).zip(rule.clone());
        self.well_known_pages.extend(page.map(|(page, rule)| (page, index.ecosystem, rule)));
        self.rules.splice(..0, rule);
    }

    fn knows(&self, url: &Url, redirects_count: bool) -> bool {
        let counts =
            |rule: &&HostRule| redirects_count || !matches!(rule.reason, AllowReason::Redirect(_));
        self.rules.iter().filter(counts).any(|rule| rule.host.matches(url))
    }
}

impl Egress {
    /// Prints Yarn's registry. Run it in an empty folder and home, and pass the output to
    /// [`Self::add_registries`].
    pub const ASK_YARN: &str = ASK_YARN;

    pub fn new(registries: Arc<Registries>, policy: EgressPolicy) -> Self {
        let mut state = EgressState::default();
        registries.indexes.iter().for_each(|index| state.add_index(index, AddressClass::Any));
        let mut listed = policy.allow_hosts;
        listed.sort_by_key(HostPattern::is_wildcard);
        state.rules.extend(listed.into_iter().map(HostRule::listed));
        for url in forge_urls(&policy.remote) {
            state.rules.extend(HostRule::new(&url, AllowReason::Forge, AddressClass::Any));
        }
        // Setup gets registry variables without credentials, even those listed as setup secrets.
        let names =
            policy.setup_secrets.iter().filter(|it| !registries.variables.contains_key(*it));
        let (mut secrets, mut masked) = (Vec::new(), ProcessEnv::new());
        for (name, value) in names.filter_map(|name| registries.host_env.get_key_value(name)) {
            let (found, value) = SetupSecret::all_in(name, value);
            secrets.extend(found);
            masked.insert(name.clone(), value);
        }
        Self {
            secrets,
            masked,
            registries,
            programs: policy.programs,
            state: Mutex::new(state),
            search_lock: tokio::sync::Mutex::default(),
        }
    }

    pub fn registries(&self) -> &Registries {
        &self.registries
    }

    pub fn record(&self) -> EgressRecord {
        self.state().record.clone()
    }

    /// Restores what an earlier job recorded.
    pub fn restore(&self, record: &EgressRecord) {
        record.registries.iter().for_each(|registry| self.add_registries(registry));
        self.state().record.clone_from(record);
    }

    /// Allows downloads from the URLs in a package manager's output.
    pub fn add_registries(&self, answer: &str) {
        let mut state = self.state();
        for url in urls_in(answer) {
            if state.record.registries.insert(url.to_string()) {
                state.add_index(&RegistryIndex::new(url, RegistryKind::Npm), AddressClass::Private);
            }
        }
    }

    /// The hosts that commands tried to reach since the last call.
    pub fn take_hosts(&self) -> RequestedHosts {
        std::mem::take(&mut self.state().hosts)
    }

    /// Whether any rule covers this URL's host. Searches for the host if none does yet.
    pub(crate) async fn knows(&self, url: &Url) -> bool {
        self.state().knows(url, true) || self.search_for_host(url).await
    }

    pub(crate) async fn decide(
        &self,
        trust: CodeTrust,
        method: &Method,
        url: &Url,
    ) -> Result<HostRule, Denial> {
        let now = || decide(&self.state().rules, trust, method, url).cloned();
        match now() {
            Err(Denial::NotListed) if self.search_for_host(url).await => now(),
            decided => decided,
        }
    }

    /// Records whether a host responded. It is an outage if a host that used to respond did not.
    pub(crate) fn is_outage(&self, trust: CodeTrust, url: &Url, has_answered: bool) -> bool {
        let working = &mut self.state().record.working_hosts;
        if has_answered && trust == CodeTrust::DefaultBranch && working.len() < MAX_HOSTS {
            working.insert(host_name(url));
        }
        !has_answered && working.contains(&host_name(url))
    }

    pub(crate) fn note_host(&self, url: &Url, is_allowed: bool) {
        let hosts = &mut self.state().hosts;
        let hosts = if is_allowed { &mut hosts.allowed } else { &mut hosts.refused };
        if hosts.len() < MAX_HOSTS {
            hosts.insert(host_name(url));
        }
    }

    fn state(&self) -> MutexGuard<'_, EgressState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The host and port, in the form that `sandbox.allow_hosts` accepts.
pub(crate) fn host_name(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    hedgerow_formats::one_line(&format!("{}{port}", url.host_str().unwrap_or_default()), 100)
}

/// The forge's URL, and the `codeload` subdomain from which GitHub serves archives.
pub(crate) fn forge_urls(remote: &str) -> Vec<Url> {
    let web = match Url::parse(remote).ok().filter(Url::has_host) {
        Some(url) if url.scheme().starts_with("http") => Some(url),
        Some(url) => url.host_str().and_then(|host| format!("https://{host}").parse().ok()),
        None => {
            let (host, _) = remote.split_once(':').unwrap_or_default();
            let is_host = !host.contains('/') && host != "file";
            format!("https://{host}").parse().ok().filter(|_| is_host)
        }
    };
    let domain = web.as_ref().and_then(Url::domain).filter(|name| name.contains('.'));
    let archives = domain.and_then(|domain| format!("https://codeload.{domain}").parse().ok());
    web.into_iter().chain(archives).collect()
}
