//! The operator's package manager settings, split into what setup may see and what only the proxy
//! may use: credentials, upstream proxies and certificates.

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
use hedgerow_formats::{HostPattern, decode, pattern};
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use url::Url;

use crate::ProcessEnv;
use crate::certificates::CertAuthority;
use crate::default_registries::DefaultRegistries;
use crate::index_pages::is_package;
use crate::rules::may_get_credential;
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
    /// Always ends in a slash.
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
    /// The registry that this credential is for.
    scope: Url,
    /// The `Authorization` header.
    pub header: String,
    /// Every encoding of the secret, none of which a command may see.
    pub secrets: Vec<String>,
}

impl std::fmt::Debug for RegistryCredential {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "RegistryCredential({})", self.scope)
    }
}

/// The operator's registry settings and credentials, shared by all of a process's proxies.
#[derive(Default)]
pub struct Registries {
    pub(crate) host_env: ProcessEnv,
    pub(crate) indexes: Vec<RegistryIndex>,
    credentials: Vec<RegistryCredential>,
    /// The programs that are configured not to use their default registry.
    pub(crate) default_disabled: BTreeSet<&'static str>,
    /// A message for each settings file that cannot be parsed.
    pub(crate) problems: Vec<String>,
    /// The variables for setup, without credentials.
    pub(crate) variables: ProcessEnv,
    /// Setup's settings files, without credentials: the variable that names each, and its text.
    pub(crate) files: Vec<(&'static str, String)>,
    /// The local package folders that the settings name.
    pub(crate) folders: Vec<PathBuf>,
    cargo: toml::Table,
    pub(crate) upstream: Upstream,
    pub(crate) defaults: DefaultRegistries,
    /// The same answers without the operator's variables.
    pub(crate) built_in: DefaultRegistries,
    pub(crate) authority: OnceLock<CertAuthority>,
}

impl Registries {
    pub fn from_environment() -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::read(variables.collect(), Path::new("/etc"))
    }

    /// `system` is the folder with the machine's settings, such as `/etc`.
    pub fn read(mut host_env: ProcessEnv, system: &Path) -> Self {
        host_env.retain(|_, value| !value.is_empty());
        let mut registries =
            Self { upstream: Upstream::new(&host_env), host_env, ..Self::default() };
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
        let credentials = self.credentials.iter().flat_map(|credential| credential.secrets.clone());
        let proxies = self.upstream.proxy_urls().filter_map(|url| RegistryCredential::in_url(&url));
        credentials.chain(proxies.flat_map(|credential| credential.secrets)).collect()
    }

    /// A variable that setup gets, or the text of the settings file that it names. Neither has
    /// credentials.
    pub fn setting(&self, variable: &str) -> Option<&str> {
        let file = self.files.iter().find(|(name, _)| *name == variable).map(|(_, text)| text);
        file.or(self.variables.get(variable)).map(String::as_str)
    }

    /// Every registry that the operator's settings name.
    pub fn urls(&self) -> impl Iterator<Item = &Url> {
        self.indexes.iter().map(|index| &index.url)
    }

    pub fn has_credentials(&self) -> bool {
        !self.credentials.is_empty()
    }

    pub fn has_credential_for(&self, url: &Url) -> bool {
        self.credential_for(url).is_some()
    }

    /// The credential for a URL below its registry's path, or for a package on the same host. Other
    /// routes get none, because they can issue tokens.
    pub(crate) fn credential_for(&self, url: &Url) -> Option<&RegistryCredential> {
        let on_host = self.credentials.iter().filter(|credential| {
            credential.scope.scheme() == url.scheme()
                && HostPattern::of(&credential.scope).is_some_and(|host| host.matches(url))
        });
        let path = as_folder(url.clone()).path().to_owned();
        let fitting =
            on_host.filter(|credential| match path.strip_prefix(credential.scope.path()) {
                Some(rest) => !rest.starts_with("-/") || is_package(url),
                None => is_package(url),
            });
        let in_common = |credential: &&RegistryCredential| {
            let pairs = credential.scope.path().split('/').zip(path.split('/'));
            pairs.take_while(|(scope, name)| scope == name).count()
        };
        fitting.max_by_key(in_common).filter(|_| may_get_credential(url))
    }

    /// The kind of the index that contains this page.
    pub(crate) fn index_of(&self, url: &Url) -> Option<RegistryKind> {
        let page = as_folder(url.clone());
        let above = self.indexes.iter().filter(|it| page.as_str().starts_with(it.url.as_str()));
        above.max_by_key(|index| index.url.path().len()).map(|index| index.ecosystem)
    }

    /// Records each URL in a setting as a registry, and returns the setting without credentials.
    fn take(&mut self, ecosystem: RegistryKind, setting: &str) -> String {
        for word in setting.split_whitespace() {
            let path = Path::new(word.strip_prefix("file://").unwrap_or(word));
            self.folders.extend(path.is_absolute().then(|| path.to_owned()));
        }
        for found in URL_PATTERN.captures_iter(setting) {
            let Ok(url) = Url::parse(&without_credentials(&found[0])) else { continue };
            let credential =
                found.name("login").map(|it| RegistryCredential::of_user_info(&url, it.as_str()));
            self.credentials.extend(credential);
            self.indexes.push(RegistryIndex::new(url, ecosystem));
        }
        without_credentials(setting)
    }

    /// Passes these variables on to setup, and records the URLs in them.
    fn take_variables(&mut self, ecosystem: RegistryKind, names: &str) {
        for name in names.split_whitespace() {
            if let Some(value) = self.host_env.get(name).cloned() {
                let value = self.take(ecosystem, &value);
                self.variables.insert(name.to_owned(), value);
            }
        }
    }

    /// `None` if the file is missing or invalid. An invalid file may name a mirror, so the
    /// program's default registry is then not allowed.
    fn parse<T>(
        &mut self,
        program: &'static str,
        file: &Path,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let bytes = std::fs::read(file).ok()?;
        let parsed = decode(&bytes).ok().and_then(|text| parse(&text));
        if parsed.is_none() {
            self.default_disabled.insert(program);
            // The parser's message would quote the line, which may contain a password.
            self.problems.push(format!("{} is not valid for {program}", file.display()));
        }
        parsed
    }

    fn path(&self, variable: &str) -> Option<PathBuf> {
        self.host_env.get(variable).map(PathBuf::from)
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
        let mut credential = Self::token(scope, "Basic", &BASE64_STANDARD.encode(&pair));
        let secret = if password.is_empty() { user } else { password };
        // Redacting an ordinary word everywhere would damage unrelated text.
        let is_word = secret.len() < 12 && secret.bytes().all(|it| it.is_ascii_lowercase());
        credential.secrets.push(if is_word { pair } else { secret.to_owned() });
        // npm's settings store the password in Base64.
        credential.secrets.extend((!is_word).then(|| BASE64_STANDARD.encode(secret)));
        credential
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

pub(crate) static URL_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?<scheme>https?://)(?:(?<login>[^/\s]*)@)?(?<rest>[^\s,|]*)"));

fn without_credentials(text: &str) -> String {
    let rest = |found: &Captures| format!("{}{}", &found["scheme"], &found["rest"]);
    URL_PATTERN.replace_all(text, rest).into_owned()
}

pub(crate) fn as_folder(mut url: Url) -> Url {
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    url
}

/// The pairs in an `.npmrc` or Go's `env`. Unlike Python's INI, keys may have `:` and no section.
fn key_values(text: &str) -> Option<Vec<(String, String)>> {
    let mut dialect = IniDefault::default();
    (dialect.delimiters, dialect.case_sensitive) = (vec!['='], true);
    dialect.enable_inline_comments = false;
    let sections = Ini::new_from_defaults(dialect).read(text.to_owned()).ok()?;
    Some(sections.into_values().flatten().filter_map(|(key, value)| Some((key, value?))).collect())
}
