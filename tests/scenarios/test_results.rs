//! A result for each test: those that already fail, those that are flaky, and how often checks run.

use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::harness::*;

const EDIT: &str = "# The answer.\nVALUE = 1\n";

fn ten_failing() -> String {
    let tests = (0..10).map(|n| format!("    def test_old_{n}(self):\n        self.fail('old')\n"));
    format!(
        "import unittest\n\n\nclass Old(unittest.TestCase):\n{}",
        tests.collect::<Vec<_>>().join("\n")
    )
}

/// A Python test, and the count of its runs. It fails when the expression `fails` is true of `run`,
/// its number from 0, which it gets from a local server.
fn counted(fails: &str) -> (String, Arc<AtomicUsize>) {
    let (listener, runs) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let (port, count) = (listener.local_addr().unwrap().port(), runs.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            write!(stream, "{}", count.fetch_add(1, Ordering::SeqCst)).unwrap();
        }
    });
    let test = format!(
        "import socket, unittest\nclass T(unittest.TestCase):\n    def test_timing(self):\n        \
         with socket.create_connection(('127.0.0.1', {port})) as server:\n            \
         run = int(server.recv(9))\n        self.assertFalse({fails})\n"
    );
    (test, runs)
}

#[test]
fn tests_that_already_fail_stop_no_audit_and_are_named() {
    let env = TestEnv::empty(Deployment::Embedded);
    let unused = ("answer.py", "import os\n\nVALUE = 1\n");
    env.repo.commit(&[unused, ANSWER_TEST, ("test_old.py", &ten_failing())]);
    let result = env.run().exits(0);
    assert_mentions(&result.stdout, "10 tests.\n  test_old.Old.test_old_0\n");
    let tasks = env.json(&["status"]);
    let task = env.task(tasks[0]["name"].as_str().unwrap());
    assert_eq!(task["state"], "ready");
    assert_mentions(task["pr"]["body"].as_str().unwrap(), "Tests: 1 passed, 10 failed, 0 skipped.");
    assert_mentions(
        task["pr"]["body"].as_str().unwrap(),
        "fails only in tests that fail on the default",
    );

    let found = env.doctor_checks();
    let counts = json!({ "passed": 1, "failed": 10, "skipped": 0, "failed_as_expected": 0 });
    assert_eq!(found["tests"], counts);
    assert_eq!(found["status"], "warning");
    let log = env.cli(&["export"]).exits(0).stdout;
    assert_eq!(["plan_read", "baseline_taken"].map(|it| log.contains(it)), [true; 2]);
}

#[test]
fn a_new_failure_among_old_ones_counts_and_is_explained() {
    let env = project(&[ANSWER, ANSWER_TEST, ("test_old.py", &ten_failing())])
        .with_edits(writes("answer.py", "VALUE = 2\n"));
    let feedback = env.run_to_escalation();
    assert_mentions(&feedback, "test_answer.T.test_value fails:\n    AssertionError: 2 != 1");
    assert_mentions(&feedback, "These fail on the default branch too, and do not count");
    assert_mentions(
        &env.task("fix-add")["reason"],
        "test_answer.T.test_value fails: AssertionError",
    );
}

#[test]
fn a_persons_task_must_still_make_hand_written_checks_pass() {
    let settings = settings_with(&["python3 -m unittest"]);
    let files =
        [ANSWER, ANSWER_TEST, ("test_old.py", &ten_failing()), ("hedgerow.toml", &settings)];
    assert_mentions(
        project(&files).with_edits(writes("answer.py", EDIT)).run_to_escalation(),
        "test_old_0 fails",
    );
}

#[test]
fn a_failure_is_run_again_and_a_flaky_test_is_remembered_and_given_more_runs() {
    // The first task's change fails once, and the second's three times. Each only adds a comment,
    // so its evidence runs no test.
    let (test, runs) = counted("run in (1, 4, 5, 6)");
    let env =
        project(&[ANSWER, ("test_it.py", &test)]).set("sandbox.network", "'shared'").with_models(
            |request| then_finishes(writes("answer.py", &format!("# {}\n{EDIT}", request.index))),
            passes,
        );
    assert_mentions(
        env.run_to_ready(),
        "Flaky, having both failed and passed: `test_it.T.test_timing`",
    );
    env.repo.commit(&[("tasks/gardener-backlog/second.md", "# Second\n")]);
    env.run().exits(0);
    assert_eq!((env.calls_to("gardener"), runs.load(Ordering::SeqCst)), (2, 8));
}

#[test]
fn each_check_runs_once_for_each_tree() {
    let (test, runs) = counted("False");
    let second = ("tasks/gardener-backlog/second.md", "# Second\n");
    let env = project(&[ANSWER, ("test_it.py", &test), second])
        .set("sandbox.network", "'shared'")
        .with_models(
            |request| then_finishes(writes(&format!("new{}.py", request.index), "")),
            passes,
        );
    env.run_to_ready();
    env.run().exits(0);
    assert_eq!(runs.load(Ordering::SeqCst), 3, "the default branch, and each task's commit");
}
