//! Steering from the command line: filing a task, setting its priority, and answering it.

use crate::harness::*;

pub const ANSWER: &str = "Keep the old behaviour as `sub`.";

/// Nine questions in Markdown, too long for any summary.
pub fn questions() -> String {
    let padding = "Callers in other scripts may depend on it, and no test says what they expect.";
    let list = (1..=9).map(|number| format!("{number}. Is case **{number}** a sum? {padding}\n"));
    format!("Before I change `add`:\n\n{}\nWhich should I keep?", list.collect::<String>())
}

/// Asks until it is given [`ANSWER`], and then fixes the task.
pub fn asks(question: String) -> impl Script {
    move |request: &ModelRequest| match request.text().contains(ANSWER) {
        true => fixes(request),
        false => Answer::call("ask", json!({ "question": question })),
    }
}

#[test]
fn a_question_is_shown_whole_with_how_to_answer_and_a_note_answers_it() {
    let env = TestEnv::embedded().with_models(asks(questions()), passes);
    let ran = env.run().exits(3).stdout;
    for printed in [ran, env.cli(&["why", "fix-add"]).stdout, env.cli(&["show", "fix-add"]).stdout]
    {
        questions().lines().for_each(|line| assert_mentions(&printed, line));
        assert_mentions(&printed, "hedgerow retry fix-add --note TEXT");
    }
    let task = env.task("fix-add");
    assert_eq!((&task["question"], &task["need"]), (&json!(questions()), &json!("question")));
    assert_eq!(env.json(&["why", "fix-add"])["question"], questions());

    for (note, words) in [(" \n", "the note is empty"), (&"a".repeat(8001), "the limit is 8000")] {
        assert_mentions(env.cli(&["retry", "fix-add", "--note", note]).exits(2).stderr, words);
    }
    env.cli(&["retry", "--all", "--note", ANSWER]).exits(2);
    assert_eq!(env.json(&["retry", "fix-add", "--note", ANSWER])["question"], Value::Null);
    env.run().exits(0);
    assert_eq!(env.task("fix-add")["need"], "ready");
}

#[test]
fn why_shows_the_whole_review_that_escalated_a_task() {
    let reviewer = fails_once("Two things are wrong:\n\n- No test\n- No changelog");
    let env = TestEnv::embedded().with_models(fixes, reviewer).set("limits.retries", "0");
    env.run().exits(3);
    assert_mentions(env.cli(&["why", "fix-add"]).stdout, "- No changelog");
}

#[test]
fn a_note_for_a_task_that_only_waits_is_refused_and_not_dropped() {
    let env = TestEnv::embedded();
    env.run().exits(3);
    let refused = env.cli(&["retry", "fix-add", "--note", ANSWER]).exits(1);
    assert_mentions(refused.stderr, "fix-add is waiting");
}

#[test]
fn tasks_are_filed_with_no_commit_and_start_by_priority() {
    let env = TestEnv::succeeding().set("limits.open_prs", "1").with_var("USER", "ada");
    let main = env.repo.git(&["rev-parse", "HEAD"]);
    let first = env.json(&["task", "add", ".", "Make it add"]);
    assert_eq!(first["origin"], json!({ "kind": "direct", "by": "ada" }));
    assert_eq!((&first["name"], &first["path"]), (&json!("make-it-add"), &json!("")));
    assert_eq!(env.json(&["task", "add", ".", "Make it add"])["id"], first["id"]);
    let piped = env.cli_with_input(&["task", "add", ".", "-"], b"# Later\n\nMake it add.\n");
    assert_mentions(piped.exits(0).stdout, "Filed later.");
    env.cli(&["task", "add", ".", "# Sooner\n\nMake it add."]).exits(0);
    assert_eq!(env.json(&["task", "priority", "sooner", "high"])["priority"], "high");
    assert_mentions(env.cli(&["status"]).stdout, "Sooner  (high priority)");
    assert_mentions(env.cli(&["show", "sooner"]).stdout, "filed by ada\nPriority    high\n");

    env.cli(&["cancel", "make-it-add"]).exits(0);
    env.run().exits(0);
    let states = ["sooner", "later", "fix-add"].map(|name| env.task(name)["state"].clone());
    assert_eq!(states, ["ready", "queued", "queued"]);
    assert_eq!(env.repo.git(&["rev-parse", "HEAD"]), main);

    assert_mentions(env.cli(&["task", "add", ".", " "]).exits(2).stderr, "empty");
    let huge = env.cli_with_input(&["task", "add", ".", "-"], &[b'a'; 100_000]);
    assert_mentions(huge.exits(2).stderr, "too large");
    assert_mentions(env.cli(&["task", "priority", "later", "top"]).exits(2).stderr, "high, normal");
    env.cli(&["task", "priority", "make-it-add", "low"]).exits(1);
}
