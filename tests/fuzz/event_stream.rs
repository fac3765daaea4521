//! A model's reply, in each protocol, from a server on loopback.

use std::sync::{Arc, Mutex};

use axum::Router;
use hedgerow_model::{CompletionRequest, Conversation, Endpoints, Message, Model};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::FuzzTarget;

fn stream(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: any\ndata: {event}\n\n")).collect()
}

/// A streamed reply and a whole one for each protocol.
fn seeds() -> [String; 6] {
    let counts = json!({"input_tokens": 9, "cache_read_input_tokens": 4, "output_tokens": 2});
    let tool_use = json!({"type": "tool_use", "id": "a", "name": "read", "input": {}});
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "s"});
    let message = json!({
        "content": "Hi", "reasoning": "hm", "reasoning_details": [{}],
        "tool_calls": [{
            "index": 0, "id": "a", "extra_content": {},
            "function": {"name": "read", "arguments": "{\"path\":1}"},
        }],
    });
    let call = json!({"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"});
    let response = json!({"status": "completed", "usage": counts, "output": [
        {"type": "reasoning", "encrypted_content": "e"},
        {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]},
        call,
    ]});
    [
        stream(&[
            json!({"type": "message_start", "message": {"usage": counts}}),
            json!({"type": "content_block_start", "index": 0, "content_block": thinking}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"thinking": "hm"}}),
            json!({"type": "content_block_start", "index": 1, "content_block": tool_use}),
            json!({"type": "content_block_delta", "index": 1, "delta": {"partial_json": "{}"}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
            json!({"type": "message_stop"}),
        ]),
        json!({"content": [{"type": "text", "text": "Hi"}, tool_use], "usage": counts}).to_string(),
        stream(&[
            json!({"choices": [{"delta": message}]}),
            json!({"choices": [{"finish_reason": "length"}], "usage": {"prompt_tokens": 9}}),
        ]) + "data: [DONE]\n\n",
        json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string(),
        stream(&[
            json!({"type": "response.output_item.done", "item": call}),
            json!({"type": "response.completed", "response": response}),
        ]),
        response.to_string(),
    ]
}

pub(crate) fn event_stream() -> FuzzTarget {
    let (runtime, body) = (super::runtime(), Arc::new(Mutex::new(Vec::new())));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = Some(format!("http://{}", listener.local_addr().unwrap()));
    let served = body.clone();
    let answer = move |_request: String| std::future::ready(served.lock().unwrap().clone());
    runtime.spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());

    let endpoints =
        Endpoints { anthropic_base_url: url.clone(), openai_base_url: url, ..Endpoints::default() };
    let models = ["anthropic/a", "openai/a", "openai-responses/a"]
        .map(|name| Model::new(name, &endpoints).unwrap());
    let mut conversation = Conversation::default();
    conversation.push(Message::User("Go.".into()));

    let words = &["error", "refusal", "data:", ": ping\n", r#"{"error":{"message":"max_tokens"}}"#];
    FuzzTarget::new(seeds(), words, move |bytes| {
        let request = CompletionRequest { system: "", tools: &[], conversation: &conversation };
        *body.lock().unwrap() = bytes.to_vec();
        let replies = models.iter().flat_map(|model| runtime.block_on(model.complete(&request)));
        let mut is_accepted = false;
        for reply in replies {
            let calls = &reply.turn.calls;
            for (index, call) in calls.iter().enumerate() {
                assert!(!call.id.is_empty() && calls[..index].iter().all(|it| it.id != call.id));
            }
            assert!(reply.usage.total() > 0, "{reply:?}");
            is_accepted = true;
        }
        is_accepted
    })
}
