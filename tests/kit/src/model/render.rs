//! Renders an answer in each protocol, as one document or as a stream of events.

use serde_json::{Value, json};

use super::answer::{Answer, Usage};
use super::providers::add_own_fields;
use super::request::{ModelRequest, Protocol, text_of};
use super::validate::signature;
use crate::forge::items;

pub(super) fn overflow(protocol: Protocol) -> (&'static str, &'static str) {
    match protocol {
        Protocol::Messages => {
            ("invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum")
        }
        _ => ("context_length_exceeded", "Your input exceeds the context window of this model."),
    }
}

pub(super) fn whole(request: &ModelRequest, answer: &Answer) -> Value {
    match request.protocol {
        Protocol::Messages => message(request, answer),
        Protocol::Chat => completion(request, answer),
        Protocol::Responses => response(request, answer),
    }
}

pub(super) fn events(request: &ModelRequest, answer: &Answer) -> Vec<String> {
    let named = |event: Value| format!("event: {}\ndata: {event}\n\n", text_of(&event["type"]));
    let whole = whole(request, answer);
    match request.protocol {
        Protocol::Messages => message_events(&whole, answer).into_iter().map(named).collect(),
        Protocol::Responses => response_events(&whole).into_iter().map(named).collect(),
        Protocol::Chat => {
            let chunks = completion_chunks(request, &whole).into_iter();
            let mut events = vec![": waiting\n\n".to_owned()];
            events.extend(chunks.map(|chunk| format!("data: {chunk}\n\n")));
            events.push("data: [DONE]\n\n".into());
            events
        }
    }
}

fn usage(request: &ModelRequest, answer: &Answer, input_key: &str, output_key: &str) -> Value {
    let written = answer.calls.iter().map(|(_, arguments)| arguments.len()).sum::<usize>();
    let (input, output) = match answer.usage {
        Usage::Unreported => return Value::Null,
        Usage::Exactly(input, output) => (input, output),
        Usage::BySize => {
            let visible = (answer.text.len() + written) as u64 / 4 + 1;
            (request.raw.len() as u64 / 4, visible + answer.thinking_tokens)
        }
    };
    let mut usage = json!({input_key: input, output_key: output});
    match answer.cached.max(request.cached_tokens).min(input) {
        0 => {}
        // Anthropic's count of the input leaves out what was cached.
        cached if request.protocol == Protocol::Messages => {
            usage[input_key] = json!(input - cached);
            usage["cache_read_input_tokens"] = json!(cached);
        }
        cached => usage[format!("{input_key}_details")] = json!({"cached_tokens": cached}),
    }
    usage
}

/// Each call's id, tool and arguments.
fn calls<'a>(request: &ModelRequest, answer: &'a Answer) -> Vec<(String, &'a str, &'a str)> {
    let id = |at| format!("call_{}_{}_{at}", request.index, request.turn);
    let calls = answer.calls.iter().enumerate();
    calls.map(|(at, (tool, arguments))| (id(at), tool.as_str(), arguments.as_str())).collect()
}

fn halves(text: &str) -> [String; 2] {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first.into(), second.into()]
}

fn message(request: &ModelRequest, answer: &Answer) -> Value {
    let mut content = Vec::new();
    if let Some(thinking) = &answer.thinking {
        let signature = signature(request, usize::MAX, thinking);
        content.push(json!({"type": "thinking", "thinking": thinking, "signature": signature}));
    }
    if !answer.text.is_empty() {
        content.push(json!({"type": "text", "text": answer.text}));
    }
    for (id, name, arguments) in calls(request, answer) {
        let input: Value = serde_json::from_str(arguments).unwrap_or_else(|_| json!({}));
        content.push(json!({"type": "tool_use", "id": id, "name": name, "input": input}));
    }
    let details = answer.refusal.as_ref().map(|(category, explanation)| {
        json!({"type": "refusal", "category": category, "explanation": explanation})
    });
    let stop = if answer.calls.is_empty() { "end_turn" } else { "tool_use" };
    let stop = if details.is_some() { "refusal" } else { stop };
    json!({
        "id": format!("msg_{}", request.index), "type": "message", "role": "assistant",
        "model": request.model, "content": content, "stop_details": details,
        "stop_reason": if answer.cut_off { "max_tokens" } else { stop },
        "usage": usage(request, answer, "input_tokens", "output_tokens"),
    })
}

fn message_events(message: &Value, answer: &Answer) -> Vec<Value> {
    let mut start = message.clone();
    (start["content"], start["stop_reason"]) = (json!([]), Value::Null);
    start["stop_details"] = Value::Null;
    let mut usage = Value::Null;
    if let Some(output) = start["usage"].get_mut("output_tokens") {
        usage = json!({"output_tokens": std::mem::replace(output, json!(1))});
    }
    let mut events =
        vec![json!({"type": "message_start", "message": start}), json!({"type": "ping"})];
    let mut arguments = answer.calls.iter().map(|(_, arguments)| arguments);
    for (index, block) in items(&message["content"]).iter().enumerate() {
        let mut block = block.clone();
        let mut deltas = Vec::new();
        for field in ["thinking", "text", "signature"] {
            let Some(value) = block.get_mut(field) else { continue };
            let text = text_of(&std::mem::replace(value, json!("")));
            let pieces = if field == "signature" { vec![text] } else { halves(&text).into() };
            let kind = format!("{field}_delta");
            deltas.extend(pieces.iter().map(|piece| json!({"type": kind, field: piece})));
        }
        if let Some(input) = block.get_mut("input") {
            *input = json!({});
            let pieces = halves(arguments.next().map_or("", String::as_str));
            deltas.extend(pieces.map(|p| json!({"type": "input_json_delta", "partial_json": p})));
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta =
        json!({"stop_reason": message["stop_reason"], "stop_details": message["stop_details"]});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn completion(request: &ModelRequest, answer: &Answer) -> Value {
    let mut message = json!({"role": "assistant", "content": answer.text});
    if let Some(thinking) = &answer.thinking {
        message["reasoning_content"] = json!(thinking);
    }
    if let Some((_, explanation)) = &answer.refusal {
        message["refusal"] = json!(explanation);
    }
    let mut stop = "stop";
    if !answer.calls.is_empty() {
        stop = "tool_calls";
        let call = |(id, name, arguments)| {
            let function = json!({"name": name, "arguments": arguments});
            json!({"id": id, "type": "function", "function": function})
        };
        message["tool_calls"] = calls(request, answer).into_iter().map(call).collect();
    }
    let stop = if answer.cut_off { "length" } else { stop };
    let mut completion = json!({
        "id": format!("chatcmpl-{}", request.index), "object": "chat.completion", "model": request.model,
        "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        "usage": usage(request, answer, "prompt_tokens", "completion_tokens"),
    });
    add_own_fields(request, &mut completion);
    completion
}

fn completion_chunks(request: &ModelRequest, completion: &Value) -> Vec<Value> {
    let choice = &completion["choices"][0];
    let mut deltas = vec![json!({"role": "assistant"})];
    for field in ["reasoning_content", "content", "refusal"] {
        if let Some(text) = choice["message"][field].as_str() {
            deltas.extend(halves(text).map(|piece| json!({field: piece})));
        }
    }
    for (index, call) in items(&choice["message"]["tool_calls"]).iter().enumerate() {
        let [first, second] = halves(&text_of(&call["function"]["arguments"]));
        let mut start = call.clone();
        (start["index"], start["function"]["arguments"]) = (json!(index), json!(first));
        deltas.push(json!({"tool_calls": [start]}));
        deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": second}}]}));
    }
    let chunk = |delta: &Value, stop: &Value| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": stop}]);
        json!({"id": completion["id"], "object": "chat.completion.chunk", "choices": choices})
    };
    let mut chunks: Vec<_> = deltas.iter().map(|delta| chunk(delta, &Value::Null)).collect();
    chunks.push(chunk(&json!({}), &choice["finish_reason"]));
    if request.body["stream_options"]["include_usage"] == true {
        chunks.push(json!({"id": completion["id"], "choices": [], "usage": completion["usage"]}));
    }
    chunks
}

fn response(request: &ModelRequest, answer: &Answer) -> Value {
    let mut output = Vec::new();
    if let Some(thinking) = &answer.thinking {
        let mut item =
            json!({"type": "reasoning", "id": format!("rs_{}", request.index), "summary": []});
        if items(&request.body["include"]).contains(&json!("reasoning.encrypted_content")) {
            item["encrypted_content"] = json!(signature(request, 0, thinking));
        }
        output.push(item);
    }
    if !answer.text.is_empty() {
        output.push(json!({
            "type": "message", "id": format!("msg_{}", request.index), "role": "assistant",
            "content": [{"type": "output_text", "text": answer.text, "annotations": []}],
        }));
    }
    if let Some((_, explanation)) = &answer.refusal {
        let content = json!([{"type": "refusal", "refusal": explanation}]);
        output.push(json!({"type": "message", "role": "assistant", "content": content}));
    }
    for (id, name, arguments) in calls(request, answer) {
        output.push(json!({
            "type": "function_call", "id": format!("fc_{id}"), "call_id": id,
            "name": name, "arguments": arguments,
        }));
    }
    let mut usage = usage(request, answer, "input_tokens", "output_tokens");
    if let Some(counts) = usage.as_object_mut() {
        let total: u64 = counts.values().filter_map(Value::as_u64).sum();
        counts.insert("total_tokens".into(), total.into());
    }
    json!({
        "id": format!("resp_{}", request.index), "object": "response", "model": request.model,
        "status": if answer.cut_off { "incomplete" } else { "completed" },
        "incomplete_details": answer.cut_off.then(|| json!({"reason": "max_output_tokens"})),
        "error": null, "output": output, "usage": usage,
    })
}

fn response_events(response: &Value) -> Vec<Value> {
    let start = json!({"id": response["id"], "status": "in_progress", "output": []});
    let mut events = vec![json!({"type": "response.created", "response": start})];
    for (index, item) in items(&response["output"]).iter().enumerate() {
        for kind in ["response.output_item.added", "response.output_item.done"] {
            events.push(json!({"type": kind, "output_index": index, "item": item}));
        }
    }
    let kind = format!("response.{}", text_of(&response["status"]));
    events.push(json!({"type": kind, "response": response}));
    events
}
