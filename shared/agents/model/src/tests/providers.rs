//! Retries, the operator's options, and the rules of particular models and gateways.

use hedgerow_testkit::model::Protocol;

use super::*;

fn patient() -> ModelOptions {
    ModelOptions { retry_time: Duration::from_secs(90), ..ModelOptions::default() }
}

fn with_effort(value: &'static str) -> ModelOptions {
    let effort = Some(KeyedValue { key: "effort.default".into(), value });
    ModelOptions { effort, ..ModelOptions::default() }
}

fn looking() -> ModelServer {
    ModelServer::start(|_| Answer::call("look", json!({})).thinking("Pondering"))
}

/// Fails with each answer in turn, and then replies.
fn failing_first(failures: &[Answer]) -> ModelServer {
    let failures = failures.to_vec();
    ModelServer::start(move |seen| {
        failures.get(seen.index).cloned().unwrap_or(Answer::text("Yes."))
    })
}

async fn advice(model: Model) -> String {
    match ask(&model, &opening()).await {
        Err(ModelError::Misconfigured(advice)) => advice,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_busy_server_is_asked_again_unless_it_says_not_to_or_not_soon() {
    let busy = [Answer::status(529), Answer::overloaded_in_stream()];
    let cases = MODELS.map(|name| (name, busy.to_vec(), 3)).into_iter().chain([
        (MODELS[0], vec![Answer::status(429).header("retry-after", "1")], 2),
        (MODELS[0], vec![Answer::status(429).header("retry-after", "600")], 1),
        (MODELS[0], vec![Answer::outage()], 1),
        (MODELS[0], vec![Answer::text("Half a reply.").error_in_stream()], 1),
        (MODELS[0], vec![Answer::error(429, "insufficient_quota", "No")], 1),
    ]);
    let cases = cases.map(|(name, failures, requests)| async move {
        let server = failing_first(&failures);
        let reply = ask(&model(name, &server).with_options(patient()), &opening()).await;
        assert_eq!((server.requests().len(), reply.is_ok()), (requests, requests > 1), "{reply:?}");
    });
    futures_util::future::join_all(cases).await;
}

#[tokio::test]
async fn a_relayed_call_is_retried_and_the_program_sees_only_the_reply() {
    let server = failing_first(&[Answer::status(429), Answer::overloaded_in_stream()]);
    let relay = Relay::new("anthropic/m", &endpoints(&server.base_url())).unwrap();
    let relay = relay.with_options(patient());
    let messages = json!([{"role": "user", "content": "Hi"}]);
    let body = json!({"model": "m", "max_tokens": 9, "stream": true, "messages": messages});
    let (headers, (sender, mut chunks)) =
        (Default::default(), tokio::sync::mpsc::unbounded_channel());
    let request = relay.admit("/v1/messages", &headers, body.to_string().as_bytes()).unwrap();
    relay.pass(&request, &sender).await.unwrap();

    assert!(matches!(chunks.try_recv(), Ok(ResponseChunk::ContentType(_))));
    let mut seen = Vec::new();
    while let Ok(ResponseChunk::Bytes(bytes)) = chunks.try_recv() {
        seen.extend(bytes);
    }
    let seen = String::from_utf8(seen).unwrap();
    let count = |text| seen.matches(text).count();
    assert_eq!(["event: message_start", "event: message_stop", "error"].map(count), [1, 1, 0]);
}

#[tokio::test]
async fn a_model_that_needs_responses_gets_it_and_keeps_its_reasoning() {
    for name in ["openai/gpt-6-sol", "openai/gpt-5.3-codex"] {
        let (server, mut conversation) = (looking(), opening());
        let first = model(name, &server);
        for model in [&first, &first, &model(name, &server)] {
            converse(model, &mut conversation).await;
        }
        let last = server.requests().remove(2);
        assert_eq!((last.protocol, last.effort()), (Protocol::Responses, None));
        assert_eq!((last.raw.matches("signed-").count(), server.refused()), (2, 2));
    }
}

#[tokio::test]
async fn an_azure_base_is_used_as_given_and_a_gateways_may_still_leave_out_its_version() {
    let server = looking();
    let at = |path, name| Model::new(name, &endpoints(&format!("{}{path}", server.base_url())));
    let azure = "/openai/deployments/mine?api-version=2024-10-21";
    for path in [azure, "/api", "/api/v1"] {
        ask(&at(path, "openai/m").unwrap(), &opening()).await.unwrap();
    }
    assert_eq!(server.requests()[0].headers["api-key"], ModelServer::KEY);
    let advice = advice(at(azure, "openai/gpt-6-sol").unwrap()).await;
    assert!(advice.contains("needs the Responses API"), "{advice}");
}

#[tokio::test]
async fn long_thinking_fits_in_the_reply_and_counts_in_the_next_prompt() {
    for name in MODELS {
        let reply = outcome(name, &Answer::text("Yes.").thinking_for(20_000)).await.unwrap();
        assert_eq!((reply.stop, reply.turn.text.as_str()), (StopReason::Complete, "Yes."));
        assert!(name == MODELS[2] || Message::Assistant(reply.turn).bytes() >= 80_000);
    }
}

#[tokio::test]
async fn effort_and_reply_size_are_sent_and_a_refused_one_is_named() {
    let reply_tokens = Some(KeyedValue { key: "reply_tokens.gardener".into(), value: 30_000 });
    let (server, sized) = (looking(), ModelOptions { reply_tokens, ..ModelOptions::default() });
    for name in MODELS {
        let options = ModelOptions { effort: with_effort("high").effort, ..sized.clone() };
        ask(&model(name, &server).with_options(options), &opening()).await.unwrap();
        let seen = server.requests().pop().unwrap();
        assert_eq!((seen.effort(), seen.reply_tokens()), (Some("high"), Some(30_000)));
    }
    assert_eq!(server.requests()[0].body["thinking"]["type"], "adaptive");

    ask(&model("openai/gpt-4o", &server), &opening()).await.unwrap();
    assert_eq!(server.requests()[3].reply_tokens(), Some(16_000));
    let named = ModelOptions { name_key: Some("models.reviewer".into()), ..Default::default() };
    for (name, options, words) in [
        ("openai/gpt-4o", sized, "Lower reply_tokens.gardener from 30000"),
        ("openai/gpt-4o", with_effort("low"), "Change effort.default from \"low\""),
        ("openai/gpt-6-sol", with_effort("none"), "Change effort.default from \"none\""),
        ("openai/gemma3", named, "name another model in models.reviewer"),
    ] {
        let advice = advice(model(name, &server).with_options(options)).await;
        assert!(advice.contains(words), "{advice}");
    }
}

#[tokio::test]
async fn an_unknown_model_or_a_server_without_tools_is_known_in_each_servers_words() {
    for (status, message, words) in [
        (404, "The model `m` does not exist", "model's name"),
        (400, "Model Not Exist", "model's name"),
        (307, "Moved", "OPENAI_BASE_URL"),
        (400, "\"auto\" tool choice requires --enable-auto-tool-choice", "needs tool calls"),
        (500, "tools param requires --jinja flag", "needs tool calls"),
        (404, "No endpoints found that support tool use.", "needs tool calls"),
    ] {
        let server = failing_first(&[
            Answer::error(status, "bad", message).header("location", "/v1/responses")
        ]);
        let advice = advice(model("openai/m", &server)).await;
        assert!(advice.contains(words), "{advice}");
    }
}

#[tokio::test]
async fn a_reply_is_shortened_to_fit_a_rate_limit_or_the_credit_but_a_long_prompt_is_compacted() {
    for (status, message) in [
        (429, "Request too large for m on tokens per min (TPM): Limit 30000, Requested 64100."),
        (402, "This request requires more credits, or fewer max_tokens."),
    ] {
        let server = ModelServer::start(move |seen| match seen.reply_tokens() {
            Some(..30_000) if seen.turn == 0 => Answer::text("word ".repeat(20_000)),
            _ => Answer::error(status, "rate_limit_exceeded", message),
        });
        let (model, mut conversation) = (model("openai/m", &server), opening());
        converse(&model, &mut conversation).await;
        let error = ask(&model, &conversation).await.unwrap_err();
        assert_eq!(matches!(error, ModelError::Overflow(_)), status == 429, "{error:?}");
        let limits: Vec<_> = server.requests().iter().filter_map(|it| it.reply_tokens()).collect();
        assert_eq!(limits, [64_000, 32_000, 16_000, 64_000, 32_000, 16_000, 8000]);
    }
}

#[tokio::test]
async fn claude_through_a_gateway_is_cached_and_its_cost_is_read() {
    let (server, mut conversation) = (looking(), Conversation::default());
    conversation.push(Message::User("word ".repeat(8000)));
    let claude = model("openai/anthropic/claude-sonnet-5", &server);
    let first = converse(&claude, &mut conversation).await.usage;
    let second = converse(&claude, &mut conversation).await.usage;
    assert_eq!((first.cache_read, second.cache_read), (0, first.input));
    assert!(second.billed_micro_usd.unwrap() * 7 < first.billed_micro_usd.unwrap());
    assert_eq!(server.requests()[1].raw.matches("cache_control").count(), 3);

    converse(&model("openai/m", &server), &mut conversation).await;
    assert!(!server.requests()[2].raw.contains("cache_control"));
}

#[tokio::test]
async fn cached_tokens_and_costs_are_read_under_each_servers_names() {
    for name in MODELS.into_iter().chain(["openai/deepseek-v4"]) {
        let usage =
            outcome(name, &Answer::text("Yes.").usage(100, 5).cached(70)).await.unwrap().usage;
        assert_eq!((usage.input, usage.cache_read, usage.billed_micro_usd), (100, 70, None));
    }
    for (is_byok, billed) in [(false, 1000), (true, 21_000)] {
        let details = json!({"upstream_inference_cost": 0.02});
        let usage = json!({"cost": 0.001, "is_byok": is_byok, "cost_details": details});
        let answer = Answer::raw(200, json!({"choices": [], "usage": usage}).to_string());
        assert_eq!(
            outcome("openai/m", &answer).await.unwrap().usage.billed_micro_usd,
            Some(billed)
        );
    }
}

#[tokio::test]
async fn another_models_turns_get_the_placeholders_that_a_server_insists_on() {
    for name in ["openai/deepseek-v4", "openai/gemini-3-pro"] {
        let (server, mut conversation) = (looking(), opening());
        let next = model(name, &server);
        for model in [&model("anthropic/m", &server), &next, &next] {
            let reply = ask(model, &conversation).await.unwrap();
            conversation.push(Message::Assistant(reply.turn));
            conversation.decline_calls("Not now.");
        }
        assert_eq!(server.refused(), 1);
    }
}

#[tokio::test]
async fn thinking_that_the_provider_no_longer_accepts_is_left_out_from_then_on() {
    let (server, mut conversation) = (looking(), opening());
    converse(&model("anthropic/m", &server), &mut conversation).await;
    // As when a secret is masked only later.
    let mut messages = conversation.messages().to_vec();
    messages[0] = Message::User("Fix [secret].".into());
    let mut conversation = Conversation::from(messages);
    for _ in 0..3 {
        converse(&model("anthropic/m", &server), &mut conversation).await;
    }
    assert_eq!(
        (server.invalid().len(), server.requests()[3].raw.matches("signed-").count()),
        (1, 2)
    );
}

#[tokio::test]
async fn a_refusal_has_its_reason() {
    let refusal = Answer::refusal("cyber", "It asks for an exploit.");
    for name in MODELS {
        for answer in [refusal.clone(), refusal.clone().plain()] {
            let reason = outcome(name, &answer).await.unwrap().refusal.unwrap();
            assert!(reason.starts_with(name) && reason.ends_with(" It asks for an exploit."));
            assert_eq!(reason.contains("cyber"), name == MODELS[0]);
        }
    }
}
