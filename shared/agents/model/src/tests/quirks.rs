//! What particular servers send, in their own shapes.

use super::*;

#[tokio::test]
async fn thinking_that_was_streamed_in_pieces_goes_back_whole() {
    let encrypted = |data| json!({"type": "reasoning.encrypted", "index": 0, "data": data});
    let pieces = [
        json!({"type": "reasoning.text", "index": 0, "text": "Let", "signature": ""}),
        json!({"type": "reasoning.text", "index": 0, "text": " me see.", "signature": null}),
        json!({"type": "reasoning.text", "index": 0, "signature": "one"}),
        json!({"type": "reasoning.text", "index": 0, "text": "Again.", "signature": "two"}),
        encrypted("a"),
        encrypted("b"),
    ];
    let deltas = pieces.iter().map(|piece| json!({"reasoning_details": [piece]}));
    let deltas = deltas.chain([json!({"content": "Yes."})]);
    let chunks: Vec<_> = deltas.map(|delta| json!({"choices": [{"delta": delta}]})).collect();
    let server = ModelServer::start(move |_| stream(&chunks));
    let (model, mut conversation) = (model("openai/m", &server), opening());
    for _ in 0..2 {
        converse(&model, &mut conversation).await;
    }
    let first =
        json!({"type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "one"});
    assert_eq!(
        server.requests()[1].body["messages"][2]["reasoning_details"],
        json!([first, pieces[3], pieces[4], pieces[5]])
    );
}

#[tokio::test]
async fn cache_writes_and_thinking_that_only_the_total_shows_are_counted() {
    for (name, list, input, output) in [
        ("openai/m", "choices", "prompt_tokens", "completion_tokens"),
        ("openai-responses/m", "output", "input_tokens", "output_tokens"),
    ] {
        let details = format!("{input}_details");
        let usage = json!({
            input: 100, output: 5, "total_tokens": 165,
            details: {"cached_tokens": 70, "cache_write_tokens": 20},
        });
        let answer = Answer::raw(200, json!({list: [], "usage": usage}).to_string());
        assert_eq!(
            outcome(name, &answer).await.unwrap().usage,
            TokenUsage {
                input: 100,
                cache_read: 70,
                cache_write: 20,
                output: 65,
                ..TokenUsage::default()
            }
        );
    }
}

fn refusal(status: u16, error: Value) -> Answer {
    Answer::raw(status, json!({ "error": error }).to_string())
}

fn failed_response(code: &str) -> Answer {
    let response = json!({"error": {"code": code, "message": "No"}});
    stream(&[json!({"type": "response.failed", "response": response})])
}

#[tokio::test]
async fn a_spending_limit_is_a_denial_though_it_looks_like_a_rate_limit() {
    let details = json!({"error_code": "enforced_spend_limit_reached"});
    for answer in [
        refusal(429, json!({"type": "rate_limit_error", "message": "No", "details": details})),
        Answer::error(400, "bad", "You have reached your specified workspace API usage limits."),
        failed_response("credit_balance_exhausted"),
        failed_response("project_spend_limit_exceeded"),
        failed_response("organization_usage_limit_exceeded"),
    ] {
        let error = outcome("openai-responses/m", &answer).await.unwrap_err();
        assert!(matches!(&error, ModelError::Denied(why) if why.contains("credit")), "{error:?}");
    }
}

#[tokio::test]
async fn a_request_that_would_be_refused_again_is_not_waited_on() {
    for answer in [
        failed_response("invalid_prompt"),
        failed_response("cyber_policy"),
        failed_response("misalignment_policy_violation"),
        refusal(200, json!({"code": 400, "message": "Bad parameter"})),
        refusal(403, json!({"code": 403, "message": "No", "metadata": {"flagged_input": "x"}})),
    ] {
        let error = outcome("openai-responses/m", &answer).await.unwrap_err();
        assert!(matches!(error, ModelError::Rejected(_)), "{error:?}");
    }
}

#[tokio::test]
async fn the_cause_is_quoted_from_wherever_the_server_puts_it() {
    let wrapped = json!({"message": "Provider returned error", "metadata": {"raw": "Bad tool"}});
    for answer in
        [refusal(400, wrapped), Answer::raw(400, r#"[{"error": {"message": "Bad tool"}}]"#)]
    {
        let error = outcome("openai/m", &answer).await.unwrap_err();
        assert!(error.to_string().ends_with(": Bad tool."), "{error}");
    }
}

#[tokio::test]
async fn a_call_that_the_server_cannot_parse_is_an_empty_reply_whatever_it_quotes() {
    let ollama = json!({"message": "error parsing tool call: raw='raise authentication_error'"});
    let llama = json!({"code": 500, "message": "Failed to parse tool call arguments as JSON"});
    for answer in [refusal(500, ollama), stream(&[json!({ "error": llama })])] {
        let Reply { turn, usage, .. } = outcome("openai/m", &answer).await.unwrap();
        assert_eq!(turn, Turn::default());
        assert!(usage.estimated && usage.input > 0);
    }
}

#[tokio::test]
async fn a_small_vllm_context_gets_a_shorter_reply_before_it_is_an_overflow() {
    const TOO_LONG: &str = "This model's maximum context length is 8192 tokens. Please reduce the \
        length of the input prompt or the number of requested output tokens.";
    let server = ModelServer::start(|seen| match seen.body["max_tokens"].as_u64() {
        Some(..=4096) if seen.model == "roomy" => Answer::text("Yes."),
        _ => Answer::error(400, "BadRequestError", TOO_LONG),
    });
    assert_eq!(ask(&model("openai/roomy", &server), &opening()).await.unwrap().turn.text, "Yes.");
    let error = ask(&model("openai/full", &server), &opening()).await.unwrap_err();
    assert!(matches!(error, ModelError::Overflow(_)), "{error:?}");
}
