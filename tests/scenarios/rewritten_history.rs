//! People force-push the default branch, or one of hedgerow's own.

use hedgerow_testkit::forge::{State, TestForge};
use hedgerow_testkit::github::GitHub;

use crate::audits::{TIDY_TASK, untidy};
use crate::faults::{model_calls, refuse_pushes, states, with_backlog, writes_a_note};
use crate::harness::*;
use crate::hosted::attach;

const PRIVATE: &str = "dummy-private-value";

/// Commits what will be purged, with an ordinary commit after it. Returns the first.
fn leak(garden: &TestEnv, path: &str, around: &str) -> String {
    garden.repo.commit(&[(path, &format!("# {PRIVATE}\n{around}"))]);
    let leaked = garden.repo.git(&["rev-parse", "HEAD"]);
    garden.repo.commit(&[("later.txt", "Later\n")]);
    leaked
}

fn purge(garden: &TestEnv, leaked: &str) {
    garden.repo.git(&["rebase", "--onto", &format!("{leaked}^"), leaked]);
}

/// In any commit of that branch's history.
fn holds_leak(garden: &TestEnv, branch: &str) -> bool {
    garden.repo.git(&["log", "--patch", "-m", branch]).contains(PRIVATE)
}

/// Runs while the branch holds the leak, purges it, and runs again.
#[track_caller]
fn run_purge_run(garden: &TestEnv, leaked: &str, branch: &str) -> CliOutput {
    garden.run();
    assert!(holds_leak(garden, branch));
    purge(garden, leaked);
    let ran = garden.run();
    assert!(!holds_leak(garden, branch), "{}{}", ran.stdout, ran.stderr);
    ran
}

fn garden() -> TestEnv {
    TestEnv::new(Deployment::Embedded).with_models(fixes, passes)
}

#[test]
fn a_purged_commit_leaves_a_ready_branch_at_no_cost_and_no_merge_brings_it_back() {
    let garden = garden();
    let leaked = leak(&garden, "private.txt", "");
    run_purge_run(&garden, &leaked, BRANCH).exits(0);
    let task = garden.task("fix-add");
    assert_eq!((&task["state"], model_calls(&garden)), (&json!("ready"), 2));
    assert_mentions(comments(&task)[1], "was rewritten");
    assert_mentions(comments(&task)[2], "The checks passed on this commit");
    assert_eq!(garden.repo.subjects(BRANCH), ["Fix add"]);
    garden.repo.git(&["merge", BRANCH]);
    garden.run().exits(0);
    assert!(!holds_leak(&garden, Repo::TRUNK));
    assert_eq!(garden.task("fix-add")["state"], "done");
    garden.cli(&["verify"]).exits(0);
}

#[test]
fn an_ordinary_commit_on_the_default_branch_moves_no_branch() {
    let garden = garden();
    garden.run().exits(0);
    let head = garden.repo.git(&["rev-parse", BRANCH]);
    garden.repo.commit(&[("later.txt", "Later\n")]);
    garden.run().exits(0);
    assert_eq!(garden.repo.git(&["rev-parse", BRANCH]), head);
}

#[test]
fn on_a_forge_it_is_a_draft_until_it_is_replaced_even_with_a_new_mirror() {
    let garden = garden();
    let leaked = leak(&garden, "private.txt", "");
    let forge = GitHub::create(&garden.repo.dir);
    let garden = attach(garden, &forge);
    garden.run().exits(0);
    purge(&garden, &leaked);
    garden.repo.git(&["push", "--force", &forge.git_url(), Repo::TRUNK]);
    std::fs::remove_dir_all(garden.path("home/repos")).unwrap();
    garden.run().exits(0);
    garden.repo.git(&["fetch", &forge.git_url(), BRANCH]);
    assert!(!holds_leak(&garden, "FETCH_HEAD"));
    assert_eq!((forge.pull(1).state, forge.pull(1).draft), (State::Open, false));
    let log = garden.json(&["log", "fix-add"]);
    let mut since = log.as_array().unwrap().iter().skip_while(|it| it["type"] != "base_rewritten");
    assert_eq!(since.nth(1).unwrap()["data"]["pull"]["draft"], true);
}

#[test]
fn what_does_not_apply_is_made_again_by_a_model_that_never_sees_the_purged_text() {
    let gardener = |seen: &ModelRequest| match seen.index {
        0 => then_finishes(writes("add.sh", &format!("# {PRIVATE}\n{FIXED}"))),
        _ => fixes(seen),
    };
    let garden = TestEnv::new(Deployment::Embedded).with_models(gardener, passes);
    let leaked = leak(&garden, "add.sh", BROKEN);
    run_purge_run(&garden, &leaked, BRANCH).exits(0);
    let (task, asked) = (garden.task("fix-add"), garden.requests_to("gardener"));
    assert_eq!((&task["state"], &task["retries"]), (&json!("ready"), &json!(0)));
    assert_mentions(asked[1].last_text(), "The changes to add.sh did not apply");
    assert!(!asked[1].last_text().contains(PRIVATE));
    assert_eq!(garden.requests_to("reviewer").len(), 2);
}

#[test]
fn an_escalated_branch_is_replaced_and_stays_escalated() {
    let garden = TestEnv::new(Deployment::Embedded).with_models(fixes, |_| fails("No."));
    let garden = garden.set("limits.retries", "0");
    let leaked = leak(&garden, "private.txt", "");
    run_purge_run(&garden, &leaked, BRANCH).exits(3);
    assert_eq!((&garden.task("fix-add")["state"], model_calls(&garden)), (&json!("escalated"), 2));
}

#[test]
fn a_linters_fix_is_ready_again_with_no_model() {
    let garden = untidy(Deployment::Embedded);
    let leaked = leak(&garden, "private.txt", "");
    run_purge_run(&garden, &leaked, &format!("gardener/{TIDY_TASK}")).exits(0);
    assert_eq!(garden.task(TIDY_TASK)["state"], "ready");
}

#[test]
fn a_persons_commit_is_kept_and_a_push_from_an_old_clone_brings_nothing_back() {
    let garden = garden();
    let leaked = leak(&garden, "private.txt", "");
    garden.run().exits(0);
    let old = garden.repo.commit_on(BRANCH, &[("mine.txt", "Mine\n")]);
    purge(&garden, &leaked);
    garden.run().exits(0);
    assert!(!holds_leak(&garden, BRANCH));
    assert_eq!(
        garden.repo.git(&["log", "-1", "--format=%an: %s", BRANCH]),
        "Writer: A person's commit"
    );

    garden.repo.git(&["switch", BRANCH]);
    garden.repo.git(&["merge", "--no-edit", &old]);
    garden.repo.git(&["switch", Repo::TRUNK]);
    assert!(holds_leak(&garden, BRANCH));
    garden.run().exits(0);
    assert!(!holds_leak(&garden, BRANCH));
    assert_eq!(garden.pushed(), ["add.sh", "mine.txt"]);
}

#[test]
fn a_commit_that_was_merged_in_and_purged_between_two_polls_is_found_too() {
    let garden = garden();
    garden.run().exits(0);
    let leaked = leak(&garden, "private.txt", "");
    garden.repo.git(&["switch", BRANCH]);
    garden.repo.git(&["merge", "--no-edit", Repo::TRUNK]);
    garden.repo.git(&["switch", Repo::TRUNK]);
    purge(&garden, &leaked);
    assert!(holds_leak(&garden, BRANCH));
    garden.run();
    assert!(!holds_leak(&garden, BRANCH));
    assert_eq!(garden.repo.subjects(BRANCH), ["Fix add"]);
    // It may as well have been a person's own commit, on a default branch that they never pushed.
    assert_mentions(&garden.task("fix-add")["reason"], "taken for purged");
}

#[test]
fn a_purged_commit_that_a_rebase_from_an_old_clone_brings_in_is_left_out() {
    let garden = garden();
    garden.run().exits(0);
    let leaked = leak(&garden, "private.txt", "");
    garden.run().exits(0);
    purge(&garden, &leaked);
    garden.repo.git(&["rebase", &leaked, BRANCH]);
    garden.repo.git(&["switch", Repo::TRUNK]);
    assert!(holds_leak(&garden, BRANCH));
    garden.run().exits(0);
    assert!(!holds_leak(&garden, BRANCH));
}

#[test]
fn a_merge_of_another_remotes_default_branch_is_a_persons_own_work() {
    let garden = garden();
    garden.run().exits(0);
    garden.repo.git(&["branch", "theirs"]);
    let theirs = garden.repo.commit_on("theirs", &[("theirs.txt", "Theirs\n")]);
    let subject = format!("Merge remote-tracking branch 'upstream/{}'", Repo::TRUNK);
    garden.repo.git(&["switch", BRANCH]);
    garden.repo.git(&["merge", "-m", &subject, &theirs]);
    garden.repo.git(&["switch", Repo::TRUNK]);
    garden.run().exits(0);
    assert_eq!(garden.pushed(), ["add.sh", "theirs.txt"]);
}

#[test]
fn a_persons_commit_that_does_not_apply_is_named_and_can_be_had_from_the_log() {
    let garden = garden();
    let leaked = leak(&garden, "private.txt", "");
    garden.run().exits(0);
    let theirs = garden.repo.commit_on(BRANCH, &[("private.txt", &format!("# {PRIVATE}\nMine\n"))]);
    run_purge_run(&garden, &leaked, BRANCH).exits(3);
    let reason = garden.task("fix-add")["reason"].as_str().unwrap().to_owned();
    assert_mentions(&reason, &theirs[..7]);
    let blob = &reason.split_once("hedgerow blob ").unwrap().1[..12];
    assert_mentions(garden.cli(&["blob", blob]).exits(0).stdout, "+Mine");
}

#[test]
fn a_branch_that_may_not_be_replaced_is_not_ready_and_says_so() {
    let mut garden = garden();
    let leaked = leak(&garden, "private.txt", "");
    let is_forced = "[ $name != refs/heads/develop ] && git cat-file -e $old 2>/dev/null";
    let hook = refuse_pushes(&mut garden, is_forced);
    garden.run().exits(0);
    purge(&garden, &leaked);
    garden.repo.git(&["push", "--force", &garden.address, Repo::TRUNK]);
    assert_mentions(garden.run().exits(3).stdout, "Do not merge gardener/fix-add");
    std::fs::remove_file(hook).unwrap();
    garden.cli(&["retry", "fix-add"]).exits(0);
    garden.run().exits(0);
    assert_eq!((&garden.task("fix-add")["state"], model_calls(&garden)), (&json!("ready"), 2));
}

#[test]
fn work_under_way_is_never_pushed_on_the_old_history_nor_paid_for_again() {
    let go_on = Flag::default();
    let waited_for = go_on.clone();
    let gardener = move |seen: &ModelRequest| {
        waited_for.wait();
        fixes(seen)
    };
    let garden = TestEnv::new(Deployment::Embedded).with_models(gardener, passes);
    let leaked = leak(&garden, "private.txt", "");
    let run = garden.spawn(&["run", "."]);
    until("the model is asked", || model_calls(&garden) > 0);
    purge(&garden, &leaked);
    go_on.raise();
    run.finish().exits(0);
    assert!(!holds_leak(&garden, BRANCH));
    let counts = ["committed", "pushed", "replayed"].map(|it| garden.count_events("fix-add", it));
    assert_eq!((counts, model_calls(&garden)), ([2, 1, 0], 2));
}

#[test]
fn a_checkpoint_goes_on_from_the_new_history() {
    let is_back = Flag::default();
    let seen_back = is_back.clone();
    let gardener = move |seen: &ModelRequest| match seen.index {
        0 => writes("add.sh", FIXED),
        _ if seen_back.is_up() => Answer::finish("Made add add."),
        _ => Answer::status(529),
    };
    let garden = TestEnv::new(Deployment::Embedded).with_models(gardener, passes);
    let garden = garden.set("fleet.outage_wait", "'1s'");
    let leaked = leak(&garden, "private.txt", "");
    garden.run().exits(3);
    purge(&garden, &leaked);
    is_back.raise();
    garden.run().exits(0);
    assert!(!holds_leak(&garden, BRANCH));
    assert_eq!(garden.count_events("fix-add", "committed"), 1);
}

#[test]
fn an_audits_proposal_is_replaced_too() {
    let garden = untidy(Deployment::Embedded).set("audit.approval", "'pull-request'");
    let leaked = leak(&garden, "private.txt", "");
    garden.run();
    let branch = garden.repo.git(&["branch", "--list", "--format=%(refname:short)", "auditor/*"]);
    run_purge_run(&garden, &leaked, &branch).exits(0);
    garden.repo.git(&["merge", &branch]);
    garden.run().exits(0);
    assert_eq!(states(&garden), ["ready"]);
}

#[test]
fn so_is_cleanups_branch() {
    let mut garden = garden();
    let leaked = leak(&garden, "private.txt", "");
    refuse_pushes(&mut garden, "[ $name = refs/heads/develop ]");
    let server = Repo { dir: garden.address.clone().into() };
    let take_trunk = |garden: &TestEnv| {
        server.git(&["fetch", garden.repo.dir.to_str().unwrap(), "+develop:develop"]);
    };
    garden.run().exits(0);
    garden.repo.git(&["pull", "--ff-only", &garden.address, BRANCH]);
    take_trunk(&garden);
    let cleanup_holds_leak = |garden: &TestEnv| {
        garden.run().exits(0);
        garden.repo.git(&["fetch", &garden.address, "cleanup/fix-add"]);
        holds_leak(garden, "FETCH_HEAD")
    };
    assert!(cleanup_holds_leak(&garden));
    purge(&garden, &leaked);
    take_trunk(&garden);
    assert!(!cleanup_holds_leak(&garden));
    assert!(garden.repo.files("FETCH_HEAD").contains(&"tasks/gardener-done/fix-add.md".to_owned()));
}

#[test]
fn a_commit_that_a_person_removed_from_the_branch_is_not_pushed_back() {
    let reviewer = counting(|round, seen| if round == 0 { fails("Again.") } else { passes(seen) });
    let mut garden = TestEnv::new(Deployment::Embedded).with_models(fixes, reviewer);
    garden = garden.set("limits.retries", "0").set("fleet.outage_wait", "'0s'");
    let hook = refuse_pushes(&mut garden, "false");
    let server = Repo { dir: garden.address.clone().into() };
    garden.run().exits(3);
    let own = server.git(&["rev-parse", BRANCH]);
    garden.repo.git(&["fetch", &garden.address, &format!("{BRANCH}:{BRANCH}")]);
    garden.repo.commit_on(BRANCH, &[("add.sh", BROKEN), ("private.txt", PRIVATE)]);
    garden.repo.git(&["push", &garden.address, BRANCH]);

    // The revision of that commit is recorded, and its push meets an outage.
    std::fs::write(&hook, "#!/bin/sh\necho \"'x.lock': File exists\"\nexit 1\n").unwrap();
    garden.run().exits(3);
    garden = garden.set("limits.retries", "1");
    garden.cli(&["retry", "fix-add"]).exits(0);
    garden.run().exits(3);
    assert_eq!(["committed", "pushed"].map(|it| garden.count_events("fix-add", it)), [2, 1]);

    server.git(&["update-ref", &format!("refs/heads/{BRANCH}"), &own]);
    std::fs::remove_file(hook).unwrap();
    garden.run().exits(0);
    assert_eq!(server.git(&["rev-parse", BRANCH]), own);
}

#[test]
fn a_branch_that_is_set_back_to_the_default_one_is_not_taken_for_merged() {
    let garden = garden();
    garden.run().exits(0);
    garden.repo.commit(&[("later.txt", "Later\n")]);
    garden.repo.git(&["branch", "--force", BRANCH, Repo::TRUNK]);
    garden.run().exits(0);
    assert_eq!(garden.task("fix-add")["state"], "closed");
    assert!(garden.repo.files(Repo::TRUNK).contains(&TASK.to_owned()));
}

#[test]
fn after_a_rewind_that_is_undone_every_task_goes_on_and_none_is_paid_for_again() {
    let garden = with_backlog(Deployment::Embedded, 4).set("limits.open_prs", "3");
    let garden = garden.with_models(writes_a_note, passes);
    garden.run().exits(0);
    let (tip, before) = (garden.repo.git(&["rev-parse", "HEAD"]), garden.json(&["status"]));
    garden.repo.git(&["reset", "--hard", "HEAD^"]);
    assert_mentions(garden.run().exits(3).stdout, "push the lost commits again");
    assert_eq!(states(&garden), ["queued", "waiting", "waiting", "waiting"]);
    garden.repo.git(&["reset", "--hard", &tip]);
    garden.run().exits(0);
    assert_eq!((garden.json(&["status"]), model_calls(&garden)), (before, 6));

    // A commit that removes the files means it.
    garden.repo.git(&["rm", "-r", "tasks"]);
    garden.repo.commit(&[]);
    garden.run().exits(0);
    assert_eq!(states(&garden), ["stale"; 4]);
}

#[test]
fn a_rewind_does_not_start_a_finished_task_again_but_a_commit_does() {
    let garden = garden();
    let start = garden.repo.git(&["rev-parse", "HEAD"]);
    garden.run().exits(0);
    garden.repo.git(&["merge", BRANCH]);
    garden.run().exits(0);
    let tip = garden.repo.git(&["rev-parse", "HEAD"]);
    garden.repo.git(&["reset", "--hard", &start]);
    garden.run().exits(0);
    assert_eq!((states(&garden), model_calls(&garden)), (vec!["done".to_owned()], 2));
    garden.repo.git(&["reset", "--hard", &tip]);
    garden.repo.git(&["revert", "--no-edit", "HEAD"]);
    garden.run().exits(0);
    assert_eq!(states(&garden), ["done", "ready"]);
}

#[test]
fn a_change_that_needs_the_rewound_commits_waits_for_them_or_for_a_retry() {
    let garden = garden();
    garden.repo.commit(&[("add.sh", &format!("# {PRIVATE}\n{BROKEN}"))]);
    garden.run().exits(0);
    garden.repo.git(&["reset", "--hard", "HEAD^"]);
    assert_mentions(garden.run().exits(3).stdout, "hedgerow retry fix-add");
    assert_eq!((&garden.task("fix-add")["pr"]["draft"], model_calls(&garden)), (&json!(true), 2));
    garden.cli(&["retry", "fix-add"]).exits(0);
    garden.run().exits(0);
    assert_eq!(garden.task("fix-add")["state"], "ready");
    assert!(!holds_leak(&garden, BRANCH));
}
