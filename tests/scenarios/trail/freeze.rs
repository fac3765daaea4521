//! Makes the fixtures by real runs. `tests/fixtures/make` runs these; one that is there is kept.

use hedgerow_testkit::forge::{Person, TestForge};
use hedgerow_testkit::github::GitHub;

use super::fixtures::{folder, states};
use super::{FORBIDDEN, export};
use crate::audits::{TIDY_TASK, untidy};
use crate::harness::*;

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
    engine_program => "engine-program.jsonl",
    cancel => "cancel.jsonl",
    done => "done.jsonl",
    one_machine => "one-machine.db",
);

fn freeze(name: &str, run: fn() -> TestEnv) {
    let fixture = folder().join(name);
    if fixture.exists() {
        return eprintln!("{name} is frozen already");
    }
    let garden = run().kill();
    let lines: String = states(&garden).iter().map(|state| format!("{state}\n")).collect();
    let exported = export(&garden, &[]);
    let text = std::fs::read_to_string(&exported).unwrap();
    for own in ["HOME", "CARGO_MANIFEST_DIR"].map(|name| std::env::var(name).unwrap_or_default()) {
        assert!(own.len() < 2 || !text.contains(&own), "{name} names {own}");
    }
    let source =
        if name.ends_with(".db") { garden.path("home/hedgerow.db") } else { exported.into() };
    assert!(!garden.path("home/hedgerow.db-wal").exists(), "the store is not one whole file");
    std::fs::write(fixture.with_extension("states"), lines).unwrap();
    std::fs::write(fixture, std::fs::read(source).unwrap()).unwrap();
}

#[track_caller]
fn run_to(garden: TestEnv, name: &str, state: &str) -> TestEnv {
    let ran = garden.run();
    assert_eq!(garden.task(name)["state"], state, "{}", ran.stderr);
    garden
}

fn scripted(reviewer: impl Fn(usize, &ModelRequest) -> Answer + Send + Sync + 'static) -> TestEnv {
    TestEnv::new(Deployment::Embedded).with_models(fixes, counting(reviewer))
}

fn fails_once(round: usize, seen: &ModelRequest) -> Answer {
    if round == 0 { fails("Say why it adds.") } else { passes(seen) }
}

fn plain_loop() -> TestEnv {
    let garden = TestEnv::new(Deployment::Fleet).with_models(fixes, passes).start();
    garden.wait_for("fix-add", "ready");
    garden
}

fn revisions() -> TestEnv {
    let gardener = |seen: &ModelRequest| match seen.index {
        0 => then_finishes(writes("add.sh", "add() { echo 0; }\n")),
        _ => fixes(seen),
    };
    let garden = TestEnv::new(Deployment::Embedded).with_models(gardener, counting(fails_once));
    run_to(garden, "fix-add", "ready")
}

fn escalation_and_retry() -> TestEnv {
    let garden = run_to(scripted(fails_once).set("limits.retries", "0"), "fix-add", "escalated");
    garden.cli(&["retry", "fix-add"]).exits(0);
    run_to(garden, "fix-add", "ready")
}

fn steps() -> TestEnv {
    let garden = scripted(|_, seen| passes(seen));
    garden.repo.commit(&[(TASK, "# Fix add\n\n## Steps\n1. Make it add\n2. Comment it\n")]);
    run_to(garden, "fix-add", "ready")
}

fn crash_and_takeover() -> TestEnv {
    let gardener = |seen: &ModelRequest| if seen.index == 0 { Answer::hang() } else { fixes(seen) };
    let garden =
        TestEnv::new(Deployment::Fleet).with_models(gardener, passes).set("fleet.lease", "'5s'");
    let garden = garden.start();
    garden.wait_for_a_hung_call();
    let garden = garden.kill().start();
    garden.wait_for("fix-add", "ready");
    garden
}

fn waiting() -> TestEnv {
    let gardener = |seen: &ModelRequest| match seen.index {
        0 => writes("add.sh", FIXED),
        _ => Answer::status(529),
    };
    let garden = TestEnv::new(Deployment::Embedded).with_models(gardener, passes);
    run_to(garden.set("fleet.outage_wait", "'1s'"), "fix-add", "waiting")
}

fn linter_fix() -> TestEnv {
    run_to(untidy(Deployment::Embedded), TIDY_TASK, "ready")
}

fn blocked_action() -> TestEnv {
    let garden = TestEnv::new(Deployment::Embedded).with_script(|seen| match seen.model.as_str() {
        "vetter" => Answer::text(r#"{"approved": true}"#),
        "reviewer" => passes(seen),
        _ if seen.turn == 0 => runs(FORBIDDEN),
        _ => fixes(seen),
    });
    let garden = garden.set("models.action_review", "'openai/vetter'");
    run_to(garden.set("action_review.enabled", "true"), "fix-add", "ready")
}

fn change_request() -> TestEnv {
    let mut garden = scripted(|_, seen| passes(seen));
    let forge = GitHub::create(&garden.repo.dir);
    garden.env.extend(forge.env());
    garden.address = forge.address();
    let garden = run_to(garden, "fix-add", "ready");
    forge.request_changes(Person::Writer, 1, "Comment it.", &[]);
    let garden = run_to(garden, "fix-add", "ready");
    assert_eq!(garden.count_events("fix-add", "rework_asked"), 1);
    garden
}

fn engine_program() -> TestEnv {
    let garden = TestEnv::new(Deployment::Embedded)
        .set("gardener.engine", "'command'")
        .set("gardener.command", r#""sed -i 's/ - / + /' add.sh""#)
        .set("reviewer.command", r#""echo '[REVIEW_PASSED]'""#);
    run_to(garden, "fix-add", "ready")
}

fn cancel() -> TestEnv {
    let garden = run_to(scripted(|_, seen| passes(seen)), "fix-add", "ready");
    garden.cli(&["cancel", "fix-add"]).exits(0);
    garden
}

fn merged(garden: TestEnv) -> TestEnv {
    let garden = run_to(garden, "fix-add", "ready");
    garden.repo.git(&["merge", BRANCH]);
    run_to(garden, "fix-add", "done")
}

fn done() -> TestEnv {
    merged(scripted(|_, seen| passes(seen)))
}

fn one_machine() -> TestEnv {
    merged(scripted(fails_once))
}
