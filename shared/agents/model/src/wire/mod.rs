//! Each provider's wire format, and the repairs that keep a conversation valid in all of them.

mod chat;
mod messages;
mod responses;

use serde_json::Value;

use crate::conversation::{ProviderTurn, tokens_in};
use crate::endpoint::Endpoint;
use crate::quirks::ServerQuirks;
use crate::{CompletionRequest, Reply, StopReason, TokenUsage, ToolCall, Turn};

/// Replaces blank text, which providers refuse.
const BLANK: &str = "(empty)";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protocol {
    Messages,
    Chat,
    Responses,
}

pub(crate) trait Decoder: Send {
    /// Decodes one event of a stream, and returns whether it was the last.
    fn event(&mut self, event: &Value) -> bool;
    /// Handles the `[DONE]` that ends some streams.
    fn done(&mut self) {}
    /// Decodes a reply that was not streamed.
    fn whole(&mut self, reply: &Value);
    /// Returns `None` if the reply was incomplete.
    fn finish(self: Box<Self>) -> Option<RawReply>;
}

/// A reply as decoded, before any repair.
pub(crate) struct RawReply {
    text: String,
    calls: Vec<ToolCall>,
    /// The turn in the provider's format, to send back in later requests.
    items: Vec<Value>,
    stop: StopReason,
    usage: TokenUsage,
}

impl Protocol {
    pub fn path(self) -> &'static str {
        match self {
            Self::Messages => "messages",
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
        }
    }

    pub fn encode(
        self,
        endpoint: &Endpoint,
        request: &CompletionRequest,
        quirks: ServerQuirks,
    ) -> Value {
        match self {
            Self::Messages => messages::encode(endpoint, request, quirks),
            Self::Chat => chat::encode(endpoint, request, quirks),
            Self::Responses => responses::encode(endpoint, request, quirks),
        }
    }

    pub fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Messages => Box::<messages::MessagesDecoder>::default(),
            Self::Chat => Box::<chat::ChatDecoder>::default(),
            Self::Responses => Box::<responses::ResponsesDecoder>::default(),
        }
    }
}

impl RawReply {
    pub fn empty() -> Self {
        let (stop, usage) = (StopReason::Complete, TokenUsage::default());
        Self { text: String::new(), calls: Vec::new(), items: Vec::new(), stop, usage }
    }

    pub fn into_reply(self, model: &str, request: &CompletionRequest) -> Reply {
        let usage = self.usage_or(request.estimated_tokens());
        let Self { text, mut calls, items, stop, .. } = self;
        let mut sendable = !text.trim().is_empty() || !calls.is_empty();

        // Local servers leave ids out or reuse them, and small models garble names.
        let mut ids = request.conversation.call_ids();
        for call in &mut calls {
            sendable &= sendable_name(call) == call.name;
            let mut number = ids.len();
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                (call.id, sendable) = (format!("call{number:05}"), false);
                number += 1;
            }
        }
        let verbatim = sendable.then(|| ProviderTurn { model: model.into(), items });
        Reply { turn: Turn { text, calls, verbatim }, stop, usage }
    }

    /// Converts without repairs, for a relayed reply that is only recorded.
    pub fn into_record(self, model: &str, estimate: u64) -> Reply {
        let usage = self.usage_or(estimate);
        let Self { text, calls, items, stop, .. } = self;
        let verbatim = Some(ProviderTurn { model: model.into(), items });
        Reply { turn: Turn { text, calls, verbatim }, stop, usage }
    }

    /// The reported usage, with any missing count estimated from the size of the text.
    fn usage_or(&self, estimate: u64) -> TokenUsage {
        let mut usage = self.usage;
        if usage.input == 0 {
            (usage.input, usage.estimated) = (estimate, true);
        }
        let calls = self.calls.iter().map(|call| call.name.len() + call.arguments.len());
        let said = self.text.len() + calls.sum::<usize>();
        if usage.output == 0 && said > 0 {
            let written = self.items.iter().map(|item| item.to_string().len()).sum::<usize>();
            (usage.output, usage.estimated) = (tokens_in(written.max(said)), true);
        }
        usage
    }
}

/// The turn in its provider's format, if this endpoint's model wrote it.
fn verbatim<'a>(turn: &'a Turn, endpoint: &Endpoint) -> Option<&'a [Value]> {
    let verbatim = turn.verbatim.as_ref().filter(|verbatim| verbatim.model == endpoint.name)?;
    Some(&verbatim.items)
}

/// The turn's text, or `None` if it has only tool calls.
fn sendable_text(turn: &Turn) -> Option<&str> {
    (turn.calls.is_empty() || !turn.text.trim().is_empty()).then(|| not_blank(&turn.text))
}

fn not_blank(text: &str) -> &str {
    if text.trim().is_empty() { BLANK } else { text }
}

fn sendable_name(call: &ToolCall) -> &str {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let valid = (1..=64).contains(&call.name.len()) && call.name.chars().all(allowed);
    if valid { &call.name } else { "unknown" }
}

/// Servers parse the arguments of earlier calls, and refuse the request if they can't.
fn sendable_arguments(call: &ToolCall) -> &str {
    if call.parsed_arguments().is_ok_and(|map| !map.is_empty()) { &call.arguments } else { "{}" }
}

/// OpenAI's two APIs differ only in the names of the input and output fields.
fn openai_usage(usage: &Value, input: &str, output: &str) -> TokenUsage {
    let details = &usage[format!("{input}_details")];
    let (input, output) = (count(&usage[input]), count(&usage[output]));
    // Some servers count thinking only in the total.
    let beyond_input = count(&usage["total_tokens"]).saturating_sub(input);
    TokenUsage {
        input,
        cache_read: count(&details["cached_tokens"]),
        cache_write: count(&details["cache_write_tokens"]),
        output: if input > 0 { output.max(beyond_input) } else { output },
        estimated: false,
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Arguments as text, though some servers send them parsed.
fn arguments_text(value: &Value) -> String {
    match value {
        Value::Null | Value::String(_) => string(value).into(),
        parsed => parsed.to_string(),
    }
}

/// Adds a piece to a string that arrives in pieces.
fn append(field: &mut Value, piece: &str) {
    match field {
        Value::String(text) => text.push_str(piece),
        _ => *field = piece.into(),
    }
}
