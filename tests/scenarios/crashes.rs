//! `kill -9` at each stage. The task must end as it would have undisturbed.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::Signal;

use crate::harness::*;

// The short chaos run also kills and stops a fleet's workers.
in_both_sizes!(alone, again_as_a_fleet:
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

/// A task that fails one review. The model's call number `hung_call`, of the four, never returns.
fn env(size: Deployment, hung_call: Option<usize>) -> TestEnv {
    let reviewer =
        counting(|round, seen| if round == 0 { fails("Once more.") } else { passes(seen) });
    let mut env =
        TestEnv::new(size).set("fleet.lease", "'3s'").with_script(move |seen| match seen {
            _ if Some(seen.index) == hung_call => Answer::hang(),
            _ if seen.model == "reviewer" => reviewer(seen),
            _ => fixes(seen),
        });
    // A bare remote, as only such a one runs its hooks.
    env.address = env.path("remote.git").display().to_string();
    env.repo.git(&["clone", "--bare", ".", &env.address]);
    env.repo.git(&["remote", "add", "origin", &env.address]);
    env
}

/// Writes a script that stands still the first time that `condition` holds, and otherwise runs
/// `rest`. Returns the file that appears when it does.
fn trap(env: &TestEnv, script: &str, condition: &str, rest: &str) -> PathBuf {
    let (script, sprung) = (env.path(script), env.path("sprung"));
    std::fs::create_dir_all(script.parent().unwrap()).unwrap();
    let text = format!(
        "#!/bin/sh\nif {condition} && mkdir '{}' 2>/dev/null; then sleep 600; fi\n{rest}\n",
        sprung.display()
    );
    std::fs::write(&script, text).unwrap();
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    sprung
}

fn trap_push(env: &TestEnv, hook: &str) -> PathBuf {
    trap(env, &format!("remote.git/hooks/{hook}"), "true", "")
}

fn restart_at(env: TestEnv, sprung: &std::path::Path) -> TestEnv {
    until("the trap is sprung", || sprung.exists());
    env.kill().start()
}

#[track_caller]
fn assert_ready_as_if_undisturbed(env: &TestEnv) {
    let task = env.wait_for("fix-add", "ready");
    assert_eq!(
        (&task["retries"], &task["pr"]["number"], comments(&task).len()),
        (&json!(1), &json!(1), 2)
    );
    env.repo.git(&["fetch", "origin"]);
    assert_eq!(
        env.repo.subjects(&format!("origin/{BRANCH}")),
        ["Fix add", "Address review 1: Fix add"]
    );
}

fn killed_while_queued(size: Deployment) {
    let env = env(size, Some(0)).set("limits.open_prs", "1");
    env.repo.commit(&[("tasks/gardener-backlog/ahead.md", "# First in line\n")]);
    env.repo.git(&["push", "origin", Repo::TRUNK]);
    let env = env.start();
    env.wait_for_a_hung_call();
    env.wait_for("fix-add", "queued");
    let env = env.kill();
    env.cli(&["cancel", "ahead"]).exits(0);
    assert_eq!(env.start().wait_for("fix-add", "ready")["retries"], 1);
}

fn killed_during_call(size: Deployment, call: usize, state: &str) {
    let env = env(size, Some(call)).start();
    env.wait_for_a_hung_call();
    let before = env.task("fix-add");
    assert_eq!(before["state"], state);
    let env = env.kill().start();
    assert_ready_as_if_undisturbed(&env);
    assert!(env.count_events("fix-add", "crashed") >= 1);
    assert_eq!(env.requests_to("gardener").len() + env.requests_to("reviewer").len(), 5);
}

fn killed_while_working(size: Deployment) {
    killed_during_call(size, 0, "working");
}

fn killed_while_reviewing(size: Deployment) {
    killed_during_call(size, 1, "reviewing");
}

fn killed_while_revising(size: Deployment) {
    killed_during_call(size, 2, "revising");
}

fn killed_during_push(size: Deployment, hook: &str) {
    let env = env(size, None);
    let sprung = trap_push(&env, hook);
    let env = restart_at(env.start(), &sprung);
    assert_ready_as_if_undisturbed(&env);
    assert_eq!(env.requests_to("gardener").len(), 2, "the work was not paid for twice");
}

fn killed_before_a_push_lands(size: Deployment) {
    killed_during_push(size, "pre-receive");
}

fn killed_after_a_push_lands(size: Deployment) {
    killed_during_push(size, "post-receive");
}

/// The first look at the remote after the push is that of the job which opens the pull request.
fn killed_while_publishing(size: Deployment) {
    let mut env = env(size, None).set("fleet.poll", "'1h'");
    let pushed = format!("[ -e '{}/refs/heads/{BRANCH}' ]", env.address);
    let path = env.vars["PATH"].clone();
    let condition = format!("{pushed} && echo \"$*\" | grep -qw upload-pack");
    let sprung = trap(&env, "bin/git", &condition, &format!("PATH='{path}' exec git \"$@\""));
    env.vars.insert("PATH".into(), format!("{}:{path}", env.path("bin").display()));
    let env = env.start();
    until("the trap is sprung", || sprung.exists());
    assert_eq!(
        (env.count_events("fix-add", "pushed"), &env.task("fix-add")["pr"]),
        (1, &Value::Null)
    );
    assert_ready_as_if_undisturbed(&restart_at(env, &sprung));
}

fn killed_during_cleanup(size: Deployment, hook: &str) {
    let env = env(size, None).start();
    assert_ready_as_if_undisturbed(&env);
    let env = env.kill();
    env.repo.git(&["merge", "--squash", &format!("origin/{BRANCH}")]);
    env.repo.git(&["commit", "--message", "Squashed"]);
    env.repo.git(&["push", "origin", Repo::TRUNK, &format!(":{BRANCH}")]);
    let sprung = trap_push(&env, hook);

    let env = restart_at(env.start(), &sprung);
    env.wait_for("fix-add", "done");
    env.repo.git(&["fetch", "origin"]);
    assert_eq!(env.repo.subjects("origin/develop"), ["File task fix-add under done"]);
    assert_eq!(env.json(&["status"]).as_array().unwrap().len(), 1);
}

fn killed_before_cleanup_lands(size: Deployment) {
    killed_during_cleanup(size, "pre-receive");
}

fn killed_after_cleanup_lands(size: Deployment) {
    killed_during_cleanup(size, "post-receive");
}

/// With a lease of an hour, only a job that was handed back can go on.
fn a_stopped_worker_hands_its_job_back_at_once(size: Deployment) {
    let mut env = env(size, Some(0)).set("fleet.lease", "'1h'").start();
    env.wait_for_a_hung_call();
    env.processes.iter().for_each(|process| process.signal(Signal::TERM));
    env.processes.drain(..).for_each(|process| drop(process.finish().exits(0)));
    let env = env.start();
    assert_ready_as_if_undisturbed(&env);
    assert_eq!(env.count_events("fix-add", "crashed"), 0);
}

#[test]
fn a_worker_that_thaws_after_a_takeover_changes_nothing() {
    let thaw = Flag::default();
    let thawed = thaw.clone();
    let gardener = counting(move |call, seen| {
        if call == 0 {
            thawed.wait();
        }
        fixes(seen)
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
    let mut env = TestEnv::new(Deployment::Embedded)
        .with_models(|_| Answer::hang(), passes)
        .set("fleet.lease", "'1s'");
    env = env.start();
    eventually(|| match env.cli(&["show", "fix-add", "--json"]) {
        shown if shown.stdout.contains("crashed 5 times in a row") => Ok(()),
        shown => {
            if env.model.as_ref().unwrap().hanging() > 0 {
                env.processes.clear();
                until("the call has ended", || env.model.as_ref().unwrap().hanging() == 0);
                env.processes.push(env.spawn(&["run", &env.address, "--watch"]));
            }
            Err(shown.stdout)
        }
    });
    assert_eq!(env.task("fix-add")["state"], "escalated");
}

/// Otherwise the one that is fatal would take the other along, until both were escalated.
#[test]
fn jobs_that_have_died_together_twice_run_apart() {
    let env = TestEnv::new(Deployment::Embedded).set("fleet.lease", "'3s'");
    env.repo.commit(&[("tasks/gardener-backlog/other.md", "# Another\n")]);
    let branches = env.repo.dir.join(".git/refs/heads/gardener");
    let (go_on, ran_apart) = (Flag::default(), Flag::default());
    let (may_go_on, saw_the_other_done) = (go_on.clone(), ran_apart.clone());
    let gardener = counting(move |call, seen| {
        match call {
            0..4 => return Answer::hang(),
            4 => may_go_on.wait(),
            _ if branches.exists() => saw_the_other_done.raise(),
            _ => {}
        }
        fixes(seen)
    });
    let mut env = env.with_models(gardener, passes);
    let hanging = |env: &TestEnv| env.model.as_ref().unwrap().hanging();
    for _ in 0..2 {
        env = env.start();
        until("both are at work", || hanging(&env) == 2);
        env = env.kill();
        until("the calls have ended", || hanging(&env) == 0);
    }
    let (env, names) = (env.start(), ["fix-add", "other"]);
    let crashes = || names.map(|name| env.count_events(name, "crashed"));
    until("both are taken over", || crashes() == [2, 2]);
    go_on.raise();
    names.iter().for_each(|name| drop(env.wait_for(name, "ready")));
    assert!(ran_apart.is_up());
    assert_eq!(crashes(), [2, 2]);
}
