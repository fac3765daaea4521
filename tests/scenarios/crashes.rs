//! `kill -9` at each stage. The task must end as it would have undisturbed.

use std::path::PathBuf;

use rustix::process::Signal;

use crate::harness::*;

// The short chaos run also kills and stops a fleet's workers.
in_both_deployments!(one_process, again_as_a_fleet:
    killed_while_queued,
    killed_while_working,
    killed_before_a_push_lands,
    killed_after_a_push_lands,
    killed_while_publishing,
    killed_while_reviewing,
    killed_while_revising,
    killed_before_cleanup_lands,
    killed_after_cleanup_lands,
    a_stopped_worker_hands_its_job_back_at_once,
);

/// A task that fails one review. Of its four model calls, number `hung_call` never returns.
fn env(deployment: Deployment, hung_call: Option<usize>) -> TestEnv {
    let reviewer = fails_once("Once more.");
    let mut env =
        TestEnv::new(deployment).set("fleet.lease", "'3s'").with_script(
            move |request| match request {
                _ if Some(request.index) == hung_call => Answer::hang(),
                _ if request.model == "reviewer" => reviewer(request),
                _ => fixes(request),
            },
        );
    // A bare remote, as hooks run only on those.
    env.address = env.path("remote.git").display().to_string();
    env.repo.git(&["clone", "--bare", ".", &env.address]);
    env.repo.git(&["remote", "add", "origin", &env.address]);
    env
}

/// Writes a script that hangs the first time that `condition` is true, and otherwise runs `rest`.
/// Returns a path that exists once the script hangs.
fn hanging_script(env: &TestEnv, script: &str, condition: &str, rest: &str) -> PathBuf {
    let (script, marker) = (env.path(script), env.path("sprung"));
    let text = format!(
        "#!/bin/sh\nif {condition} && mkdir '{}' 2>/dev/null; then sleep 600; fi\n{rest}\n",
        marker.display()
    );
    write_script(&script, &text);
    marker
}

fn hanging_hook(env: &TestEnv, hook: &str) -> PathBuf {
    hanging_script(env, &format!("remote.git/hooks/{hook}"), "true", "")
}

fn restart_at(env: TestEnv, marker: &std::path::Path) -> TestEnv {
    until("the script hangs", || marker.exists());
    env.kill().start()
}

#[track_caller]
fn assert_ready_as_if_undisturbed(env: &TestEnv) {
    let task = env.wait_for("fix-add", "ready");
    assert_eq!(task["retries"], 1);
    assert_eq!(task["pr"]["number"], 1);
    assert_eq!(comments(&task).len(), 2);
    env.repo.git(&["fetch", "origin"]);
    assert_eq!(
        env.repo.subjects(&format!("origin/{BRANCH}")),
        ["Fix add", "Address review 1: Fix add"]
    );
}

fn killed_while_queued(deployment: Deployment) {
    let env = env(deployment, Some(0)).set("limits.open_prs", "1");
    env.repo.commit(&[("tasks/gardener-backlog/ahead.md", "# First in line\n")]);
    env.repo.git(&["push", "origin", Repo::TRUNK]);
    let env = env.start();
    env.wait_for_a_hung_call();
    env.wait_for("fix-add", "queued");
    let env = env.kill();
    env.cli(&["cancel", "ahead"]).exits(0);
    assert_eq!(env.start().wait_for("fix-add", "ready")["retries"], 1);
}

fn killed_during_call(deployment: Deployment, call: usize, state: &str) {
    let env = env(deployment, Some(call)).start();
    env.wait_for_a_hung_call();
    let before = env.task("fix-add");
    assert_eq!(before["state"], state);
    let env = env.kill().start();
    assert_ready_as_if_undisturbed(&env);
    assert!(env.count_events("fix-add", "crashed") >= 1);
    assert_eq!(env.calls_to("gardener") + env.calls_to("reviewer"), 5);
}

fn killed_while_working(deployment: Deployment) {
    killed_during_call(deployment, 0, "working");
}

fn killed_while_reviewing(deployment: Deployment) {
    killed_during_call(deployment, 1, "reviewing");
}

fn killed_while_revising(deployment: Deployment) {
    killed_during_call(deployment, 2, "revising");
}

fn killed_during_push(deployment: Deployment, hook: &str) {
    let env = env(deployment, None);
    let marker = hanging_hook(&env, hook);
    let env = restart_at(env.start(), &marker);
    assert_ready_as_if_undisturbed(&env);
    assert_eq!(env.calls_to("gardener"), 2, "the work was not paid for twice");
}

fn killed_before_a_push_lands(deployment: Deployment) {
    killed_during_push(deployment, "pre-receive");
}

fn killed_after_a_push_lands(deployment: Deployment) {
    killed_during_push(deployment, "post-receive");
}

/// The first fetch after the push comes from the job that opens the pull request.
fn killed_while_publishing(deployment: Deployment) {
    let mut env = env(deployment, None).set("fleet.poll", "'1h'");
    // With a symbolic branch there, every fetch has to ask git for the refs.
    let alias = format!("{}/refs/heads/alias", env.address);
    std::fs::write(alias, format!("ref: refs/heads/{}\n", Repo::TRUNK)).unwrap();
    let pushed = format!("[ -e '{}/refs/heads/{BRANCH}' ]", env.address);
    let path = env.vars["PATH"].clone();
    let condition = format!("{pushed} && echo \"$*\" | grep -qw upload-pack");
    let marker =
        hanging_script(&env, "bin/git", &condition, &format!("PATH='{path}' exec git \"$@\""));
    env.vars.insert("PATH".into(), format!("{}:{path}", env.path("bin").display()));
    let env = env.start();
    until("the script hangs", || marker.exists());
    assert_eq!(env.count_events("fix-add", "pushed"), 1);
    assert_eq!(env.task("fix-add")["pr"], Value::Null);
    assert_ready_as_if_undisturbed(&restart_at(env, &marker));
}

fn killed_during_cleanup(deployment: Deployment, hook: &str) {
    let env = env(deployment, None).start();
    assert_ready_as_if_undisturbed(&env);
    let env = env.kill();
    env.repo.git(&["merge", "--squash", &format!("origin/{BRANCH}")]);
    env.repo.git(&["commit", "--message", "Squashed"]);
    env.repo.git(&["push", "origin", Repo::TRUNK, &format!(":{BRANCH}")]);
    let marker = hanging_hook(&env, hook);

    let env = restart_at(env.start(), &marker);
    env.wait_for("fix-add", "done");
    env.repo.git(&["fetch", "origin"]);
    assert_eq!(env.repo.subjects("origin/develop"), ["File task fix-add under done"]);
    assert_eq!(env.json(&["status"]).as_array().unwrap().len(), 1);
}

fn killed_before_cleanup_lands(deployment: Deployment) {
    killed_during_cleanup(deployment, "pre-receive");
}

fn killed_after_cleanup_lands(deployment: Deployment) {
    killed_during_cleanup(deployment, "post-receive");
}

/// With a lease of an hour, only a job that was handed back can go on.
fn a_stopped_worker_hands_its_job_back_at_once(deployment: Deployment) {
    let mut env = env(deployment, Some(0)).set("fleet.lease", "'1h'").start();
    env.wait_for_a_hung_call();
    env.processes.iter().for_each(|process| process.signal(Signal::TERM));
    env.processes.drain(..).for_each(|process| drop(process.finish().exits(0)));
    let env = env.start();
    assert_ready_as_if_undisturbed(&env);
    assert_eq!(env.count_events("fix-add", "crashed"), 0);
}

#[test]
fn a_frozen_worker_that_resumes_after_a_takeover_changes_nothing() {
    let thaw = Flag::default();
    let thawed = thaw.clone();
    let gardener = counting(move |call, request| {
        if call == 0 {
            thawed.wait();
        }
        fixes(request)
    });
    let env = TestEnv::new(Deployment::Fleet)
        .with_models(gardener, passes)
        .set("fleet.lease", "'3s'")
        .start();
    until("the model is asked", || !env.requests_to("gardener").is_empty());
    env.processes[1].signal(Signal::STOP);
    let mut env = env.start();
    let ready = env.wait_for("fix-add", "ready");

    thaw.raise();
    let frozen = env.processes.remove(1);
    frozen.signal(Signal::CONT);
    frozen.signal(Signal::TERM);
    frozen.finish().exits(0);
    assert_eq!(env.task("fix-add"), ready);
    assert_eq!(env.repo.subjects(BRANCH), ["Fix add"]);
}

#[test]
fn a_task_that_kills_its_worker_every_time_is_escalated() {
    let mut env =
        TestEnv::embedded().with_models(|_| Answer::hang(), passes).set("fleet.lease", "'1s'");
    env = env.start();
    eventually(|| match env.cli(&["show", "fix-add", "--json"]) {
        shown if shown.stdout.contains("crashed 5 times in a row") => Ok(()),
        shown => {
            if env.model().hanging() > 0 {
                env.processes.clear();
                until("the call has ended", || env.model().hanging() == 0);
                env.processes.push(env.spawn(&["run", &env.address, "--watch"]));
            }
            Err(shown.stdout)
        }
    });
    assert_eq!(env.task("fix-add")["state"], "escalated");
}

/// Otherwise the job that crashes its worker would kill the other too, until both were escalated.
#[test]
fn jobs_that_have_crashed_together_twice_run_separately() {
    let env = TestEnv::embedded().set("fleet.lease", "'3s'");
    env.repo.commit(&[("tasks/gardener-backlog/other.md", "# Another\n")]);
    let branches = env.repo.dir.join(".git/refs/heads/gardener");
    let (proceed, ran_apart) = (Flag::default(), Flag::default());
    let (may_proceed, saw_the_other_done) = (proceed.clone(), ran_apart.clone());
    let gardener = counting(move |call, request| {
        match call {
            0..4 => return Answer::hang(),
            4 => may_proceed.wait(),
            _ if branches.exists() => saw_the_other_done.raise(),
            _ => {}
        }
        fixes(request)
    });
    let mut env = env.with_models(gardener, passes);
    let hanging = |env: &TestEnv| env.model().hanging();
    for _ in 0..2 {
        env = env.start();
        until("both are at work", || hanging(&env) == 2);
        env = env.kill();
        until("the calls have ended", || hanging(&env) == 0);
    }
    let (env, names) = (env.start(), ["fix-add", "other"]);
    let crashes = || names.map(|name| env.count_events(name, "crashed"));
    until("both are taken over", || crashes() == [2, 2]);
    proceed.raise();
    names.iter().for_each(|name| drop(env.wait_for(name, "ready")));
    assert!(ran_apart.is_raised());
    assert_eq!(crashes(), [2, 2]);
}
