//! The rules by which providers refuse a request.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::request::{ModelRequest, Protocol, RequestMessage, text_of};
use crate::forge::items;

const MAX_CACHE_MARKS: usize = 4;

pub(super) fn check(request: &ModelRequest) -> Result<(), String> {
    require(!request.model.is_empty(), "the body must be JSON that names a model")?;
    require(
        matches!(request.messages.first(), Some(RequestMessage::User(_))),
        "the first message must be the user's",
    )?;
    require(
        !matches!(request.messages.last(), Some(RequestMessage::Assistant { .. })),
        "the conversation must not end with the assistant",
    )?;
    require(request.body.get("tools").is_none() || !request.tools.is_empty(), "tools is empty")?;
    calls_and_results(&request.messages)?;
    match request.protocol {
        Protocol::Messages => messages(request),
        Protocol::Chat => chat(request),
        Protocol::Responses => responses(request),
    }
}

fn require(condition: bool, cause: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(cause.into()) }
}

fn calls_and_results(messages: &[RequestMessage]) -> Result<(), String> {
    const UNANSWERED: &str = "each tool call must be followed at once by its result";
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let (mut used, mut open) = (HashSet::new(), HashSet::new());
    for message in messages {
        match message {
            RequestMessage::Result { id, .. } => {
                require(open.remove(id), "a tool result has no call")?
            }
            RequestMessage::User(_) => require(open.is_empty(), UNANSWERED)?,
            RequestMessage::Assistant { text, calls } => {
                require(open.is_empty(), UNANSWERED)?;
                require(!text.is_empty() || !calls.is_empty(), "an assistant turn is empty")?;
                for call in calls {
                    require(is_name(&call.id) && is_name(&call.name), "bad call id or tool name")?;
                    require(used.insert(&call.id), "tool call ids must be unique")?;
                    require(call.arguments.is_object(), "arguments must be a JSON object")?;
                    open.insert(&call.id);
                }
            }
        }
    }
    require(open.is_empty(), UNANSWERED)
}

fn messages(request: &ModelRequest) -> Result<(), String> {
    require(request.headers.contains_key("anthropic-version"), "anthropic-version is required")?;
    require(request.body["max_tokens"].is_u64(), "max_tokens is required")?;
    let messages = items(&request.body["messages"]);
    let blocks = messages.iter().flat_map(|message| items(&message["content"]));
    let (mut marks, mut results) = (0, 0);
    for block in blocks.chain(items(&request.body["system"])).chain(items(&request.body["tools"])) {
        marks += usize::from(block.get("cache_control").is_some());
        let blank = block["type"] == "text" && text_of(&block["text"]).trim().is_empty();
        require(!blank, "text content blocks must contain non-whitespace text")?;
    }
    require(marks <= MAX_CACHE_MARKS, "too many blocks with cache_control")?;
    for (at, message) in messages.iter().enumerate() {
        let of_type = |kind| items(&message["content"]).iter().filter(move |b| b["type"] == kind);
        require(of_type("tool_result").count() == results, "results must share the next message")?;
        results = of_type("tool_use").count();
        for block in of_type("thinking") {
            require(
                block["signature"] == signature(request, at, &text_of(&block["thinking"])),
                "a thinking block was altered, or is bound to a different conversation",
            )?;
        }
    }
    Ok(())
}

/// Signs a thinking block together with everything before it, except `cache_control` fields.
pub(super) fn signature(request: &ModelRequest, earlier_messages: usize, thinking: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (&request.model, &request.system, &request.tools, thinking).hash(&mut hasher);
    for message in items(&request.body["messages"]).iter().take(earlier_messages) {
        message["content"].as_str().hash(&mut hasher);
        let fields = items(&message["content"]).iter().filter_map(Value::as_object).flatten();
        fields.filter(|(name, _)| *name != "cache_control").for_each(|f| f.hash(&mut hasher));
    }
    format!("signed-{:x}", hasher.finish())
}

fn chat(request: &ModelRequest) -> Result<(), String> {
    let no_calls = Value::Array(Vec::new());
    let empty = items(&request.body["messages"]).iter().any(|m| m["tool_calls"] == no_calls);
    let parts = items(&request.body["messages"]).iter().flat_map(|it| items(&it["content"]));
    let marks = parts.filter(|part| part.get("cache_control").is_some()).count();
    require(marks <= MAX_CACHE_MARKS, "too many blocks with cache_control")?;
    require(!empty, "tool_calls is an empty array")
}

fn responses(request: &ModelRequest) -> Result<(), String> {
    let input = items(&request.body["input"]);
    for (at, item) in input.iter().enumerate().filter(|(_, item)| item["type"] == "reasoning") {
        require(item["encrypted_content"].is_string(), "a reasoning item was not stored")?;
        let next = input.get(at + 1).unwrap_or(&Value::Null);
        let followed = next["role"] == "assistant" || next["type"] == "function_call";
        require(followed, "a reasoning item lacks its required following item")?;
    }
    Ok(())
}
