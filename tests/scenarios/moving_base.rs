//! The default branch moves under a pull request, with no conflict in the text.

use hedgerow_testkit::forge::{Ci, TestForge};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::GitHub;

use crate::harness::*;
use crate::hosted::{on_forge, push};

const SHIPPING: &str =
    "def rate(kg):\n    return 9 if kg > 10 else 5\n\n\ndef free():\n    return 0\n";
const FAILURE: &str = "nothing is charged";

fn test_file(name: &str, assertion: &str) -> String {
    format!(
        "import unittest\n\nimport shipping\n\n\nclass T(unittest.TestCase):\n    \
         def test_{name}(self):\n        self.assertEqual({assertion})\n"
    )
}

/// The first change also breaks `free`, which has no test yet. A revision mends that.
fn gardener(request: &ModelRequest) -> Answer {
    let fixed = SHIPPING.replace('>', ">=");
    then_finishes(match request.text().contains(FAILURE) {
        true => writes("shipping.py", &fixed),
        false => and_writes(
            writes("shipping.py", &fixed.replace("return 0", "return 1")),
            "test_heavy.py",
            &test_file("heavy", "shipping.rate(10), 9"),
        ),
    })
}

fn shop() -> TestEnv {
    let light = test_file("light", "shipping.rate(1), 5");
    project(&[("shipping.py", SHIPPING), ("test_light.py", &light)])
}

pub fn ready_shop() -> TestEnv {
    let env = shop().with_models(gardener, passes);
    env.run_to_ready();
    env
}

pub fn add_failing_test(repo: &Repo) {
    let test = test_file("free", &format!("shipping.free(), 0, '{FAILURE}'"));
    repo.commit(&[("test_free.py", &test)]);
}

fn events(env: &TestEnv) -> usize {
    env.json(&["log", "fix-add"]).as_array().unwrap().len()
}

#[track_caller]
fn assert_mended_on_the_merge(env: &TestEnv) {
    assert_mentions(env.requests_to("gardener")[1].text(), "test_free");
    assert_mentions(env.repo.read(BRANCH, "shipping.py"), "return 0");
    env.repo.git(&["merge-base", "--is-ancestor", Repo::TRUNK, BRANCH]);
}

#[test]
fn a_ready_branch_that_fails_a_new_test_on_the_default_branch_is_sent_back() {
    let env = ready_shop();
    add_failing_test(&env.repo);
    env.run_to_ready();
    let task = env.task("fix-add");
    assert_mentions(comments(&task)[1], "after a merge that failed the checks");
    assert_eq!((comments(&task).len(), &task["retries"]), (2, &json!(0)));
    assert_mended_on_the_merge(&env);
}

#[test]
fn a_new_test_at_a_protected_path_counts_too() {
    let env = ready_shop().set("protected", "['test_free.py']");
    add_failing_test(&env.repo);
    env.run_to_ready();
    assert_mended_on_the_merge(&env);
}

fn a_failing_merge_withdraws_the_grade<F: TestForge>() {
    let gives_up = counting(|call, request| match call {
        0 => gardener(request),
        _ => Answer::finish("I cannot mend it."),
    });
    let (env, forge) =
        on_forge::<F>(shop().with_models(gives_up, passes).set("limits.ci_repairs", "0"));
    env.run().exits(0);
    let head = forge.pull(1).head;
    let status = || forge.status(&head, "hedgerow/evidence").unwrap();
    let (state, description) = status();
    assert!(state == "success" && description.starts_with("checked: "), "{description}");

    // Failing CI that is not repaired must not hide the merge.
    forge.set_ci(&head, "build", Ci::Failure, "It failed.");
    add_failing_test(&env.repo);
    push(&env, &forge, Repo::TRUNK);
    env.run().exits(3);
    let ((state, description), pull) = (status(), forge.pull(1));
    assert!(state == "failure" && description.starts_with("failed: Merged with"), "{description}");
    assert!(pull.draft && pull.body.starts_with("**Evidence: failed.**"), "{}", pull.body);
    assert_eq!(env.task("fix-add")["grade"], "failed");
    assert_mentions(env.cli(&["show", "fix-add"]).stdout, "default branch now fails");
}

#[test]
fn the_grade_is_withdrawn_on_github() {
    a_failing_merge_withdraws_the_grade::<GitHub>();
}

#[test]
fn the_grade_is_withdrawn_on_gitea() {
    a_failing_merge_withdraws_the_grade::<Gitea>();
}

#[test]
fn a_review_finds_a_merge_that_already_fails() {
    let env = shop();
    let repo = Repo { dir: env.repo.dir.clone() };
    let moves_base = counting(move |call, request| {
        if call == 0 {
            add_failing_test(&repo);
        }
        gardener(request)
    });
    let env = env.with_models(moves_base, passes);
    env.run_to_ready();
    assert_mentions(comments(&env.task("fix-add"))[0], "Review 1: failed");
    assert_mended_on_the_merge(&env);
}

#[test]
fn a_merge_that_passes_costs_two_events_and_nothing_else() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    let (before, calls, pull) =
        (events(&env), env.model_calls(), env.task("fix-add")["pr"].clone());
    env.repo.commit(&[("tasks/gardener-done/old.md", "# Old\n")]);
    env.run().exits(0);
    assert_eq!(events(&env), before, "only task files changed");

    env.repo.commit(&[("other.sh", "true\n")]);
    for _ in 0..2 {
        env.run_to_ready();
        assert_eq!((events(&env), env.count_events("fix-add", "merge_checked")), (before + 2, 1));
    }
    assert_eq!((env.model_calls(), &env.task("fix-add")["pr"]), (calls, &pull));
}

/// From this commit on, the checks do not end by themselves.
fn make_checks_hang(env: &TestEnv) {
    env.repo.commit(&[("check.sh", ". ./add.sh\n[ \"$(add 2 3)\" != 5 ] || sleep 600\n")]);
}

#[test]
fn a_person_can_merge_while_the_check_runs() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    make_checks_hang(&env);
    let env = env.start();
    until("the check starts", || env.count_events("fix-add", "base_moved") == 1);
    let task = env.task("fix-add");
    assert_eq!((&task["state"], &task["pr"]["draft"]), (&json!("ready"), &json!(false)));
    env.repo.git(&["merge", "--no-edit", BRANCH]);
    env.wait_for("fix-add", "done");
}

#[test]
fn a_check_that_cannot_finish_leaves_the_task_ready_and_says_so() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    make_checks_hang(&env);
    let env = env.set("limits.review_timeout", "'1s'");
    env.run_to_ready();
    let task = env.task("fix-add");
    assert_mentions(&task["reason"], "could not be checked");
    assert_eq!(comments(&task).len(), 1);
}
