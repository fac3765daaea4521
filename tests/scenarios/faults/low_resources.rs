//! A worker whose machine is short of disk space or memory.

use rustix::process::Signal;

use super::full_disk::{SmallDisk, may_mount};
use super::*;

const NO_CLAIMS: &str = "No job is claimed until resources are freed";

/// The other three roles, and one gardener whose data folder is on `disk`.
fn fleet_with_gardener_on(disk: &SmallDisk, env: TestEnv) -> (TestEnv, Process) {
    let mut env = env.set("fleet.poll", "'1s'");
    for role in ["auditor", "reviewer", "cleanup"] {
        env.processes.push(env.spawn(&["worker", role]));
    }
    let mut command = env.command(PROGRAM);
    command.args(["worker", "gardener"]).env("HEDGEROW_HOME", disk.0.path());
    let gardener = Process::start(command, env.path("small"), b"");
    (env, gardener)
}

#[track_caller]
fn assert_nothing_was_counted(env: &TestEnv, name: &str) {
    for event in ["crashed", "checks_failed", "escalated", "sent_back"] {
        assert_eq!(env.count_events(name, event), 0, "{event}");
    }
}

#[test]
fn a_gardener_with_a_full_disk_claims_nothing_says_why_and_resumes_with_free_space() {
    if may_mount() {
        let disk = SmallDisk::mount();
        let env = with_backlog(Deployment::Fleet, 4).with_models(writes_a_note, passes);
        let (env, gardener) = fleet_with_gardener_on(&disk, env);
        gardener.wait_for_line("is running");
        disk.fill();
        gardener.wait_for_line(NO_CLAIMS);
        env.cli(&["repo", "add", "."]).exits(0);
        env.wait_until("job-3", |task| task["reason"].to_string().contains("min_free_disk"));
        assert_mentions(env.cli(&["status"]).stderr, NO_CLAIMS);
        assert_eq!((states(&env), env.model_calls()), (vec!["working".to_owned(); 4], 0));
        assert_mentions(env.cli(&["doctor"]).stdout, NO_CLAIMS);

        std::fs::remove_file(disk.filler()).unwrap();
        until("all are ready", || states(&env) == ["ready"; 4]);
        assert_nothing_was_counted(&env, "job-0");
    }
}

/// Fills the disk while the model is answering, and checks that another gardener finishes the task.
fn fills_under(answer: Answer, check: &str, fills: impl Fn(&SmallDisk)) -> TestEnv {
    let (disk, proceed) = (SmallDisk::mount(), Flag::default());
    let script = proceed.before(move |_| then_finishes(answer.clone()));
    let env = TestEnv::new(Deployment::Fleet).with_models(script, passes);
    env.repo.commit(&[("check.sh", check)]);
    let (mut env, gardener) = fleet_with_gardener_on(&disk, env);
    env.cli(&["repo", "add", "."]).exits(0);
    until("the model is asked", || env.model_calls() > 0);
    fills(&disk);
    proceed.raise();
    gardener.wait_for_line("The job was handed back");
    // It logs this before it releases the lease, so a kill here could count as a crash.
    gardener.signal(Signal::TERM);
    gardener.finish();

    env.processes.push(env.spawn(&["worker", "gardener"]));
    env.wait_for("fix-add", "ready");
    assert_nothing_was_counted(&env, "fix-add");
    env
}

#[test]
fn a_disk_that_fills_under_git_costs_no_crash_and_another_gardener_takes_the_job() {
    if may_mount() {
        fills_under(writes("add.sh", FIXED), "true\n", SmallDisk::fill);
    }
}

#[test]
fn a_disk_that_fills_under_a_check_is_not_the_models_to_fix() {
    if may_mount() {
        let leave_little = |disk: &SmallDisk| {
            disk.fill();
            let filler = std::fs::File::options().write(true).open(disk.filler()).unwrap();
            filler.set_len(filler.metadata().unwrap().len() - (3 << 20)).unwrap();
        };
        // Like a compiler, the check removes its partial output.
        let check = "head -c 8000000 /dev/zero > big; status=$?; rm big; exit $status\n";
        let env = fills_under(writes("add.sh", FIXED), check, leave_little);
        assert_eq!(env.calls_to("gardener"), 1, "the conversation was kept");
    }
}

#[test]
fn a_check_that_only_prints_a_full_disk_error_fails_like_any_other() {
    let env = project(&[]).set("checks", "['echo No space left on device; false']");
    assert_mentions(env.with_edits(writes("a.txt", "A\n")).run_to_escalation(), "No space left");
}

#[test]
fn inodes_and_the_temporary_folder_count_too() {
    if may_mount() {
        let (disk, mut env) = (SmallDisk::with("nr_inodes=100"), TestEnv::embedded());
        env.vars.insert("TMPDIR".into(), disk.0.path().display().to_string());
        assert_mentions(env.cli(&["doctor"]).stdout, "enough free disk");
        (0..95).for_each(|it| std::fs::write(disk.0.path().join(it.to_string()), "").unwrap());
        assert_mentions(env.run().exits(1).stderr, "free inodes");
    }
}

#[test]
fn run_status_and_doctor_name_the_setting_that_is_not_met() {
    let mut env = TestEnv::succeeding();
    for key in ["fleet.min_free_disk", "fleet.min_free_memory"] {
        env = env.set(key, "'1000 PB'");
        assert_mentions(env.run().exits(1).stderr, key);
        assert_mentions(env.cli(&["status"]).exits(0).stderr, key);
        assert_mentions(env.cli(&["doctor"]).exits(1).stdout, key);
        env = env.set(key, "'1 MB'");
    }
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "ready");
}
