//! A stand-in for GitLab, on a loopback port, with one project in a subgroup.
//!
//! It serves a part of the REST API, version 4, and real git over HTTP. It runs quick actions, and
//! numbers issues and merge requests apart. When `HEDGEROW_TEST_GITLAB_TRAFFIC` names a folder, it
//! records each API call there, for `tests/contracts/check_gitlab.py` to validate against GitLab's
//! own schemas.

mod git_http;
mod items;
mod merge_requests;
mod notes;
mod payloads;
mod people;
mod pipelines;
mod projects;
mod quick_actions;
mod routes;
mod serve;
mod state;
mod test_forge;
mod webhooks;

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

pub use self::pipelines::PipelineKind;
use self::state::{GitLabState, ItemKind, WRITER, user_of};
use crate::forge::{Faults, JobEnd, Person};
use crate::loopback::{Loopback, lock};

/// The stand-in server and its project. It serves until it is dropped.
pub struct GitLab {
    state: Arc<Mutex<GitLabState>>,
    faults: Arc<Faults>,
    _server: Loopback,
}

impl GitLab {
    pub fn url(&self) -> String {
        self.state().url.clone()
    }

    pub fn token(&self, person: Person) -> String {
        self.state().token_of(user_of(person))
    }

    /// Calls the API as this person. `path` is relative to the project's. Panics if it is refused.
    pub fn call(&self, by: Person, method: &str, path: &str, fields: Value) -> Value {
        let reply = self.state().call_as(user_of(by), method, path, fields);
        assert!(reply.status < 300, "GitLab refused {method} {path}: {:?}", reply.body);
        reply.body.unwrap_or_default()
    }

    /// Every quick action that has run, as `USER: /NAME ARGUMENT`.
    pub fn quick_actions_run(&self) -> Vec<String> {
        self.state().quick_actions_run.clone()
    }

    /// Replaces fields of the project, such as `archived`.
    pub fn configure(&self, fields: Value) {
        self.state().settings.extend(fields.as_object().cloned().unwrap_or_default());
    }

    /// Sets the access level of hedgerow's account, which begins as 30, a developer's.
    pub fn set_access_level(&self, level: u32) {
        self.state().hedgerows_level = level;
    }

    /// Leaves hedgerow's token only the scope `read_api`.
    pub fn make_token_read_only(&self) {
        self.state().is_token_read_only = true;
    }

    /// The next attempt to open a merge request comes before GitLab has learnt of the push.
    pub fn delay_next_push(&self) {
        self.state().is_push_delayed = true;
    }

    /// Adds a project that can only be listed, with these `fields` and hedgerow's access level.
    pub fn add_project(&self, path: &str, access_level: u32, fields: Value) {
        self.state().other_projects.push((path.to_owned(), access_level, fields));
    }

    /// Starts a pipeline with no jobs on the commit, and returns its id.
    pub fn start_pipeline(&self, commit: &str, kind: PipelineKind) -> u64 {
        self.state().start_pipeline(commit, kind)
    }

    /// Adds a job to the pipeline, or ends the one of this name that is pending. Returns its id.
    pub fn run_job(&self, pipeline: u64, name: &str, end: JobEnd<'_>) -> u64 {
        self.state().run_job(pipeline, name, end)
    }

    /// Gives the job `allow_failure`.
    pub fn allow_failure(&self, job: u64) {
        self.state().job_mut(job).allow_failure = true;
    }

    /// Adds a job that triggers a child pipeline, and returns the child's id.
    pub fn trigger_child(&self, parent: u64, name: &str) -> u64 {
        self.state().trigger_child(parent, name)
    }

    /// Fails a pipeline that has no jobs, as a configuration that is not valid does.
    pub fn reject_configuration(&self, pipeline: u64) {
        self.state().pipeline_mut(pipeline).is_invalid = true;
    }

    /// How many jobs were retried.
    pub fn retries(&self) -> usize {
        self.state().jobs.iter().filter(|job| job.is_retried && job.stage != "external").count()
    }

    /// The writer resolves the thread on this line.
    pub fn resolve(&self, number: u64, path: &str, line: u32) {
        let thread = self.state().item(ItemKind::MergeRequest, number).discussion_at(path, line);
        let path = format!("/merge_requests/{number}/discussions/{thread}");
        self.state().call_as(WRITER, "PUT", &path, json!({"resolved": true}));
    }

    /// Deliveries go to `url`, signed with a `whsec_` token, and with no secret token.
    pub fn add_signed_webhook(&self, url: &str, signing_token: &str) {
        let (url, secret) = (url.to_owned(), signing_token.to_owned());
        self.state().hooks.push(webhooks::Hook { url, secret, is_signed: true });
    }

    fn state(&self) -> MutexGuard<'_, GitLabState> {
        lock(&self.state)
    }
}
