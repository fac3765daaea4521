//! A write to the forge that arrives after another worker has finished the task.

use hedgerow_testkit::forge::{Merge, Pull, State, TestForge};
use hedgerow_testkit::github::GitHub;
use hedgerow_testkit::servers::Network;
use rustix::process::Signal;

use super::*;
use crate::hosted::attach;

/// Delays the first request that contains `text` until the task is done. Its effect must be undone.
fn assert_late_write_is_undone(text: &str) {
    let reviewer = |request: &ModelRequest| match request.text().contains("<earlier_round") {
        true => passes(request),
        false => fails("Not yet.\n\n1. `add.sh:1` is wrong."),
    };
    let env = TestEnv::embedded().with_models(fixes, reviewer).set("fleet.lease", "'3s'");
    // On PostgreSQL, as a frozen process could hold SQLite's one lock.
    let database = runtime().block_on(hedgerow_testkit::servers::postgres_url());
    let (forge, network) = (GitHub::create(&env.repo.dir), Network::default());
    let env = attach(env, &forge);
    let api = env.vars["GITHUB_API_URL"].clone();
    let env = env.with_var("HEDGEROW_DATABASE_URL", &database);
    let env = env.with_var("GITHUB_API_URL", &network.relay(&api));

    network.cut_at(text);
    let mut env = env.start();
    until("the write is on its way", || network.is_cut());
    env.processes[0].signal(Signal::STOP);
    // The frozen process may hold a lock on its mirror, which machines don't share.
    std::fs::rename(env.path("home"), env.path("frozen-home")).unwrap();
    env = env.with_var("GITHUB_API_URL", &api).start();
    env.wait_for("fix-add", "ready");
    env.repo.git(&["fetch", &forge.git_url(), BRANCH]);
    forge.merge(1, Merge::Squash, false);
    env.wait_for("fix-add", "done");
    // Cleanup deleted the branch, without which no second pull request could open.
    env.repo.git(&["push", &forge.git_url(), &format!("FETCH_HEAD:refs/heads/{BRANCH}")]);

    let undisturbed = forge.pulls();
    let open_or_merged = || -> Vec<Pull> {
        forge.pulls().into_iter().filter(|pull| pull.state != State::Closed).collect()
    };
    network.restore();
    until("the write has landed", || open_or_merged() != undisturbed);
    env.processes[0].signal(Signal::CONT);
    eventually(|| {
        (open_or_merged() == undisturbed).then_some(()).ok_or(format!("{:#?}", open_or_merged()))
    });
}

#[test]
fn a_duplicate_comment_is_deleted() {
    assert_late_write_is_undone("POST /repos/acme/garden/issues/1/comments");
}

#[test]
fn duplicate_line_comments_are_deleted() {
    assert_late_write_is_undone("POST /repos/acme/garden/pulls/1/reviews");
}

#[test]
fn an_outdated_label_is_removed() {
    assert_late_write_is_undone("POST /repos/acme/garden/issues/1/labels");
}

#[test]
fn a_second_pull_request_is_closed() {
    assert_late_write_is_undone("POST /repos/acme/garden/pulls ");
}
