//! The `command` engine, and the rules for every external agent.

use hedgerow_testkit::model::ModelServer;

use crate::harness::*;

const FIX: &str = "sed -i 's/ - / + /' add.sh";
const PASS: &str = "echo '[REVIEW_PASSED]'";
const CALL: &str = r#"curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model":"gardener","max_tokens":9,"stream":true,"messages":[{"role":"user","content":"Hello"}]}'"#;

fn commands(env: TestEnv, gardener: &str, reviewer: &str) -> TestEnv {
    env.with_gardener_command(gardener).set("reviewer.command", &json!(reviewer).to_string())
}

#[test]
fn a_command_needs_no_model_and_gets_the_whole_prompt_again_when_the_checks_fail() {
    let gardener = format!(
        r#"p=$HEDGEROW_PROMPT_FILE; cmp - "$p" && ! grep '`finish`' "$p" || exit 3
        if grep -q 'is not 5' "$p" && grep -q 'First try' "$p" && grep -q 'returns the sum' "$p"
        then {FIX}; echo 'Second try'; else echo '# x' >>add.sh; echo 'First try'; fi"#
    );
    let reviewer = format!("if touch add.sh; then exit 4; fi; grep -q + add.sh && {PASS}");
    let env = commands(TestEnv::embedded(), &gardener, &reviewer).start();
    assert_mentions(&env.wait_for("fix-add", "ready")["pr"]["body"], "Second try");
    assert_eq!(env.count_events("fix-add", "turn_ended"), 3);
}

#[test]
fn a_program_that_fails_or_changes_nothing_opens_no_pull_request() {
    let failing = format!("{FIX}; echo 'out of luck' >&2; exit 3");
    for (gardener, reason) in
        [(&*failing, "(exit code 3). It said: out of luck"), ("echo Idle", "Idle")]
    {
        let task =
            commands(TestEnv::embedded(), gardener, PASS).start().wait_for("fix-add", "escalated");
        assert_mentions(&task["reason"], reason);
        assert_eq!(task["pr"], Value::Null);
    }
}

#[test]
fn feedback_of_200_kb_reaches_a_program() {
    let gardener = format!("{FIX}; cat pr_review_feedback.txt | wc -c >size");
    let reviewer = format!(
        "if [ $(cat size) -gt 200000 ]; then {PASS}; else yes 'It is flawed.' | head -n 15000; echo '[REVIEW_FAILED]'; fi"
    );
    let env = commands(TestEnv::embedded(), &gardener, &reviewer).start();
    assert_eq!(env.wait_for("fix-add", "ready")["retries"], 1);
}

#[test]
fn a_program_reaches_its_model_without_ever_seeing_a_key() {
    let others =
        [CALL.replace("/v1/messages", "/v1/files"), CALL.replace("$ANTHROPIC_API_KEY", "wrong")];
    let gardener =
        format!("{FIX}; {{ env | tr a-z A-Z | rev; {CALL}; {}; }} >seen.txt", others.join("; "));
    let mut env = commands(
        TestEnv::embedded().with_script(|_| Answer::text("Hi").usage(700, 7)),
        &gardener,
        PASS,
    );
    env.vars.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), "a-subscription".into());
    let env = env.start();
    assert_eq!(env.wait_for("fix-add", "ready")["tokens"], 707);
    let exposed = env.repo.read(BRANCH, "seen.txt");
    // Reversed and in upper case, so that redaction cannot hide a leaked key.
    let disguised = |text: &str| text.to_uppercase().chars().rev().collect::<String>();
    for words in [&disguised("API_KEY=hedgerow-job-"), "message_stop", "models only", "Use the key"]
    {
        assert_mentions(&exposed, words);
    }
    assert!(
        [ModelServer::KEY, "a-subscription"].iter().all(|key| !exposed.contains(&disguised(key)))
    );
    let keys: Vec<_> = env.requests_to("gardener").into_iter().map(|request| request.key).collect();
    assert_eq!(keys, [Some(ModelServer::KEY.to_owned())]);
}

#[test]
fn a_program_gets_no_other_model_and_none_of_the_providers_own_tools() {
    let tools = r#""tools":[{"type":"web_search_20250305","name":"web_search"},{"name":"own"}],"#;
    let calls = [CALL.replace("gardener", "dearer"), CALL.replace(r#""stream":true,"#, tools)];
    let gardener = format!("{FIX}; {{ {}; }} >seen.txt", calls.join("; "));
    let env =
        commands(TestEnv::embedded().with_script(|_| Answer::text("Hi")), &gardener, PASS).start();
    env.wait_for("fix-add", "ready");
    assert_mentions(env.repo.read(BRANCH, "seen.txt"), "does not serve anthropic/dearer");
    assert!(env.requests_to("dearer").is_empty());
    assert_eq!(env.requests_to("gardener")[0].tools, ["own"]);
}

#[test]
fn a_program_is_stopped_when_it_has_used_the_budget() {
    let env = TestEnv::embedded()
        .with_script(|_| Answer::text("Hi").usage(400, 100))
        .set("budget.task_tokens", "1000");
    let env = commands(env, &format!("while :; do {CALL}; done"), PASS).start();
    assert_mentions(&env.wait_for("fix-add", "escalated")["reason"], "1000 of 1000 used");
    assert_eq!(env.calls_to("gardener"), 2);
}

#[test]
fn an_outage_or_a_denial_stops_a_programs_own_retries() {
    for status in [429, 401] {
        let env = TestEnv::embedded()
            .with_script(move |_| Answer::status(status).header("retry-after", "3600"));
        let env = commands(env, &format!("while :; do {CALL}; done"), PASS).start();
        assert_mentions(
            &env.wait_for("fix-add", "waiting")["reason"],
            &format!("answered {status}"),
        );
        assert_eq!(env.calls_to("gardener"), 1);
    }
}

#[test]
fn a_failed_turn_with_exit_code_0_opens_no_pull_request() {
    for (engine, line) in [
        (
            "'claude-code'",
            r#"{"type":"result","subtype":"success","is_error":true,"result":"It broke"}"#,
        ),
        ("'codex'", r#"{"type":"turn.failed","error":{"message":"It broke"}}"#),
    ] {
        let mut env = TestEnv::embedded().set("gardener.engine", engine);
        let (model, program) = (ModelServer::start(passes), env.path("program"));
        env.vars.extend(model.env());
        write_script(&program, &format!("#!/bin/sh\n{FIX}\necho '{line}'\n"));
        let env = env.set("gardener.command", &json!(program).to_string()).start();
        let task = env.wait_for("fix-add", "escalated");
        assert_mentions(&task["reason"], "(exit code 0). It said: It broke");
        assert_eq!(task["pr"], Value::Null);
    }
}

#[test]
fn an_unsupported_token_variable_gets_a_warning_that_names_its_replacement() {
    let mut env = TestEnv::embedded().set("gardener.engine", "'claude-code'");
    env.vars.insert("CLAUDE_ACCESS_TOKEN".into(), "an-old-token".into());
    let env = env.start();
    let advice = "ignores CLAUDE_ACCESS_TOKEN. Run `claude setup-token`";
    assert_mentions(&env.wait_for("fix-add", "waiting")["reason"], advice);
    assert_mentions(env.processes[0].stderr(), &format!("warning: hedgerow {advice}"));
}
