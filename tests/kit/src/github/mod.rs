//! A stand-in for GitHub, on a loopback port, that holds one repository.
//!
//! It serves the REST routes and GraphQL operations that hedgerow uses, and real git over HTTP.
//! When `HEDGEROW_TEST_GITHUB_TRAFFIC` names a folder, it records each API call there, for
//! `tests/contracts/check_github.py` to hold against GitHub's own descriptions.

mod access;
mod actions;
mod git_http;
mod graphql;
mod people;
mod rest;
mod serve;
mod shapes;
mod webhooks;
mod world;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use jiff::SignedDuration;

use self::world::{CheckRun, GitHubState};
use crate::forge::Faults;
use crate::forge::loopback::{Loopback, lock};

/// Serves until it is dropped.
pub struct GitHub {
    world: Arc<Mutex<GitHubState>>,
    faults: Arc<Faults>,
    _server: Loopback,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub sign_in: SignIn,
    /// The API is at `/api/v3`, and GraphQL at `/api/graphql`.
    pub enterprise: bool,
    pub no_drafts: bool,
    /// hedgerow's pushes get past a branch's protection, as an administrator's do.
    pub bypass_protection: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SignIn {
    #[default]
    Token,
    App,
    /// The `GITHUB_TOKEN` of an Actions job, which has no user.
    ActionsToken,
}

impl GitHub {
    /// As [`Hosted::create`](crate::forge::Hosted::create), with options.
    pub fn with(options: Options, folder: &Path) -> Self {
        let (server, faults) = (Loopback::bind(), Arc::new(Faults::default()));
        let world = Arc::new(Mutex::new(GitHubState::new(options, folder, &server)));
        let (served, planned) = (world.clone(), faults.clone());
        server.serve(move |parts, body| serve::answer(&served, &planned, &parts, &body));
        Self { world, faults, _server: server }
    }

    /// How many calls have counted against the hourly limit. A 304 does not.
    pub fn quota_used(&self) -> u64 {
        self.world().quota_used
    }

    /// Every installation token so far.
    pub fn minted_tokens(&self) -> Vec<String> {
        self.world().minted.iter().map(|(token, _)| token.clone()).collect()
    }

    /// Ends every installation token now, before its stated time.
    pub fn expire_tokens(&self) {
        self.world().minted.iter_mut().for_each(|(_, end)| *end = jiff::Timestamp::UNIX_EPOCH);
    }

    /// For the installation tokens to come. It starts as an hour.
    pub fn set_token_life(&self, seconds: i64) {
        self.world().token_life = SignedDuration::from_secs(seconds);
    }

    /// Takes a permission from hedgerow, such as `pull_requests=write` or `checks=read`.
    pub fn withhold(&self, permission: &str) {
        self.world().withheld.push(permission.to_owned());
    }

    /// Guards the default branch in the way that classic protection does not show.
    pub fn protect_with_ruleset(&self) {
        self.world().ruleset = true;
    }

    /// By another App.
    pub fn comment_as_bot(&self, number: u64, body: &str) {
        self.world().comment("other-app[bot]", number, body);
    }

    /// A run with no `conclusion` is still going. Each annotation is a path, a line and a message.
    pub fn add_check_run(
        &self,
        commit: &str,
        name: &str,
        conclusion: Option<&str>,
        summary: &str,
        annotations: &[(&str, u32, &str)],
    ) {
        let mut world = self.world();
        let run = CheckRun {
            id: world.next_id(),
            commit: commit.to_owned(),
            name: name.to_owned(),
            conclusion: conclusion.map(str::to_owned),
            summary: summary.to_owned(),
            annotations: world::notes(annotations),
        };
        let action = if conclusion.is_some() { "completed" } else { "created" };
        let payload =
            serde_json::json!({"action": action, "check_run": world.check_run_json(&run)});
        world.check_runs.push(run);
        world.deliver("check_run", world::WRITER, payload);
    }

    fn world(&self) -> MutexGuard<'_, GitHubState> {
        lock(&self.world)
    }
}
