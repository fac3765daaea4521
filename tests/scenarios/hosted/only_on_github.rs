//! What only GitHub has, or only its stand-in can be made to do.

use hedgerow_testkit::github::{Options, SignIn};

use super::*;

fn on_github(deployment: Deployment, options: Options) -> (TestEnv, GitHub) {
    let env = TestEnv::new(deployment).with_models(fixes, passes);
    let forge = GitHub::with(options, &env.repo.dir);
    (attach(env, &forge), forge)
}

#[test]
fn an_app_on_an_enterprise_server_respects_protection_that_it_could_bypass() {
    let options = Options {
        sign_in: SignIn::App,
        enterprise: true,
        bypass_protection: true,
        ..Options::default()
    };
    let (env, forge) = on_github(Deployment::Embedded, options);
    cleanup_goes_by_pull_request(&env, &forge);
    let log =
        String::from_utf8_lossy(&std::fs::read(env.path("home/hedgerow.db")).unwrap()).into_owned();
    assert!(!forge.minted_tokens().is_empty());
    assert!(forge.minted_tokens().iter().all(|token| !log.contains(token)));
}

#[test]
fn the_loop_runs_where_there_are_no_drafts() {
    let (env, forge) =
        on_github(Deployment::Embedded, Options { no_drafts: true, ..Options::default() });
    env.run().exits(0);
    assert_eq!(forge.pull(1).title.as_str(), "Fix add");
    assert_eq!(&forge.pull(1).labels[..], &["review-passed".to_owned()][..]);
}

#[test]
fn a_missing_permission_is_named() {
    let (env, forge) = on_github(Deployment::Embedded, Options::default());
    forge.withhold("pull_requests=write");
    env.run().exits(3);
    assert_mentions(&env.task("fix-add")["reason"], "`Pull requests: write`");
}

#[test]
fn the_reviewed_commit_gets_a_status_that_begins_with_its_grade() {
    let (env, forge) = on_github(Deployment::Embedded, Options::default());
    env.run().exits(0);
    let (state, description) = forge.status(&forge.pull(1).head, "hedgerow/evidence").unwrap();
    let grade = env.task("fix-add")["evidence"]["grade"].as_str().unwrap().to_owned();
    assert!(state == "success" && description.starts_with(&grade), "{state}: {description}");
}

#[test]
fn a_token_that_cannot_set_statuses_gets_one_warning_and_a_ready_pull_request() {
    let env = TestEnv::embedded().with_models(fixes, fails_once("Not yet."));
    let (env, forge) = on_forge::<GitHub>(env);
    forge.withhold("statuses=write");
    let stderr = env.run().exits(0).stderr;
    assert_eq!(stderr.matches("`Commit statuses: write`").count(), 1, "{stderr}");
    assert!(!forge.pull(1).draft);
}

#[test]
fn an_idle_repository_costs_no_quota_and_writes_no_events() {
    let (env, forge) = on_github(Deployment::Embedded, Options::default());
    let env = env.set("fleet.poll", "'10ms'").start();
    env.wait_for("fix-add", "ready");
    let after_more_calls = |count| {
        let before = forge.faults().calls().len();
        until("it has polled again", || forge.faults().calls().len() > before + count);
        (forge.quota_used(), env.json(&["log", "fix-add"]))
    };
    assert_eq!(after_more_calls(20), after_more_calls(30));
}

#[test]
fn a_rate_limit_that_one_worker_hits_pauses_every_workers_calls() {
    let (env, forge) = on_github(Deployment::Fleet, Options::default());
    let env = env.start();
    env.wait_for("fix-add", "ready");
    forge.rate_limit(3600);
    until("the auditor has met it", || !env.json(&["repo", "list"])[0]["trouble"].is_null());
    let calls = forge.faults().calls().len();

    env.cli(&["cancel", "fix-add"]).exits(0);
    env.wait_until("fix-add", |task| task["reason"].as_str().unwrap().contains("not closed yet"));
    assert_eq!(forge.faults().calls().len(), calls);
}

#[test]
fn a_draft_may_bring_its_own_task_file() {
    let (env, forge) = on_github(Deployment::Embedded, Options::default());
    let path = "tasks/gardener-backlog/brought.md";
    env.repo.git(&["branch", "gardener/brought"]);
    env.repo.commit_on("gardener/brought", &[("add.sh", FIXED), (path, "# Brought along\n")]);
    push(&env, &forge, "gardener/brought");
    forge.open_pull(
        Person::Writer,
        "gardener/brought",
        "By hand",
        &format!("Does `{path}`."),
        true,
    );
    env.run().exits(0);
    assert_eq!(env.task("brought")["state"], "ready");
    assert_eq!(forge.pull(1).state, State::Open);
}

#[test]
fn a_persons_draft_on_the_tasks_own_branch_keeps_its_title_and_body() {
    let (env, forge) = on_github(Deployment::Embedded, Options::default());
    env.repo.git(&["branch", BRANCH]);
    env.repo.commit_on(BRANCH, &[("add.sh", FIXED)]);
    push(&env, &forge, BRANCH);
    forge.open_pull(Person::Writer, BRANCH, "By hand", TASK, true);
    env.run().exits(0);
    let pull = forge.pull(1);
    assert_eq!((pull.title.as_str(), pull.body.as_str(), pull.draft), ("By hand", TASK, false));
}

#[test]
fn ci_that_cannot_be_read_is_reported_and_stops_no_other_task() {
    let (env, forge) = on_github(Deployment::Embedded, Options::default());
    env.run().exits(0);
    forge.withhold("checks=read");
    env.repo.commit(&[("tasks/gardener-backlog/other.md", "# Other\n")]);
    push(&env, &forge, Repo::TRUNK);
    assert_mentions(env.run().exits(1).stdout, "Checks: read");
    assert_eq!(env.task("other")["state"], "ready");
    assert_mentions(env.cli(&["pause", "github:acme/typo"]).exits(2).stderr, "is not known");
}
