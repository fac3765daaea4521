//! People force-push the default branch, or one of hedgerow's own.

use hedgerow_testkit::forge::{State, TestForge};
use hedgerow_testkit::github::GitHub;

use crate::audits::{TIDY_TASK, untidy};
use crate::faults::{refuse_pushes, states, with_backlog, writes_a_note};
use crate::harness::*;
use crate::hosted::on_forge;

const PRIVATE: &str = "dummy-private-value";

/// Commits a private value, and then an ordinary change. Returns the commit with the value.
fn leak(env: &TestEnv, path: &str, around: &str) -> String {
    env.repo.commit(&[(path, &format!("# {PRIVATE}\n{around}"))]);
    let leaked = env.repo.git(&["rev-parse", "HEAD"]);
    env.repo.commit(&[("later.txt", "Later\n")]);
    leaked
}

fn purge(env: &TestEnv, leaked: &str) {
    env.repo.git(&["rebase", "--onto", &format!("{leaked}^"), leaked]);
}

/// Whether any commit in the branch's history contains the private value.
fn contains_leak(env: &TestEnv, branch: &str) -> bool {
    env.repo.git(&["log", "--patch", "-m", branch]).contains(PRIVATE)
}

/// Runs while the branch contains the leak, purges it, and runs again.
#[track_caller]
fn run_purge_run(env: &TestEnv, leaked: &str, branch: &str) -> CliOutput {
    env.run();
    assert!(contains_leak(env, branch));
    purge(env, leaked);
    let result = env.run();
    assert!(!contains_leak(env, branch), "{}{}", result.stdout, result.stderr);
    result
}

#[test]
fn a_purged_commit_leaves_a_ready_branch_at_no_cost_and_no_merge_brings_it_back() {
    let env = TestEnv::succeeding();
    let leaked = leak(&env, "private.txt", "");
    run_purge_run(&env, &leaked, BRANCH).exits(0);
    let task = env.task("fix-add");
    assert_eq!((&task["state"], env.model_calls()), (&json!("ready"), 2));
    assert_mentions(comments(&task)[1], "was rewritten");
    assert_mentions(comments(&task)[2], "| Checks | 1 passed |");
    assert_eq!(env.repo.subjects(BRANCH), ["Fix add"]);
    env.repo.git(&["merge", BRANCH]);
    env.run().exits(0);
    assert!(!contains_leak(&env, Repo::TRUNK));
    assert_eq!(env.task("fix-add")["state"], "done");
    env.cli(&["verify"]).exits(0);
}

#[test]
fn an_ordinary_commit_on_the_default_branch_moves_no_branch() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    let head = env.repo.git(&["rev-parse", BRANCH]);
    env.repo.commit(&[("later.txt", "Later\n")]);
    env.run().exits(0);
    assert_eq!(env.repo.git(&["rev-parse", BRANCH]), head);
}

#[test]
fn a_pull_request_is_a_draft_until_its_branch_is_replaced_even_with_a_new_mirror() {
    let env = TestEnv::succeeding();
    let leaked = leak(&env, "private.txt", "");
    let (env, forge) = on_forge::<GitHub>(env);
    env.run().exits(0);
    purge(&env, &leaked);
    env.repo.git(&["push", "--force", &forge.git_url(), Repo::TRUNK]);
    std::fs::remove_dir_all(env.path("home/repos")).unwrap();
    env.run().exits(0);
    env.repo.git(&["fetch", &forge.git_url(), BRANCH]);
    assert!(!contains_leak(&env, "FETCH_HEAD"));
    assert_eq!((forge.pull(1).state, forge.pull(1).draft), (State::Open, false));
    let log = env.json(&["log", "fix-add"]);
    let mut since = log.as_array().unwrap().iter().skip_while(|it| it["type"] != "base_rewritten");
    assert_eq!(since.nth(1).unwrap()["data"]["pull"]["draft"], true);
}

#[test]
fn what_does_not_apply_is_made_again_by_a_model_that_never_sees_the_purged_text() {
    let gardener = |request: &ModelRequest| match request.index {
        0 => then_finishes(writes("add.sh", &format!("# {PRIVATE}\n{FIXED}"))),
        _ => fixes(request),
    };
    let env = TestEnv::embedded().with_models(gardener, passes);
    let leaked = leak(&env, "add.sh", BROKEN);
    run_purge_run(&env, &leaked, BRANCH).exits(0);
    let (task, requests) = (env.task("fix-add"), env.requests_to("gardener"));
    assert_eq!((&task["state"], &task["retries"]), (&json!("ready"), &json!(0)));
    assert_mentions(requests[1].last_text(), "The changes to add.sh did not apply");
    assert!(!requests[1].last_text().contains(PRIVATE));
    assert_eq!(env.calls_to("reviewer"), 2);
}

#[test]
fn an_escalated_branch_is_replaced_and_stays_escalated() {
    let env = TestEnv::embedded().with_models(fixes, |_| fails("No."));
    let env = env.set("limits.retries", "0");
    let leaked = leak(&env, "private.txt", "");
    run_purge_run(&env, &leaked, BRANCH).exits(3);
    assert_eq!((&env.task("fix-add")["state"], env.model_calls()), (&json!("escalated"), 2));
}

#[test]
fn a_linters_fix_is_ready_again_with_no_model() {
    let env = untidy(Deployment::Embedded);
    let leaked = leak(&env, "private.txt", "");
    run_purge_run(&env, &leaked, &format!("gardener/{TIDY_TASK}")).exits(0);
    assert_eq!(env.task(TIDY_TASK)["state"], "ready");
}

#[test]
fn a_persons_commit_is_kept_and_a_push_from_an_old_clone_brings_nothing_back() {
    let env = TestEnv::succeeding();
    let leaked = leak(&env, "private.txt", "");
    env.run().exits(0);
    let old = env.repo.commit_on(BRANCH, &[("mine.txt", "Mine\n")]);
    purge(&env, &leaked);
    env.run().exits(0);
    assert!(!contains_leak(&env, BRANCH));
    assert_eq!(
        env.repo.git(&["log", "-1", "--format=%an: %s", BRANCH]),
        "Writer: A person's commit"
    );

    env.repo.git(&["switch", BRANCH]);
    env.repo.git(&["merge", "--no-edit", &old]);
    env.repo.git(&["switch", Repo::TRUNK]);
    assert!(contains_leak(&env, BRANCH));
    env.run().exits(0);
    assert!(!contains_leak(&env, BRANCH));
    assert_eq!(env.pushed(), ["add.sh", "mine.txt"]);
}

#[test]
fn a_commit_that_was_merged_in_and_purged_between_two_polls_is_found_too() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    let leaked = leak(&env, "private.txt", "");
    env.repo.git(&["switch", BRANCH]);
    env.repo.git(&["merge", "--no-edit", Repo::TRUNK]);
    env.repo.git(&["switch", Repo::TRUNK]);
    purge(&env, &leaked);
    assert!(contains_leak(&env, BRANCH));
    env.run();
    assert!(!contains_leak(&env, BRANCH));
    assert_eq!(env.repo.subjects(BRANCH), ["Fix add"]);
    // The commit could also be a person's own, from a default branch that they never pushed.
    assert_mentions(&env.task("fix-add")["reason"], "assumed that it was purged");
}

#[test]
fn a_purged_commit_that_a_rebase_from_an_old_clone_brings_in_is_left_out() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    let leaked = leak(&env, "private.txt", "");
    env.run().exits(0);
    purge(&env, &leaked);
    env.repo.git(&["rebase", &leaked, BRANCH]);
    env.repo.git(&["switch", Repo::TRUNK]);
    assert!(contains_leak(&env, BRANCH));
    env.run().exits(0);
    assert!(!contains_leak(&env, BRANCH));
}

#[test]
fn a_merge_of_another_remotes_default_branch_is_a_persons_own_work() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    env.repo.git(&["branch", "theirs"]);
    let theirs = env.repo.commit_on("theirs", &[("theirs.txt", "Theirs\n")]);
    let subject = format!("Merge remote-tracking branch 'upstream/{}'", Repo::TRUNK);
    env.repo.git(&["switch", BRANCH]);
    env.repo.git(&["merge", "-m", &subject, &theirs]);
    env.repo.git(&["switch", Repo::TRUNK]);
    env.run().exits(0);
    assert_eq!(env.pushed(), ["add.sh", "theirs.txt"]);
}

#[test]
fn a_persons_commit_that_does_not_apply_is_named_and_kept_in_the_log() {
    let env = TestEnv::succeeding();
    let leaked = leak(&env, "private.txt", "");
    env.run().exits(0);
    let theirs = env.repo.commit_on(BRANCH, &[("private.txt", &format!("# {PRIVATE}\nMine\n"))]);
    run_purge_run(&env, &leaked, BRANCH).exits(3);
    let reason = env.task("fix-add")["reason"].as_str().unwrap().to_owned();
    assert_mentions(&reason, &theirs[..7]);
    let blob = &reason.split_once("hedgerow blob ").unwrap().1[..12];
    assert_mentions(env.cli(&["blob", blob]).exits(0).stdout, "+Mine");
}

#[test]
fn a_branch_that_may_not_be_replaced_is_not_ready_and_says_so() {
    let mut env = TestEnv::succeeding();
    let leaked = leak(&env, "private.txt", "");
    let is_forced = "[ $name != refs/heads/develop ] && git cat-file -e $old 2>/dev/null";
    let hook = refuse_pushes(&mut env, is_forced);
    env.run().exits(0);
    purge(&env, &leaked);
    env.repo.git(&["push", "--force", &env.address, Repo::TRUNK]);
    assert_mentions(env.run().exits(3).stdout, "Do not merge gardener/fix-add");
    std::fs::remove_file(hook).unwrap();
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(0);
    assert_eq!((&env.task("fix-add")["state"], env.model_calls()), (&json!("ready"), 2));
}

#[test]
fn work_under_way_is_never_pushed_on_the_old_history_nor_paid_for_again() {
    let proceed = Flag::default();
    let env = TestEnv::embedded().with_models(proceed.before(fixes), passes);
    let leaked = leak(&env, "private.txt", "");
    let run = env.spawn(&["run", "."]);
    until("the model is asked", || env.model_calls() > 0);
    purge(&env, &leaked);
    proceed.raise();
    run.finish().exits(0);
    assert!(!contains_leak(&env, BRANCH));
    let counts = ["committed", "pushed", "replayed"].map(|it| env.count_events("fix-add", it));
    assert_eq!((counts, env.model_calls()), ([2, 1, 0], 2));
}

#[test]
fn a_checkpoint_resumes_on_the_new_history() {
    let is_back = Flag::default();
    let has_recovered = is_back.clone();
    let gardener = move |request: &ModelRequest| match request.index {
        0 => writes("add.sh", FIXED),
        _ if has_recovered.is_raised() => Answer::finish("Made add add."),
        _ => Answer::outage(),
    };
    let env = TestEnv::embedded().with_models(gardener, passes);
    let env = env.set("fleet.outage_wait", "'1s'");
    let leaked = leak(&env, "private.txt", "");
    env.run().exits(3);
    purge(&env, &leaked);
    is_back.raise();
    env.run().exits(0);
    assert!(!contains_leak(&env, BRANCH));
    assert_eq!(env.count_events("fix-add", "committed"), 1);
}

#[test]
fn an_audits_proposal_is_replaced_too() {
    let env = untidy(Deployment::Embedded).set("audit.approval", "'pull-request'");
    let leaked = leak(&env, "private.txt", "");
    env.run();
    let branch = env.repo.proposal_branch();
    run_purge_run(&env, &leaked, &branch).exits(0);
    env.repo.git(&["merge", &branch]);
    env.run().exits(0);
    assert_eq!(states(&env), ["ready"]);
}

#[test]
fn cleanups_branch_is_replaced_too() {
    let mut env = TestEnv::succeeding();
    let leaked = leak(&env, "private.txt", "");
    refuse_pushes(&mut env, "[ $name = refs/heads/develop ]");
    let server = Repo { dir: env.address.clone().into() };
    let take_trunk = |env: &TestEnv| {
        server.git(&["fetch", env.repo.dir.to_str().unwrap(), "+develop:develop"]);
    };
    env.run().exits(0);
    env.repo.git(&["pull", "--ff-only", &env.address, BRANCH]);
    take_trunk(&env);
    let cleanup_contains_leak = |env: &TestEnv| {
        env.run().exits(0);
        env.repo.git(&["fetch", &env.address, "cleanup/fix-add"]);
        contains_leak(env, "FETCH_HEAD")
    };
    assert!(cleanup_contains_leak(&env));
    purge(&env, &leaked);
    take_trunk(&env);
    assert!(!cleanup_contains_leak(&env));
    assert!(env.repo.files("FETCH_HEAD").contains(&"tasks/gardener-done/fix-add.md".to_owned()));
}

#[test]
fn a_commit_that_a_person_removed_from_the_branch_is_not_pushed_back() {
    let reviewer = fails_once("Again.");
    let mut env = TestEnv::embedded().with_models(fixes, reviewer);
    env = env.set("limits.retries", "0").set("fleet.outage_wait", "'0s'");
    let hook = refuse_pushes(&mut env, "false");
    let server = Repo { dir: env.address.clone().into() };
    env.run().exits(3);
    let own = server.git(&["rev-parse", BRANCH]);
    env.repo.git(&["fetch", &env.address, &format!("{BRANCH}:{BRANCH}")]);
    env.repo.commit_on(BRANCH, &[("add.sh", BROKEN), ("private.txt", PRIVATE)]);
    env.repo.git(&["push", &env.address, BRANCH]);

    // The revision of that commit is recorded, and its push hits a transient failure.
    std::fs::write(&hook, "#!/bin/sh\necho \"'x.lock': File exists\"\nexit 1\n").unwrap();
    env.run().exits(3);
    env = env.set("limits.retries", "1");
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(3);
    assert_eq!(["committed", "pushed"].map(|it| env.count_events("fix-add", it)), [2, 1]);

    server.git(&["update-ref", &format!("refs/heads/{BRANCH}"), &own]);
    std::fs::remove_file(hook).unwrap();
    env.run().exits(0);
    assert_eq!(server.git(&["rev-parse", BRANCH]), own);
}

#[test]
fn a_branch_that_is_set_back_to_the_default_one_is_not_taken_for_merged() {
    let env = TestEnv::succeeding();
    env.run().exits(0);
    env.repo.commit(&[("later.txt", "Later\n")]);
    env.repo.git(&["branch", "--force", BRANCH, Repo::TRUNK]);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "closed");
    assert!(env.repo.files(Repo::TRUNK).contains(&TASK.to_owned()));
}

#[test]
fn after_a_rewind_that_is_undone_every_task_resumes_at_no_cost() {
    let env = with_backlog(Deployment::Embedded, 4).set("limits.open_prs", "3");
    let env = env.with_models(writes_a_note, passes);
    env.run().exits(0);
    let (tip, before) = (env.repo.git(&["rev-parse", "HEAD"]), env.json(&["status"]));
    env.repo.git(&["reset", "--hard", "HEAD^"]);
    assert_mentions(env.run().exits(3).stdout, "push the lost commits again");
    assert_eq!(states(&env), ["queued", "waiting", "waiting", "waiting"]);
    env.repo.git(&["reset", "--hard", &tip]);
    env.run().exits(0);
    assert_eq!((env.json(&["status"]), env.model_calls()), (before, 6));

    // Unlike a rewind, a commit that removes the files is deliberate.
    env.repo.git(&["rm", "-r", "tasks"]);
    env.repo.commit(&[]);
    env.run().exits(0);
    assert_eq!(states(&env), ["stale"; 4]);
}

#[test]
fn a_rewind_does_not_start_a_finished_task_again_but_a_commit_does() {
    let env = TestEnv::succeeding();
    let start = env.repo.git(&["rev-parse", "HEAD"]);
    env.run().exits(0);
    env.repo.git(&["merge", BRANCH]);
    env.run().exits(0);
    let tip = env.repo.git(&["rev-parse", "HEAD"]);
    env.repo.git(&["reset", "--hard", &start]);
    env.run().exits(0);
    assert_eq!((states(&env), env.model_calls()), (vec!["done".to_owned()], 2));
    env.repo.git(&["reset", "--hard", &tip]);
    env.repo.git(&["revert", "--no-edit", "HEAD"]);
    env.run().exits(0);
    assert_eq!(states(&env), ["done", "ready"]);
}

#[test]
fn a_change_that_needs_the_rewound_commits_waits_for_them_or_for_a_retry() {
    let env = TestEnv::succeeding();
    env.repo.commit(&[("add.sh", &format!("# {PRIVATE}\n{BROKEN}"))]);
    env.run().exits(0);
    env.repo.git(&["reset", "--hard", "HEAD^"]);
    assert_mentions(env.run().exits(3).stdout, "hedgerow retry fix-add");
    assert_eq!((&env.task("fix-add")["pr"]["draft"], env.model_calls()), (&json!(true), 2));
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "ready");
    assert!(!contains_leak(&env, BRANCH));
}
