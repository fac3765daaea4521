//! Branches that are there before a task is.

use hedgerow_testkit::forge::{Person, TestForge};
use hedgerow_testkit::github::GitHub;

use crate::audits::untidy;
use crate::harness::*;
use crate::hosted::{attach, push};

/// With a branch from before the task was written. Returns that branch's head too.
fn with_old_branch(branch: &str, files: &[(&str, &str)]) -> (TestEnv, String) {
    let garden = TestEnv::new(Deployment::Embedded).with_models(fixes, passes);
    garden.repo.git(&["rm", TASK]);
    garden.repo.commit(&[]);
    garden.repo.git(&["branch", branch]);
    let head = garden.repo.commit_on(branch, files);
    garden.repo.commit(&[(TASK, "# Fix add\n")]);
    (garden, head)
}

#[test]
fn an_old_unrelated_branch_is_left_alone_and_another_name_is_used() {
    for old in [BRANCH, "gardener/fix-add/first-try"] {
        let (garden, head) = with_old_branch(old, &[("notes.txt", "Long ago\n")]);
        let task = &garden.json(&["run", "."])[0];
        assert_eq!(
            (&task["branch"], &task["state"]),
            (&json!("gardener/fix-add-2"), &json!("ready"))
        );
        assert_eq!(garden.repo.git(&["rev-parse", old]), head);
        assert_eq!(
            garden.repo.git(&["diff", "--name-only", "HEAD", "gardener/fix-add-2"]),
            "add.sh"
        );
    }
}

#[test]
fn an_audit_avoids_an_unrelated_branch_too() {
    let garden = untidy(Deployment::Embedded);
    garden.repo.git(&["branch", "gardener/ruff-f401-app"]);
    garden.repo.commit_on("gardener/ruff-f401-app", &[("notes.txt", "Long ago\n")]);
    let task = &garden.json(&["run", "."])[0];
    assert_eq!((&task["name"], &task["state"]), (&json!("ruff-f401-app-2"), &json!("ready")));
}

#[test]
fn a_branch_that_a_person_made_for_the_task_is_reviewed_as_its_work() {
    let garden = TestEnv::new(Deployment::Embedded).with_models(fixes, passes);
    garden.repo.git(&["branch", BRANCH]);
    let head = garden.repo.commit_on(BRANCH, &[("add.sh", FIXED)]);
    let task = &garden.json(&["run", "."])[0];
    assert_eq!((&task["head"], &task["state"]), (&json!(head), &json!("ready")));
    assert!(garden.requests_to("gardener").is_empty());
}

#[test]
fn an_old_branch_whose_pull_request_names_the_task_is_its_work() {
    let (garden, head) = with_old_branch(BRANCH, &[("add.sh", FIXED)]);
    let forge = GitHub::create(&garden.repo.dir);
    let garden = attach(garden, &forge);
    push(&garden, &forge, BRANCH);
    forge.open_pull(Person::Writer, BRANCH, "By hand", TASK, false);
    garden.run().exits(0);
    assert_eq!((garden.task("fix-add")["head"].as_str(), forge.pulls().len()), (Some(&*head), 1));
}

#[test]
fn a_new_log_knows_its_own_branch_after_the_task_was_edited() {
    let garden = TestEnv::new(Deployment::Embedded).with_models(fixes, passes);
    garden.run().exits(0);
    garden.repo.commit(&[(TASK, "# Fix add, reworded\n")]);
    std::fs::remove_dir_all(garden.path("home")).unwrap();
    assert_eq!(garden.json(&["run", "."])[0]["branch"], BRANCH);
    assert_eq!(garden.requests_to("gardener").len(), 1);
}

#[test]
fn a_branch_named_gardener_is_reported_before_any_spending() {
    let garden = TestEnv::new(Deployment::Embedded).with_models(fixes, passes);
    garden.repo.git(&["branch", "gardener"]);
    assert_mentions(garden.run().exits(3).stdout, "has a branch named gardener");
    assert!(garden.model.as_ref().unwrap().requests().is_empty());

    garden.repo.git(&["branch", "-m", "gardener", "gardening"]);
    garden.run().exits(0);
    assert_eq!(garden.task("fix-add")["state"], "ready");
}

#[test]
fn files_that_share_a_stock_name_are_named_after_their_folders() {
    let garden = TestEnv::new(Deployment::Embedded).set("limits.open_prs", "1");
    garden.repo.git(&["rm", TASK]);
    garden.repo.commit(&[
        ("tasks/gardener-backlog/changes/add-export/tasks.md", "## 1. Parse the flag\n"),
        ("tasks/gardener-backlog/changes/add-import/tasks.md", "## 1. Read the file\n"),
    ]);
    garden.run().exits(3);
    assert_eq!(garden.task("add-export")["title"], "1. Parse the flag");
    assert_eq!(garden.task("add-import")["branch"], "gardener/add-import");
}
