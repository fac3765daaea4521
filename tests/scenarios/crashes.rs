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
fn garden(size: Deployment, hung_call: Option<usize>) -> TestEnv {
    let reviewer =
        counting(|round, seen| if round == 0 { fails("Once more.") } else { passes(seen) });
    let mut garden =
        TestEnv::new(size).set("fleet.lease", "'3s'").with_script(move |seen| match seen {
            _ if Some(seen.index) == hung_call => Answer::hang(),
            _ if seen.model == "reviewer" => reviewer(seen),
            _ => fixes(seen),
        });
    // A bare remote, as only such a one runs its hooks.
    garden.address = garden.path("remote.git").display().to_string();
    garden.repo.git(&["clone", "--bare", ".", &garden.address]);
    garden.repo.git(&["remote", "add", "origin", &garden.address]);
    garden
}

/// Writes a script that stands still the first time that `condition` holds, and otherwise runs
/// `rest`. Returns the file that appears when it does.
fn trap(garden: &TestEnv, script: &str, condition: &str, rest: &str) -> PathBuf {
    let (script, sprung) = (garden.path(script), garden.path("sprung"));
    std::fs::create_dir_all(script.parent().unwrap()).unwrap();
    let text = format!(
        "#!/bin/sh\nif {condition} && mkdir '{}' 2>/dev/null; then sleep 600; fi\n{rest}\n",
        sprung.display()
    );
    std::fs::write(&script, text).unwrap();
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    sprung
}

fn trap_push(garden: &TestEnv, hook: &str) -> PathBuf {
    trap(garden, &format!("remote.git/hooks/{hook}"), "true", "")
}

fn restart_at(garden: TestEnv, sprung: &std::path::Path) -> TestEnv {
    until("the trap is sprung", || sprung.exists());
    garden.kill().start()
}

#[track_caller]
fn assert_ready_as_if_undisturbed(garden: &TestEnv) {
    let task = garden.wait_for("fix-add", "ready");
    assert_eq!(
        (&task["retries"], &task["pr"]["number"], comments(&task).len()),
        (&json!(1), &json!(1), 2)
    );
    garden.repo.git(&["fetch", "origin"]);
    assert_eq!(
        garden.repo.subjects(&format!("origin/{BRANCH}")),
        ["Fix add", "Address review 1: Fix add"]
    );
}

fn killed_while_queued(size: Deployment) {
    let garden = garden(size, Some(0)).set("limits.open_prs", "1");
    garden.repo.commit(&[("tasks/gardener-backlog/ahead.md", "# First in line\n")]);
    garden.repo.git(&["push", "origin", Repo::TRUNK]);
    let garden = garden.start();
    garden.wait_for_a_hung_call();
    garden.wait_for("fix-add", "queued");
    let garden = garden.kill();
    garden.cli(&["cancel", "ahead"]).exits(0);
    assert_eq!(garden.start().wait_for("fix-add", "ready")["retries"], 1);
}

fn killed_during_call(size: Deployment, call: usize, state: &str) {
    let garden = garden(size, Some(call)).start();
    garden.wait_for_a_hung_call();
    let before = garden.task("fix-add");
    assert_eq!(before["state"], state);
    let garden = garden.kill().start();
    assert_ready_as_if_undisturbed(&garden);
    assert!(garden.count_events("fix-add", "crashed") >= 1);
    assert_eq!(garden.requests_to("gardener").len() + garden.requests_to("reviewer").len(), 5);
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
    let garden = garden(size, None);
    let sprung = trap_push(&garden, hook);
    let garden = restart_at(garden.start(), &sprung);
    assert_ready_as_if_undisturbed(&garden);
    assert_eq!(garden.requests_to("gardener").len(), 2, "the work was not paid for twice");
}

fn killed_before_a_push_lands(size: Deployment) {
    killed_during_push(size, "pre-receive");
}

fn killed_after_a_push_lands(size: Deployment) {
    killed_during_push(size, "post-receive");
}

/// The first look at the remote after the push is that of the job which opens the pull request.
fn killed_while_publishing(size: Deployment) {
    let mut garden = garden(size, None).set("fleet.poll", "'1h'");
    let pushed = format!("[ -e '{}/refs/heads/{BRANCH}' ]", garden.address);
    let path = garden.env["PATH"].clone();
    let condition = format!("{pushed} && echo \"$*\" | grep -qw upload-pack");
    let sprung = trap(&garden, "bin/git", &condition, &format!("PATH='{path}' exec git \"$@\""));
    garden.env.insert("PATH".into(), format!("{}:{path}", garden.path("bin").display()));
    let garden = garden.start();
    until("the trap is sprung", || sprung.exists());
    assert_eq!(
        (garden.count_events("fix-add", "pushed"), &garden.task("fix-add")["pr"]),
        (1, &Value::Null)
    );
    assert_ready_as_if_undisturbed(&restart_at(garden, &sprung));
}

fn killed_during_cleanup(size: Deployment, hook: &str) {
    let garden = garden(size, None).start();
    assert_ready_as_if_undisturbed(&garden);
    let garden = garden.kill();
    garden.repo.git(&["merge", "--squash", &format!("origin/{BRANCH}")]);
    garden.repo.git(&["commit", "--message", "Squashed"]);
    garden.repo.git(&["push", "origin", Repo::TRUNK, &format!(":{BRANCH}")]);
    let sprung = trap_push(&garden, hook);

    let garden = restart_at(garden.start(), &sprung);
    garden.wait_for("fix-add", "done");
    garden.repo.git(&["fetch", "origin"]);
    assert_eq!(garden.repo.subjects("origin/develop"), ["File task fix-add under done"]);
    assert_eq!(garden.json(&["status"]).as_array().unwrap().len(), 1);
}

fn killed_before_cleanup_lands(size: Deployment) {
    killed_during_cleanup(size, "pre-receive");
}

fn killed_after_cleanup_lands(size: Deployment) {
    killed_during_cleanup(size, "post-receive");
}

/// With a lease of an hour, only a job that was handed back can go on.
fn a_stopped_worker_hands_its_job_back_at_once(size: Deployment) {
    let mut garden = garden(size, Some(0)).set("fleet.lease", "'1h'").start();
    garden.wait_for_a_hung_call();
    garden.processes.iter().for_each(|process| process.signal(Signal::TERM));
    garden.processes.drain(..).for_each(|process| drop(process.finish().exits(0)));
    let garden = garden.start();
    assert_ready_as_if_undisturbed(&garden);
    assert_eq!(garden.count_events("fix-add", "crashed"), 0);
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
    let garden = TestEnv::new(Deployment::Fleet)
        .with_models(gardener, passes)
        .set("fleet.lease", "'3s'")
        .start();
    until("the model is asked", || !garden.requests_to("gardener").is_empty());
    garden.processes[1].signal(Signal::STOP);
    let mut garden = garden.start();
    let ready = garden.wait_for("fix-add", "ready");

    thaw.raise();
    let frozen = garden.processes.remove(1);
    frozen.signal(Signal::CONT);
    frozen.signal(Signal::TERM);
    frozen.finish().exits(0);
    assert_eq!(garden.task("fix-add"), ready);
    assert_eq!(garden.repo.subjects(BRANCH), ["Fix add"]);
}

#[test]
fn a_task_that_kills_its_worker_every_time_is_escalated() {
    let mut garden = TestEnv::new(Deployment::Embedded)
        .with_models(|_| Answer::hang(), passes)
        .set("fleet.lease", "'1s'");
    garden = garden.start();
    eventually(|| match garden.cli(&["show", "fix-add", "--json"]) {
        shown if shown.stdout.contains("crashed 5 times in a row") => Ok(()),
        shown => {
            if garden.model.as_ref().unwrap().hanging() > 0 {
                garden.processes.clear();
                until("the call has ended", || garden.model.as_ref().unwrap().hanging() == 0);
                garden.processes.push(garden.spawn(&["run", &garden.address, "--watch"]));
            }
            Err(shown.stdout)
        }
    });
    assert_eq!(garden.task("fix-add")["state"], "escalated");
}

/// Otherwise the one that is fatal would take the other along, until both were escalated.
#[test]
fn jobs_that_have_died_together_twice_run_apart() {
    let garden = TestEnv::new(Deployment::Embedded).set("fleet.lease", "'3s'");
    garden.repo.commit(&[("tasks/gardener-backlog/other.md", "# Another\n")]);
    let branches = garden.repo.dir.join(".git/refs/heads/gardener");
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
    let mut garden = garden.with_models(gardener, passes);
    let hanging = |garden: &TestEnv| garden.model.as_ref().unwrap().hanging();
    for _ in 0..2 {
        garden = garden.start();
        until("both are at work", || hanging(&garden) == 2);
        garden = garden.kill();
        until("the calls have ended", || hanging(&garden) == 0);
    }
    let (garden, names) = (garden.start(), ["fix-add", "other"]);
    let crashes = || names.map(|name| garden.count_events(name, "crashed"));
    until("both are taken over", || crashes() == [2, 2]);
    go_on.raise();
    names.iter().for_each(|name| drop(garden.wait_for(name, "ready")));
    assert!(ran_apart.is_up());
    assert_eq!(crashes(), [2, 2]);
}
