//! One job's allow-list: what the settings give, and what the allowed hosts add to it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use hedgerow_domain::RequestedHosts;
use hedgerow_formats::HostPattern;
use http::Method;
use http::header::{ACCEPT, AUTHORIZATION, LOCATION};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::addresses::AddressClass;
use crate::default_registries::{ASK_YARN, QUESTIONS, QUICK_QUESTIONS, urls_in};
use crate::registries::{RegistryCredential, RegistryIndex, RegistryKind};
use crate::rules::{AllowReason, Denial, HostRule, decide, is_download, may_have_login};
use crate::setup_secrets::{SetupSecret, mask_files};
use crate::{CodeTrust, ProcessEnv, Registries, index_pages};

/// The latest index pages, which are read again if a command then wants an unknown host.
const MOST_PAGES: usize = 64;
const MOST_REDIRECTS: usize = 1000;
const MOST_HOSTS: usize = 50;
const MAX_PAGE_BYTES: usize = 32 << 20;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// These do not read pip's settings, and have the same default as pip.
const PYTHON_INSTALLERS: [&str; 4] = ["poetry", "pdm", "pipenv", "hatch"];

#[derive(Clone, Debug, Default)]
pub struct EgressPolicy {
    /// Where the repository is fetched from: a URL, `user@host:path`, or a folder.
    pub remote: String,
    pub allow_hosts: Vec<HostPattern>,
    /// The names of variables.
    pub setup_secrets: Vec<String>,
    /// The words in setup's commands, among which are the programs that it runs.
    pub programs: BTreeSet<String>,
}

/// What the default branch's setup showed, which later jobs need and cannot safely find out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EgressRecord {
    /// The default registries of package managers that setup installed.
    registries: BTreeSet<String>,
    /// By the name of each setup secret, the origins that it was sent to.
    secret_origins: BTreeMap<String, BTreeSet<String>>,
    /// The hosts that answered. A setting may also name one that never does.
    working_hosts: BTreeSet<String>,
}

pub struct Egress {
    pub(crate) registries: Arc<Registries>,
    secrets: Vec<SetupSecret>,
    /// Their variables, with placeholders.
    pub(crate) masked: ProcessEnv,
    programs: BTreeSet<String>,
    state: Mutex<EgressState>,
    /// So that one request looks for a host, while the others for it wait.
    looking: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct EgressState {
    /// Redirects come last, oldest first.
    rules: Vec<HostRule>,
    /// Index pages that have not been read for their files' hosts, with the rule for each.
    pages: VecDeque<(Url, RegistryKind, HostRule)>,
    /// The usual page of each index, likewise.
    usual_pages: Vec<(Url, RegistryKind, HostRule)>,
    /// How many package managers have been asked for their defaults.
    asked: usize,
    learned: EgressRecord,
    hosts: RequestedHosts,
}

impl EgressState {
    fn add_index(&mut self, index: &RegistryIndex, addresses: AddressClass) {
        let rule = HostRule::new(&index.url, AllowReason::Registry(index.url.clone()), addresses);
        let page = index_pages::usual_page(index).zip(rule.clone());
        self.usual_pages.extend(page.map(|(page, rule)| (page, index.ecosystem, rule)));
        self.rules.splice(..0, rule);
    }

    fn knows(&self, url: &Url, redirects_count: bool) -> bool {
        let counts =
            |rule: &&HostRule| redirects_count || !matches!(rule.reason, AllowReason::Redirect(_));
        self.rules.iter().filter(counts).any(|rule| rule.host.matches(url))
    }
}

impl Egress {
    /// A shell line for an empty folder and home. Give what it prints to [`Self::add_registries`].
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
        // The settings of package managers reach setup without their logins, however they are named.
        let names =
            policy.setup_secrets.iter().filter(|it| !registries.variables.contains_key(*it));
        let (mut secrets, mut masked) = (Vec::new(), ProcessEnv::new());
        for (name, value) in names.filter_map(|name| registries.own.get_key_value(name)) {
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
            looking: tokio::sync::Mutex::default(),
        }
    }

    pub fn registries(&self) -> &Registries {
        &self.registries
    }

    pub fn record(&self) -> EgressRecord {
        self.state().learned.clone()
    }

    /// Takes over what an earlier job learned.
    pub fn restore(&self, learned: &EgressRecord) {
        learned.registries.iter().for_each(|registry| self.add_registries(registry));
        self.state().learned.clone_from(learned);
    }

    /// Allows downloads from the addresses in a package manager's answer.
    pub fn add_registries(&self, answer: &str) {
        let mut state = self.state();
        for url in urls_in(answer) {
            if state.learned.registries.insert(url.to_string()) {
                state.add_index(&RegistryIndex::new(url, RegistryKind::Npm), AddressClass::Private);
            }
        }
    }

    /// The hosts since the last call.
    pub fn take_hosts(&self) -> RequestedHosts {
        std::mem::take(&mut self.state().hosts)
    }

    /// Replaces the setup secrets in files that have changed since then. It blocks.
    pub fn mask_secrets(&self, folders: &[PathBuf], since: SystemTime) -> io::Result<()> {
        let secrets = Vec::from_iter(self.secrets.iter().filter(|it| it.is_sought()));
        let mut folders = folders.iter().filter(|_| !secrets.is_empty());
        folders.try_for_each(|folder| mask_files(&secrets, folder, since))
    }

    /// Whether anything may be asked of this address's host.
    pub(crate) async fn knows(&self, url: &Url) -> bool {
        self.state().knows(url, true) || self.look_for(url).await
    }

    pub(crate) async fn decide(
        &self,
        trust: CodeTrust,
        method: &Method,
        url: &Url,
    ) -> Result<HostRule, Denial> {
        let now = || decide(&self.state().rules, trust, method, url).cloned();
        match now() {
            Err(Denial::NotListed) if self.look_for(url).await => now(),
            decided => decided,
        }
    }

    /// The `Authorization` header for a request that came with `sent`, if the proxy has a secret to
    /// add, and the secrets that the answer must not show.
    pub(crate) fn login(
        &self,
        (trust, rule): (CodeTrust, &HostRule),
        (method, url): (&Method, &Url),
        sent: Option<&str>,
    ) -> Option<(String, Vec<String>)> {
        let mut origins = self.state();
        let (origins, origin) =
            (&mut origins.learned.secret_origins, url.origin().ascii_serialization());
        let (mut header, mut hidden) = (sent.unwrap_or_default().to_owned(), Vec::new());
        for secret in &self.secrets {
            let is_used_here = origins.get(&secret.name).is_some_and(|it| it.contains(&origin));
            if trust == CodeTrust::DefaultBranch || is_used_here && may_have_login(url) {
                header = secret.fill_in(&header);
            }
            if trust == CodeTrust::DefaultBranch && secret.is_in(&header) {
                origins.entry(secret.name.clone()).or_default().insert(origin.clone());
            }
            hidden.extend(secret.is_sought().then(|| secret.secret.clone()));
        }
        // The repository's own choice of a secret wins over a login for the same host.
        if self.secrets.iter().any(|secret| secret.is_in(&header)) {
            hidden.extend(header.rsplit(' ').next().map(str::to_owned));
            return Some((header, hidden));
        }
        let login = match &rule.reason {
            AllowReason::Registry(_) => self.registries.login_for(url),
            AllowReason::Files(login) => login.as_ref().filter(|_| may_have_login(url)),
            AllowReason::Forge | AllowReason::Listed | AllowReason::Redirect(_) => None,
        };
        let RegistryCredential { header, secrets, .. } =
            login.filter(|_| is_download(method, url))?;
        Some((header.clone(), secrets.clone()))
    }

    /// Notes where an allowed host's answer says that its files are.
    pub(crate) fn saw(&self, rule: &HostRule, url: &Url, response: &reqwest::Response) {
        let target = redirect_of(url, response);
        let next = target.and_then(|to| rule.leads_to(url, &to, AllowReason::Redirect(to.clone())));
        let mut state = self.state();
        if let Some(next) = next {
            let is_redirect = |rule: &HostRule| matches!(rule.reason, AllowReason::Redirect(_));
            if let Some(oldest) = state.rules.iter().position(is_redirect)
                && state.rules.len() - oldest >= MOST_REDIRECTS
            {
                state.rules.remove(oldest);
            }
            state.rules.push(next);
        }
        // A package's own files are its author's, and only the index is the registry's.
        let ecosystem = match self.registries.index_of(url).filter(|_| !index_pages::is_package(url)) {
            Some(ecosystem @ (RegistryKind::Python | RegistryKind::Npm)) => Some(ecosystem),
            _ => matches!(&rule.reason, AllowReason::Registry(index) if index.join("config.json").as_ref() == Ok(url))
                .then_some(RegistryKind::Cargo),
        };
        if let Some(ecosystem) = ecosystem
            && response.status().as_u16() < 400
        {
            state.pages.truncate(MOST_PAGES - 1);
            state.pages.push_front((url.clone(), ecosystem, rule.clone()));
        }
    }

    /// Notes whether a host answered, and says whether that is an outage.
    pub(crate) fn is_outage(&self, trust: CodeTrust, url: &Url, has_answered: bool) -> bool {
        let working = &mut self.state().learned.working_hosts;
        if has_answered && trust == CodeTrust::DefaultBranch && working.len() < MOST_HOSTS {
            working.insert(host_name(url));
        }
        !has_answered && working.contains(&host_name(url))
    }

    pub(crate) fn note_host(&self, url: &Url, is_allowed: bool) {
        let hosts = &mut self.state().hosts;
        let hosts = if is_allowed { &mut hosts.allowed } else { &mut hosts.refused };
        if hosts.len() < MOST_HOSTS {
            hosts.insert(host_name(url));
        }
    }

    /// Asks the indexes and the package managers, the likeliest first, until one names the host.
    async fn look_for(&self, url: &Url) -> bool {
        let _turn = self.looking.lock().await;
        while !self.state().knows(url, false) {
            let (page, number) = {
                let mut state = self.state();
                // A setting may name a registry that is no longer there, and takes long to say so.
                let asked = state.asked;
                let page = state.pages.pop_front();
                (page.or_else(|| state.usual_pages.pop_if(|_| asked >= QUICK_QUESTIONS)), asked)
            };
            if let Some((page, ecosystem, rule)) = page {
                let files = self.read_page(page, ecosystem, rule).await.unwrap_or_default();
                self.state().rules.splice(..0, files);
            } else if let Some((_, program, _)) = QUESTIONS.get(number) {
                if self.uses_default(program) {
                    let Registries { defaults, variables, .. } = &*self.registries;
                    let indexes = defaults.answer(number, variables).await;
                    let mut state = self.state();
                    let known = state.usual_pages.len();
                    indexes.iter().for_each(|index| state.add_index(index, AddressClass::Any));
                    // The other defaults name their files' hosts themselves, or have no other.
                    if *program != "cargo" || !self.programs.contains("cargo") {
                        state.usual_pages.truncate(known);
                    }
                }
                self.state().asked += 1;
            } else {
                return false;
            }
        }
        true
    }

    fn uses_default(&self, program: &str) -> bool {
        let is_default = |program| !self.registries.redirected.contains(program);
        match program {
            // Asking it takes many seconds.
            "gradle" => return ["gradle", "gradlew"].iter().any(|it| self.programs.contains(*it)),
            "python3" => {}
            _ => return is_default(program),
        }
        is_default("pip")
            || self.programs.contains("uv") && is_default("uv")
            || PYTHON_INSTALLERS.iter().any(|name| self.programs.contains(*name))
    }

    /// A rule for each host that an index page has files on.
    async fn read_page(
        &self,
        mut url: Url,
        ecosystem: RegistryKind,
        mut rule: HostRule,
    ) -> Option<Vec<HostRule>> {
        for _ in 0..5 {
            let client = self.registries.upstream.client(&url, rule.addresses).await.ok()?;
            let login = self.registries.login_for(&url);
            let mut request = client.get(url.clone()).timeout(PAGE_TIMEOUT);
            if ecosystem == RegistryKind::Npm {
                request = request.header(ACCEPT, "application/vnd.npm.install-v1+json, */*;q=0.8");
            }
            if let Some(login) = login {
                request = request.header(AUTHORIZATION, &login.header);
            }
            let mut response = request.send().await.ok()?.error_for_status().ok()?;
            if let Some(target) = redirect_of(&url, &response) {
                (rule, url) = (rule.leads_to(&url, &target, AllowReason::Files(None))?, target);
                decide(std::slice::from_ref(&rule), CodeTrust::Change, &Method::GET, &url).ok()?;
                continue;
            }
            let mut body = Vec::new();
            while let Some(chunk) =
                response.chunk().await.ok()?.filter(|_| body.len() < MAX_PAGE_BYTES)
            {
                body.extend(chunk);
            }
            let login = login.filter(|_| ecosystem == RegistryKind::Cargo);
            let files = index_pages::files(ecosystem, &url, &body).into_iter();
            let files = files.filter(|file| !self.state().knows(file, false));
            let leads_to = |file| rule.leads_to(&url, &file, AllowReason::Files(login.cloned()));
            return Some(files.filter_map(leads_to).collect());
        }
        None
    }

    fn state(&self) -> MutexGuard<'_, EgressState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// As `sandbox.allow_hosts` takes it.
pub(crate) fn host_name(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    hedgerow_formats::one_line(&format!("{}{port}", url.host_str().unwrap_or_default()), 100)
}

fn redirect_of(url: &Url, response: &reqwest::Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
    let mut target = url.join(location?.to_str().ok()?).ok()?;
    target.set_fragment(None);
    Some(target)
}

/// The forge's own address, and that from which GitHub serves archives.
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
