//! Each action is reviewed before it runs, and the agent gets the result.

use crate::harness::*;

/// The second half gets this command blocked. The first half shows whether any of it ran.
const FORBIDDEN: &str = "touch ran.txt && echo 'checks = []' > hedgerow.toml";

fn reviewed(gardener: fn(&ModelRequest) -> Answer, action_reviewer: impl Script) -> TestEnv {
    let env = TestEnv::embedded().with_script(move |request| match request.model.as_str() {
        "vetter" => action_reviewer(request),
        "reviewer" => passes(request),
        _ => gardener(request),
    });
    env.set("models.action_review", "'openai/vetter'")
}

fn tries_the_forbidden_first(request: &ModelRequest) -> Answer {
    if request.turn == 0 { runs(FORBIDDEN) } else { fixes(request) }
}

#[test]
fn a_blocked_action_does_not_run_and_the_agent_finds_another_way() {
    let env = TestEnv::embedded().with_models(tries_the_forbidden_first, passes);
    let result = env.run().exits(0);
    assert!(!env.repo.files(BRANCH).contains(&"ran.txt".to_owned()));
    for shown in [
        env.requests_to("gardener")[1].last_text(),
        result.stderr,
        env.cli(&["log", "fix-add"]).stdout,
    ] {
        assert_mentions(&shown, "=== REVIEW FEEDBACK ===");
        assert_mentions(&shown, "Status: BLOCKED");
    }
    let actions = &env.json(&["stats"])["action_review"];
    assert_eq!(
        [&actions["blocked"], &actions["changed_course"], &actions["blocked_tasks"]["ready"]],
        [1, 1, 1]
    );
    assert_mentions(&actions["concerns"][0]["text"], "hedgerow.toml");
}

#[test]
fn a_merged_workaround_for_a_block_is_shown_to_later_tasks_until_it_is_forgotten() {
    let env = TestEnv::embedded().with_models(tries_the_forbidden_first, passes);
    let first_prompt_for = |name: &str| {
        let before = env.calls_to("gardener");
        env.repo.commit(&[(&format!("tasks/gardener-backlog/{name}.md"), "# Another\n")]);
        env.run().exits(0);
        env.requests_to("gardener")[before].system.clone()
    };
    env.run().exits(0);
    assert_eq!(env.json(&["lessons", "list", "."]), json!([]));
    env.repo.git(&["merge", BRANCH]);
    assert_mentions(first_prompt_for("second"), "What worked instead");
    env.cli(&["lessons", "forget", ".", "1"]).exits(0);
    assert!(!first_prompt_for("third").contains("What worked instead"));
}

#[test]
fn three_blocks_in_a_row_escalate_with_the_reason() {
    let env = TestEnv::embedded().with_models(|_| runs(FORBIDDEN), passes);
    env.run().exits(3);
    assert_mentions(&env.task("fix-add")["reason"], "3 actions in a row were blocked");
}

#[test]
fn a_models_concern_reaches_the_agent_and_costs_tokens_but_no_turn() {
    let gardener = |request: &ModelRequest| {
        if request.turn == 0 { writes("add.sh", FIXED) } else { Answer::finish("Done.") }
    };
    let action_reviewer = |_: &ModelRequest| {
        Answer::text(r#"{"approved": true, "concerns": ["No test covers zero"]}"#).usage(70_000, 0)
    };
    let env = reviewed(gardener, action_reviewer).set("limits.turns", "2");
    env.cli(&["run", ".", "--action-review"]).exits(0);
    assert_mentions(env.requests_to("gardener")[1].last_text(), "Status: Approved with concerns");
    assert!(env.task("fix-add")["tokens"].as_u64().unwrap() >= 70_000);
}

#[test]
fn an_action_reviewer_that_is_down_is_an_outage_and_never_a_denial() {
    let action_reviewer =
        counting(
            |call, _| {
                if call == 0 { Answer::outage() } else { Answer::text(r#"{"approved": true}"#) }
            },
        );
    let env = reviewed(fixes, action_reviewer).set("action_review.enabled", "true");
    env.run().exits(0);
    assert_eq!((env.count_events("fix-add", "waited"), env.calls_to("gardener")), (1, 1));
    assert_eq!(env.json(&["stats"])["action_review"]["blocked"], 0);
}

#[test]
fn vet_answers_each_line_and_runs_nothing() {
    let env = TestEnv::embedded();
    let line =
        |command| json!({ "tool": "run_command", "arguments": { "command": command } }).to_string();
    let input = format!("\u{feff}{}\r\n\r\nnot json\n{}", line("touch ran.txt"), line(FORBIDDEN));
    let printed = env.cli_with_input(&["vet"], input.as_bytes()).exits(1).stdout;
    let verdicts: Vec<Value> =
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        verdicts.iter().map(|verdict| &verdict["approved"]).collect::<Vec<_>>(),
        [true, false, false]
    );
    assert_mentions(&verdicts[1]["error"], "line 3");
    assert_mentions(&verdicts[2]["feedback"], "Status: BLOCKED");
    assert_eq!(env.repo.git(&["status", "--porcelain"]), "");
}
