//! Extends the allow-list with redirect targets, the download hosts that indexes name, and the
//! package managers' default registries.

use std::time::Duration;

use http::Method;
use http::header::{ACCEPT, AUTHORIZATION, LOCATION};
use url::Url;

use crate::addresses::AddressClass;
use crate::default_registries::{QUERIES, QUICK_QUERIES};
use crate::registries::RegistryKind;
use crate::rules::{AllowReason, HostRule, decide};
use crate::{CodeTrust, Egress, Registries, index_pages};

/// How many recent index pages to remember. They are fetched again to look for an unknown host.
const MAX_PAGES: usize = 64;
const MAX_REDIRECTS: usize = 1000;
const MAX_PAGE_BYTES: usize = 32 << 20;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// These ignore pip's settings, and have the same default registry as pip.
const PYTHON_INSTALLERS: [&str; 4] = ["poetry", "pdm", "pipenv", "hatch"];

impl Egress {
    /// Allows a response's redirect target, and remembers index pages for the host search.
    pub(crate) fn observe_response(
        &self,
        rule: &HostRule,
        url: &Url,
        response: &reqwest::Response,
    ) {
        let target = redirect_of(url, response);
        let next =
            target.and_then(|to| rule.for_target(url, &to, AllowReason::Redirect(to.clone())));
        let mut state = self.state();
        if let Some(next) = next {
            let is_redirect = |rule: &HostRule| matches!(rule.reason, AllowReason::Redirect(_));
            if let Some(oldest) = state.rules.iter().position(is_redirect)
                && state.rules.len() - oldest >= MAX_REDIRECTS
            {
                state.rules.remove(oldest);
            }
            state.rules.push(next);
        }
        // Only the index is trusted to name hosts. A package's files come from its author.
        let is_config = |index: &Url| index.join("config.json").as_ref() == Ok(url);
        let index = self.registries.index_of(url).filter(|_| !index_pages::is_package(url));
        let ecosystem = match (index, &rule.reason) {
            (Some(RegistryKind::Python | RegistryKind::Npm), _) => index,
            (_, AllowReason::Registry(index)) if is_config(index) => Some(RegistryKind::Cargo),
            _ => None,
        };
        if let Some(ecosystem) = ecosystem
            && response.status().as_u16() < 400
        {
            state.pages.truncate(MAX_PAGES - 1);
            state.pages.push_front((url.clone(), ecosystem, rule.clone()));
        }
    }

    /// Consults index pages and package managers, likeliest first, until one names the host.
    pub(super) async fn search_for_host(&self, url: &Url) -> bool {
        let _turn = self.search_lock.lock().await;
        while !self.state().knows(url, false) {
            let (page, number) = {
                let mut state = self.state();
                // Quick queries go first: a configured registry may be down, and slow to time out.
                let asked = state.asked;
                let page = state.pages.pop_front();
                (page.or_else(|| state.well_known_pages.pop_if(|_| asked >= QUICK_QUERIES)), asked)
            };
            if let Some((page, ecosystem, rule)) = page {
                let files = self.read_page(page, ecosystem, rule).await.unwrap_or_default();
                self.state().rules.splice(..0, files);
            } else if let Some((_, program, _)) = QUERIES.get(number) {
                if self.uses_default(program) {
                    let Registries { defaults, variables, .. } = &*self.registries;
                    let indexes = defaults.answer(number, variables).await;
                    let mut state = self.state();
                    let known = state.well_known_pages.len();
                    indexes.iter().for_each(|index| state.add_index(index, AddressClass::Any));
                    // Only cargo needs its index read. The others print all their hosts.
                    if *program != "cargo" || !self.programs.contains("cargo") {
                        state.well_known_pages.truncate(known);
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
        let is_default = |program| !self.registries.default_disabled.contains(program);
        match program {
            // Gradle takes many seconds to answer, so it is asked only if setup uses it.
            "gradle" => return ["gradle", "gradlew"].iter().any(|it| self.programs.contains(*it)),
            "python3" => {}
            _ => return is_default(program),
        }
        is_default("pip")
            || self.programs.contains("uv") && is_default("uv")
            || PYTHON_INSTALLERS.iter().any(|name| self.programs.contains(*name))
    }

    /// Fetches an index page, and returns a rule for each host that serves its files.
    async fn read_page(
        &self,
        mut url: Url,
        ecosystem: RegistryKind,
        mut rule: HostRule,
    ) -> Option<Vec<HostRule>> {
        for _ in 0..5 {
            let client = self.registries.upstream.client(&url, rule.addresses).await.ok()?;
            let credential = self.registries.credential_for(&url);
            let mut request = client.get(url.clone()).timeout(PAGE_TIMEOUT);
            if ecosystem == RegistryKind::Npm {
                request = request.header(ACCEPT, "application/vnd.npm.install-v1+json, */*;q=0.8");
            }
            if let Some(credential) = credential {
                request = request.header(AUTHORIZATION, &credential.header);
            }
            let mut response = request.send().await.ok()?.error_for_status().ok()?;
            if let Some(target) = redirect_of(&url, &response) {
                (rule, url) = (rule.for_target(&url, &target, AllowReason::Files(None))?, target);
                decide(std::slice::from_ref(&rule), CodeTrust::Change, &Method::GET, &url).ok()?;
                continue;
            }
            let mut body = Vec::new();
            while let Some(chunk) =
                response.chunk().await.ok()?.filter(|_| body.len() < MAX_PAGE_BYTES)
            {
                body.extend(chunk);
            }
            let credential = credential.filter(|_| ecosystem == RegistryKind::Cargo);
            let files = index_pages::files(ecosystem, &url, &body).into_iter();
            let files = files.filter(|file| !self.state().knows(file, false));
            let to_rule =
                |file| rule.for_target(&url, &file, AllowReason::Files(credential.cloned()));
            return Some(files.filter_map(to_rule).collect());
        }
        None
    }
}

pub(super) fn redirect_of(url: &Url, response: &reqwest::Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
    let mut target = url.join(location?.to_str().ok()?).ok()?;
    target.set_fragment(None);
    Some(target)
}
