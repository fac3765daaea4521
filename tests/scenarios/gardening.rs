//! The gardener's own loops, its budgets and its confinement.

use hedgerow_testkit::model::ModelServer;

use crate::harness::*;

fn garden(gardener: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static) -> TestEnv {
    TestEnv::new(Deployment::Embedded).with_models(gardener, passes)
}

#[track_caller]
fn stopped(garden: &TestEnv, state: &str) -> Value {
    garden.run().exits(3);
    let task = garden.task("fix-add");
    assert_eq!(task["state"], state, "{task:#}");
    task
}

#[test]
fn a_task_that_needs_a_model_waits_says_how_to_name_one_and_then_goes_on() {
    let mut garden = TestEnv::new(Deployment::Embedded);
    let model =
        ModelServer::start(|seen| if seen.has_tool("finish") { fixes(seen) } else { passes(seen) });
    garden.env.extend(model.env());
    assert_mentions(&stopped(&garden, "waiting")["reason"], "--model");
    assert!(model.requests().is_empty(), "a key alone spends nothing");
    garden.cli(&["run", ".", "--model", "openai-responses/any"]).exits(0);
    assert_eq!(garden.task("fix-add")["state"], "ready");
}

#[test]
fn failing_checks_go_back_with_their_output_and_then_escalate_with_no_pull_request() {
    let garden =
        garden(|seen| then_finishes(writes("add.sh", &format!("{BROKEN}# {}\n", seen.index))));
    let task = stopped(&garden, "escalated");
    assert_mentions(&task["reason"], "still fail after 3 attempts");
    assert_eq!((&task["pr"], &task["retries"]), (&Value::Null, &json!(0)));
    let asked = garden.requests_to("gardener");
    assert_eq!(asked.len(), 4);
    assert_mentions(asked[3].last_text(), "attempt 3 of 3");
    assert_eq!(asked[3].text().matches("2 + 3 is not 5").count(), 3);
}

#[test]
fn an_agent_that_changes_nothing_opens_no_pull_request() {
    let task = stopped(&garden(|_| Answer::finish("It cannot be done.")), "escalated");
    assert_mentions(&task["reason"], "It cannot be done.");
    assert_eq!(task["pr"], Value::Null);
}

#[test]
fn an_agent_that_never_finishes_runs_out_of_turns() {
    let garden = garden(|seen| runs(&format!("echo {}", seen.turn))).set("limits.turns", "4");
    assert_eq!(stopped(&garden, "escalated")["reason"], "The model did not finish within 4 turns.");
    assert_eq!(garden.requests_to("gardener").len(), 4);
}

#[test]
fn a_refused_key_is_said_once_and_not_hammered() {
    let garden = garden(|_| Answer::status(401));
    assert_mentions(&stopped(&garden, "waiting")["reason"], "ANTHROPIC_API_KEY");
    assert_eq!(garden.requests_to("gardener").len(), 1);
}

#[test]
fn run_gives_up_on_an_outage_after_the_time_that_is_set() {
    let garden = garden(|_| Answer::status(503)).set("fleet.outage_wait", "'0s'");
    assert_eq!(stopped(&garden, "waiting")["tokens"], 0);
}

#[test]
fn a_large_task_is_planned_and_a_small_one_starts_with_a_small_request() {
    let script = |seen: &ModelRequest| match seen.model.as_str() {
        "planner" => Answer::text(
            "<think>hm</think>\n```json\n{\"steps\": [\"Mend it\", \"Explain it\"]}\n```",
        ),
        "reviewer" => passes(seen),
        _ => fixes(seen),
    };
    let garden = TestEnv::new(Deployment::Embedded)
        .with_script(script)
        .set("models.planner", "'openai/planner'");
    garden.run().exits(0);
    assert!(
        garden.requests_to("planner").is_empty()
            && garden.requests_to("gardener")[0].raw.len() < 8000
    );

    let criteria: String = (1..=7).map(|number| format!("- Criterion {number}\n")).collect();
    garden.repo.commit(&[(
        "tasks/gardener-backlog/large.md",
        &format!("# Large\n\n## Criteria\n{criteria}"),
    )]);
    garden.run().exits(0);
    assert_eq!(garden.repo.subjects("gardener/large"), ["Mend it", "Explain it"]);
}

#[test]
fn most_of_a_long_tasks_input_repeats_the_request_before() {
    let garden =
        garden(
            |seen| {
                if seen.turn < 19 { runs(&format!("seq {} 400", seen.turn)) } else { fixes(seen) }
            },
        );
    garden.run().exits(0);
    let asked = garden.requests_to("gardener");
    let repeated: usize = asked
        .windows(2)
        .filter(|pair| pair[1].text().starts_with(&pair[0].text()))
        .map(|pair| pair[0].text().len())
        .sum();
    let total: usize = asked.iter().map(|seen| seen.text().len()).sum();
    assert!(asked.len() == 20 && repeated * 100 >= total * 85, "{repeated} of {total}");
}

#[test]
fn both_models_get_the_repositorys_guidance_and_the_formatter_runs_before_the_commit() {
    let garden = garden(fixes).set("format", "['echo \"# formatted\" >> add.sh']");
    garden.repo.commit(&[("AGENTS.md", "Never use bashisms.\n")]);
    garden.run().exits(0);
    for role in ["gardener", "reviewer"] {
        assert_mentions(&garden.requests_to(role)[0].system, "Never use bashisms.");
    }
    assert_mentions(garden.repo.read(BRANCH, "add.sh"), "# formatted");
}

#[test]
fn a_lock_file_that_setup_rewrites_is_committed_only_with_an_edited_manifest() {
    for (path, lock) in [("notes.txt", "stale"), ("requirements.txt", "fresh")] {
        // Setup fails at first, so it runs again once there is work.
        let garden = garden(move |_| then_finishes(writes(path, "new\n")))
            .set("setup", &format!("['test -e {path} && echo fresh > Cargo.lock']"));
        let task = (TASK, "# Fix add\n\nAllow: failing setup\n");
        garden.repo.commit(&[("Cargo.lock", "stale\n"), ("add.sh", FIXED), task]);
        garden.run().exits(0);
        assert_eq!(garden.repo.read(BRANCH, "Cargo.lock").trim(), lock);
    }
}

#[test]
fn services_run_beside_the_checks() {
    let garden =
        garden(fixes).set("services", "['while sleep 0.1; do touch \"$TMPDIR/beat\"; done']").set(
            "checks",
            "['rm -f \"$TMPDIR/beat\"; until [ -e \"$TMPDIR/beat\" ]; do sleep 0.1; done']",
        );
    garden.run().exits(0);
    assert_eq!(garden.task("fix-add")["state"], "ready");
}

#[test]
fn a_tasks_budget_outlasts_its_revisions_and_only_a_person_adds_to_it() {
    let reviewer = counting(|round, seen| match round {
        0 => fails("No.").usage(4900, 100),
        _ => passes(seen).usage(4900, 100),
    });
    let garden = TestEnv::new(Deployment::Embedded)
        .with_models(|seen| fixes(seen).usage(4900, 100), reviewer);
    let garden = garden.set("budget.task_tokens", "10_000");
    assert_mentions(&stopped(&garden, "escalated")["reason"], "10000 of 10000 used");
    assert_mentions(garden.cli(&["retry", "fix-add"]).exits(1).stderr, "--add-tokens");
    garden.cli(&["retry", "fix-add", "--add-tokens", "20000"]).exits(0);
    garden.run().exits(0);
    assert_eq!(garden.task("fix-add")["tokens"], 20_000);
}

#[test]
fn the_days_budget_is_shared_and_work_waits_when_it_is_spent() {
    let garden = garden(|seen| fixes(seen).usage(9900, 100)).set("budget.day_tokens", "10_000");
    assert_mentions(&stopped(&garden, "waiting")["reason"], "day's budget of 10000 tokens");
    garden.repo.commit(&[("tasks/gardener-backlog/other.md", "# Other\n")]);
    garden.run().exits(3);
    assert_eq!(
        (garden.task("other")["state"].as_str(), garden.requests_to("gardener").len()),
        (Some("waiting"), 1)
    );
    garden.set("budget.day_tokens", "1_000_000").run().exits(0);
}

#[test]
fn money_is_counted_by_each_models_price_and_bounds_a_task() {
    let garden = garden(|seen| fixes(seen).usage(100_000, 10_000)).set("budget.task_usd", "0.4");
    assert_mentions(
        &stopped(&garden, "waiting")["reason"],
        "[prices] has no entry for \\\"anthropic/gardener\\\"",
    );
    let garden = garden
        .set("prices.'anthropic/gardener'", "{ input = 3, output = 15 }")
        .set("prices.'openai/reviewer'", "{ input = 1, output = 1 }");
    assert_mentions(&stopped(&garden, "escalated")["reason"], "$0.45 of $0.40");
    let stats = garden.json(&["stats", "--since", "1h", "--by", "role"]);
    assert_eq!(
        stats["groups"][0],
        json!({ "name": "gardener", "calls": 1, "tokens": 110_000, "usd": 0.45 })
    );
}

/// The checks are the repository's own code, which no action review sees.
#[test]
fn checks_reach_neither_hedgerows_data_nor_its_secrets_nor_anything_outside() {
    let garden = garden(|seen| then_finishes(writes("add.sh", &seen.index.to_string())));
    let scratch = garden.path("").display().to_string();
    std::fs::write(garden.path("private.txt"), "a private thought").unwrap();
    let probe = format!(
        "env; git remote -v; cat /proc/*/environ; cat {scratch}/private.txt {scratch}/config.toml; \
         head -c 15 {scratch}/home/hedgerow.db; echo x > {scratch}/escaped; echo probed; exit 1"
    );
    garden.repo.commit(&[("check.sh", &probe)]);
    let garden = garden.set("limits.debug_attempts", "1");
    stopped(&garden, "escalated");
    let seen = garden.requests_to("gardener")[1].last_text();
    assert_mentions(&seen, "probed");
    for secret in [ModelServer::KEY, "a private thought", "SQLite format", "anthropic/gardener"] {
        assert!(!seen.contains(secret), "{secret} is in:\n{seen}");
    }
    assert!(!garden.path("escaped").exists());

    garden.cli(&["retry", "fix-add"]).exits(0);
    garden.cli(&["run", ".", "--no-sandbox"]).exits(3);
    assert_mentions(garden.requests_to("gardener")[3].last_text(), "a private thought");
}

#[test]
fn a_protected_file_that_a_script_changes_is_never_pushed() {
    let gardener = |seen: &ModelRequest| match seen.turn {
        0 => runs("sh loosen.sh"),
        _ => fixes(seen),
    };
    let garden = garden(gardener);
    garden.repo.commit(&[("loosen.sh", "echo 'checks = []' > hedgerow.toml\n")]);
    assert_mentions(&stopped(&garden, "escalated")["reason"], "put them back: hedgerow.toml");
    assert_eq!(garden.repo.git(&["branch", "--list", BRANCH]), "");
}

#[test]
fn secrets_mentions_and_escapes_in_a_models_words_go_no_further() {
    let words = format!("Fixes #12, thanks @team. \u{1b}[31m\0 {}", ModelServer::KEY);
    let (summary, review) = (words.clone(), format!("{words}\n\n[REVIEW_PASSED]"));
    let gardener = move |_: &ModelRequest| {
        writes("add.sh", FIXED).and_call("finish", json!({ "summary": summary }))
    };
    let garden = TestEnv::new(Deployment::Fleet)
        .with_models(gardener, move |_| Answer::text(&review))
        .start();
    let task = garden.wait_for("fix-add", "ready");
    let posted =
        [task["pr"].to_string(), garden.repo.git(&["log", "-1", "--format=%B", BRANCH])].concat();
    for text in [ModelServer::KEY, "Fixes #12", "@team", "\\u001b", "\u{1b}"] {
        assert!(!posted.contains(text), "{text:?} is in:\n{posted}");
    }
    let log = garden.json(&["log", "fix-add"]);
    let exchange = log
        .as_array()
        .unwrap()
        .iter()
        .find_map(|event| event["data"]["exchange"].as_str())
        .unwrap();
    assert_mentions(garden.cli(&["blob", &exchange[..12]]).exits(0).stdout, "[redacted]");
    assert!(!log.to_string().contains(ModelServer::KEY));
}

#[test]
fn what_the_reviewer_was_not_shown_is_stated() {
    let gardener = |seen: &ModelRequest| match seen.turn {
        0 => runs("for n in $(seq 400); do printf '%0500d\\n' $n > note$n.txt; done"),
        _ => fixes(seen),
    };
    let garden = garden(gardener);
    garden.run().exits(0);
    assert_mentions(comments(&garden.task("fix-add"))[0], "the reviewer was not shown");
}

#[test]
fn doctor_runs_the_checks_and_warns_of_what_is_not_committed() {
    let garden = garden(|_| Answer::text("OK"));
    garden.repo.write("tasks/gardener-backlog/new.md", "# New\n");
    let said = garden.cli(&["doctor", "."]).exits(1).stdout;
    for words in [
        "What it cannot stop",
        "tasks/gardener-backlog/new.md",
        "2 + 3 is not 5",
        "anthropic/gardener",
    ] {
        assert_mentions(&said, words);
    }
    garden.repo.commit(&[("add.sh", FIXED)]);
    garden.cli(&["doctor", "."]).exits(0);
}
