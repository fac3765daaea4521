//! The operator's settings for package managers, parted into what setup may see and what only the
//! proxy may: logins, proxies and certificates.

mod cargo;
mod go;
mod npm;
mod python;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use configparser::ini::{Ini, IniDefault};
use hedgerow_formats::{HostPattern, decode};
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use url::Url;

use crate::ProcessEnv;
use crate::certificates::CertAuthority;
use crate::default_registries::DefaultRegistries;
use crate::index_pages::is_package;
use crate::rules::may_have_login;
use crate::upstream::Upstream;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RegistryKind {
    Python,
    Npm,
    Cargo,
    Go,
    Other,
}

#[derive(Clone, Debug)]
pub(crate) struct RegistryIndex {
    /// It ends in a slash.
    pub url: Url,
    pub ecosystem: RegistryKind,
}

impl RegistryIndex {
    pub(crate) fn new(url: Url, ecosystem: RegistryKind) -> Self {
        Self { url: as_folder(url), ecosystem }
    }
}

#[derive(Clone)]
pub(crate) struct RegistryCredential {
    /// The registry that it is for.
    scope: Url,
    /// The `Authorization` header.
    pub header: String,
    /// Each form of it that no command may see.
    pub secrets: Vec<String>,
}

impl std::fmt::Debug for RegistryCredential {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Login({})", self.scope)
    }
}

/// One serves a whole process, and holds what its proxies share.
#[derive(Default)]
pub struct Registries {
    pub(crate) own: ProcessEnv,
    pub(crate) indexes: Vec<RegistryIndex>,
    logins: Vec<RegistryCredential>,
    /// The programs that are set not to use their default registry.
    pub(crate) redirected: BTreeSet<&'static str>,
    /// A clause for each settings file that cannot be read.
    pub(crate) problems: Vec<String>,
    /// For setup, with no login in them.
    pub(crate) variables: ProcessEnv,
    /// Likewise: the variable that names each file, and its text.
    pub(crate) files: Vec<(&'static str, String)>,
    /// The folders of packages that the settings name.
    pub(crate) folders: Vec<PathBuf>,
    cargo: toml::Table,
    pub(crate) upstream: Upstream,
    pub(crate) defaults: DefaultRegistries,
    pub(crate) authority: OnceLock<CertAuthority>,
}

impl Registries {
    pub fn from_environment() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::read(variables.collect(), Path::new("/etc"))
    }

    pub(crate) fn read(mut own: ProcessEnv, system: &Path) -> Self {
        own.retain(|_, value| !value.is_empty());
        let mut registries = Self { upstream: Upstream::new(&own), own, ..Self::default() };
        registries.read_pip(system);
        registries.read_uv(system);
        registries.read_npm(system);
        registries.read_cargo();
        registries.read_go();
        registries.upstream.bypass_for_others(&registries.indexes);
        registries
    }

    /// The passwords and tokens in the settings, to be redacted.
    pub fn secrets(&self) -> Vec<String> {
        let logins = self.logins.iter().flat_map(|login| login.secrets.clone());
        let proxies = self.upstream.proxy_urls().filter_map(|url| RegistryCredential::in_url(&url));
        logins.chain(proxies.flat_map(|login| login.secrets)).collect()
    }

    /// The login for a download: of an address below its registry's, or of a package on that host.
    /// A registry's other routes can hand out tokens.
    pub(crate) fn login_for(&self, url: &Url) -> Option<&RegistryCredential> {
        let on_host = self.logins.iter().filter(|login| {
            login.scope.scheme() == url.scheme()
                && HostPattern::of(&login.scope).is_some_and(|host| host.matches(url))
        });
        let path = as_folder(url.clone()).path().to_owned();
        let fitting = on_host.filter(|login| match path.strip_prefix(login.scope.path()) {
            Some(rest) => !rest.starts_with("-/") || is_package(url),
            None => is_package(url),
        });
        let in_common = |login: &&RegistryCredential| {
            let pairs = login.scope.path().split('/').zip(path.split('/'));
            pairs.take_while(|(scope, name)| scope == name).count()
        };
        fitting.max_by_key(in_common).filter(|_| may_have_login(url))
    }

    /// The ecosystem of the index that this is a page of.
    pub(crate) fn index_of(&self, url: &Url) -> Option<RegistryKind> {
        let page = as_folder(url.clone());
        let above = self.indexes.iter().filter(|it| page.as_str().starts_with(it.url.as_str()));
        above.max_by_key(|index| index.url.path().len()).map(|index| index.ecosystem)
    }

    /// Notes each address in a setting as a registry, and returns the setting without logins.
    fn take(&mut self, ecosystem: RegistryKind, setting: &str) -> String {
        for word in setting.split_whitespace() {
            let path = Path::new(word.strip_prefix("file://").unwrap_or(word));
            self.folders.extend(path.is_absolute().then(|| path.to_owned()));
        }
        for found in ADDRESS.captures_iter(setting) {
            let Ok(url) = Url::parse(&without_logins(&found[0])) else { continue };
            let login =
                found.name("login").map(|it| RegistryCredential::of_user_info(&url, it.as_str()));
            self.logins.extend(login);
            self.indexes.push(RegistryIndex::new(url, ecosystem));
        }
        without_logins(setting)
    }

    /// Passes these variables on to setup, and notes the addresses in them.
    fn take_variables(&mut self, ecosystem: RegistryKind, names: &str) {
        for name in names.split_whitespace() {
            if let Some(value) = self.own.get(name).cloned() {
                let value = self.take(ecosystem, &value);
                self.variables.insert(name.to_owned(), value);
            }
        }
    }

    /// `None` if there is no such file. One that cannot be parsed may name a mirror, so the default
    /// registry is not used in its place.
    fn parse<T>(
        &mut self,
        program: &'static str,
        file: &Path,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let bytes = std::fs::read(file).ok()?;
        let parsed = decode(&bytes).ok().and_then(|text| parse(&text));
        if parsed.is_none() {
            self.redirected.insert(program);
            // A parser's message would quote the line, which may hold a password.
            self.problems.push(format!("{} is not valid for {program}", file.display()));
        }
        parsed
    }

    fn path(&self, variable: &str) -> Option<PathBuf> {
        self.own.get(variable).map(PathBuf::from)
    }

    fn in_home(&self, name: &str) -> Option<PathBuf> {
        Some(self.path("HOME")?.join(name))
    }

    fn in_config(&self, name: &str) -> Option<PathBuf> {
        Some(self.path("XDG_CONFIG_HOME").or_else(|| self.in_home(".config"))?.join(name))
    }
}

impl RegistryCredential {
    fn token(scope: &Url, scheme: &str, token: &str) -> Self {
        let header = format!("{scheme} {token}").trim().to_owned();
        let secret = token.rsplit(' ').next().unwrap_or(token).to_owned();
        Self { scope: as_folder(scope.clone()), header, secrets: vec![secret] }
    }

    fn basic(scope: &Url, user: &str, password: &str) -> Self {
        let pair = format!("{user}:{password}");
        let mut login = Self::token(scope, "Basic", &BASE64_STANDARD.encode(&pair));
        let secret = if password.is_empty() { user } else { password };
        // Redacting an ordinary word everywhere would spoil more than it hides.
        let is_word = secret.len() < 12 && secret.bytes().all(|it| it.is_ascii_lowercase());
        login.secrets.push(if is_word { pair } else { secret.to_owned() });
        // As npm's settings have it.
        login.secrets.extend((!is_word).then(|| BASE64_STANDARD.encode(secret)));
        login
    }

    fn of_user_info(scope: &Url, text: &str) -> Self {
        let (user, password) = text.split_once(':').unwrap_or((text, ""));
        let [user, password] =
            [user, password].map(|it| percent_decode_str(it).decode_utf8_lossy());
        Self::basic(scope, &user, &password)
    }

    fn in_url(url: &Url) -> Option<Self> {
        Some(Self::of_user_info(url, &format!("{}:{}", url.username(), url.password()?)))
    }
}

pub(crate) static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?<scheme>https?://)(?:(?<login>[^/\s]*)@)?(?<rest>[^\s,|]*)")
        .expect("the pattern is valid")
});

fn without_logins(text: &str) -> String {
    let rest = |found: &Captures| format!("{}{}", &found["scheme"], &found["rest"]);
    ADDRESS.replace_all(text, rest).into_owned()
}

pub(crate) fn as_folder(mut url: Url) -> Url {
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    url
}

/// The section, key and value of each setting. With `is_python`, as Python's `configparser` reads it.
fn ini(text: &str, is_python: bool) -> Option<Vec<(String, String, String)>> {
    let mut dialect = IniDefault::default();
    dialect.delimiters = if is_python { vec!['=', ':'] } else { vec!['='] };
    (dialect.case_sensitive, dialect.multiline) = (!is_python, is_python);
    dialect.enable_inline_comments = false;
    let sections = Ini::new_from_defaults(dialect).read(text.to_owned()).ok()?;
    let settings = sections.into_iter().flat_map(|(section, keys)| {
        keys.into_iter().filter_map(move |(key, value)| Some((section.clone(), key, value?)))
    });
    Some(settings.collect())
}
