//! OpenAI Chat Completions, and the many servers that follow it.

use serde_json::{Map, Value, json};

use super::{
    Decoder, RawReply, append, arguments_text, list, mark_for_cache, not_blank, openai_usage,
    sendable_arguments, sendable_name, sendable_text, string, thinking,
};
use crate::endpoint::Endpoint;
use crate::quirks::ServerQuirks;
use crate::{CompletionRequest, Message, StopReason, ToolCall, Turn};

/// Gemini accepts this for a call that it did not make itself.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
const NO_THINKING: &str = "(not kept)";

pub(super) fn encode(
    endpoint: &Endpoint,
    request: &CompletionRequest,
    quirks: ServerQuirks,
) -> Value {
    let mut messages = Vec::new();
    if !request.system.trim().is_empty() {
        messages.push(json!({"role": "system", "content": request.system}));
    }
    for (message, items) in thinking::with_items(request.conversation, endpoint, quirks) {
        match message {
            Message::User(text) => match messages.last_mut() {
                // Some chat templates insist that the roles alternate.
                Some(last) if last["role"] == "user" => {
                    append(&mut last["content"], &format!("\n\n{text}"));
                }
                _ => messages.push(json!({"role": "user", "content": not_blank(text)})),
            },
            Message::Assistant(turn) => {
                let original = items.and_then(<[Value]>::first).unwrap_or(&Value::Null);
                messages.push(with_thinking(assistant(turn), original, quirks));
            }
            Message::Result(result) => messages.push(json!({
                "role": "tool", "tool_call_id": result.call_id, "content": not_blank(&result.text),
            })),
        }
    }
    if quirks.cache_marks {
        add_cache_marks(&mut messages);
    }
    let mut body = json!({
        "model": endpoint.model, "messages": messages, "stream": true,
        quirks.limit_field: quirks.reply_tokens(),
    });
    if quirks.stream_options {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(effort) = quirks.effort {
        body["reasoning_effort"] = json!(effort);
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| json!({"type": "function", "function": tool}));
        body["tools"] = tools.collect();
    }
    body
}

/// Marks the system prompt, and the ends of this request and of the one before, as in Messages.
fn add_cache_marks(messages: &mut [Value]) {
    let last_turn = messages.iter().rposition(|message| message["role"] == "assistant");
    let ends = [last_turn.unwrap_or(0), messages.len()];
    for (at, message) in messages.iter_mut().enumerate() {
        let is_marked = message["role"] == "system" || ends.contains(&(at + 1));
        if is_marked && message["role"] != "assistant" {
            message["content"] = json!([{"type": "text", "text": message["content"]}]);
            mark_for_cache(&mut message["content"][0]);
        }
    }
}

/// Copies the thinking and signatures that the model sent with this message. Where there are none,
/// a server that insists on them gets placeholders.
fn with_thinking(mut message: Value, original: &Value, quirks: ServerQuirks) -> Value {
    for field in thinking::CHAT_FIELDS.into_iter().filter(|field| !original[field].is_null()) {
        message[field] = original[field].clone();
    }
    if quirks.wants_thinking && string(&original["reasoning_content"]).is_empty() {
        message["reasoning_content"] = json!(NO_THINKING);
    }
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
    for (at, call) in calls.into_iter().flatten().enumerate() {
        match &original["tool_calls"][at]["extra_content"] {
            Value::Null if at == 0 && quirks.wants_signatures => {
                call["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
            }
            Value::Null => {}
            extra => call["extra_content"] = extra.clone(),
        }
    }
    message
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
    refusal: String,
    thinking: Map<String, Value>,
    calls: Vec<PartialCall>,
    usage: Value,
    finish_reason: Option<String>,
    /// A gateway passed on Claude's refusal.
    is_declined: bool,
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
        self.refusal.push_str(string(&message["refusal"]));
        for field in thinking::CHAT_FIELDS.into_iter().filter(|field| !message[field].is_null()) {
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
        self.is_declined |= choice["native_finish_reason"] == "refusal";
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
        self.is_declined = choice["native_finish_reason"] == "refusal";
        self.usage = reply["usage"].clone();
        self.finish_reason =
            reply["choices"].is_array().then(|| string(&choice["finish_reason"]).into());
    }

    fn finish(self: Box<Self>) -> Option<RawReply> {
        let refusal = (self.is_declined || !self.refusal.is_empty()).then_some(self.refusal);
        let stop = match self.finish_reason?.as_str() {
            _ if refusal.is_some() => StopReason::Refused,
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
        let Turn { text, calls, .. } = turn;
        Some(RawReply { text, calls, items: vec![message], stop, usage, refusal })
    }
}
