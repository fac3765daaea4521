//! The clients against the stand-in, which refuses what the providers refuse.

mod properties;
mod providers;
mod quirks;
mod relay;

use std::time::Duration;

use hedgerow_testkit::model::{Answer, ModelRequest, ModelServer, RequestMessage};
use serde_json::{Value, json};

use crate::*;

const MODELS: [&str; 3] = ["anthropic/m", "openai/m", "openai-responses/m"];

fn endpoints(base_url: &str) -> Endpoints {
    Endpoints {
        anthropic_key: Some(ModelServer::KEY.into()),
        anthropic_base_url: Some(base_url.into()),
        openai_key: Some(ModelServer::KEY.into()),
        openai_base_url: Some(base_url.into()),
        ..Endpoints::default()
    }
}

fn model(name: &str, server: &ModelServer) -> Model {
    Model::new(name, &endpoints(&server.base_url())).unwrap()
}

fn opening() -> Conversation {
    Conversation::rewritten(vec![Message::User("Fix año.".into())])
}

async fn ask(model: &Model, conversation: &Conversation) -> Result<Reply, ModelError> {
    let parameters = json!({"type": "object"});
    let tools = [ToolDefinition { name: "look".into(), description: "Looks.".into(), parameters }];
    model.complete(&CompletionRequest { system: "Be brief.", tools: &tools, conversation }).await
}

async fn outcome(name: &str, answer: &Answer) -> Result<Reply, ModelError> {
    let answer = answer.clone();
    let server = ModelServer::start(move |_| answer.clone());
    let outcome = ask(&model(name, &server), &opening()).await;
    assert_eq!(server.requests().len(), 1, "{name} makes one attempt");
    outcome
}

/// Takes a turn and answers it, then stores and reloads the conversation.
async fn converse(model: &Model, conversation: &mut Conversation) -> Reply {
    let reply = ask(model, conversation).await.unwrap();
    conversation.push(Message::Assistant(reply.turn.clone()));
    conversation.push(Message::User("Go on.".into()));
    *conversation = serde_json::from_str(&serde_json::to_string(conversation).unwrap()).unwrap();
    reply
}

fn stream(events: &[Value]) -> Answer {
    let events: String = events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect();
    Answer::raw(200, format!("\u{feff}{events}data: [DONE]"))
}

#[tokio::test]
async fn text_calls_and_usage_arrive_whole_streamed_or_not() {
    let text = "é🌿".repeat(400);
    let answer = Answer::text(&text)
        .thinking("Hmm.")
        .and_call("look", json!({"at": "ñ\n"}))
        .and_call("look", json!({}))
        .usage(70, 9);
    for name in MODELS {
        for answer in [answer.clone(), answer.clone().plain()] {
            let Reply { turn, stop, usage, .. } = outcome(name, &answer).await.unwrap();
            let arguments: Vec<_> = turn.calls.iter().map(|call| &call.arguments).collect();
            assert_eq!(arguments, [r#"{"at":"ñ\n"}"#, "{}"], "{name}");
            assert_eq!((&turn.text, stop), (&text, StopReason::Complete));
            assert_eq!(usage, TokenUsage { input: 70, output: 9, ..TokenUsage::default() });
        }
    }
}

#[tokio::test]
async fn a_request_carries_the_prompt_tools_key_and_bare_model_name() {
    for provider in ["anthropic", "openai", "openai-responses"] {
        let server = ModelServer::start(|_| Answer::text("Yes."));
        ask(&model(&format!("{provider}/org/m:7b"), &server), &opening()).await.unwrap();
        let ModelRequest { model, system, tools, messages, key, .. } = server.requests().remove(0);
        assert_eq!((model.as_str(), system.as_str()), ("org/m:7b", "Be brief."));
        assert_eq!(
            (tools, messages),
            (vec!["look".into()], vec![RequestMessage::User("Fix año.".into())])
        );
        assert_eq!(key.as_deref(), Some(ModelServer::KEY));
    }
}

#[tokio::test]
async fn a_local_server_needs_no_key() {
    let server = ModelServer::start(|_| Answer::text("Yes."));
    let endpoints = endpoints(&format!("{}/v1/", server.base_url()));
    let endpoints = Endpoints { anthropic_key: None, openai_key: Some(" ".into()), ..endpoints };
    for name in MODELS {
        ask(&Model::new(name, &endpoints).unwrap(), &opening()).await.unwrap();
    }
    assert!(server.requests().iter().all(|seen| seen.key.is_none()));
}

#[tokio::test]
async fn thinking_goes_back_to_the_model_that_wrote_it_and_to_no_other() {
    for (name, trace) in MODELS.into_iter().zip(["signed-", "Pondering", "signed-"]) {
        let server = ModelServer::start(|_| Answer::call("look", json!({})).thinking("Pondering"));
        let mut conversation = opening();
        for _ in 0..3 {
            converse(&model(name, &server), &mut conversation).await;
        }
        assert_eq!(server.requests()[2].raw.matches(trace).count(), 2, "{name}");

        let rewritten = Conversation::rewritten(conversation.messages().to_vec());
        ask(&model(name, &server), &rewritten).await.unwrap();
        assert_eq!(server.requests()[3].raw.contains(trace), name != MODELS[0], "{name}");
        for other in MODELS {
            ask(&model(&format!("{other}2"), &server), &conversation).await.unwrap();
        }
        assert!(server.requests()[4..].iter().all(|seen| !seen.raw.contains(trace)));
    }
}

#[tokio::test]
async fn no_reply_makes_the_conversation_invalid() {
    let answers = [
        Answer::text("").thinking("Hmm.").and_raw_call("look", r#"{"at": "unfini"#).cut_off(),
        Answer::text(" ").and_raw_call("look", "[1]").and_raw_call("look", ""),
        Answer::call("look <|here|>", json!({})),
        Answer::text("").thinking("Only thinking."),
        Answer::text(""),
    ];
    for name in MODELS {
        let script = answers.clone();
        let server = ModelServer::start(move |seen| script[seen.turn % script.len()].clone());
        let (model, mut conversation) = (model(name, &server), opening());
        let first = converse(&model, &mut conversation).await;
        assert_eq!(first.stop, StopReason::CutOff);
        assert!(first.turn.calls[0].parsed_arguments().is_err());
        for _ in &answers {
            converse(&model, &mut conversation).await;
        }
        assert_eq!(server.requests().last().unwrap().turn, answers.len());
    }
}

#[tokio::test]
async fn a_call_without_its_result_is_rejected() {
    let call = ToolCall { id: "a".into(), name: "look".into(), arguments: "{}".into() };
    let turn = Message::Assistant(Turn { calls: vec![call], ..Turn::default() });
    let user = Message::User("Hello.".into());
    let conversation = Conversation::rewritten(vec![user.clone(), turn, user]);
    let server = ModelServer::start(|_| Answer::text("Yes."));
    for name in MODELS {
        let error = ask(&model(name, &server), &conversation).await.unwrap_err();
        assert!(
            matches!(&error, ModelError::Rejected(why) if why.contains("its result")),
            "{error}"
        );
    }
    assert_eq!((server.invalid().len(), server.requests().len()), (3, 0));
}

#[tokio::test]
async fn calls_with_missing_or_reused_ids_and_indexes_are_told_apart() {
    let chunk = |call| json!({"choices": [{"delta": {"tool_calls": [call]}}]});
    let answer = stream(&[
        chunk(json!({"function": {"name": "look", "arguments": {"at": 1}}})),
        chunk(json!({"id": "x", "function": {"name": "look", "arguments": "{\"at\""}})),
        chunk(json!({"function": {"arguments": ":2}"}})),
    ]);
    let server = ModelServer::start(move |_| answer.clone());
    let (model, mut conversation) = (model("openai/m", &server), opening());
    for _ in 0..3 {
        let calls = converse(&model, &mut conversation).await.turn.calls;
        let arguments: Vec<_> = calls.iter().map(|call| &call.arguments).collect();
        assert_eq!(arguments, [r#"{"at":1}"#, r#"{"at":2}"#]);
    }
    assert_eq!(conversation.call_ids().len(), 6);
}

#[tokio::test]
async fn cache_marks_cover_the_system_prompt_and_the_last_two_requests() {
    let server = ModelServer::start(|_| Answer::call("look", json!({})));
    let (model, mut conversation) = (model("anthropic/m", &server), opening());
    for _ in 0..4 {
        converse(&model, &mut conversation).await;
    }
    let ModelRequest { body, raw, .. } = server.requests().remove(3);
    assert_eq!(raw.matches("cache_control").count(), 3);
    for block in ["/system/0", "/messages/4/content/1", "/messages/6/content/1"] {
        assert_eq!(body.pointer(block).unwrap()["cache_control"]["type"], "ephemeral");
    }
}

#[tokio::test]
async fn cached_tokens_count_as_input_and_missing_usage_is_estimated() {
    let usage = json!({
        "input_tokens": 5, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 20,
        "output_tokens": 3,
    });
    let reply = json!({"content": [], "stop_reason": "refusal", "usage": usage});
    let reply = outcome("anthropic/m", &Answer::raw(200, reply.to_string())).await.unwrap();
    assert_eq!(
        (reply.usage.total(), reply.usage.cache_read, reply.stop),
        (118, 90, StopReason::Refused)
    );
    for name in MODELS {
        let answer = Answer::text("word".repeat(100)).without_usage();
        let usage = outcome(name, &answer).await.unwrap().usage;
        assert!(usage.estimated && usage.input > 0 && (100..150).contains(&usage.output));
    }
}

#[tokio::test]
async fn a_busy_server_is_an_outage_that_spent_nothing() {
    let busy = |name, value| Answer::status(429).header(name, value);
    let cases = [408, 409, 500, 503, 529].map(|status| (Answer::status(status), None));
    let with_waits = [
        (busy("retry-after", "7"), Some(7_000)),
        (busy("retry-after-ms", "1500").header("retry-after", "2"), Some(1_500)),
        (busy("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Some(0)),
        (busy("retry-after", "1e30"), Some(86_400_000)),
        (busy("retry-after", "soon"), None),
        (Answer::error(429, "throttled", "Too many tokens, please wait before trying again"), None),
        (Answer::overloaded_in_stream(), None),
        (Answer::raw(502, "<html>Bad gateway</html>"), None),
    ];
    for (answer, wait) in cases.into_iter().chain(with_waits) {
        let error = outcome("anthropic/m", &answer).await.unwrap_err();
        let ModelError::Outage { retry_after, spent, .. } = error else { panic!("{error:?}") };
        assert_eq!((retry_after, spent), (wait.map(Duration::from_millis), false));
    }
}

#[tokio::test]
async fn a_broken_reply_is_an_outage_that_may_have_spent_tokens() {
    let reply = Answer::text("Half a reply.");
    let broken = [
        reply.clone().cut_stream(),
        reply.error_in_stream(),
        Answer::raw(200, ""),
        Answer::raw(200, r#"{"choices": [{"mess"#),
        Answer::raw(200, r#"{"error": {"code": 502, "message": "Upstream failed"}}"#),
        stream(&[json!({"type": "response.failed", "response": {"error": {"message": "Oops"}}})]),
    ];
    for name in MODELS {
        for answer in &broken {
            let error = outcome(name, answer).await.unwrap_err();
            assert!(matches!(error, ModelError::Outage { spent: true, .. }), "{name}: {error:?}");
        }
    }
}

#[tokio::test]
async fn a_silent_server_is_an_outage_and_is_hung_up_on() {
    for answer in [Answer::hang(), Answer::text("Half a reply.").stall()] {
        let server = ModelServer::start(move |_| answer.clone());
        let model = model("openai/m", &server).with_stall_timeout(Duration::from_millis(300));
        let error = ask(&model, &opening()).await.unwrap_err();
        assert!(matches!(error, ModelError::Outage { spent: true, .. }), "{error:?}");
        assert!(error.to_string().contains("silent"));
        let hung_up = async {
            while server.hanging() > 0 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), hung_up).await.unwrap();
    }
}

#[tokio::test]
async fn an_unreachable_server_is_an_outage_that_spent_nothing() {
    // Bound but not listening, so the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let base_url = format!("http://me:hunter2@{}", socket.local_addr().unwrap());
    let model = Model::new("openai/m", &endpoints(&base_url)).unwrap();
    let error = ask(&model, &opening()).await.unwrap_err();
    assert!(matches!(error, ModelError::Outage { spent: false, .. }), "{error:?}");
    assert!(!format!("{error:?}{model:?}").contains("hunter2"));
}

#[tokio::test]
async fn an_oversized_reply_is_abandoned() {
    let error = outcome("openai/m", &Answer::raw(200, "x".repeat(65 << 20))).await.unwrap_err();
    assert!(error.to_string().contains("over 64 MiB"), "{error}");
}

#[tokio::test]
async fn a_denial_says_what_to_set_and_never_shows_the_key() {
    let echo = format!("Incorrect API key: {}\u{1b}[2J", ModelServer::KEY);
    for (answer, advice) in [
        (Answer::error(401, "invalid_api_key", &echo), "Set OPENAI_API_KEY"),
        (Answer::status(403), "Set OPENAI_API_KEY"),
        (Answer::error(429, "insufficient_quota", "You exceeded your quota"), "Add credit"),
        (Answer::error(400, "invalid_request_error", "Your credit balance is low"), "Add credit"),
        (Answer::raw(200, r#"{"error": {"code": 402, "message": "Pay"}}"#), "Add credit"),
        (Answer::raw(200, "<html>Welcome</html>"), "OPENAI_BASE_URL"),
        (Answer::raw(200, r#"{"status": "ok"}"#), "OPENAI_BASE_URL"),
    ] {
        let error = outcome("openai/m", &answer).await.unwrap_err();
        let ModelError::Denied(message) = error else { panic!("{error:?}") };
        assert!(message.contains(advice), "{message}");
        assert!(!message.contains(ModelServer::KEY) && !message.contains('\u{1b}'), "{message}");
    }
}

#[test]
fn a_bad_name_address_or_key_is_denied_before_any_call() {
    let spaced = Endpoints { openai_key: Some("sk-one\nsk-two".into()), ..Endpoints::default() };
    for (name, endpoints, advice) in [
        ("gpt", Endpoints::default(), "Write anthropic/NAME"),
        ("openai/", Endpoints::default(), "Write anthropic/NAME"),
        ("anthropic/m", Endpoints::default(), "Set ANTHROPIC_API_KEY"),
        ("openai/m", endpoints("localhost:11434"), "OPENAI_BASE_URL is not"),
        ("openai/m", spaced, "OPENAI_API_KEY contains"),
    ] {
        let error = Model::new(name, &endpoints).unwrap_err();
        assert!(matches!(&error, ModelError::Denied(why) if why.contains(advice)), "{error:?}");
    }
}

#[tokio::test]
async fn an_overflow_is_known_in_each_servers_words() {
    let failed = json!({"error": {"code": "context_length_exceeded", "message": "Too long"}});
    for name in MODELS {
        for answer in [
            Answer::overflow(),
            Answer::status(413),
            Answer::error(400, "bad", "This model's maximum prompt length is 131072"),
            Answer::error(400, "bad", "Please reduce the length of the messages or completion."),
            Answer::error(400, "bad", "The tokens to keep is greater than the context length"),
            Answer::error(500, "exceed_context_size_error", "Try increasing it"),
            Answer::error(400, "bad", "Range of input length should be [1, 30720]"),
            Answer::error(400, "bad", "Your request exceeded model token limit: 262144"),
            Answer::error(400, "bad", "prompt token count of 9000 exceeds the limit of 8000"),
            Answer::error(400, "bad", "The input is longer than the model's context length"),
            Answer::error(400, "1261", "Prompt too long"),
            Answer::error(422, "bad", "`inputs` tokens + `max_new_tokens` must be <= 4096"),
            Answer::error(429, "rate_limit_exceeded", "Request too large for m on tokens per min"),
            stream(&[json!({"type": "response.failed", "response": failed})]),
        ] {
            let server = ModelServer::start(move |_| answer.clone());
            let error = ask(&model(name, &server), &opening()).await.unwrap_err();
            assert!(matches!(error, ModelError::Overflow(_)), "{error:?}");
        }
    }
}

#[tokio::test]
async fn parameters_that_a_server_refuses_are_changed_once_and_remembered() {
    let server = ModelServer::start(|ModelRequest { body, .. }| {
        let objection = if body.get("input").is_some() {
            return Answer::status(404);
        } else if body.get("max_tokens").is_some() {
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        } else if body["reasoning_effort"] != "none" {
            "Function tools with reasoning_effort are not supported."
        } else if body["max_completion_tokens"].as_u64() > Some(8192) {
            "max_completion_tokens is too large."
        } else if body.get("stream_options").is_some() {
            "Unknown field stream_options."
        } else {
            return Answer::text("Yes.");
        };
        Answer::error(400, "invalid_request_error", objection)
    });
    let model = model("openai/m", &server);
    for requests in [8, 9] {
        ask(&model, &opening()).await.unwrap();
        assert_eq!(server.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_server_that_objects_to_everything_is_given_up_on() {
    let objection = "Unsupported: max_completion_tokens, reasoning_effort, stream_options";
    let server = ModelServer::start(move |_| Answer::error(400, "bad", objection));
    let error = ask(&model("openai/m", &server), &opening()).await.unwrap_err();
    assert!(matches!(error, ModelError::Rejected(_)), "{error:?}");
    assert_eq!(server.requests().len(), 9);
}

#[tokio::test]
async fn a_reply_shortened_to_fit_one_conversation_does_not_limit_the_next() {
    let server = ModelServer::start(|seen| match seen.index {
        0 => Answer::error(400, "bad", "input length and `max_tokens` exceed context limit"),
        _ => Answer::text("Yes."),
    });
    let model = model("anthropic/m", &server);
    for _ in 0..2 {
        ask(&model, &opening()).await.unwrap();
    }
    let limits: Value = server.requests().iter().map(|s| s.body["max_tokens"].clone()).collect();
    assert_eq!(limits, json!([64_000, 32_000, 64_000]));
}

#[tokio::test]
async fn a_relayed_request_keeps_its_version_and_gets_the_real_key() {
    let server = ModelServer::start(|_| Answer::text("Yes."));
    let relay = Relay::new("anthropic/m", &endpoints(&server.base_url())).unwrap();
    let mut headers = reqwest::header::HeaderMap::new();
    for (name, value) in
        [("anthropic-version", "2026-10-21"), ("x-api-key", "job"), ("cookie", "a")]
    {
        headers.insert(name, value.parse().unwrap());
    }
    let body =
        br#"{"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}"#;
    let request = relay.admit("/v1/messages", &headers, body).unwrap();
    let (pieces, _received) = tokio::sync::mpsc::unbounded_channel();
    assert_eq!(relay.pass(&request, &pieces).await.unwrap().turn.text, "Yes.");
    let ModelRequest { headers, key, .. } = server.requests().remove(0);
    assert!(headers.get_all("anthropic-version").iter().eq(["2026-10-21"]));
    assert_eq!((key.as_deref(), headers.get("cookie")), (Some(ModelServer::KEY), None));
}
