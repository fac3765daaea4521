//! Each provider's wire format, and the repairs that keep a conversation valid in all of them.

mod chat;
mod messages;
mod responses;
pub(crate) mod thinking;

use serde_json::{Value, json};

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
#[derive(Default)]
pub(crate) struct RawReply {
    text: String,
    calls: Vec<ToolCall>,
    /// The turn in the provider's format, to send back in later requests.
    items: Vec<Value>,
    stop: StopReason,
    usage: TokenUsage,
    /// Set if the model declined. It holds the reason, which may be empty.
    refusal: Option<String>,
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
    /// `restarts_thinking` says that the request left out all earlier thinking.
    pub fn into_reply(
        self,
        endpoint: &Endpoint,
        request: &CompletionRequest,
        restarts_thinking: bool,
    ) -> Reply {
        let usage = self.usage_or(request.estimated_tokens());
        let thinking_tokens = self.thinking_tokens(usage);
        let Self { text, mut calls, items, stop, refusal, .. } = self;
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
        let model = endpoint.author.clone();
        let verbatim = (!items.is_empty() && stop != StopReason::Refused).then_some(ProviderTurn {
            model,
            items,
            thinking_tokens,
            is_stale: false,
            restarts_thinking,
        });
        let mut turn = Turn { text, calls, verbatim };
        if !sendable {
            turn.mark_edited();
        }
        let refusal = refusal.map(|reason| match endpoint.quote(&reason) {
            reason if reason.is_empty() => format!("{} declined, with no reason.", endpoint.name),
            reason => format!("{} declined: {reason}.", endpoint.name),
        });
        Reply { turn, stop, usage, refusal }
    }

    /// Converts without repairs, for a relayed reply that is only recorded.
    pub fn into_record(self, model: &str, estimate: u64) -> Reply {
        let usage = self.usage_or(estimate);
        let Self { text, calls, items, stop, .. } = self;
        let verbatim = Some(ProviderTurn { model: model.into(), items, ..ProviderTurn::default() });
        Reply { turn: Turn { text, calls, verbatim }, stop, usage, refusal: None }
    }

    /// Thinking is often shown only in part, so it is measured as the output that is not visible.
    /// What goes back cannot hold more tokens than it has bytes.
    fn thinking_tokens(&self, usage: TokenUsage) -> u64 {
        let thinking = self.items.iter().filter(|item| thinking::is_in(item));
        let bytes: usize = thinking.map(|item| item.to_string().len()).sum();
        usage.output.saturating_sub(tokens_in(self.visible_bytes())).min(bytes as u64)
    }

    fn visible_bytes(&self) -> usize {
        let calls = self.calls.iter().map(|call| call.name.len() + call.arguments.len());
        self.text.len() + calls.sum::<usize>()
    }

    /// The reported usage, with any missing count estimated from the size of the text.
    fn usage_or(&self, estimate: u64) -> TokenUsage {
        let mut usage = self.usage;
        if usage.input == 0 {
            (usage.input, usage.estimated) = (estimate, true);
        }
        let said = self.visible_bytes();
        if usage.output == 0 && said > 0 {
            let written = self.items.iter().map(|item| item.to_string().len()).sum::<usize>();
            (usage.output, usage.estimated) = (tokens_in(written.max(said)), true);
        }
        usage
    }
}

/// Whether a stream's event comes before anything that the model writes.
pub(crate) fn is_preamble(event: &Value) -> bool {
    const TYPES: &str = "message_start ping response.created response.queued response.in_progress";
    let Some(choices) = event["choices"].as_array() else {
        return hedgerow_formats::in_list(TYPES, string(&event["type"]));
    };
    let mut fields = choices.iter().filter_map(|choice| choice["delta"].as_object()).flatten();
    fields.all(|(name, value)| name == "role" || value.is_null() || *value == "")
}

fn mark_for_cache(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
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
    // Servers and gateways each have their own names for these.
    let first_of = |names: &[&str]| {
        let counts = names.iter().flat_map(|name| [&details[name], &usage[name]]);
        counts.map(count).find(|tokens| *tokens > 0).unwrap_or_default()
    };
    TokenUsage {
        input,
        cache_read: first_of(&[
            "cached_tokens",
            "prompt_cache_hit_tokens",
            "cache_read_input_tokens",
        ]),
        cache_write: first_of(&["cache_write_tokens", "cache_creation_input_tokens"]),
        output: if input > 0 { output.max(beyond_input) } else { output },
        estimated: false,
        billed_micro_usd: billed_micro_usd(usage),
    }
}

/// With the customer's own provider key, OpenRouter's `cost` is only its fee.
fn billed_micro_usd(usage: &Value) -> Option<u64> {
    let mut dollars = usage["cost"].as_f64()?;
    if usage["is_byok"] == true {
        dollars += usage["cost_details"]["upstream_inference_cost"].as_f64()?;
    }
    (dollars >= 0.0).then(|| (dollars * 1e6).round() as u64)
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
