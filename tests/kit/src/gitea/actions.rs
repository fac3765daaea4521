//! A runner for the real Gitea's Actions. It speaks the runners' protocol, and runs nothing.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Gitea, TIMEOUT};
use crate::forge::{JobEnd, Person, TestActions, TestForge, parts_of, text};
use crate::loopback::lock;

/// The runner's credentials, and the tasks that it has taken, by commit and job.
#[derive(Default)]
pub(super) struct ActionsRunner {
    registration: Value,
    tasks: HashMap<[String; 4], Value>,
}

impl Gitea {
    /// Hides the repository from everyone but the writer and hedgerow.
    pub fn make_private(&self) {
        self.call(Person::Writer, "PATCH", "", json!({"private": true}));
    }

    /// Leaves hedgerow's account with read access.
    pub fn revoke_write_access(&self) {
        let path = format!("/collaborators/{}", self.login(Person::Hedgerow));
        self.call(Person::Writer, "PUT", &path, json!({"permission": "read"}));
    }

    /// Like [`TestForge::env`], with the token of the repository's owner.
    pub fn owners_env(&self) -> Vec<(String, String)> {
        let mut env = self.env();
        env.retain(|(name, _)| name != "GITEA_TOKEN");
        env.push(("GITEA_TOKEN".into(), self.writer_token.clone()));
        env
    }

    fn as_runner(&self, runner: &ActionsRunner, method: &str, body: Value) -> Value {
        let url = format!("{}/api/actions/runner.v1.RunnerService/{method}", self.url);
        let request = self.proxy.client.http.post(url).json(&body);
        let request = request.header("x-runner-uuid", text(&runner.registration["uuid"]));
        self.send(request.header("x-runner-token", text(&runner.registration["token"])))
    }

    /// Takes the jobs that wait, until it has the wanted one. Returns its task's id.
    fn take_task(&self, runner: &mut ActionsRunner, wanted: &[String; 4]) -> Value {
        if runner.registration.is_null() {
            let path = "/actions/runners/registration-token";
            let token = self.call(Person::Writer, "POST", path, Value::Null)["token"].take();
            let fields = json!({"name": "test", "token": token, "labels": ["any"]});
            runner.registration = self.as_runner(runner, "Register", fields)["runner"].take();
        }
        let start = Instant::now();
        while !runner.tasks.contains_key(wanted) {
            assert!(start.elapsed() < TIMEOUT, "no job {wanted:?} among {:?}", runner.tasks);
            let task = self.as_runner(runner, "FetchTask", json!({}))["task"].take();
            if task.is_null() {
                std::thread::sleep(Duration::from_millis(100));
                continue;
            }
            let key = ["sha", "workflow", "job", "event_name"].map(|it| text(&task["context"][it]));
            runner.tasks.insert(key, task["id"].clone());
        }
        runner.tasks[wanted].clone()
    }
}

impl TestActions for Gitea {
    fn run_job(&self, commit: &str, job: &str, end: JobEnd<'_>) {
        let (mut runner, [file, name, event]) = (lock(&self.runner), parts_of(job));
        let id = self.take_task(&mut runner, &[commit, file, name, event].map(str::to_owned));
        let (result, step) = match end {
            JobEnd::NotYet => return,
            JobEnd::Passed => ("RESULT_SUCCESS", "  ✅  Success - Main make".to_owned()),
            JobEnd::Failed(output) => {
                ("RESULT_FAILURE", format!("{output}\n  ❌  Failure - Main make"))
            }
            JobEnd::Cancelled => ("RESULT_CANCELLED", "context canceled".to_owned()),
        };
        let log = format!("Setting up the job\n::group::Run make\n{step}\nCleaning up");
        let now = Timestamp::now().to_string();
        let rows = Vec::from_iter(log.lines().map(|line| json!({"time": now, "content": line})));
        let rows = json!({"taskId": id, "index": 0, "rows": rows, "noMore": true});
        self.as_runner(&runner, "UpdateLog", rows);
        let state = json!({"id": id, "result": result, "stoppedAt": now});
        self.as_runner(&runner, "UpdateTask", json!({"state": state}));
    }
}
