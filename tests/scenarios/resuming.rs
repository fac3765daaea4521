//! A conversation and its edits go on after an interruption, and no finished call is bought again.

use std::time::Duration;

use hedgerow_testkit::servers::OwnServer;
use rustix::process::Signal;

use crate::harness::*;

/// Every other turn adds a line by a command, so a lost or repeated one shows.
pub fn takes_turns(turns: usize) -> impl Script + Clone {
    move |request: &ModelRequest| match request.turn {
        turn if turn + 1 == turns => then_finishes(writes("add.sh", FIXED)),
        turn if turn % 2 == 0 => runs(&format!("echo {turn} >>turns.txt")).thinking("Next."),
        turn => Answer::call("search", json!({ "pattern": format!("word{turn}") })),
    }
}

/// Call number `hung` never returns.
fn hanging_at(hung: usize, script: impl Script) -> impl Script {
    counting(move |call, request| if call == hung { Answer::hang() } else { script(request) })
}

fn with_short_lease(env: TestEnv) -> TestEnv {
    env.set("fleet.lease", "'3s'")
}

fn killed_in_a_call(env: TestEnv) -> TestEnv {
    let env = with_short_lease(env).start();
    env.wait_for_a_hung_call();
    env.kill().start()
}

fn terminated(mut env: TestEnv) -> TestEnv {
    env.processes.iter().for_each(|process| process.signal(Signal::TERM));
    env.processes.drain(..).for_each(|process| drop(process.finish().exits(0)));
    env
}

#[track_caller]
fn assert_each_turn_ran_once(env: &TestEnv, turns: usize) {
    env.wait_for("fix-add", "ready");
    let lines = Vec::from_iter((0..turns - 1).step_by(2).map(|turn| turn.to_string()));
    assert_eq!(env.repo.read(BRANCH, "turns.txt"), lines.join("\n"));
}

#[track_caller]
fn assert_reruns_whole(env: &TestEnv) {
    let rerun = env.cli(&["replay", "fix-add", "--rerun", "--json"]).exits(0).json();
    assert_eq!(rerun["skipped"], json!([]), "{rerun:#}");
}

#[test]
fn after_a_kill_another_worker_sends_the_same_request_and_no_earlier_one() {
    let gardener = hanging_at(19, takes_turns(30));
    let env = killed_in_a_call(TestEnv::new(Deployment::Fleet).with_models(gardener, passes));
    assert_each_turn_ran_once(&env, 30);
    let requests = env.requests_to("gardener");
    assert_eq!(requests.len(), 31);
    assert_eq!(requests[19].raw, requests[20].raw);
    assert_reruns_whole(&env);
}

#[test]
fn a_reply_that_arrives_after_sigterm_is_kept_and_no_other_call_starts() {
    let (signalled, turns) = (Flag::default(), takes_turns(30));
    let late = signalled.before(turns.clone());
    let gardener = move |request: &ModelRequest| match request.turn {
        19 => late(request).delay(Duration::from_millis(500)),
        _ => turns(request),
    };
    let mut env = TestEnv::embedded().with_models(gardener, passes).start();
    until("the twentieth call is made", || env.calls_to("gardener") == 20);
    let process = env.processes.remove(0);
    process.signal(Signal::TERM);
    signalled.raise();
    process.finish().exits(0);
    assert_eq!(env.calls_to("gardener"), 20);
    let env = env.start();
    assert_each_turn_ran_once(&env, 30);
    // The reply has two seconds to arrive, which a busy machine may miss.
    assert!(env.calls_to("gardener") <= 31);
    assert_eq!(env.count_events("fix-add", "turn_ended"), 31);
}

#[test]
fn a_database_outage_costs_at_most_the_call_in_flight() {
    for (lease, is_longer_than_lease) in [("'1h'", false), ("'3s'", true)] {
        let mut database = OwnServer::postgres();
        database.start();
        let (is_down, turns) = (Flag::default(), takes_turns(30));
        let late = is_down.before(turns.clone());
        let gardener = move |it: &ModelRequest| if it.turn == 19 { late(it) } else { turns(it) };
        let env = TestEnv::embedded().with_models(gardener, passes).set("fleet.lease", lease);
        let env = env.with_var("HEDGEROW_DATABASE_URL", &database.url).start();
        until("the twentieth call is made", || env.calls_to("gardener") == 20);
        database.crash();
        is_down.raise();
        if is_longer_than_lease {
            env.processes[0].wait_for_line("the database is unavailable");
        }
        database.start();
        assert_each_turn_ran_once(&env, 30);
        assert!(env.calls_to("gardener") <= 30 + usize::from(is_longer_than_lease));
    }
}

#[test]
fn a_retry_goes_on_from_each_limit_even_from_an_export() {
    let gardener = |request: &ModelRequest| takes_turns(60)(request).usage(1000, 0);
    let env = TestEnv::embedded().with_models(gardener, passes).set("limits.turns", "25");
    let env = env.set("budget.task_tokens", "45_000");
    env.run().exits(3);
    assert_mentions(&env.task("fix-add")["reason"], "within 25 turns");
    env.repo.commit(&[("later.txt", "Merged meanwhile\n")]);
    env.cli(&["retry", "fix-add", "--note", "Keep going."]).exits(0);
    env.run().exits(3);
    assert_mentions(&env.task("fix-add")["reason"], "budget is spent");
    assert_mentions(env.requests_to("gardener")[25].last_text(), "Keep going.");

    let export = env.path("task.jsonl").display().to_string();
    let exported = env.cli(&["export", "fix-add"]).exits(0).stdout;
    let copies = exported.matches("echo 10 >>").count();
    assert!((1..=4).contains(&copies), "a turn is stored {copies} times");
    std::fs::write(&export, exported).unwrap();
    env.delete_data_folder();
    env.cli(&["import", &export]).exits(0);
    env.cli(&["release", "fix-add"]).exits(0);
    let env = env.set("limits.turns", "60");
    env.cli(&["retry", "fix-add", "--add-tokens", "1000000"]).exits(0);
    env.run().exits(0);
    assert_each_turn_ran_once(&env, 60);
    assert_eq!((env.calls_to("gardener"), env.calls_to("reviewer")), (60, 1));
    assert_eq!(env.repo.read(BRANCH, "later.txt"), "Merged meanwhile");
}

#[test]
fn a_finish_that_a_crash_follows_is_checked_again_without_a_call() {
    let gardener = |request: &ModelRequest| match request.turn {
        0 => writes("add.sh", "# Wrong\n")
            .and_call("finish", json!({ "summary": "Tried.", "title": "Make add sum" })),
        _ => then_finishes(writes("add.sh", FIXED)),
    };
    let env = with_short_lease(TestEnv::embedded().with_models(gardener, passes));
    env.repo.commit(&[("hedgerow.toml", &settings_with(&["sh check.sh && sleep 5"]))]);
    let env = env.start();
    until("the second finish is stored", || {
        env.calls_to("gardener") == 2 && env.count_events("fix-add", "turn_ended") == 2
    });
    let env = env.kill().start();
    env.wait_for("fix-add", "ready");
    assert_eq!((env.calls_to("gardener"), env.count_events("fix-add", "checks_failed")), (2, 1));
    assert_mentions(env.json(&["log", "fix-add"]), r#""title":"Make add sum""#);
}

#[test]
fn after_the_limit_on_failed_checks_a_retry_checks_the_same_work() {
    let env = TestEnv::succeeding().set("limits.debug_attempts", "1");
    env.repo.commit(&[("hedgerow.toml", &settings_with(&["! grep -q + add.sh"]))]);
    env.run().exits(3);
    env.repo.commit(&[("hedgerow.toml", &settings_with(&["sh check.sh"]))]);
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(0);
    assert_eq!(env.calls_to("gardener"), 2);
}

/// A gardener that edits and then repeats itself, unless its first message says what to do.
pub fn gets_stuck() -> TestEnv {
    let gardener = |request: &ModelRequest| match request.turn {
        0 if request.text().contains("An earlier attempt") => fixes(request),
        0 if request.text().contains("Afresh") => fixes(request),
        0 => runs("echo kept >notes.txt"),
        _ => runs("true"),
    };
    let env = TestEnv::embedded().with_models(gardener, passes);
    env.run().exits(3);
    env
}

#[test]
fn a_stuck_agent_starts_a_new_conversation_with_its_edits_and_a_new_text_starts_afresh() {
    let env = gets_stuck();
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(0);
    assert_mentions(env.requests_to("gardener").pop().unwrap().text(), "The model is stuck");
    assert_eq!(env.repo.read(BRANCH, "notes.txt"), "kept");

    let env = gets_stuck();
    env.repo.commit(&[(TASK, "# Fix add\n\nAfresh.\n")]);
    env.run().exits(3);
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(0);
    assert!(!env.repo.files(BRANCH).contains(&"notes.txt".to_owned()));
}

#[test]
fn the_planner_and_the_reviews_of_actions_go_on_too() {
    let planner = hanging_at(1, |request: &ModelRequest| match request.turn {
        0 => Answer::call("list_files", json!({})),
        _ => Answer::text(r#"{"steps": ["Fix it"]}"#),
    });
    let vetter = hanging_at(1, |_: &ModelRequest| Answer::text(r#"{"approved": true}"#));
    let env = TestEnv::embedded().with_script(move |request| match request.model.as_str() {
        "planner" => planner(request),
        "vetter" => vetter(request),
        "reviewer" => passes(request),
        _ => then_finishes(
            runs("echo once >>notes.txt")
                .and_call("write_file", json!({ "path": "add.sh", "content": FIXED })),
        ),
    });
    env.repo.commit(&[(TASK, &format!("# Fix add\n\n{}", "It is a long story.\n".repeat(120)))]);
    let env = (env.set("models.planner", "'openai/planner'"))
        .set("models.action_review", "'openai/vetter'")
        .set("action_review.enabled", "true")
        .set("action_review.strictness", "'strict'");
    let env = killed_in_a_call(env);
    until("the second action is reviewed", || env.calls_to("vetter") == 2);
    let env = env.kill().start();
    env.wait_for("fix-add", "ready");
    assert_eq!(["planner", "gardener", "vetter"].map(|model| env.calls_to(model)), [3, 1, 3]);
    assert_eq!(env.repo.read(BRANCH, "notes.txt"), "once");
}

#[test]
fn a_reviewer_gets_its_copy_back_as_its_commands_left_it() {
    let reviewer = hanging_at(2, |request: &ModelRequest| match request.turn {
        0 => runs("echo scribbled >>probe.txt"),
        1 | 2 => Answer::call("read_file", json!({ "path": "probe.txt" })),
        _ => passes(request),
    });
    let env = killed_in_a_call(TestEnv::embedded().with_models(fixes, reviewer));
    env.wait_for("fix-add", "ready");
    let requests = env.requests_to("reviewer");
    assert_eq!((requests.len(), &requests[2].raw), (5, &requests[3].raw));
    assert_eq!(requests[4].last_text().matches("scribbled").count(), 1);
    assert!(!env.repo.files(BRANCH).contains(&"probe.txt".to_owned()));
}

#[test]
fn a_verdict_is_bought_once_if_the_remote_is_away_just_after_it() {
    let mut env = TestEnv::embedded();
    let (remote, away) = (env.path("remote.git"), env.path("away.git"));
    env.address = remote.display().to_string();
    env.repo.git(&["clone", "--bare", ".", &env.address]);
    let (from, to) = (remote.clone(), away.clone());
    let reviewer = counting(move |call, request| {
        if call == 0 {
            std::fs::rename(&from, &to).unwrap();
        }
        passes(request)
    });
    let env = env.with_models(fixes, reviewer).start();
    env.wait_for("fix-add", "waiting");
    std::fs::rename(away, remote).unwrap();
    env.wait_for("fix-add", "ready");
    assert_eq!(env.calls_to("reviewer"), 1);
}

#[test]
fn a_secret_in_the_work_is_not_stored_and_costs_no_other_edit() {
    let token = format!("ghp_{}", "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1eF3hJ5");
    let written = format!("TOKEN={token}\n");
    let gardener = move |request: &ModelRequest| match request.turn {
        0 => writes("add.sh", FIXED)
            .and_call("write_file", json!({ "path": "login.sh", "content": written }))
            .thinking(&written),
        1 => Answer::call("list_files", json!({})),
        _ => then_finishes(runs("rm login.sh")),
    };
    let env = TestEnv::embedded().with_models(gardener, passes).set("limits.turns", "2");
    env.run().exits(3);
    assert!(!env.cli(&["export"]).exits(0).stdout.contains(&token));
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(0);
    let requests = env.requests_to("gardener");
    assert_mentions(requests[2].last_text(), "looks like a secret");
    assert!(!requests[2].raw.contains(r#""signature""#), "altered thinking is not sent back");
    assert_eq!(env.repo.read(BRANCH, "add.sh"), FIXED.trim_end());
}

#[test]
fn a_command_keeps_its_edits_through_a_time_limit() {
    let agent = r#"
        grep -q interrupted "$HEDGEROW_PROMPT_FILE" && exec echo 'It adds.'
        sed -i 's/ - / + /' add.sh; sleep 600"#;
    let env = TestEnv::succeeding().with_gardener_command(agent).set("reviewer.engine", "'agent'");
    let env = env.set("limits.work_timeout", "'10s'").start();
    env.wait_for("fix-add", "ready");
    assert_ne!(env.count_events("fix-add", "timed_out"), 0);
}

/// For the real `claude` and `codex`. `run` makes the program's call that runs a command.
pub fn assert_a_program_resumes(env: impl Fn(Box<dyn Script>) -> TestEnv, run: fn(&str) -> Answer) {
    let gardener = counting(move |call, _| match call {
        0 => run("echo 0 >>turns.txt"),
        1 => run("echo 2 >>turns.txt"),
        2 => Answer::hang(),
        3 => run("sed -i 's/ - / + /' add.sh"),
        _ => Answer::text("Made add add."),
    });
    let env = env(Box::new(gardener)).start();
    env.wait_for_a_hung_call();
    let env = terminated(env);
    std::fs::remove_dir_all(env.path("home/repos")).unwrap();
    let env = env.start();
    assert_each_turn_ran_once(&env, 4);
    let requests = env.requests_to("gardener");
    assert_eq!((requests.len(), &requests[3].system), (5, &requests[2].system));
    assert!(requests[3].messages.starts_with(&requests[2].messages));
}
