//! An audit's pull request contains only the fix. Its task is in the description and the log.

use std::sync::Arc;

use hedgerow_bus::LocalBus;
use hedgerow_domain::{Command, RepoId, TaskCommand, TaskId, TaskKey};
use hedgerow_runtime::EventLog;
use hedgerow_store::{AppendRequest, Store, StoreLocation};
use hedgerow_testkit::forge::{Merge, State, TestForge};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::GitHub;

use crate::audits::{TIDY_TASK, UNTIDY, untidy};
use crate::harness::*;
use crate::hosted::{on_forge, push};

const TIDY_BRANCH: &str = "gardener/ruff-f401-app";

#[test]
fn the_branch_has_no_task_file_and_nothing_is_written_after_the_merge() {
    for cleanup in ["'after-merge'", "'in-pr'"] {
        let env = untidy(Deployment::Embedded).set("pull_request.cleanup", cleanup);
        env.repo.commit(&[("check.sh", "[ -z \"$(find . -name '*.md')\" ]\n")]);
        env.run().exits(0);
        assert_eq!(env.repo.git(&["diff", "--name-only", "HEAD", TIDY_BRANCH]), "app.py");
        let task = env.task(TIDY_TASK);
        assert_eq!((&task["state"], &task["path"]), (&json!("ready"), &json!("")));
        assert_mentions(&task["pr"]["body"], "`os` imported but unused");
        assert_mentions(&task["pr"]["body"], "Task: `ruff-f401-app`");
        let message = env.repo.git(&["log", "-1", "--format=%B", TIDY_BRANCH]);
        assert!(message.ends_with("Task: ruff-f401-app"), "{message}");

        env.repo.git(&["merge", "--ff-only", TIDY_BRANCH]);
        env.run().exits(0);
        assert_eq!(env.task(TIDY_TASK)["state"], "done");
        assert_eq!(env.repo.git(&["rev-parse", "HEAD"]), task["head"]);
    }
}

#[test]
fn a_persons_file_of_the_same_name_is_another_task() {
    let env = untidy(Deployment::Embedded).with_models(fixes, passes);
    env.run().exits(0);
    env.repo.commit(&[("tasks/gardener-backlog/ruff-f401-app.md", "# Write add\n")]);
    env.run().exits(0);
    assert_eq!(env.task(TIDY_TASK)["title"], "Fix ruff's F401 in app.py");
    assert_eq!(env.task("ruff-f401-app-2")["title"], "Write add");
}

#[test]
fn a_cancelled_task_can_be_retried_though_later_ones_have_no_file_either() {
    let env = untidy(Deployment::Embedded).with_models(fixes, passes).set("limits.open_prs", "1");
    env.repo.commit(&[("b.py", "print(f'plain')\n"), ("c.py", "print(undefined)\n")]);
    let tasks = env.cli(&["run", ".", "--json"]).json();
    let queued = tasks.as_array().unwrap().iter().filter(|task| task["state"] == "queued");
    let names: Vec<_> = queued.map(|task| task["name"].as_str().unwrap()).collect();
    assert_eq!(names.len(), 2, "{tasks:#}");
    for name in names {
        env.cli(&["cancel", name]).exits(0);
        env.cli(&["retry", name]).exits(0);
    }
}

#[test]
fn a_new_log_adopts_the_open_branch_and_leaves_a_squashed_one_alone() {
    let env = untidy(Deployment::Embedded).with_models(fixes, passes);
    let head = env.json(&["run", "."])[0]["head"].clone();
    env.delete_data_folder();
    let task = &env.json(&["run", "."])[0];
    assert_eq!((&task["name"], &task["head"]), (&json!(TIDY_TASK), &head));

    env.repo.git(&["merge", "--squash", TIDY_BRANCH]);
    env.repo.commit(&[]);
    env.repo.commit(&[("app.py", &UNTIDY.replace("os", "sys"))]);
    env.delete_data_folder();
    let task = &env.json(&["run", "."])[0];
    assert_eq!((&task["name"], &task["state"]), (&json!("ruff-f401-app-2"), &json!("ready")));
}

/// Files the task of a frozen history, as release 0.1 stored it. Returns its path and its text.
fn file_a_stored_task(env: &TestEnv) -> (String, String) {
    let lines = include_str!("../fixtures/linter-fix.jsonl").lines();
    let lines: Vec<Value> = lines.map(|line| line.parse().unwrap()).collect();
    let filed =
        &lines.iter().find(|line| line["event"]["type"] == "filed").unwrap()["event"]["data"];
    let repo = RepoId::new(env.address.clone());
    let identity = TaskKey { repo, ..serde_json::from_value(filed["identity"].clone()).unwrap() };
    let reading = serde_json::from_value(filed["reading"].clone()).unwrap();
    let (id, path) = (TaskId::of(&identity.repo, &identity.name), identity.path.clone());
    let blobs = || lines.iter().filter_map(|line| line["blob"]["content"]["text"].as_str());

    std::fs::create_dir(env.path("home")).unwrap();
    runtime().block_on(async {
        let location = StoreLocation::Sqlite(env.path("home/hedgerow.db"));
        let store = Store::open(&location, Default::default()).await.unwrap();
        for blob in blobs() {
            store.put_blob(blob).await.unwrap();
        }
        let file = Command::task(&id, TaskCommand::File { identity, reading });
        let log = EventLog::new(store, Arc::new(LocalBus::default()));
        log.execute(AppendRequest::new("tester", [file])).await.unwrap();
    });
    (path, blobs().find(|blob| blob.starts_with("# Fix")).unwrap().to_owned())
}

#[test]
fn a_stored_task_whose_branch_carries_its_file_is_reviewed_merged_and_filed_under_done() {
    let env = untidy(Deployment::Embedded).with_models(fixes, passes);
    let (path, text) = file_a_stored_task(&env);
    env.repo.git(&["branch", TIDY_BRANCH]);
    env.repo.commit_on(TIDY_BRANCH, &[("app.py", "def one():\n    return 1\n"), (&path, &text)]);
    env.run().exits(0);
    assert_eq!(env.task(TIDY_TASK)["state"], "ready");

    env.repo.git(&["merge", TIDY_BRANCH]);
    let tasks = env.json(&["run", "."]);
    assert_eq!((tasks.as_array().unwrap().len(), &tasks[0]["state"]), (1, &json!("done")));
    let mut files = env.repo.files("HEAD");
    files.retain(|path| path.starts_with("tasks/"));
    assert_eq!(files, ["tasks/gardener-done/ruff-f401-app.md"]);
}

#[test]
fn a_stored_task_that_had_not_started_pushes_only_the_fix() {
    let env = untidy(Deployment::Embedded);
    file_a_stored_task(&env);
    env.run().exits(0);
    assert_eq!(env.repo.git(&["diff", "--name-only", "HEAD", TIDY_BRANCH]), "app.py");
    env.repo.git(&["merge", TIDY_BRANCH]);
    assert_eq!(env.json(&["run", "."])[0]["state"], "done");
}

fn a_new_log_keeps_an_open_pull_request_and_never_reuses_a_merged_ones_name<F: TestForge>() {
    let reviewer = fails_once("No.");
    let env = untidy(Deployment::Embedded).with_models(fixes, reviewer).set("limits.retries", "0");
    let (env, forge) = on_forge::<F>(env);
    env.run().exits(3);
    assert!(forge.pull(1).draft);
    env.delete_data_folder();
    env.run().exits(0);
    let [pull] = &forge.pulls()[..] else { panic!("{:#?}", forge.pulls()) };
    assert!(!pull.draft && !pull.comments.iter().any(|it| it.body.contains("cannot review")));

    forge.merge(1, Merge::Squash, true);
    env.repo.git(&["pull", &forge.git_url(), Repo::TRUNK]);
    env.repo.commit(&[("app.py", &UNTIDY.replace("os", "sys"))]);
    push(&env, &forge, Repo::TRUNK);
    env.delete_data_folder();
    env.run().exits(0);
    assert_eq!(env.task("ruff-f401-app-2")["state"], "ready");
    assert_eq!(forge.pull(2).state, State::Open);
}

#[test]
fn a_new_log_on_github() {
    a_new_log_keeps_an_open_pull_request_and_never_reuses_a_merged_ones_name::<GitHub>();
}

#[test]
fn the_pull_request_is_closed_once_someone_else_commits_the_same_fix() {
    let env = untidy(Deployment::Embedded);
    let (env, forge) = on_forge::<GitHub>(env);
    env.run().exits(0);
    env.repo.commit(&[("app.py", "def one():\n    return 1\n")]);
    push(&env, &forge, Repo::TRUNK);
    env.run().exits(0);
    assert_eq!(env.task(TIDY_TASK)["state"], "stale");
    assert_eq!(forge.pull(1).state, State::Closed);
}

mod again_on_gitea {
    use super::*;

    #[test]
    fn a_new_log() {
        a_new_log_keeps_an_open_pull_request_and_never_reuses_a_merged_ones_name::<Gitea>();
    }
}
