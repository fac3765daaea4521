//! One task on a project whose build plan is detected, and helpers that check its outcome.

use super::*;

pub const NO_AUDIT: (&str, &str) = ("hedgerow.toml", "audit.detectors = []\n");
pub const ANSWER: (&str, &str) = ("answer.py", "VALUE = 1\n");
pub const ANSWER_TEST: (&str, &str) = (
    "test_answer.py",
    "import unittest\n\nimport answer\n\n\nclass T(unittest.TestCase):\n    \
     def test_value(self):\n        self.assertEqual(answer.VALUE, 1)\n",
);

/// A repository with these files, and a person's task. Later files win over earlier ones.
pub fn project(files: &[(&str, &str)]) -> TestEnv {
    let env = TestEnv::empty(Deployment::Embedded).set("limits.debug_attempts", "1");
    env.repo.commit(&[&[NO_AUDIT, (TASK, "# Improve it\n")], files].concat());
    env
}

impl TestEnv {
    /// The gardener makes these calls, and after that only finishes. The reviewer passes anything.
    pub fn with_edits(self, calls: Answer) -> Self {
        let calls = then_finishes(calls);
        let gardener = move |request: &ModelRequest| match request.turn {
            0 => calls.clone(),
            _ => Answer::finish("Made add add."),
        };
        self.with_models(gardener, passes)
    }

    /// Runs the task to ready, and returns its pull request's description.
    #[track_caller]
    pub fn run_to_ready(&self) -> String {
        let (stderr, task) = (self.run().stderr, self.task("fix-add"));
        let feedback = || self.last_message_to_gardener();
        assert_eq!(task["state"], "ready", "{task:#}\n{stderr}\n{}", feedback());
        task["pr"]["body"].as_str().unwrap().to_owned()
    }

    /// Runs the task until it escalates with no pull request. Returns the gardener's last feedback.
    #[track_caller]
    pub fn run_to_escalation(&self) -> String {
        self.run();
        let task = self.task("fix-add");
        assert_eq!((&task["state"], &task["pr"]), (&json!("escalated"), &Value::Null), "{task:#}");
        self.last_message_to_gardener()
    }

    /// The paths that the task's branch changes.
    pub fn pushed(&self) -> Vec<String> {
        let range = format!("{}...{BRANCH}", Repo::TRUNK);
        self.repo.git(&["diff", "--name-only", &range]).lines().map(str::to_owned).collect()
    }

    /// `doctor`'s finding about the checks.
    #[track_caller]
    pub fn doctor_checks(&self) -> Value {
        let findings = self.cli(&["doctor", ".", "--json"]).json();
        findings.as_array().unwrap().iter().find(|it| it["check"] == "checks").unwrap().clone()
    }

    #[track_caller]
    pub fn assert_tests_pass(&self, count: usize) {
        let found = self.doctor_checks();
        let actual = (&found["status"], &found["tests"]["passed"]);
        assert_eq!(actual, (&json!("ok"), &json!(count)), "{}", found["detail"].as_str().unwrap());
    }

    fn last_message_to_gardener(&self) -> String {
        self.requests_to("gardener").last().map(ModelRequest::last_text).unwrap_or_default()
    }
}

/// Adds a `write_file` call to the answer.
pub fn and_writes(answer: Answer, path: &str, content: &str) -> Answer {
    answer.and_call("write_file", json!({ "path": path, "content": content }))
}

/// Adds a `run_command` call to the answer.
pub fn and_runs(answer: Answer, command: &str) -> Answer {
    answer.and_call("run_command", json!({ "command": command }))
}

/// Settings with these checks, and no audit.
pub fn settings_with(checks: &[&str]) -> String {
    format!("checks = {}\n{}", json!(checks), NO_AUDIT.1)
}
