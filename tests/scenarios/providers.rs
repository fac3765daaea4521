//! Providers as they are: brief failures, refusals, settings that doom a request, and `doctor`.

use hedgerow_testkit::model::ModelServer;

use crate::harness::*;

const FIX: &str = "sed -i 's/ - / + /' add.sh";

fn waits(env: &TestEnv) -> usize {
    env.count_events("fix-add", "waited")
}

/// The status and detail of each finding of that check.
fn diagnose(env: &TestEnv, check: &str, exit_code: i32) -> String {
    let found = env.cli(&["doctor", "--json"]).exits(exit_code).json();
    let found = found.as_array().unwrap().iter().filter(|it| it["check"] == check);
    let text = |it: &Value, field| it[field].as_str().unwrap().to_owned();
    found.map(|it| format!("{}: {}\n", text(it, "status"), text(it, "detail"))).collect()
}

#[test]
fn brief_failures_are_retried_in_place_and_use_no_turn() {
    let gardener = counting(|call, request| match call {
        0 => Answer::status(529),
        2 => Answer::status(429).header("retry-after", "1"),
        3 => fixes(request).cut_stream(),
        _ => fixes(request),
    });
    let env = TestEnv::embedded().with_models(gardener, passes).set("limits.turns", "2");
    env.run().exits(0);
    assert_eq!((&env.task("fix-add")["state"], waits(&env)), (&json!("ready"), 0));
}

#[test]
fn an_external_agent_does_not_notice_a_brief_failure() {
    let call = r#"curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model":"gardener","max_tokens":9,"stream":true,"messages":[{"role":"user","content":"Hello"}]}'"#;
    let gardener = counting(|call, _| match call {
        0 => Answer::status(529),
        1 => Answer::overloaded_in_stream(),
        _ => Answer::text("Hi"),
    });
    let env = TestEnv::embedded()
        .with_models(gardener, passes)
        .with_gardener_command(&format!("{call} | grep -q message_stop && {FIX}"))
        .set("reviewer.engine", "'agent'")
        .set("limits.turns", "1");
    env.run().exits(0);
    assert_eq!((&env.task("fix-add")["state"], waits(&env)), (&json!("ready"), 0));
    assert_eq!(env.calls_to("gardener"), 3);
}

#[test]
fn a_setting_that_dooms_every_request_is_named_and_the_task_goes_on_once_it_is_changed() {
    let mut env = TestEnv::succeeding().set("effort.reviewer", "'low'");
    env = env.set("reply_tokens.gardener", "50000");
    for (model, setting) in
        [("'openai/gemma3'", "models.gardener"), ("'openai/gpt-4o'", "reply_tokens.gardener")]
    {
        env = env.set("models.gardener", model);
        assert_mentions(diagnose(&env, "model", 1), setting);
        env.run().exits(3);
        let task = env.task("fix-add");
        assert_eq!((&task["state"], &task["tokens"]), (&json!("waiting"), &json!(0)));
        assert_mentions(&task["reason"], setting);
    }
    let env = env.set("models.gardener", "'openai/gpt-6-sol'");
    assert_mentions(diagnose(&env, "model", 0), "ok: openai/gpt-6-sol called a tool");
    env.run().exits(0);
    let sent = |model| env.requests_to(model).pop().unwrap();
    assert_eq!(
        (sent("gpt-6-sol").effort(), sent("gpt-6-sol").reply_tokens()),
        (None, Some(50_000))
    );
    assert_eq!(sent("reviewer").effort(), Some("low"));
}

#[test]
fn a_refusal_is_asked_for_once_and_its_reason_and_a_gateways_cost_are_shown() {
    let gardener =
        |_: &ModelRequest| Answer::refusal("cyber", "It looks like malware.").usage(1000, 0);
    let env = TestEnv::embedded().with_models(gardener, passes);
    let env = env.set("models.gardener", "'openai/anthropic/claude-unlisted'").start();
    let task = env.wait_for("fix-add", "escalated");
    assert_mentions(&task["reason"], "declined: It looks like malware.");
    assert_eq!((env.model_calls(), &task["usd"]), (1, &json!(0.003)));
}

#[test]
fn doctor_fails_on_a_server_that_ignores_tools() {
    let (mut env, server) = (TestEnv::succeeding(), ModelServer::start(|_| Answer::text("Sure.")));
    env.vars.extend(server.env());
    assert_mentions(diagnose(&env, "model", 1), "failed: anthropic/gardener was asked for a tool");
}

#[test]
fn doctor_tries_the_engine_and_a_task_waits_for_one_that_cannot_run() {
    let env = TestEnv::succeeding().set("reviewer.engine", "'agent'");
    let program = env.path("claude");
    let env = env.with_gardener_command("no-such-agent --go");
    assert_mentions(diagnose(&env, "engine", 1), "cannot run `no-such-agent`");
    let env = env.set("gardener.engine", "'claude-code'");
    let env = env.set("gardener.command", &json!(program).to_string());
    assert_mentions(diagnose(&env, "engine", 1), "was not found");

    let install = |version, run| {
        let script = format!(
            "#!/bin/sh\n[ $1 = --version ] && exec echo '{version} (Claude Code)'\n{run}\n"
        );
        write_script(&program, &script);
    };
    install("1.0.9", "echo \"error: unknown option '--setting-sources'\" >&2; exit 1");
    assert_mentions(diagnose(&env, "engine", 1), "Upgrade it");
    env.run().exits(3);
    let task = env.task("fix-add");
    assert_eq!(task["state"], "waiting");
    assert_mentions(&task["reason"], "unknown option '--setting-sources'");

    for (version, status) in [("2.1.94", "warning"), ("2.2.0", "ok")] {
        install(version, r#"echo '{"type":"result","subtype":"success","result":"OK"}'"#);
        let found = format!(
            "{status}: claude-code with anthropic/gardener answered; its version is {version}"
        );
        assert_mentions(diagnose(&env, "engine", 0), &found);
    }
}
