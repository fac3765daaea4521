//! A stand-in for GitHub, on a loopback port, with one repository.
//!
//! It serves the REST routes and GraphQL operations that hedgerow uses, and real git over HTTP.
//! When `HEDGEROW_TEST_GITHUB_TRAFFIC` names a folder, it records each API call there, for
//! `tests/contracts/check_github.py` to validate against GitHub's own descriptions.

mod actions;
mod auth;
mod git_http;
mod graphql;
mod issues;
mod listing;
mod log_storage;
mod payloads;
mod people;
mod pulls;
mod queries;
mod rest;
mod serve;
mod state;
mod statuses;
mod test_forge;
mod webhooks;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use jiff::SignedDuration;

use self::state::{CheckRun, GitHubState};
use crate::forge::Faults;
use crate::loopback::{Loopback, lock};

/// The stand-in server and its repository. It serves until it is dropped.
pub struct GitHub {
    state: Arc<Mutex<GitHubState>>,
    faults: Arc<Faults>,
    _server: Loopback,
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
        let (server, faults) = (Loopback::bind(), Arc::new(Faults::default()));
        let state = Arc::new(Mutex::new(GitHubState::new(options, folder, &server)));
        let (served, planned) = (state.clone(), faults.clone());
        server.serve(move |parts, body| serve::answer(&served, &planned, &parts, &body));
        Self { state, faults, _server: server }
    }

    /// How many calls have counted against the hourly limit. A 304 does not.
    pub fn quota_used(&self) -> u64 {
        self.state().quota_used
    }

    /// Every installation token so far.
    pub fn minted_tokens(&self) -> Vec<String> {
        self.state().minted.iter().map(|(token, _)| token.clone()).collect()
    }

    /// Expires every installation token early.
    pub fn expire_tokens(&self) {
        self.state().minted.iter_mut().for_each(|(_, end)| *end = jiff::Timestamp::UNIX_EPOCH);
    }

    /// Sets the lifetime of future installation tokens. The default is an hour.
    pub fn set_token_life(&self, seconds: i64) {
        self.state().token_life = SignedDuration::from_secs(seconds);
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

    fn state(&self) -> MutexGuard<'_, GitHubState> {
        lock(&self.state)
    }
}
