//! Failures of the broker, the database, the network, the disk and a repository's setup.

mod broker;
mod database;
mod full_disk;
mod late_writes;
mod low_resources;
mod privileges;
mod repeated_failures;
mod setup_outage;
mod tls;

use crate::harness::*;

/// An environment whose gardener answers only once the flag is raised.
fn blocked_on_the_model(deployment: Deployment) -> (TestEnv, Flag) {
    let proceed = Flag::default();
    (TestEnv::new(deployment).with_models(proceed.before(fixes), passes), proceed)
}

#[track_caller]
fn assert_ready_as_if_undisturbed(env: &TestEnv) {
    let task = env.wait_for("fix-add", "ready");
    assert_eq!((&task["retries"], comments(&task).len()), (&json!(0), 1));
    assert_eq!(env.repo.subjects(BRANCH), ["Fix add"]);
    env.cli(&["verify"]).exits(0);
}

/// Unlike the harness's, it runs spawned tasks while the test blocks.
fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

/// `count` tasks, named `job-0` and so on, on a project whose check passes.
pub fn with_backlog(deployment: Deployment, count: usize) -> TestEnv {
    let env = TestEnv::empty(deployment);
    env.repo.commit(&[("hedgerow.toml", &settings_with(&["sh check.sh"])), ("check.sh", "true\n")]);
    for number in 0..count {
        let path = format!("tasks/gardener-backlog/job-{number}.md");
        env.repo.write(&path, format!("# Write note {number}\n"));
    }
    env.repo.commit(&[]);
    env
}

pub fn writes_a_note(request: &ModelRequest) -> Answer {
    then_finishes(writes(&format!("note-{}.txt", request.index), "A note\n"))
}

/// The states of all tasks, sorted.
pub fn states(env: &TestEnv) -> Vec<String> {
    let tasks = env.json(&["status"]);
    let states = tasks.as_array().unwrap().iter().map(|task| task["state"].as_str().unwrap());
    let mut states = Vec::from_iter(states.map(str::to_owned));
    states.sort();
    states
}

/// Makes the remote refuse pushes that meet the shell `condition`. Returns the hook that does so.
pub fn refuse_pushes(env: &mut TestEnv, condition: &str) -> std::path::PathBuf {
    let server = env.path("server.git");
    env.address = server.display().to_string();
    env.repo.git(&["clone", "--bare", ".", &env.address]);
    let hook = server.join("hooks/pre-receive");
    let script = format!(
        "#!/bin/sh\nread old new name\n{condition} || exit 0\necho \"$name is not allowed\"\nexit 1\n"
    );
    write_script(&hook, &script);
    hook
}
