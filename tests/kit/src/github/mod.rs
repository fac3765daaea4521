//! A stand-in for GitHub, on a loopback port, with any number of repositories and GitHub's limits.
//!
//! It serves the REST routes and GraphQL operations that hedgerow uses, and real git over HTTP.
//! When `HEDGEROW_TEST_GITHUB_TRAFFIC` names a folder, it records each API call there, for
//! `tests/contracts/check_github.py` to validate against GitHub's own descriptions.

mod actions;
mod auth;
mod fingerprints;
mod git_http;
mod graphql;
mod issues;
mod limits;
mod listing;
mod log_storage;
mod payloads;
mod people;
mod points;
mod pulls;
mod queries;
mod rest;
mod routes;
mod serve;
mod site;
mod state;
mod statuses;
mod test_forge;
#[cfg(test)]
mod tests;
mod webhooks;

use std::path::Path;
use std::sync::{Arc, MutexGuard};

use jiff::SignedDuration;

pub use self::limits::{Limits, Resource, Usage};
use self::site::{SharedState, Site};
use self::state::{CheckRun, GitHubState};
use crate::loopback::{Loopback, lock};

/// A repository on the stand-in, which serves until the last of these is dropped.
pub struct GitHub {
    state: SharedState,
    site: Arc<Site>,
    server: Arc<Loopback>,
}

/// The kind of GitHub server, account and repository to imitate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub sign_in: SignIn,
    /// The API is at `/api/v3`, and GraphQL at `/api/graphql`.
    pub enterprise: bool,
    pub no_drafts: bool,
    /// hedgerow's pushes get past a branch's protection, as an administrator's do.
    pub bypass_protection: bool,
}

/// How hedgerow authenticates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SignIn {
    #[default]
    Token,
    App,
    /// The `GITHUB_TOKEN` of an Actions job, which has no user.
    ActionsToken,
}

impl GitHub {
    /// Like [`TestForge::create`](crate::forge::TestForge::create), with options.
    pub fn with(options: Options, folder: &Path) -> Self {
        let server = Arc::new(Loopback::bind());
        let site = Site::start(options, &server);
        let state = site.add(GitHubState::new(options, &server, state::NAME, folder));
        Self { state, site, server }
    }

    /// Another repository of the same owner on the same server, with the branches of `folder`.
    pub fn add_repository(&self, name: &str, folder: &Path) -> Self {
        self.beside(GitHubState::new(self.site.options, &self.server, name, folder))
    }

    /// Another repository, with this one's branches, pull requests, labels and statuses.
    pub fn add_copy(&self, name: &str) -> Self {
        let copy = self.state().copy(&self.server, name);
        self.beside(copy)
    }

    fn beside(&self, state: GitHubState) -> Self {
        Self { state: self.site.add(state), site: self.site.clone(), server: self.server.clone() }
    }

    /// GitHub's number for the repository.
    pub fn id(&self) -> u64 {
        self.state().id
    }

    /// Runs a git command that only reads, in the server's own copy.
    pub fn git(&self, arguments: &[&str]) -> String {
        self.state().git(arguments)
    }

    /// Enforces these limits on the whole server, and starts a new hour.
    pub fn set_limits(&self, limits: Limits) {
        lock(&self.site.limiter).set(limits);
    }

    /// Takes from this hour's quota, as another program with the same token would.
    pub fn spend_quota(&self, resource: Resource, amount: u64) {
        lock(&self.site.limiter).spend(resource, amount, jiff::Timestamp::now());
    }

    pub fn usage(&self) -> Usage {
        lock(&self.site.limiter).usage
    }

    /// The REST requests and GraphQL points that were charged. A 304 is not.
    pub fn quota_used(&self) -> u64 {
        self.usage().charged()
    }

    /// Every installation token so far.
    pub fn minted_tokens(&self) -> Vec<String> {
        lock(&self.site.account).minted.iter().map(|(token, _)| token.clone()).collect()
    }

    /// Expires every installation token early.
    pub fn expire_tokens(&self) {
        let minted = &mut lock(&self.site.account).minted;
        minted.iter_mut().for_each(|(_, end)| *end = jiff::Timestamp::UNIX_EPOCH);
    }

    /// Sets the lifetime of future installation tokens. The default is an hour.
    pub fn set_token_life(&self, seconds: i64) {
        lock(&self.site.account).token_life = SignedDuration::from_secs(seconds);
    }

    /// Takes a permission from hedgerow, such as `pull_requests=write` or `checks=read`.
    pub fn withhold(&self, permission: &str) {
        self.state().withheld.push(permission.to_owned());
    }

    /// Protects the default branch with a ruleset that requires pull requests.
    pub fn protect_with_ruleset(&self) {
        self.add_rules(&["pull_request"]);
    }

    /// Adds rules for the default branch by their types, such as `deletion`.
    pub fn add_rules(&self, types: &[&'static str]) {
        self.state().rules.extend(types);
    }

    /// Opens a pull request as the App `name`, and returns its number.
    pub fn open_pull_as_app(&self, name: &str, branch: &str, title: &str) -> u64 {
        let mut state = self.state();
        let fields =
            serde_json::json!({"head": branch, "base": state.default_branch, "title": title});
        let reply = state.create_pull(&format!("{name}[bot]"), &fields).body.unwrap_or_default();
        reply["number"].as_u64().unwrap_or_else(|| panic!("GitHub refused: {reply}"))
    }

    /// Comments as another App.
    pub fn comment_as_bot(&self, number: u64, body: &str) {
        self.state().comment("other-app[bot]", number, body);
    }

    /// A run with no `conclusion` is in progress. Each annotation is a path, a line and a message.
    pub fn add_check_run(
        &self,
        commit: &str,
        name: &str,
        conclusion: Option<&str>,
        summary: &str,
        annotations: &[(&str, u32, &str)],
    ) {
        let mut state = self.state();
        let run = CheckRun {
            id: state.next_id(),
            commit: commit.to_owned(),
            name: name.to_owned(),
            conclusion: conclusion.map(str::to_owned),
            summary: summary.to_owned(),
            annotations: state::notes(annotations),
        };
        let action = if conclusion.is_some() { "completed" } else { "created" };
        let payload =
            serde_json::json!({"action": action, "check_run": state.check_run_json(&run)});
        state.check_runs.push(run);
        state.deliver("check_run", state::WRITER, payload);
    }

    /// The caller may change it, so its ETags are forgotten.
    fn state(&self) -> MutexGuard<'_, GitHubState> {
        let mut state = lock(&self.state);
        state.etags.clear();
        state
    }
}
