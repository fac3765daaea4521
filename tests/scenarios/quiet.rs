//! What polls cost while nothing happens, and that they still see each change.

use hedgerow_testkit::forge::{Ci, Merge, Person, State, TestForge, TestPeople};
use hedgerow_testkit::github::{GitHub, Limits, Resource};

use crate::harness::*;
use crate::hosted::{on_forge, push};
use crate::webhooks::serve;

in_both_deployments!(an_idle_repository_costs_one_query_and_no_git_even_after_a_restart);

/// More rounds than the second for which a fingerprint must have been unchanged.
const QUIET_ROUNDS: u64 = 6;
/// Far fewer than the 180 after which a routine poll may come.
const PROMPT_ROUNDS: u64 = 60;
const NO_WORK: &str = "audit.detectors = []\nchecks = ['true']\n";

fn on_github(deployment: Deployment) -> (TestEnv, GitHub) {
    let env = TestEnv::new(deployment).with_models(fixes, passes);
    beside_another(env.set("fleet.poll", "'250ms'"))
}

/// A repository that is alone has no fingerprint, so this adds one in which nothing happens.
fn beside_another(env: TestEnv) -> (TestEnv, GitHub) {
    let (env, forge) = on_forge::<GitHub>(env);
    let other = Repo::init(&env.path("meadow"));
    other.commit(&[("hedgerow.toml", NO_WORK)]);
    env.cli(&["repo", "add", &forge.add_repository("meadow", &other.dir).address()]).exits(0);
    (env, forge)
}

/// Makes hedgerow's git add its arguments to a file. [`git_calls`] reads it.
fn recording_git(env: TestEnv) -> TestEnv {
    let (folder, path) = (env.path("bin"), env.vars["PATH"].clone());
    std::fs::create_dir(&folder).unwrap();
    let log = env.path("git-calls");
    let script =
        format!("#!/bin/sh\necho \"$*\" >> {log:?} 2>/dev/null\nPATH='{path}' exec git \"$@\"\n");
    write_script(&folder.join("git"), &script);
    env.with_var("PATH", &format!("{}:{path}", folder.display()))
}

fn git_calls(env: &TestEnv) -> Vec<String> {
    let calls = std::fs::read_to_string(env.path("git-calls")).unwrap();
    calls.lines().map(str::to_owned).collect()
}

fn rest_calls(forge: &GitHub) -> u64 {
    forge.usage().rest + forge.usage().not_modified
}

/// Waits until the fingerprint has been read this many more times.
fn wait_rounds(forge: &GitHub, rounds: u64) {
    let end = forge.usage().graphql_calls + rounds;
    until("the fingerprint is read", || forge.usage().graphql_calls >= end);
}

fn wait_until_quiet(forge: &GitHub) {
    until("the polls have stopped", || {
        let before = (rest_calls(forge), forge.usage().git);
        wait_rounds(forge, QUIET_ROUNDS);
        (rest_calls(forge), forge.usage().git) == before
    });
}

/// The change must lead to a poll at once, and not only when a routine one is due.
#[track_caller]
fn after_a_quiet_time(forge: &GitHub, change: impl FnOnce()) {
    wait_until_quiet(forge);
    let before = rest_calls(forge);
    change();
    promptly(forge, "a poll follows", || rest_calls(forge) > before);
}

#[track_caller]
fn promptly(forge: &GitHub, what: &str, condition: impl Fn() -> bool) {
    let end = forge.usage().graphql_calls + PROMPT_ROUNDS;
    until(what, || forge.usage().graphql_calls >= end || condition());
    assert!(condition(), "{what}");
}

fn an_idle_repository_costs_one_query_and_no_git_even_after_a_restart(deployment: Deployment) {
    let (env, forge) = on_github(deployment);
    let env = recording_git(env).set("fleet.poll", "'500ms'").set("fleet.lease", "'5s'").start();
    env.wait_for("fix-add", "ready");
    wait_until_quiet(&forge);
    let cost = |env: &TestEnv| (rest_calls(&forge), git_calls(env).len());
    let (before, log) = (cost(&env), env.json(&["log", "fix-add"]));
    wait_rounds(&forge, 3);
    assert_eq!(cost(&env), before);

    let mut env = env.kill();
    env.processes.push(env.spawn(&["worker", "auditor"]));
    wait_rounds(&forge, 3);
    assert_eq!(rest_calls(&forge), before.0);

    // A person's request is a poll in full, and a new process has every ETag that it needs.
    // It pays only for asking which account it has.
    let charged = forge.usage().rest + 1;
    env.cli(&["repo", "sync", &env.address]).exits(0);
    until("it has polled", || rest_calls(&forge) > before.0);
    wait_until_quiet(&forge);
    assert!(forge.usage().rest <= charged, "{:?}", forge.faults().calls());
    assert_eq!(env.json(&["log", "fix-add"]), log);
}

#[test]
fn what_people_do_to_a_pull_request_is_seen_after_a_quiet_time() {
    let gardener =
        counting(|round, _| then_finishes(writes("add.sh", &format!("{FIXED}# Round {round}\n"))));
    let (env, forge) = on_github(Deployment::Embedded);
    let env = env.with_models(gardener, passes).start();
    let is_revised_for = |change: &dyn Fn()| {
        env.wait_for("fix-add", "ready");
        let head = forge.pull(1).head;
        after_a_quiet_time(&forge, change);
        until("it is revised", || forge.pull(1).head != head && !forge.pull(1).draft);
    };
    let by = Person::Writer;
    is_revised_for(&|| forge.request_changes(by, 1, "", &[("add.sh", 1, "Explain this.")]));
    is_revised_for(&|| forge.reply(by, 1, "add.sh", 1, "At more length."));
    is_revised_for(&|| forge.set_ci(&forge.pull(1).head, "lint", Ci::Failure, "Too long"));
    env.wait_for("fix-add", "ready");
    after_a_quiet_time(&forge, || forge.close(1));
    env.wait_for("fix-add", "closed");
    after_a_quiet_time(&forge, || forge.reopen(1));
    until("it is ready again", || env.task("fix-add")["state"] == "ready");
    after_a_quiet_time(&forge, || forge.merge(1, Merge::Squash, true));
    env.wait_for("fix-add", "done");
}

#[test]
fn a_conflict_a_command_and_a_labelled_issue_are_seen_after_a_quiet_time() {
    let (env, forge) = on_github(Deployment::Embedded);
    let env = env.start();
    env.wait_for("fix-add", "ready");
    after_a_quiet_time(&forge, || {
        env.repo.commit(&[("add.sh", "add() { echo 0; }\n")]);
        push(&env, &forge, Repo::TRUNK);
    });
    until("it conflicts", || env.json(&["log", "fix-add"]).to_string().contains("It conflicts"));
    after_a_quiet_time(&forge, || forge.comment(Person::Writer, 1, "/hedgerow cancel"));
    until("it is closed", || forge.pull(1).state == State::Closed);
    let number = forge.open_issue(Person::Outsider, "add is wrong", "It gives 0.", &[]);
    after_a_quiet_time(&forge, || forge.label_issue(Person::Writer, number, "hedgerow"));
    env.wait_for("issue-2", "ready");
}

#[test]
fn a_poll_that_fails_part_way_is_made_again() {
    let (env, forge) = on_github(Deployment::Embedded);
    let env = env.start();
    env.wait_for("fix-add", "ready");
    wait_until_quiet(&forge);
    // More failures than there are polls until the fingerprint has settled.
    for _ in 0..QUIET_ROUNDS {
        forge.faults().answer_once("/pulls/1/reviews", 422, &[], json!({"message": "No"}));
    }
    forge.comment(Person::Writer, 1, "/hedgerow cancel");
    promptly(&forge, "it is cancelled", || env.task("fix-add")["state"] == "cancelled");
}

#[test]
fn a_change_is_seen_without_a_fingerprint_and_after_a_rate_limit() {
    let (env, forge) = on_github(Deployment::Embedded);
    let other = forge.add_copy("orchard");
    env.cli(&["repo", "add", &other.address()]).exits(0);
    let env = env.start();
    let is_open =
        |repo: &GitHub| repo.pulls().first().map(|it| it.state == State::Open && !it.draft);
    until("both are ready", || is_open(&forge) == Some(true) && is_open(&other) == Some(true));
    wait_until_quiet(&forge);
    let polls_of_other =
        || forge.faults().calls().iter().filter(|it| it.contains("orchard/")).count();
    let before = polls_of_other();
    forge.rate_limit(2);
    until("one reports it", || env.json(&["repo", "list"]).to_string().contains("rate limit"));
    wait_until_quiet(&forge);
    assert_eq!(polls_of_other(), before);

    forge.spend_quota(Resource::Graphql, 5000);
    until("it has met the limit", || forge.usage().refused > 0);
    other.close(1);
    until("it is seen", || env.json(&["status"]).to_string().contains(r#""state":"closed""#));
}

#[test]
fn a_recurring_task_falls_due_although_nothing_changes() {
    let env = TestEnv::embedded().with_models(|_| Answer::finish("All is in order."), passes);
    env.repo.commit(&[(TASK, "---\nschedule: '* * * * *'\n---\n# Check\n"), ("add.sh", FIXED)]);
    let (env, forge) = beside_another(env);
    let env = env.start();
    until("it has run twice", || env.model_calls() >= 2);
    // A routine poll takes at least 180 rounds to come.
    assert!(forge.usage().graphql_calls < 120);
}

#[test]
fn polls_leave_the_reserve_to_writes_and_metrics_show_the_quota() {
    let (env, forge) = on_github(Deployment::Embedded);
    let mut env = env.start();
    let url = serve(&mut env);
    env.wait_for("fix-add", "ready");
    wait_until_quiet(&forge);
    forge.spend_quota(Resource::Core, 4100);
    forge.comment(Person::Writer, 1, "Thanks.");
    until("the poll waits", || env.json(&["repo", "list"]).to_string().contains("quota is low"));
    let token = std::fs::read_to_string(env.path("home/dashboard-token")).unwrap();
    let metrics = runtime().block_on(async {
        let request = http_client().build().unwrap().get(format!("{url}/metrics"));
        request.bearer_auth(token.trim()).send().await.unwrap().text().await.unwrap()
    });
    let remaining = metrics.lines().filter(|it| it.starts_with("hedgerow_forge_quota_remaining"));
    let remaining = remaining.filter_map(|line| line.split_once(r#"resource="core"} "#)).next();
    assert!((800..900).contains(&remaining.unwrap().1.parse::<u64>().unwrap()), "{metrics}");
    assert!(!metrics.contains(&env.vars["GITHUB_TOKEN"]));

    env.cli(&["cancel", "fix-add"]).exits(0);
    until("it is closed", || forge.pull(1).state == State::Closed);
}

#[test]
fn a_first_poll_that_a_person_asks_for_does_not_wait_for_the_reset() {
    let (env, forge) = on_github(Deployment::Embedded);
    forge.spend_quota(Resource::Core, 3200);
    env.cli(&["run", "github:acme/meadow"]).exits(0);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "ready");
}

#[test]
fn credentials_that_get_no_fingerprint_are_warned_of_once_and_the_work_goes_on() {
    let (env, forge) = on_github(Deployment::Embedded);
    forge.withhold("issues=read");
    let env = env.start();
    env.wait_for("fix-add", "ready");
    wait_rounds(&forge, QUIET_ROUNDS);
    forge.close(1);
    env.wait_for("fix-add", "closed");
    assert_eq!(env.processes[0].stderr().matches("may be polled in full").count(), 1);
}

#[test]
fn the_first_polls_of_an_organisation_stay_within_the_quota_and_then_share_one_query() {
    const REPOS: usize = 12;
    let env = TestEnv::empty(Deployment::Embedded).set("fleet.poll", "'250ms'");
    env.repo.commit(&[("hedgerow.toml", NO_WORK)]);
    let (mut env, forge) = on_forge::<GitHub>(env);
    let copies = Vec::from_iter((1..REPOS).map(|at| forge.add_copy(&format!("copy-{at}"))));
    env.cli(&["repo", "add", "github:acme/*"]).exits(0);
    let hour = std::time::Duration::from_secs(4);
    forge.set_limits(Limits { rest: 30, hour, ..Limits::default() });
    env.processes.push(env.spawn(&["worker", "auditor"]));
    until("each has been polled", || {
        let calls = forge.faults().calls();
        let polled = calls.iter().filter(|call| call.ends_with("/pulls"));
        std::collections::HashSet::<&String>::from_iter(polled).len() == REPOS
    });
    assert_eq!((forge.usage().exhausted, forge.usage().refused), (0, 0));

    forge.set_limits(Limits::default());
    until("only the listing goes on", || {
        let before = forge.usage().git;
        wait_rounds(&forge, QUIET_ROUNDS);
        forge.usage().git == before && !env.json(&["repo", "list"]).to_string().contains("quota")
    });
    let (started, before) = (std::time::Instant::now(), forge.usage());
    copies[5].open_issue(Person::Outsider, "A question", "", &[]);
    until("it is polled", || forge.usage().git > before.git);
    wait_rounds(&forge, QUIET_ROUNDS);
    let (points, intervals) =
        (forge.usage().graphql - before.graphql, started.elapsed().as_millis() / 250);
    assert!(u128::from(points) <= intervals + 2, "{points} points in {intervals} intervals");
}
