//! The ways in which the gardener ends a turn without a change, and how a person continues it.

use crate::harness::*;

pub fn nine_questions() -> String {
    let question = |number| format!("{number}. Should add {}accept it?", "really ".repeat(30));
    Vec::from_iter((1..=9).map(question)).join("\n")
}

pub fn asks(question: &str) -> Answer {
    Answer::call("ask", json!({ "question": question }))
}

#[test]
fn a_question_is_shown_whole_and_a_note_continues_its_conversation_and_edits_on_the_new_base() {
    let gardener = |request: &ModelRequest| match request.turn {
        0 => writes("add.sh", FIXED).and_call("ask", json!({ "question": nine_questions() })),
        1 => runs("cat add.sh limits.txt"),
        _ => Answer::finish("Made add add."),
    };
    let env = TestEnv::embedded().with_models(gardener, passes);
    env.run().exits(3);
    env.run().exits(3);
    assert_eq!((env.model_calls(), &env.task("fix-add")["pr"]), (1, &Value::Null));
    assert_mentions(env.task("fix-add")["reason"].as_str().unwrap(), &nine_questions());
    let why = env.cli(&["why", "fix-add"]).stdout;
    assert_eq!(why.matches("really").count() % (9 * 30), 0, "{why}");
    assert_mentions(why, "9. Should add");

    env.repo.commit(&[("limits.txt", "Only integers\n")]);
    env.cli(&["retry", "fix-add", "--note", "See limits.txt."]).exits(0);
    env.run().exits(0);
    let requests = env.requests_to("gardener");
    assert_eq!((requests.len(), requests[1].turn), (3, 1));
    assert_mentions(requests[1].last_text(), "See limits.txt.");
    assert_eq!(requests[1].raw.matches("9. Should add").count(), 1, "the question is not repeated");
    assert_mentions(requests[2].last_text(), &format!("{FIXED}Only integers"));
    assert_eq!(env.repo.read(BRANCH, "add.sh"), FIXED.trim_end());
    assert_mentions(env.requests_to("reviewer")[0].text(), "See limits.txt.");
}

#[test]
fn a_retry_with_no_note_lets_the_gardener_decide() {
    let gardener =
        |request: &ModelRequest| if request.turn == 0 { asks("Floats?") } else { fixes(request) };
    let env = TestEnv::embedded().with_models(gardener, passes);
    env.run().exits(3);
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run().exits(0);
    assert_mentions(env.requests_to("gardener")[1].last_text(), "use your own judgement");
}

#[test]
fn an_external_agent_asks_and_describes_its_change_in_tags() {
    let agent = r#"
        if grep -q 'Only integers' "$HEDGEROW_PROMPT_FILE"; then
            printf 'It adds.\n<pr_title>Make add return the sum</pr_title>\n'
        else
            echo 'add() { echo $(($1 + $2)); }' > add.sh
            printf '<question>\nFloats too?\n</question>\n'
        fi"#;
    let env = TestEnv::succeeding().with_gardener_command(agent).set("reviewer.engine", "'agent'");
    env.run().exits(3);
    assert_eq!(env.task("fix-add")["reason"], "The gardener asks: Floats too?");
    env.cli(&["retry", "fix-add", "--note", "Only integers."]).exits(0);
    let body = env.run_to_ready();
    assert!(body.contains("It adds.") && !body.contains("pr_title"), "{body}");
    assert_mentions(env.json(&["log", "fix-add"]), r#""title":"Make add return the sum""#);
    assert_eq!(env.repo.read(BRANCH, "add.sh"), FIXED.trim_end());
}

#[test]
fn a_retry_after_the_checks_are_repaired_judges_the_same_commit() {
    let env = TestEnv::succeeding().set("limits.retries", "0");
    env.run().exits(0);
    env.repo.commit(&[("hedgerow.toml", &settings_with(&["test ! -e notes.md"]))]);
    env.run().exits(0);
    let head = env.repo.commit_on(BRANCH, &[("notes.md", "Mine.\n")]);
    env.run().exits(3);

    env.repo.commit(&[("hedgerow.toml", &settings_with(&["sh check.sh"]))]);
    env.cli(&["retry", "fix-add"]).exits(0);
    env.run_to_ready();
    assert_eq!((env.repo.git(&["rev-parse", BRANCH]), env.calls_to("gardener")), (head, 1));
}
