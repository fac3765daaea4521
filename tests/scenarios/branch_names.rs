//! A task's branch name, when a branch of that name already exists.

use hedgerow_testkit::forge::{Person, TestForge};
use hedgerow_testkit::github::GitHub;

use crate::audits::untidy;
use crate::harness::*;
use crate::hosted::{on_forge, push};

/// An environment with a branch that is older than the task, and that branch's head.
fn with_old_branch(branch: &str, files: &[(&str, &str)]) -> (TestEnv, String) {
    let env = TestEnv::succeeding();
    env.repo.git(&["rm", TASK]);
    env.repo.commit(&[]);
    env.repo.git(&["branch", branch]);
    let head = env.repo.commit_on(branch, files);
    env.repo.commit(&[(TASK, "# Fix add\n")]);
    (env, head)
}

#[test]
fn an_old_unrelated_branch_is_left_alone_and_another_name_is_used() {
    for old in [BRANCH, "gardener/fix-add/first-try"] {
        let (env, head) = with_old_branch(old, &[("notes.txt", "Long ago\n")]);
        let task = &env.json(&["run", "."])[0];
        assert_eq!(task["branch"], "gardener/fix-add-2");
        assert_eq!(task["state"], "ready");
        assert_eq!(env.repo.git(&["rev-parse", old]), head);
        assert_eq!(env.repo.git(&["diff", "--name-only", "HEAD", "gardener/fix-add-2"]), "add.sh");
    }
}

#[test]
fn an_audit_avoids_an_unrelated_branch_too() {
    let env = untidy(Deployment::Embedded);
    env.repo.git(&["branch", "gardener/ruff-f401-app"]);
    env.repo.commit_on("gardener/ruff-f401-app", &[("notes.txt", "Long ago\n")]);
    let task = &env.json(&["run", "."])[0];
    assert_eq!((&task["name"], &task["state"]), (&json!("ruff-f401-app-2"), &json!("ready")));
}

#[test]
fn a_branch_that_a_person_made_for_the_task_is_reviewed_as_its_work() {
    let env = TestEnv::succeeding();
    env.repo.git(&["branch", BRANCH]);
    let head = env.repo.commit_on(BRANCH, &[("add.sh", FIXED)]);
    let task = &env.json(&["run", "."])[0];
    assert_eq!((&task["head"], &task["state"]), (&json!(head), &json!("ready")));
    assert!(env.requests_to("gardener").is_empty());
}

#[test]
fn an_old_branch_whose_pull_request_names_the_task_is_its_work() {
    let (env, head) = with_old_branch(BRANCH, &[("add.sh", FIXED)]);
    let (env, forge) = on_forge::<GitHub>(env);
    push(&env, &forge, BRANCH);
    forge.open_pull(Person::Writer, BRANCH, "By hand", TASK, false);
    env.run().exits(0);
    assert_eq!((env.task("fix-add")["head"].as_str(), forge.pulls().len()), (Some(&*head), 1));
}

#[test]
fn a_new_log_recognises_the_tasks_branch_after_the_task_was_edited() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    env.repo.commit(&[(TASK, "# Fix add, reworded\n")]);
    env.delete_data_folder();
    assert_eq!(env.json(&["run", "."])[0]["branch"], BRANCH);
    assert_eq!(env.calls_to("gardener"), 1);
}

#[test]
fn a_branch_named_gardener_is_reported_before_any_spending() {
    let env = TestEnv::succeeding();
    env.repo.git(&["branch", "gardener"]);
    assert_mentions(env.run().exits(3).stdout, "has a branch named gardener");
    assert!(env.model().requests().is_empty());

    env.repo.git(&["branch", "-m", "gardener", "gardening"]);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "ready");
}

#[test]
fn task_files_with_a_generic_name_are_named_after_their_folders() {
    let env = TestEnv::embedded().set("limits.open_prs", "1");
    env.repo.git(&["rm", TASK]);
    env.repo.commit(&[
        ("tasks/gardener-backlog/changes/add-export/tasks.md", "## 1. Parse the flag\n"),
        ("tasks/gardener-backlog/changes/add-import/tasks.md", "## 1. Read the file\n"),
    ]);
    env.run().exits(3);
    assert_eq!(env.task("add-export")["title"], "1. Parse the flag");
    assert_eq!(env.task("add-import")["branch"], "gardener/add-import");
}
