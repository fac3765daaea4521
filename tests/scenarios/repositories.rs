//! What people do to a plain git repository, and the states that they leave it in.

use crate::harness::*;

fn ready() -> TestEnv {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    env
}

#[test]
fn a_run_ends_with_the_command_that_merges_and_the_next_one_files_the_task() {
    let env = TestEnv::succeeding();
    let printed = env.run().exits(0).stdout;
    let merge = printed.lines().find_map(|line| line.trim().strip_prefix("Merge:")).unwrap();
    assert!(
        std::process::Command::new("sh").args(["-c", merge]).output().unwrap().status.success()
    );
    let tasks = env.json(&["run", "."]);
    assert_eq!((tasks.as_array().unwrap().len(), &tasks[0]["state"]), (1, &json!("done")));
}

#[test]
fn a_squash_or_rebase_is_a_merge_even_after_the_branch_is_deleted_and_the_code_moves_on() {
    for landing in [&["merge", "--squash", BRANCH][..], &["cherry-pick", "--no-commit", BRANCH]] {
        let env = ready();
        env.repo.commit(&[("other.txt", "meanwhile\n")]);
        env.repo.git(landing);
        env.repo.commit(&[]);
        env.repo.git(&["branch", "-D", BRANCH]);
        env.repo.commit(&[("add.sh", FIXED)]);
        env.run().exits(0);
        assert_eq!(env.task("fix-add")["state"], "done");
    }
}

#[test]
fn a_deleted_branch_closes_its_task_until_the_file_is_rewritten() {
    let env = ready();
    env.repo.git(&["branch", "-D", BRANCH]);
    env.run().exits(0);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "closed");
    assert_eq!(env.calls_to("gardener"), 1);

    env.repo.commit(&[(TASK, "# Fix add, another way\n")]);
    env.run().exits(0);
    assert_eq!(env.task("fix-add-2")["state"], "ready");
}

#[test]
fn a_task_whose_file_is_removed_goes_stale() {
    let env = ready();
    env.repo.git(&["rm", TASK]);
    env.repo.commit(&[]);
    env.run().exits(0);
    let task = env.task("fix-add");
    assert_eq!((&task["state"], &task["pr"]["state"]), (&json!("stale"), &json!("closed")));
}

#[test]
fn cleanup_never_touches_uncommitted_work() {
    let env = ready();
    env.repo.git(&["merge", BRANCH]);
    env.repo.write("add.sh", "half done");
    env.run().exits(3);
    assert_mentions(&env.task("fix-add")["reason"], "uncommitted");
    assert_eq!(std::fs::read_to_string(env.repo.dir.join("add.sh")).unwrap(), "half done");

    env.repo.commit(&[]);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "done");
}

#[test]
fn a_default_branch_that_refuses_cleanup_gets_a_branch_to_merge() {
    let mut env = ready();
    env.address = env.path("remote.git").display().to_string();
    env.repo.git(&["clone", "--bare", "--single-branch", ".", &env.address]);
    env.run().exits(0);
    let remote = Repo { dir: env.path("remote.git") };
    remote.git(&["update-ref", "refs/heads/develop", BRANCH]);
    let hook = "#!/bin/sh\n[ \"$1\" != refs/heads/develop ]\n";
    write_script(&remote.dir.join("hooks/update"), hook);

    let task = &env.json(&["run", &env.address])[0];
    assert_eq!(task["state"], "merged");
    assert_mentions(&task["reason"], "Merge the branch cleanup/fix-add");
    remote.git(&["update-ref", "refs/heads/develop", "cleanup/fix-add"]);
    assert_eq!(env.json(&["run", &env.address])[0]["state"], "done");
    assert_mentions(env.cli(&["show", "fix-add"]).exits(2).stderr, "could be any of these");
}

#[test]
fn in_pr_cleanup_leaves_nothing_to_write_after_the_merge() {
    let env = TestEnv::succeeding()
        .set("pull_request.cleanup", "'in-pr'")
        .set("pull_request.commit_message", "'chore: {title}'");
    env.run().exits(0);
    assert!(env.repo.files(BRANCH).contains(&"tasks/gardener-done/fix-add.md".to_owned()));
    env.repo.git(&["merge", BRANCH]);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "done");
    assert_eq!(env.repo.git(&["log", "-1", "--format=%s"]), "chore: Fix add");
}

#[test]
fn a_push_in_mid_review_stays_and_the_new_head_is_what_is_judged() {
    let (reviewing, pushed) = (Flag::default(), Flag::default());
    let (is_reviewing, has_pushed) = (reviewing.clone(), pushed.clone());
    let reviewer = move |request: &ModelRequest| {
        is_reviewing.raise();
        has_pushed.wait();
        passes(request)
    };
    let env = TestEnv::embedded().with_models(fixes, reviewer).set("fleet.poll", "'1h'").start();
    reviewing.wait();
    let theirs = env.repo.commit_on(BRANCH, &[("add.sh", BROKEN), ("theirs.txt", "mine\n")]);
    pushed.raise();

    let task = env.wait_for("fix-add", "ready");
    assert_mentions(comments(&task)[0], &format!("Commit {}", &theirs[..10]));
    assert_mentions(comments(&task)[0], "2 + 3 is not 5");
    assert_eq!((comments(&task).len(), env.repo.read(BRANCH, "theirs.txt").as_str()), (2, "mine"));
}

#[test]
fn a_conflict_is_resolved_by_merging_the_base_in_and_is_reviewed_again() {
    let env = ready();
    env.repo.commit(&[("add.sh", "add() { echo $(($1 * $2)); }\n")]);
    env.run().exits(0);
    let task = env.task("fix-add");
    assert_eq!((&task["state"], &task["retries"]), (&json!("ready"), &json!(0)));
    assert_mentions(env.requests_to("gardener")[1].text(), "Resolve the conflicts");
    assert_eq!(env.calls_to("reviewer"), 2);
    env.repo.git(&["merge", "--ff-only", BRANCH]);
}

#[test]
fn tasks_and_settings_read_alike_however_they_were_saved() {
    let utf16 = |text: &str| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let env = TestEnv::succeeding();
    env.repo.git(&["rm", TASK]);
    env.repo.write(
        "tasks/gardener-backlog/Fix Add.MD",
        utf16("\r\n\r\n# Fix add\r\n\r\n## STEPS\r\n1) One\r\n2) Two\r\n"),
    );
    env.repo.write(
        "hedgerow.toml",
        utf16("\r\nChecks = ['sh check.sh']\r\n[AUDIT]\r\ndetectors = []\r\n"),
    );
    env.repo.commit(&[]);
    let task = &env.json(&["run", "."])[0];
    assert_eq!(task["name"], "fix-add");
    assert_eq!(task["title"], "Fix add");
    assert_eq!(task["steps"], 2);
    assert_mentions(&env.task("fix-add")["pr"]["body"], "`sh check.sh`");
}

#[test]
fn a_wrong_setting_or_an_empty_repository_is_named_and_nothing_is_recorded() {
    let env = TestEnv::empty(Deployment::Embedded);
    assert_mentions(env.run().exits(2).stderr, "has no commits yet");
    env.repo.commit(&[("hedgerow.toml", "[limits]\nretrys = 1\n")]);
    assert_mentions(env.run().exits(2).stderr, "the nearest known one is `limits.retries`");
    assert_eq!(env.json(&["repo", "list"]), json!([]));
}

#[test]
fn build_output_is_not_committed_and_odd_file_names_stop_nothing() {
    let gardener = |request: &ModelRequest| match request.turn {
        0 => runs(
            r"mkdir -p docs __pycache__; touch __pycache__/x.pyc; echo hola > 'docs/año uno.md'; echo x > $(printf 'caf\351')",
        ),
        1 => Answer::finish("Half of it."),
        _ => fixes(request),
    };
    let env = TestEnv::embedded().with_models(gardener, passes);
    env.repo.commit(&[("hedgerow.toml", "setup = ['touch installed']\nchecks = ['touch report.log; sh check.sh']\naudit.detectors = []\n")]);
    env.run().exits(0);
    let added = env.repo.git(&["diff", "--name-only", "--diff-filter=A", "HEAD", BRANCH]);
    assert_eq!(added, "\"caf\\351\"\n\"docs/a\\303\\261o uno.md\"");
    assert_mentions(env.requests_to("reviewer")[0].text(), "docs/año uno.md");
}

#[test]
fn a_queued_task_says_why_and_starts_when_a_slot_is_free() {
    let env = TestEnv::succeeding().set("limits.open_prs", "1");
    env.repo.commit(&[("tasks/gardener-backlog/later.md", "# Later\n")]);
    env.run().exits(0);
    assert_mentions(env.cli(&["why", "later"]).stdout, "limit of 1 open pull request");
    env.repo.git(&["merge", BRANCH]);
    env.run().exits(0);
    assert_eq!(env.task("later")["state"], "ready");
}

#[test]
fn a_fleet_stops_maintaining_a_repository_that_is_removed() {
    let env = TestEnv::new(Deployment::Fleet)
        .with_models(fixes, passes)
        .set("fleet.poll", "'1h'")
        .start();
    env.wait_for("fix-add", "ready");
    env.repo.git(&["merge", BRANCH]);
    env.cli(&["repo", "sync", "."]).exits(0);
    env.wait_for("fix-add", "done");
    assert_eq!(env.json(&["repo", "list"])[0]["default_branch"], Repo::TRUNK);
    env.cli(&["repo", "remove", "."]).exits(0);
    assert_eq!(env.json(&["repo", "list"]), json!([]));
    assert_mentions(env.cli(&["repo", "sync", "."]).exits(1).stderr, "is not maintained");
}

#[test]
fn task_check_prints_what_it_understood_or_the_cause() {
    let env = TestEnv::succeeding();
    let understood = json!({ "title": "Fix add", "criteria": ["add returns the sum"], "steps": [], "files": [], "priority": "normal", "schedule": null });
    assert_eq!(env.json(&["task", "check", TASK]), understood);
    env.repo.write("empty.md", "\n");
    assert_mentions(
        env.cli(&["task", "check", "empty.md"]).exits(1).stderr,
        "empty.md: the task file is empty",
    );
}

#[test]
fn an_edit_made_before_a_task_was_cancelled_does_not_start_it_again() {
    let env = ready();
    env.repo.commit(&[(TASK, "# Fix add, reworded\n")]);
    env.run().exits(0);
    env.cli(&["cancel", "fix-add"]).exits(0);
    assert_eq!(env.json(&["run", "."]).as_array().unwrap().len(), 1);
}

#[test]
fn a_retry_uses_the_current_task_file_and_limits() {
    let gardener =
        |request: &ModelRequest| if request.turn == 0 { runs("ls") } else { fixes(request) };
    let env = TestEnv::embedded().with_models(gardener, passes).set("limits.turns", "1");
    env.run().exits(3);
    env.repo.commit(&[(TASK, "# Fix add, said more clearly\n")]);
    let env = env.set("limits.turns", "2");
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(0);
    assert_mentions(env.requests_to("gardener")[1].text(), "said more clearly");
}

#[test]
fn a_name_in_the_done_folder_is_not_used_again_even_by_a_new_log() {
    let env = TestEnv::succeeding();
    env.repo.commit(&[("tasks/gardener-done/fix-add.md", "# Long ago\n")]);
    assert_eq!(env.json(&["run", "."])[0]["branch"], "gardener/fix-add-2");
}
