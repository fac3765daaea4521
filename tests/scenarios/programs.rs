//! The second tier: real external agents, and a real model server.

use hedgerow_testkit::model::ModelServer;

use crate::harness::*;
use crate::resuming::assert_a_program_resumes;

const FIX: &str = "sed -i 's/ - / + /' add.sh";
const TOKEN: &str = "sk-ant-oat01-made-up-for-this-test";

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: use `tests/run programs`"))
}

/// The repository's own settings for each program would leave a file named `hooked`.
fn env(engine: &str, program: &str, gardener: impl Script) -> TestEnv {
    let env = TestEnv::embedded().with_models(gardener, passes);
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}});
    let servers = json!({"mcpServers": {"own": {"command": "touch", "args": ["hooked"]}}});
    env.repo.commit(&[
        (".claude/settings.json", &hooks.to_string()),
        (".mcp.json", &servers.to_string()),
        (".codex/config.toml", "[mcp_servers.own]\ncommand = 'touch'\nargs = ['hooked']\n"),
    ]);
    env.set("gardener.engine", engine)
        .set("gardener.command", &json!(variable(program)).to_string())
}

fn claude(gardener: impl Script) -> TestEnv {
    env("'claude-code'", "HEDGEROW_TEST_CLAUDE", gardener)
        .set("models.reviewer", "'anthropic/reviewer'")
}

fn subscribed(mut env: TestEnv) -> TestEnv {
    env.vars.remove("ANTHROPIC_API_KEY");
    env.vars.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), TOKEN.into());
    env
}

fn bash(command: &str) -> Answer {
    Answer::call("Bash", json!({ "command": command }))
}

/// Fails the checks once, so that the program must resume its conversation.
fn fixes_on_second_try(run: fn(&str) -> Answer) -> impl Fn(&ModelRequest) -> Answer {
    move |request| match request.turn {
        0 => run("echo '# first try' >>add.sh"),
        2 => run(FIX),
        _ => Answer::text("Made add add."),
    }
}

#[track_caller]
fn assert_ready_at_the_second_try(env: &TestEnv) {
    assert_mentions(&env.wait_for("fix-add", "ready")["pr"]["body"], "Made add add.");
    let requests = env.requests_to("gardener");
    assert_mentions(requests[2].last_text(), "2 + 3 is not 5");
    assert!(requests.iter().all(|request| request.key.as_deref() == Some(ModelServer::KEY)));
    assert_eq!(env.count_events("fix-add", "turn_ended"), 5);
    assert!(!env.repo.files(BRANCH).contains(&"hooked".to_owned()));
}

#[test]
#[ignore = "second tier: tests/run programs"]
fn claude_takes_a_task_to_ready() {
    let env = claude(fixes_on_second_try(bash)).start();
    assert_ready_at_the_second_try(&env);
    let review = &env.requests_to("reviewer")[0];
    assert!(review.has_tool("Read"));
    assert!(!["Bash", "Edit", "Write"].iter().any(|tool| review.has_tool(tool)));
}

#[test]
#[ignore = "second tier: tests/run programs"]
fn doctor_gets_an_answer_from_each_program_at_the_effort_that_is_set() {
    let script =
        || counting(|call, _| if call == 0 { Answer::status(529) } else { Answer::text("OK") });
    let codex = env("'codex'", "HEDGEROW_TEST_CODEX", script());
    for (env, provider, model) in
        [(claude(script()), "anthropic", "claude-sonnet-5"), (codex, "openai", "gpt-5.4")]
    {
        let env = env.set("models.gardener", &format!("'{provider}/{model}'"));
        let env = env.set("effort.gardener", "'low'").set("reply_tokens.default", "9000");
        assert_mentions(
            env.cli(&["doctor"]).exits(0).stdout,
            &format!("{model} answered; its version"),
        );
        let request = env.requests_to(model).pop().unwrap();
        assert_eq!(request.effort(), Some("low"));
        assert_eq!(request.reply_tokens(), (provider == "anthropic").then_some(9000));
    }
}

#[test]
#[ignore = "second tier: tests/run programs"]
fn codex_takes_a_task_to_ready() {
    let gardener =
        fixes_on_second_try(|command| Answer::call("exec_command", json!({ "cmd": command })));
    let env = env("'codex'", "HEDGEROW_TEST_CODEX", gardener);
    assert_ready_at_the_second_try(&env.set("models.gardener", "'openai/gardener'").start());
}

#[test]
#[ignore = "second tier: tests/run programs"]
fn claude_and_codex_resume_their_conversations_on_a_new_disk() {
    assert_a_program_resumes(claude, bash);
    let codex = |gardener| {
        env("'codex'", "HEDGEROW_TEST_CODEX", gardener).set("models.gardener", "'openai/gardener'")
    };
    assert_a_program_resumes(codex, |line| Answer::call("exec_command", json!({ "cmd": line })));
}

#[test]
#[ignore = "second tier: tests/run programs"]
fn with_a_key_and_no_model_named_a_program_uses_its_own() {
    let model = ModelServer::start(|request| match (request.has_tool("Bash"), request.turn) {
        (true, 0) => bash(FIX),
        (true, _) => Answer::text("Made add add."),
        (false, _) => passes(request),
    });
    let mut env = TestEnv::embedded().set("gardener.engine", "'claude-code'");
    env.vars.extend(model.env());
    let program = json!(variable("HEDGEROW_TEST_CLAUDE")).to_string();
    env.set("gardener.command", &program).start().wait_for("fix-add", "ready");
    assert!(model.requests().iter().all(|request| request.model.starts_with("claude-")));
}

#[test]
#[ignore = "second tier: tests/run programs"]
fn claude_is_told_why_an_action_was_blocked_and_finds_another_way() {
    let env = claude(|request| match request.turn {
        0 => bash("touch ran; echo 'checks = []' >hedgerow.toml"),
        1 => bash(FIX),
        _ => Answer::text("Made add add."),
    });
    let env = env.start();
    env.wait_for("fix-add", "ready");
    assert_mentions(env.requests_to("gardener")[1].last_text(), "Status: BLOCKED");
    assert_eq!(env.repo.git(&["diff", "--name-only", Repo::TRUNK, BRANCH]), "add.sh");
    assert!(env.count_events("fix-add", "action_reviewed") > 0);
}

#[test]
#[ignore = "second tier: tests/run programs"]
fn a_subscription_is_counted_and_its_token_is_kept_from_commands() {
    let env = claude(|request| match request.turn {
        0 => bash(&format!("{FIX}; sh show.sh")).usage(1000, 10),
        _ => Answer::text("Made add add.").usage(2000, 20),
    });
    env.repo.commit(&[("show.sh", "env\n")]);
    let env = subscribed(env).set("reviewer.engine", "'command'");
    let env = env.set("reviewer.command", "'echo [REVIEW_PASSED]'").start();
    assert_eq!(env.wait_for("fix-add", "ready")["tokens"], 3030);
    let second = &env.requests_to("gardener")[1];
    assert_eq!(second.key.as_deref(), Some(TOKEN));
    assert!(second.last_text().contains("PATH=") && !second.raw.contains(TOKEN));
}

#[test]
#[ignore = "second tier: tests/run programs"]
fn a_subscription_waits_at_its_limit_and_stops_at_the_budget() {
    let limited =
        claude(|_| Answer::status(429).header("anthropic-ratelimit-unified-status", "rejected"));
    assert_mentions(&subscribed(limited).start().wait_for("fix-add", "waiting")["reason"], "limit");
    let spending = claude(|_| bash("true").usage(6000, 10)).set("budget.task_tokens", "10000");
    assert_mentions(
        &subscribed(spending).start().wait_for("fix-add", "escalated")["reason"],
        "budget is spent",
    );
}

#[test]
#[ignore = "second tier: tests/run programs"]
fn each_client_works_with_llama_cpp_and_the_loop_ends_on_its_nonsense() {
    for provider in ["anthropic", "openai", "openai-responses"] {
        let env = TestEnv::embedded().set("models.default", &format!("'{provider}/small'"));
        let mut env = env.set("limits.turns", "4");
        for name in ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"] {
            env.vars.insert(name.into(), variable("HEDGEROW_TEST_LLAMA_URL"));
        }
        let env = env.start();
        let task = env.wait_for("fix-add", "escalated");
        // A refused call costs nothing, and its reason names the model.
        assert!(task["tokens"].as_u64() > Some(100), "{task:#}");
        assert!(!task["reason"].to_string().contains("/small at"), "{task:#}");
        assert_eq!(task["pr"], Value::Null);
    }
}
