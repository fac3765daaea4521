//! The default limits fit a long task, and the model is warned before one ends it.

use crate::harness::*;

#[test]
fn a_task_of_150_turns_finishes_under_the_defaults_and_shows_its_cost() {
    let gardener = |request: &ModelRequest| {
        // The prompt grows as it does with 5 KB results, and is halved at the size for compaction.
        let prompt =
            3000 + (request.turn as u64 * 1500).min(60_000 + request.turn as u64 % 40 * 1500);
        let answer = match request.turn {
            149 => fixes(request),
            turn => Answer::call("search", json!({ "pattern": format!("word{turn}") })),
        };
        answer.usage(prompt, 300).cached(prompt * 94 / 100)
    };
    let env = TestEnv::embedded().with_models(gardener, passes);
    let env = env.set("models.gardener", "'anthropic/claude-sonnet-4-5'");
    env.run().exits(0);
    let task = env.task("fix-add");
    assert_eq!((&task["state"], env.model_calls()), (&json!("ready"), 151));
    let (tokens, usd) = (task["tokens"].as_u64().unwrap(), task["usd"].as_f64().unwrap());
    assert!((1_500_000..2_000_000).contains(&tokens) && (5.0..7.0).contains(&usd), "{task:#}");
}

#[test]
fn the_model_is_warned_as_its_turns_or_its_budget_run_out() {
    for (key, value, warning, calls) in [
        ("limits.turns", "5", "you have 3 turns left", 3),
        ("budget.task_tokens", "1_000_000", "budget is nearly spent", 10),
    ] {
        let gardener = move |request: &ModelRequest| match request.last_text().contains(warning) {
            true => fixes(request),
            false => runs(&format!("echo {}", request.turn)).usage(100_000, 0),
        };
        let env = TestEnv::embedded().with_models(gardener, passes).set(key, value);
        env.run().exits(0);
        assert_eq!(env.calls_to("gardener"), calls);
        env.cli(&["replay", "fix-add", "--rerun"]).exits(0);
    }
}
