//! OpenAI Chat Completions, and the many servers that follow it.

use serde_json::{Map, Value, json};

use super::{
    Decoder, RawReply, append, arguments_text, list, not_blank, openai_usage, sendable_arguments,
    sendable_name, sendable_text, string, verbatim,
};
use crate::endpoint::Endpoint;
use crate::quirks::ServerQuirks;
use crate::{CompletionRequest, Message, StopReason, ToolCall, Turn};

/// The fields in which servers return thinking that must be sent back to them.
const THINKING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_details"];

pub(super) fn encode(
    endpoint: &Endpoint,
    request: &CompletionRequest,
    quirks: ServerQuirks,
) -> Value {
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    for message in request.conversation.messages() {
        match message {
            Message::User(text) => match messages.last_mut() {
                // Some chat templates insist that the roles alternate.
                Some(last) if last["role"] == "user" => {
                    append(&mut last["content"], &format!("\n\n{text}"));
                }
                _ => messages.push(json!({"role": "user", "content": not_blank(text)})),
            },
            Message::Assistant(turn) => match verbatim(turn, endpoint) {
                Some(items) => messages.extend_from_slice(items),
                None => messages.push(assistant(turn)),
            },
            Message::Result(result) => messages.push(json!({
                "role": "tool", "tool_call_id": result.call_id, "content": not_blank(&result.text),
            })),
        }
    }
    let mut body = json!({
        "model": endpoint.model, "messages": messages, "stream": true,
        quirks.limit_field: quirks.output_tokens,
    });
    if quirks.stream_options {
        body["stream_options"] = json!({"include_usage": true});
    }
    if quirks.reasoning_off {
        body["reasoning_effort"] = json!("none");
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| json!({"type": "function", "function": tool}));
        body["tools"] = tools.collect();
    }
    body
}

fn assistant(turn: &Turn) -> Value {
    let mut message = json!({"role": "assistant", "content": sendable_text(turn)});
    if !turn.calls.is_empty() {
        let calls = turn.calls.iter().map(|call| {
            let function =
                json!({"name": sendable_name(call), "arguments": sendable_arguments(call)});
            json!({"id": call.id, "type": "function", "function": function})
        });
        message["tool_calls"] = calls.collect();
    }
    message
}

#[derive(Default)]
pub(super) struct ChatDecoder {
    text: String,
    thinking: Map<String, Value>,
    calls: Vec<PartialCall>,
    usage: Value,
    finish_reason: Option<String>,
}

#[derive(Default)]
struct PartialCall {
    index: u64,
    call: ToolCall,
    /// Gemini's thought signature.
    extra_content: Option<Value>,
}

impl ChatDecoder {
    fn add_words(&mut self, message: &Value) {
        self.text.push_str(string(&message["content"]));
        self.text.extend(list(&message["content"]).iter().map(|part| string(&part["text"])));
        self.text.push_str(string(&message["refusal"]));
        for field in THINKING_FIELDS.into_iter().filter(|field| !message[field].is_null()) {
            match (self.thinking.entry(field).or_insert(Value::Null), &message[field]) {
                (so_far, Value::String(piece)) => append(so_far, piece),
                (Value::Array(so_far), Value::Array(more)) => {
                    more.iter().for_each(|piece| add_detail(so_far, piece));
                }
                (so_far, first) => *so_far = first.clone(),
            }
        }
    }

    fn add_to_call(&mut self, index: u64, piece: &Value) {
        let (id, name) = (string(&piece["id"]), string(&piece["function"]["name"]));
        // Some servers give every call the same index, or none; a name under a new id tells
        // those apart.
        let continued =
            self.calls.iter().rposition(|partial| partial.index == index).filter(|&at| {
                let call = &self.calls[at].call;
                name.is_empty() || id.is_empty() || call.name.is_empty() || call.id == id
            });
        let at = continued.unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let PartialCall { call, extra_content, .. } = &mut self.calls[at];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        call.arguments += &arguments_text(&piece["function"]["arguments"]);
        if let Some(extra) = piece.get("extra_content") {
            *extra_content = Some(extra.clone());
        }
    }
}

/// OpenRouter streams a thinking block in pieces, with the signature last, but accepts it back only
/// as one block. Encrypted blocks arrive in one piece.
fn add_detail(details: &mut Vec<Value>, piece: &Value) {
    let is_continued = |last: &&mut Value| {
        matches!(string(&piece["type"]), "reasoning.text" | "reasoning.summary")
            && (&last["type"], &last["index"]) == (&piece["type"], &piece["index"])
            && string(&last["signature"]).is_empty()
    };
    let Some(last) = details.last_mut().filter(is_continued) else {
        details.push(piece.clone());
        return;
    };
    for (field, value) in piece.as_object().into_iter().flatten() {
        match field.as_str() {
            "text" | "summary" => append(&mut last[field], string(value)),
            _ if !value.is_null() => last[field] = value.clone(),
            _ => {}
        }
    }
}

impl Decoder for ChatDecoder {
    fn event(&mut self, chunk: &Value) -> bool {
        let choice = &chunk["choices"][0];
        self.add_words(&choice["delta"]);
        for (position, piece) in (0..).zip(list(&choice["delta"]["tool_calls"])) {
            self.add_to_call(piece["index"].as_u64().unwrap_or(position), piece);
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|r| !r.is_empty()) {
            self.finish_reason = Some(reason.into());
        }
        if chunk["usage"].is_object() {
            self.usage = chunk["usage"].clone();
        }
        false
    }

    fn done(&mut self) {
        self.finish_reason.get_or_insert_default();
    }

    fn whole(&mut self, reply: &Value) {
        let choice = &reply["choices"][0];
        self.add_words(&choice["message"]);
        for (index, call) in (0..).zip(list(&choice["message"]["tool_calls"])) {
            self.add_to_call(index, call);
        }
        self.usage = reply["usage"].clone();
        self.finish_reason =
            reply["choices"].is_array().then(|| string(&choice["finish_reason"]).into());
    }

    fn finish(self: Box<Self>) -> Option<RawReply> {
        let stop = match self.finish_reason?.as_str() {
            "length" | "model_length" | "error" => StopReason::CutOff,
            "content_filter" => StopReason::Refused,
            _ => StopReason::Complete,
        };
        let (calls, extras): (_, Vec<_>) =
            self.calls.into_iter().map(|partial| (partial.call, partial.extra_content)).unzip();
        let turn = Turn { text: self.text, calls, verbatim: None };
        let mut message = assistant(&turn);
        for (field, thinking) in self.thinking {
            message[field] = thinking;
        }
        for (at, extra) in extras.into_iter().enumerate() {
            if let Some(extra) = extra {
                message["tool_calls"][at]["extra_content"] = extra;
            }
        }
        let usage = openai_usage(&self.usage, "prompt_tokens", "completion_tokens");
        Some(RawReply { text: turn.text, calls: turn.calls, items: vec![message], stop, usage })
    }
}
