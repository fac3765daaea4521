//! A model's thinking: how each format carries it, and which of it goes back in a request.

use serde_json::Value;

use super::{list, string};
use crate::conversation::ProviderTurn;
use crate::endpoint::Endpoint;
use crate::quirks::ServerQuirks;
use crate::{Conversation, Message, Turn};

/// The fields of a Chat Completions message that hold thinking.
pub(super) const CHAT_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_details"];

/// Each message, and for a turn that can go back in its provider's format, its items.
pub(super) fn with_items<'a>(
    conversation: &'a Conversation,
    endpoint: &'a Endpoint,
    quirks: ServerQuirks,
) -> impl Iterator<Item = (&'a Message, Option<&'a [Value]>)> {
    let messages = conversation.messages();
    let restarts = |message| provider_turn(message).is_some_and(|turn| turn.restarts_thinking);
    let first = match quirks.drops_thinking {
        true => messages.len(),
        false => messages.iter().rposition(restarts).unwrap_or(0),
    };
    messages.iter().enumerate().map(move |(at, message)| {
        let turn = provider_turn(message).filter(|turn| {
            at >= first
                && turn.model == endpoint.author
                && (!turn.is_stale || quirks.wants_thinking)
        });
        (message, turn.map(|turn| turn.items.as_slice()))
    })
}

fn provider_turn(message: &Message) -> Option<&ProviderTurn> {
    match message {
        Message::Assistant(Turn { verbatim, .. }) => verbatim.as_ref(),
        _ => None,
    }
}

pub(super) fn is_in(item: &Value) -> bool {
    matches!(string(&item["type"]), "thinking" | "redacted_thinking" | "reasoning")
        || CHAT_FIELDS.iter().any(|field| !item[field].is_null())
}

/// Claude signs its thinking together with everything before it, through a gateway too.
pub(crate) fn is_tied_to_history(item: &Value) -> bool {
    let is_claudes = |detail: &Value| string(&detail["format"]).starts_with("anthropic");
    matches!(string(&item["type"]), "thinking" | "redacted_thinking")
        || list(&item["reasoning_details"]).iter().any(is_claudes)
}

pub(crate) fn text_in(item: &Value) -> Option<&str> {
    let texts = ["thinking", "reasoning_content", "reasoning"].map(|field| string(&item[field]));
    texts.into_iter().find(|text| !text.trim().is_empty())
}

/// A Chat Completions message is always written anew, and only its thinking is copied.
pub(crate) fn survives_edits(turn: &ProviderTurn) -> bool {
    turn.model.split_once('/').is_some_and(|(provider, _)| provider.eq_ignore_ascii_case("openai"))
}
