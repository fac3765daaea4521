//! One repository takes neither the whole day's budget nor the auditor's time from the others.

use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use rustix::process::Signal;

use crate::harness::*;

in_both_deployments!(a_busy_repository_leaves_a_share_of_the_day_until_it_is_alone);

fn a_busy_repository_leaves_a_share_of_the_day_until_it_is_alone(deployment: Deployment) {
    let gardener = counting(|call, request| fixes(request).usage([60_000, 100][call.min(1)], 0));
    let env = TestEnv::new(deployment).with_models(gardener, passes);
    let env = env.set("budget.day_tokens", "100_000");
    env.repo.git(&["clone", ".", "../quiet"]);
    env.cli(&["repo", "add", "../quiet"]).exits(0);

    env.run().exits(3);
    assert_mentions(&env.task("fix-add")["reason"], "has used its share of the day's budget");
    assert_eq!(env.cli(&["run", "../quiet", "--json"]).exits(0).json()[0]["state"], "ready");
    env.run().exits(3);
    env.cli(&["repo", "remove", "../quiet"]).exits(0);
    env.run().exits(0);
}

/// Serves the repository with `git daemon` until `silent` is raised. Returns its address, and the
/// connections that it has accepted since, and keeps open.
fn remote_that_falls_silent(env: &TestEnv, silent: &Flag) -> (String, Arc<Mutex<Vec<TcpStream>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("git://{}/project", listener.local_addr().unwrap());
    let (silent, unanswered) = (silent.clone(), Arc::<Mutex<Vec<_>>>::default());
    let (mut daemon, kept) = (env.command("git"), unanswered.clone());
    daemon.args(["daemon", "--inetd", "--export-all", "--log-destination=none", "--base-path=.."]);
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            if silent.is_raised() {
                kept.lock().unwrap().push(connection);
            } else {
                let copy = || OwnedFd::from(connection.try_clone().unwrap());
                daemon.stdin(copy()).stdout(copy()).status().unwrap();
            }
        }
    });
    (address, unanswered)
}

#[test]
fn a_repository_is_polled_while_two_silent_remotes_are_still_awaited() {
    let mut env = TestEnv::empty(Deployment::Fleet).set("fleet.poll", "'200ms'");
    env.repo.commit(&[NO_AUDIT]);
    let silent = Flag::default();
    let remotes = [(); 2].map(|()| remote_that_falls_silent(&env, &silent));
    remotes.iter().for_each(|(address, _)| drop(env.cli(&["repo", "add", address]).exits(0)));
    env.cli(&["repo", "add", "."]).exits(0);
    silent.raise();
    env.processes.push(env.spawn(&["worker", "auditor", "--concurrency", "2"]));
    let connections = || remotes.each_ref().map(|(_, kept)| kept.lock().unwrap().len());
    until("both remotes have accepted a poll", || !connections().contains(&0));

    env.repo.commit(&[(TASK, "# Fix add\n")]);
    env.wait_until("fix-add", |_| true);
    let repos = env.json(&["repo", "list"]);
    assert!(repos.as_array().unwrap().iter().all(|it| it["trouble"].is_null()), "{repos:#}");
    assert_eq!(connections(), [1, 1], "neither first poll has ended");
}

#[test]
fn a_gardener_serves_others_while_a_tasks_remote_is_silent_and_takes_no_more_of_its_tasks() {
    let mut env = TestEnv::new(Deployment::Fleet).with_models(fixes, passes);
    env.repo.commit(&[NO_AUDIT, ("tasks/gardener-backlog/more.md", "# More\n")]);
    let silent = Flag::default();
    let (address, unanswered) = remote_that_falls_silent(&env, &silent);
    let tasks = |env: &TestEnv, repo: &str| env.json(&["status", repo]).as_array().unwrap().clone();
    env.cli(&["repo", "add", &address]).exits(0);
    let auditor = env.spawn(&["worker", "auditor"]);
    until("its tasks are found", || tasks(&env, &address).len() == 2);
    auditor.signal(Signal::TERM);
    auditor.finish();

    silent.raise();
    env.processes.push(env.spawn(&["worker", "gardener", "--concurrency", "1"]));
    until("the remote has accepted a fetch", || !unanswered.lock().unwrap().is_empty());
    env.cli(&["repo", "add", "."]).exits(0);
    env.processes.push(env.spawn(&["worker", "auditor"]));
    until("the other repository is served", || {
        tasks(&env, ".").iter().any(|it| it["state"] == "reviewing")
    });
    let why = |task: &Value| env.cli(&["why", task["id"].as_str().unwrap()]).exits(0).stdout;
    let reasons: String = tasks(&env, &address).iter().map(why).collect();
    assert_eq!(reasons.matches("is working on it: fetching").count(), 1, "{reasons}");
}
