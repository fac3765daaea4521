//! The rules by which providers refuse a request.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::seen::{ModelRequest, Protocol, RequestMessage, list, words};

const MAX_CACHE_MARKS: usize = 4;

pub(super) fn request(seen: &ModelRequest) -> Result<(), String> {
    require(!seen.model.is_empty(), "the body must be JSON that names a model")?;
    require(
        matches!(seen.messages.first(), Some(RequestMessage::User(_))),
        "the first message must be the user's",
    )?;
    require(
        !matches!(seen.messages.last(), Some(RequestMessage::Assistant { .. })),
        "the conversation must not end with the assistant",
    )?;
    require(seen.body.get("tools").is_none() || !seen.tools.is_empty(), "tools is empty")?;
    calls_and_results(&seen.messages)?;
    match seen.protocol {
        Protocol::Messages => messages(seen),
        Protocol::Chat => chat(seen),
        Protocol::Responses => responses(seen),
    }
}

fn require(holds: bool, cause: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(cause.into()) }
}

fn calls_and_results(messages: &[RequestMessage]) -> Result<(), String> {
    const UNANSWERED: &str = "each tool call must be followed at once by its result";
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let (mut used, mut open) = (HashSet::new(), HashSet::new());
    for said in messages {
        match said {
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

fn messages(seen: &ModelRequest) -> Result<(), String> {
    require(seen.headers.contains_key("anthropic-version"), "anthropic-version is required")?;
    require(seen.body["max_tokens"].is_u64(), "max_tokens is required")?;
    let messages = list(&seen.body["messages"]);
    let blocks = messages.iter().flat_map(|message| list(&message["content"]));
    let (mut marks, mut results) = (0, 0);
    for block in blocks.chain(list(&seen.body["system"])).chain(list(&seen.body["tools"])) {
        marks += usize::from(block.get("cache_control").is_some());
        let blank = block["type"] == "text" && words(&block["text"]).trim().is_empty();
        require(!blank, "text content blocks must contain non-whitespace text")?;
    }
    require(marks <= MAX_CACHE_MARKS, "too many blocks with cache_control")?;
    for (at, message) in messages.iter().enumerate() {
        let of_type = |kind| list(&message["content"]).iter().filter(move |b| b["type"] == kind);
        require(of_type("tool_result").count() == results, "results must share the next message")?;
        results = of_type("tool_use").count();
        for block in of_type("thinking") {
            require(
                block["signature"] == signature(seen, at, &words(&block["thinking"])),
                "a thinking block was altered, or is bound to a different conversation",
            )?;
        }
    }
    Ok(())
}

/// Binds thinking to everything before it, cache marks aside.
pub(super) fn signature(seen: &ModelRequest, earlier_messages: usize, thinking: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (&seen.model, &seen.system, &seen.tools, thinking).hash(&mut hasher);
    for message in list(&seen.body["messages"]).iter().take(earlier_messages) {
        message["content"].as_str().hash(&mut hasher);
        let fields = list(&message["content"]).iter().filter_map(Value::as_object).flatten();
        fields.filter(|(name, _)| *name != "cache_control").for_each(|f| f.hash(&mut hasher));
    }
    format!("signed-{:x}", hasher.finish())
}

fn chat(seen: &ModelRequest) -> Result<(), String> {
    let no_calls = Value::Array(Vec::new());
    let empty = list(&seen.body["messages"]).iter().any(|m| m["tool_calls"] == no_calls);
    require(!empty, "tool_calls is an empty array")
}

fn responses(seen: &ModelRequest) -> Result<(), String> {
    let items = list(&seen.body["input"]);
    for (at, item) in items.iter().enumerate().filter(|(_, item)| item["type"] == "reasoning") {
        require(item["encrypted_content"].is_string(), "a reasoning item was not stored")?;
        let next = items.get(at + 1).unwrap_or(&Value::Null);
        let followed = next["role"] == "assistant" || next["type"] == "function_call";
        require(followed, "a reasoning item lacks its required following item")?;
    }
    Ok(())
}
