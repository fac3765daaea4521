//! Trouble with the broker, the database and the way to them.

mod broker;
mod database;
mod full_disk;
mod late_writes;
mod one_cause;
mod setup_outage;
mod short_of_room;
mod tls;

use crate::harness::*;

/// A garden whose gardener's first call waits for the flag.
fn held_at_the_model(size: Deployment) -> (TestEnv, Flag) {
    let go_on = Flag::default();
    let waited_for = go_on.clone();
    let gardener = move |seen: &ModelRequest| {
        waited_for.wait();
        fixes(seen)
    };
    (TestEnv::new(size).with_models(gardener, passes), go_on)
}

fn with_url(mut env: TestEnv, variable: &str, url: &str) -> TestEnv {
    env.vars.insert(variable.to_owned(), url.to_owned());
    env
}

#[track_caller]
fn assert_ready_as_if_undisturbed(env: &TestEnv) {
    let task = env.wait_for("fix-add", "ready");
    assert_eq!((&task["retries"], comments(&task).len()), (&json!(0), 1));
    assert_eq!(env.repo.subjects(BRANCH), ["Fix add"]);
    env.cli(&["verify"]).exits(0);
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

/// That many tasks, named `job-0` and so on, on a project whose check passes.
pub fn with_backlog(size: Deployment, count: usize) -> TestEnv {
    let env = TestEnv::empty(size);
    env.repo.commit(&[("hedgerow.toml", &settings_with(&["sh check.sh"])), ("check.sh", "true\n")]);
    for number in 0..count {
        let path = format!("tasks/gardener-backlog/job-{number}.md");
        env.repo.write(&path, format!("# Write note {number}\n"));
    }
    env.repo.commit(&[]);
    env
}

pub fn writes_a_note(seen: &ModelRequest) -> Answer {
    then_finishes(writes(&format!("note-{}.txt", seen.index), "A note\n"))
}

/// Of all tasks, sorted.
pub fn states(env: &TestEnv) -> Vec<String> {
    let tasks = env.json(&["status"]);
    let states = tasks.as_array().unwrap().iter().map(|task| task["state"].as_str().unwrap());
    let mut states = Vec::from_iter(states.map(str::to_owned));
    states.sort();
    states
}

pub fn model_calls(env: &TestEnv) -> usize {
    env.model.as_ref().unwrap().requests().len()
}

/// Has the repository refuse pushes, until the file that is returned is removed.
pub fn refuse_pushes(env: &mut TestEnv, condition: &str) -> std::path::PathBuf {
    use std::os::unix::fs::PermissionsExt;
    let server = env.path("server.git");
    env.address = server.display().to_string();
    env.repo.git(&["clone", "--bare", ".", &env.address]);
    let hook = server.join("hooks/pre-receive");
    let script = format!(
        "#!/bin/sh\nread old new name\n{condition} || exit 0\necho \"$name is not allowed\"\nexit 1\n"
    );
    std::fs::create_dir_all(server.join("hooks")).unwrap();
    std::fs::write(&hook, script).unwrap();
    std::fs::set_permissions(&hook, std::fs::Permissions::from_mode(0o755)).unwrap();
    hook
}
