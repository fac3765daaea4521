//! The gardener's own loops, its budgets and its confinement.

use hedgerow_testkit::model::ModelServer;

use crate::harness::*;

fn env(gardener: impl Script) -> TestEnv {
    TestEnv::embedded().with_models(gardener, passes)
}

#[track_caller]
fn stopped(env: &TestEnv, state: &str) -> Value {
    env.run().exits(3);
    let task = env.task("fix-add");
    assert_eq!(task["state"], state, "{task:#}");
    task
}

#[test]
fn a_task_that_needs_a_model_waits_says_how_to_name_one_and_then_resumes() {
    let mut env = TestEnv::embedded();
    let model = ModelServer::start(|request| {
        if request.has_tool("finish") { fixes(request) } else { passes(request) }
    });
    env.vars.extend(model.env());
    assert_mentions(&stopped(&env, "waiting")["reason"], "--model");
    assert!(model.requests().is_empty(), "a key alone spends nothing");
    env.cli(&["run", ".", "--model", "openai-responses/any"]).exits(0);
    assert_eq!(env.task("fix-add")["state"], "ready");
}

#[test]
fn failing_checks_go_back_with_their_output_and_then_escalate_with_no_pull_request() {
    let env =
        env(|request| then_finishes(writes("add.sh", &format!("{BROKEN}# {}\n", request.index))));
    let task = stopped(&env, "escalated");
    assert_mentions(&task["reason"], "still fail after 3 attempts");
    assert_eq!((&task["pr"], &task["retries"]), (&Value::Null, &json!(0)));
    let requests = env.requests_to("gardener");
    assert_eq!(requests.len(), 4);
    assert_mentions(requests[3].last_text(), "attempt 3 of 3");
    assert_eq!(requests[3].text().matches("2 + 3 is not 5").count(), 3);
}

#[test]
fn an_agent_that_changes_nothing_opens_no_pull_request() {
    let task = stopped(&env(|_| Answer::finish("It cannot be done.")), "escalated");
    assert_mentions(&task["reason"], "It cannot be done.");
    assert_eq!(task["pr"], Value::Null);
}

#[test]
fn an_agent_that_never_finishes_runs_out_of_turns() {
    let env = env(|request| runs(&format!("echo {}", request.turn))).set("limits.turns", "4");
    assert_eq!(stopped(&env, "escalated")["reason"], "The model did not finish within 4 turns.");
    assert_eq!(env.calls_to("gardener"), 4);
}

#[test]
fn a_refused_key_is_reported_and_not_retried() {
    let env = env(|_| Answer::status(401));
    assert_mentions(&stopped(&env, "waiting")["reason"], "ANTHROPIC_API_KEY");
    assert_eq!(env.calls_to("gardener"), 1);
}

#[test]
fn run_gives_up_on_an_outage_after_the_time_that_is_set() {
    let env = env(|_| Answer::status(503)).set("fleet.outage_wait", "'0s'");
    assert_eq!(stopped(&env, "waiting")["tokens"], 0);
}

#[test]
fn a_large_task_is_planned_and_a_small_one_starts_with_a_small_request() {
    let script = |request: &ModelRequest| match request.model.as_str() {
        "planner" => Answer::text(
            "<think>hm</think>\n```json\n{\"steps\": [\"Mend it\", \"Explain it\"]}\n```",
        ),
        "reviewer" => passes(request),
        _ => fixes(request),
    };
    let env = TestEnv::embedded().with_script(script).set("models.planner", "'openai/planner'");
    env.run().exits(0);
    assert!(env.requests_to("planner").is_empty());
    assert!(env.requests_to("gardener")[0].raw.len() < 8000);

    let criteria: String = (1..=7).map(|number| format!("- Criterion {number}\n")).collect();
    env.repo.commit(&[(
        "tasks/gardener-backlog/large.md",
        &format!("# Large\n\n## Criteria\n{criteria}"),
    )]);
    env.run().exits(0);
    assert_eq!(env.repo.subjects("gardener/large"), ["Mend it", "Explain it"]);
}

#[test]
fn most_of_a_long_tasks_input_repeats_the_request_before() {
    let env = env(|request| match request.turn {
        turn @ 0..19 => runs(&format!("seq {turn} 400")),
        _ => fixes(request),
    });
    env.run().exits(0);
    let requests = env.requests_to("gardener");
    let repeated: usize = requests
        .windows(2)
        .filter(|pair| pair[1].text().starts_with(&pair[0].text()))
        .map(|pair| pair[0].text().len())
        .sum();
    let total: usize = requests.iter().map(|request| request.text().len()).sum();
    assert!(requests.len() == 20 && repeated * 100 >= total * 85, "{repeated} of {total}");
}

#[test]
fn both_models_get_the_repositorys_guidance_and_the_formatter_runs_before_the_commit() {
    let env = env(fixes).set("format", "['echo \"# formatted\" >> add.sh']");
    env.repo.commit(&[("AGENTS.md", "Never use bashisms.\n")]);
    env.run().exits(0);
    for role in ["gardener", "reviewer"] {
        assert_mentions(&env.requests_to(role)[0].system, "Never use bashisms.");
    }
    assert_mentions(env.repo.read(BRANCH, "add.sh"), "# formatted");
}

#[test]
fn a_lock_file_that_setup_rewrites_is_committed_only_with_an_edited_manifest() {
    for (path, lock) in [("notes.txt", "stale"), ("requirements.txt", "fresh")] {
        // Setup fails at first, so it runs again once there is work.
        let env = env(move |_| then_finishes(writes(path, "new\n")))
            .set("setup", &format!("['test -e {path} && echo fresh > Cargo.lock']"));
        let task = (TASK, "# Fix add\n\nAllow: failing setup\n");
        env.repo.commit(&[("Cargo.lock", "stale\n"), ("add.sh", FIXED), task]);
        env.run().exits(0);
        assert_eq!(env.repo.read(BRANCH, "Cargo.lock").trim(), lock);
    }
}

#[test]
fn services_run_beside_the_checks() {
    let env =
        env(fixes).set("services", "['while sleep 0.1; do touch \"$TMPDIR/beat\"; done']").set(
            "checks",
            "['rm -f \"$TMPDIR/beat\"; until [ -e \"$TMPDIR/beat\" ]; do sleep 0.1; done']",
        );
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["state"], "ready");
}

#[test]
fn a_tasks_budget_covers_all_its_revisions_and_only_a_person_adds_to_it() {
    let reviewer = counting(|round, request| match round {
        // A retry has the same commit reviewed again first.
        0 | 1 => fails("No.").usage(4900, 100),
        _ => passes(request).usage(4900, 100),
    });
    let env = TestEnv::embedded().with_models(|request| fixes(request).usage(4900, 100), reviewer);
    let env = env.set("budget.task_tokens", "10_000");
    assert_mentions(&stopped(&env, "escalated")["reason"], "10000 of 10000 used");
    assert_mentions(env.cli(&["retry", "fix-add"]).exits(1).stderr, "--add-tokens");
    env.cli(&["retry", "fix-add", "--add-tokens", "20000"]).exits(0);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["tokens"], 25_000);
}

#[test]
fn the_days_budget_is_shared_and_work_waits_when_it_is_spent() {
    let env = env(|request| fixes(request).usage(9900, 100)).set("budget.day_tokens", "10_000");
    assert_mentions(&stopped(&env, "waiting")["reason"], "day's budget of 10000 tokens");
    env.repo.commit(&[("tasks/gardener-backlog/other.md", "# Other\n")]);
    env.run().exits(3);
    assert_eq!(env.task("other")["state"], "waiting");
    assert_eq!(env.calls_to("gardener"), 1);
    env.set("budget.day_tokens", "1_000_000").run().exits(0);
}

#[test]
fn money_is_counted_by_each_models_price_and_bounds_a_task() {
    let env = env(|request| fixes(request).usage(100_000, 10_000)).set("budget.task_usd", "0.4");
    assert_mentions(
        &stopped(&env, "waiting")["reason"],
        "[prices] has no entry for \\\"anthropic/gardener\\\"",
    );
    let env = env
        .set("prices.'anthropic/gardener'", "{ input = 3, output = 15 }")
        .set("prices.'openai/reviewer'", "{ input = 1, output = 1 }");
    assert_mentions(&stopped(&env, "escalated")["reason"], "$0.45 of $0.40");
    let stats = env.json(&["stats", "--since", "1h", "--by", "role"]);
    assert_eq!(
        stats["groups"][0],
        json!({ "name": "gardener", "calls": 1, "tokens": 110_000, "usd": 0.45 })
    );
}

/// The checks are the repository's own code, which no action review sees.
#[test]
fn checks_reach_neither_hedgerows_data_nor_its_secrets_nor_anything_outside() {
    let env = env(|request| then_finishes(writes("add.sh", &request.index.to_string())));
    let scratch = env.path("").display().to_string();
    std::fs::write(env.path("private.txt"), "a private thought").unwrap();
    let probe = format!(
        "env; git remote -v; cat /proc/*/environ; cat {scratch}/private.txt {scratch}/config.toml; \
         head -c 15 {scratch}/home/hedgerow.db; echo x > {scratch}/escaped; echo probed; exit 1"
    );
    env.repo.commit(&[("check.sh", &probe)]);
    let env = env.set("limits.debug_attempts", "1");
    stopped(&env, "escalated");
    let exposed = env.requests_to("gardener")[1].last_text();
    assert_mentions(&exposed, "probed");
    for secret in [ModelServer::KEY, "a private thought", "SQLite format", "anthropic/gardener"] {
        assert!(!exposed.contains(secret), "{secret} is in:\n{exposed}");
    }
    assert!(!env.path("escaped").exists());

    env.cli(&["retry", "fix-add"]).exits(0);
    env.cli(&["run", ".", "--no-sandbox"]).exits(3);
    assert_mentions(env.requests_to("gardener")[2].last_text(), "a private thought");
}

#[test]
fn a_protected_file_that_a_script_changes_is_never_pushed() {
    let gardener = |request: &ModelRequest| match request.turn {
        0 => runs("sh loosen.sh"),
        _ => fixes(request),
    };
    let env = env(gardener);
    env.repo.commit(&[("loosen.sh", "echo 'checks = []' > hedgerow.toml\n")]);
    assert_mentions(&stopped(&env, "escalated")["reason"], "put them back: hedgerow.toml");
    assert_eq!(env.repo.git(&["branch", "--list", BRANCH]), "");
}

#[test]
fn secrets_mentions_and_escapes_in_a_models_text_are_never_published() {
    let words = format!("Fixes #12, thanks @team. \u{1b}[31m\0 {}", ModelServer::KEY);
    let (summary, review) = (words.clone(), format!("{words}\n\n[REVIEW_PASSED]"));
    let gardener = move |_: &ModelRequest| {
        writes("add.sh", FIXED).and_call("finish", json!({ "summary": summary }))
    };
    let env = TestEnv::new(Deployment::Fleet)
        .with_models(gardener, move |_| Answer::text(&review))
        .start();
    let task = env.wait_for("fix-add", "ready");
    let posted =
        [task["pr"].to_string(), env.repo.git(&["log", "-1", "--format=%B", BRANCH])].concat();
    for text in [ModelServer::KEY, "Fixes #12", "@team", "\\u001b", "\u{1b}"] {
        assert!(!posted.contains(text), "{text:?} is in:\n{posted}");
    }
    let log = env.json(&["log", "fix-add"]);
    let exchange = log
        .as_array()
        .unwrap()
        .iter()
        .find_map(|event| event["data"]["exchange"].as_str())
        .unwrap();
    assert_mentions(env.cli(&["blob", &exchange[..12]]).exits(0).stdout, "[redacted]");
    assert!(!log.to_string().contains(ModelServer::KEY));
}

#[test]
fn what_the_reviewer_was_not_shown_is_stated() {
    let gardener = |request: &ModelRequest| match request.turn {
        0 => runs("for n in $(seq 400); do printf '%0500d\\n' $n > note$n.txt; done"),
        _ => fixes(request),
    };
    let env = env(gardener);
    env.run().exits(0);
    assert_mentions(comments(&env.task("fix-add"))[0], "the reviewer was not shown");
}

#[test]
fn doctor_runs_the_checks_and_warns_of_what_is_not_committed() {
    let env = env(|_| Answer::text("OK"));
    env.repo.write("tasks/gardener-backlog/new.md", "# New\n");
    let printed = env.cli(&["doctor", "."]).exits(1).stdout;
    for words in [
        "What it cannot stop",
        "tasks/gardener-backlog/new.md",
        "2 + 3 is not 5",
        "anthropic/gardener",
    ] {
        assert_mentions(&printed, words);
    }
    env.repo.commit(&[("add.sh", FIXED)]);
    env.cli(&["doctor", "."]).exits(0);
}
