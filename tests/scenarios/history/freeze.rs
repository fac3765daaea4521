//! Makes the fixtures by real runs. `tests/fixtures/make` runs these, and keeps existing files.

use hedgerow_testkit::forge::{JobEnd, Person, TestActions, TestForge, TestPeople, workflow};
use hedgerow_testkit::github::GitHub;
use hedgerow_testkit::listener::Listener;

use super::fixtures::{folder, states};
use super::{FORBIDDEN, export};
use crate::allow::disputed;
use crate::audits::{TIDY_TASK, untidy};
use crate::harness::*;
use crate::hosted::{attach, on_forge, push};
use crate::moving_base::{add_failing_test, ready_shop};
use crate::resuming::gets_stuck;
use crate::turns::asks;

const REVIEW: &str = "Say why it adds.";

macro_rules! fixtures {
    ($($run:ident => $file:literal),* $(,)?) => {
        mod make {
            $(#[test]
            #[ignore = "writes a fixture: run tests/fixtures/make"]
            fn $run() {
                super::freeze($file, super::$run);
            })*
        }
    };
}

fixtures!(
    plain_loop => "plain-loop.jsonl",
    revisions => "revisions.jsonl",
    escalation_and_retry => "escalation-and-retry.jsonl",
    steps => "steps.jsonl",
    crash_and_takeover => "crash-and-takeover.jsonl",
    waiting => "waiting.jsonl",
    linter_fix => "linter-fix.jsonl",
    blocked_action => "blocked-action.jsonl",
    change_request => "change-request.jsonl",
    external_agent => "engine-program.jsonl",
    allow => "allow.jsonl",
    moving_base => "moving-base.jsonl",
    cancel => "cancel.jsonl",
    done => "done.jsonl",
    issue_and_question => "issue-and-question.jsonl",
    answers_and_reopening => "answers-and-reopening.jsonl",
    flaky_ci => "flaky-ci.jsonl",
    stuck_and_retry => "stuck-and-retry.jsonl",
    organisation => "organisation.jsonl",
    one_machine => "one-machine.db",
);

fn freeze(name: &str, run: fn() -> TestEnv) {
    let fixture = folder().join(name);
    if fixture.exists() {
        return eprintln!("{name} is frozen already");
    }
    let env = run().kill();
    let lines: String = states(&env).iter().map(|state| format!("{state}\n")).collect();
    let exported = export(&env, &[]);
    let text = std::fs::read_to_string(&exported).unwrap();
    for own in ["HOME", "CARGO_MANIFEST_DIR"].map(|name| std::env::var(name).unwrap_or_default()) {
        assert!(own.len() < 2 || !text.contains(&own), "{name} names {own}");
    }
    let source = if name.ends_with(".db") { env.path("home/hedgerow.db") } else { exported.into() };
    assert!(!env.path("home/hedgerow.db-wal").exists(), "the store is not one whole file");
    std::fs::write(fixture.with_extension("states"), lines).unwrap();
    std::fs::write(fixture, std::fs::read(source).unwrap()).unwrap();
}

/// A repository that its organisation adds, that is renamed, and that once looks read-only.
fn organisation() -> TestEnv {
    let (mut env, github) = on_forge::<GitHub>(TestEnv::succeeding());
    github.add_neighbour("old", json!({"archived": true}));
    env.address = "github:acme/*".to_owned();
    let env = run_to(env, "fix-add", "ready");
    let read_only = json!([{"id": 1, "full_name": "Acme/Garden", "fork": false}]);
    github.faults().answer_once("/orgs/acme/repos", 200, &[], read_only);
    env.cli(&["repo", "add", &env.address]).exits(0);
    github.faults().answer_once("/orgs/acme/repos", 200, &[], json!([]));
    env.cli(&["run"]).exits(1);
    github.rename("Orchard");
    env.run().exits(0);
    env.cli(&["repo", "remove", &env.address]).exits(0);
    env
}

#[track_caller]
fn run_to(env: TestEnv, name: &str, state: &str) -> TestEnv {
    let result = env.run();
    assert_eq!(env.task(name)["state"], state, "{}", result.stderr);
    env
}

fn scripted(reviewer: impl Script) -> TestEnv {
    TestEnv::embedded().with_models(fixes, reviewer)
}

fn plain_loop() -> TestEnv {
    let env = TestEnv::new(Deployment::Fleet).with_models(fixes, passes).start();
    env.wait_for("fix-add", "ready");
    env
}

fn revisions() -> TestEnv {
    let gardener = |request: &ModelRequest| match request.index {
        0 => then_finishes(writes("add.sh", "add() { echo 0; }\n")),
        _ => fixes(request),
    };
    let env = TestEnv::embedded().with_models(gardener, fails_once(REVIEW));
    run_to(env, "fix-add", "ready")
}

fn escalation_and_retry() -> TestEnv {
    let env =
        run_to(scripted(fails_once(REVIEW)).set("limits.retries", "0"), "fix-add", "escalated");
    env.cli(&["retry", "fix-add"]).exits(0);
    run_to(env, "fix-add", "ready")
}

fn steps() -> TestEnv {
    let env = scripted(passes);
    env.repo.commit(&[(TASK, "# Fix add\n\n## Steps\n1. Make it add\n2. Comment it\n")]);
    run_to(env, "fix-add", "ready")
}

fn crash_and_takeover() -> TestEnv {
    let gardener =
        |request: &ModelRequest| if request.index == 0 { Answer::hang() } else { fixes(request) };
    let env =
        TestEnv::new(Deployment::Fleet).with_models(gardener, passes).set("fleet.lease", "'5s'");
    let env = env.start();
    env.wait_for_a_hung_call();
    let env = env.kill().start();
    env.wait_for("fix-add", "ready");
    env
}

fn waiting() -> TestEnv {
    let gardener = |request: &ModelRequest| match request.index {
        0 => writes("add.sh", FIXED),
        _ => Answer::outage(),
    };
    let env = TestEnv::embedded().with_models(gardener, passes);
    run_to(env.set("fleet.outage_wait", "'1s'"), "fix-add", "waiting")
}

fn linter_fix() -> TestEnv {
    run_to(untidy(Deployment::Embedded), TIDY_TASK, "ready")
}

fn blocked_action() -> TestEnv {
    let env = TestEnv::embedded().with_script(|request| match request.model.as_str() {
        "vetter" => Answer::text(r#"{"approved": true}"#),
        "reviewer" => passes(request),
        _ if request.turn == 0 => runs(FORBIDDEN),
        _ => fixes(request),
    });
    let env = env.set("models.action_review", "'openai/vetter'");
    run_to(env.set("action_review.enabled", "true"), "fix-add", "ready")
}

fn change_request() -> TestEnv {
    let env = scripted(passes);
    let forge = GitHub::create(&env.repo.dir);
    let env = run_to(attach(env, &forge), "fix-add", "ready");
    forge.request_changes(Person::Writer, 1, "Comment it.", &[]);
    let env = run_to(env, "fix-add", "ready");
    assert_eq!(env.count_events("fix-add", "rework_asked"), 1);
    env
}

fn external_agent() -> TestEnv {
    let env = TestEnv::embedded()
        .set("gardener.engine", "'command'")
        .set("gardener.command", r#""sed -i 's/ - / + /' add.sh""#)
        .set("reviewer.command", r#""echo '[REVIEW_PASSED]'""#);
    run_to(env, "fix-add", "ready")
}

fn allow() -> TestEnv {
    let env = disputed();
    env.repo.commit(&[(TASK, "# Fix add\n\nAllow: large changes\n")]);
    env.cli(&["retry", "fix-add"]).exits(0);
    let env = run_to(env, "fix-add", "escalated");
    env.cli(&["allow", "fix-add"]).exits(0);
    run_to(env, "fix-add", "ready")
}

fn moving_base() -> TestEnv {
    let env = ready_shop();
    add_failing_test(&env.repo);
    run_to(env, "fix-add", "ready")
}

fn cancel() -> TestEnv {
    let env = run_to(scripted(passes), "fix-add", "ready");
    env.cli(&["cancel", "fix-add"]).exits(0);
    env
}

#[track_caller]
fn having_written(env: TestEnv, name: &str, events: &[&str]) -> TestEnv {
    events.iter().for_each(|event| assert_ne!(env.count_events(name, event), 0, "{event}"));
    env
}

fn issue_and_question() -> TestEnv {
    let gardener =
        |request: &ModelRequest| if request.turn == 0 { asks("Floats?") } else { fixes(request) };
    let webhook = Listener::start();
    let env = TestEnv::embedded().with_models(gardener, passes);
    env.repo.git(&["rm", TASK]);
    env.repo.commit(&[]);
    let (env, forge) = on_forge::<GitHub>(env.with_var("HEDGEROW_NOTIFY_URL", webhook.url()));
    let issue = forge.open_issue(Person::Outsider, "add subtracts", "2 + 3 gives -1.", &[]);
    forge.label_issue(Person::Writer, issue, "hedgerow");
    let env = run_to(env, "issue-1", "escalated");
    env.cli(&["task", "priority", "issue-1", "high"]).exits(0);
    forge.comment(Person::Writer, issue, "Only integers.");
    let events = ["conversation_saved", "asked", "noticed", "prioritised", "guided", "continued"];
    having_written(run_to(env, "issue-1", "ready"), "issue-1", &events)
}

fn answers_and_reopening() -> TestEnv {
    let gardener = counting(|call, request| match call {
        1 => Answer::finish("The shell has no floats."),
        _ => fixes(request),
    });
    let (env, forge) = on_forge::<GitHub>(TestEnv::embedded().with_models(gardener, passes));
    let mut env = run_to(env, "fix-add", "ready");
    forge.comment(Person::Writer, 1, "/hedgerow revise Why only integers?");
    env = run_to(env, "fix-add", "ready");
    forge.comment_on_lines(Person::Writer, 1, "", &[("add.sh", 1, "Comment it.")]);
    env = run_to(env, "fix-add", "ready");
    forge.comment(Person::Writer, 1, "/hedgerow dance");
    env = run_to(env, "fix-add", "ready");
    env.repo.commit(&[("notes.md", "Later.\n")]);
    push(&env, &forge, Repo::TRUNK);
    forge.update_branch(1);
    env = run_to(env, "fix-add", "ready");
    forge.comment(Person::Writer, 1, "We may drop this script.");
    forge.close(1);
    env = run_to(run_to(env, "fix-add", "closed"), "fix-add", "closed");
    forge.reopen(1);
    let events =
        ["answered", "replies_released", "help_asked", "branch_updated", "remarked", "reopened"];
    having_written(run_to(env, "fix-add", "ready"), "fix-add", &events)
}

fn flaky_ci() -> TestEnv {
    let gardener = counting(|call, request| match call {
        0 => fixes(request),
        _ => Answer::finish("The runner lost its network."),
    });
    let env = TestEnv::embedded().with_models(gardener, passes);
    env.repo.commit(&[(".github/workflows/ci.yml", &workflow("ci.yml", &["build"]))]);
    let (env, forge) = on_forge::<GitHub>(env);
    let mut env = run_to(env, "fix-add", "ready");
    let failed = || JobEnd::Failed("no network");
    for (end, state) in [(failed(), "ready"), (failed(), "escalated"), (JobEnd::Passed, "ready")] {
        forge.run_job(&forge.pull(1).head, "ci.yml / build (pull_request)", end);
        env = run_to(env, "fix-add", state);
    }
    having_written(env, "fix-add", &["ci_rerun", "ci_passed", "ready_again"])
}

fn stuck_and_retry() -> TestEnv {
    let env = gets_stuck();
    env.cli(&["retry", "fix-add"]).exits(0);
    let env = run_to(env, "fix-add", "ready");
    having_written(env, "fix-add", &["checkpointed", "conversation_dropped"])
}

fn merged(env: TestEnv) -> TestEnv {
    let env = run_to(env, "fix-add", "ready");
    env.repo.git(&["merge", BRANCH]);
    run_to(env, "fix-add", "done")
}

fn done() -> TestEnv {
    merged(scripted(passes))
}

fn one_machine() -> TestEnv {
    merged(scripted(fails_once(REVIEW)))
}
