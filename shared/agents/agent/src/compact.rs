//! Shortens a conversation without calling a model.
//!
//! User messages contain the task and the feedback, so they are never cut. Every tool call that is
//! kept keeps its result.

use hedgerow_model::{Conversation, Message};
use serde_json::Value;

/// How many bytes of an old result, argument or reply are kept.
const OLD_TEXT_BYTES: usize = 160;
const CUT: &str = "\n[… removed to save room; ask again, for less, if you need it …]\n";
const DROPPED: &str = "[Your earliest turns were removed to save room. Their edits stand.]";

/// Whether compaction may shorten the last turn, whose results the model has not seen yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastTurn {
    Keep,
    Shorten,
}

/// Halves the text from the model and the tools, oldest first. Each compaction invalidates the
/// provider's prompt cache, so it removes a lot at once. Returns `None` if nothing can be removed.
pub(crate) fn halve(conversation: &Conversation, latest: LastTurn) -> Option<Conversation> {
    let mut old = conversation.messages().to_vec();
    let mut last = old.split_off(old.iter().rposition(is_turn)?);
    let before = size(&old) + size(&last);
    let target = before / 2;
    let room_for_old = match latest {
        LastTurn::Keep => size(&old) / 2,
        LastTurn::Shorten => target.saturating_sub(size(&last).min(target / 2)),
    };

    let mut excess = size(&old).saturating_sub(room_for_old);
    for message in &mut old {
        if excess > 0 {
            excess = excess.saturating_sub(shorten(message, OLD_TEXT_BYTES));
        }
    }
    while size(&old) > room_for_old && drop_first_turn(&mut old) {}

    let room_for_last = target.saturating_sub(size(&old));
    if latest == LastTurn::Shorten && size(&last) > room_for_last {
        let share = (room_for_last / last.len()).max(OLD_TEXT_BYTES);
        for message in &mut last {
            shorten(message, share);
        }
    }
    old.append(&mut last);
    (size(&old) < before).then(|| Conversation::rewritten(old))
}

fn is_turn(message: &Message) -> bool {
    matches!(message, Message::Assistant(_))
}

fn size(messages: &[Message]) -> usize {
    messages.iter().filter(|m| !matches!(m, Message::User(_))).map(Message::bytes).sum()
}

fn drop_first_turn(messages: &mut Vec<Message>) -> bool {
    let Some(start) = messages.iter().position(is_turn) else { return false };
    let results = messages[start + 1..].iter().take_while(|m| matches!(m, Message::Result(_)));
    let end = start + results.count();
    let note = Message::User(DROPPED.into());
    let note = (!messages[..start].contains(&note)).then_some(note);
    messages.splice(start..=end, note);
    true
}

/// Returns the bytes saved.
fn shorten(message: &mut Message, keep: usize) -> usize {
    let before = message.bytes();
    match message {
        Message::User(_) => {}
        Message::Result(result) => cut_middle(&mut result.text, keep),
        Message::Assistant(turn) => {
            cut_middle(&mut turn.text, keep);
            for call in turn.calls.iter_mut().filter(|call| call.arguments.len() > keep) {
                let mut arguments = call.parsed_arguments().unwrap_or_default();
                for value in arguments.values_mut() {
                    if let Value::String(text) = value {
                        cut_middle(text, keep);
                    }
                }
                call.arguments = Value::Object(arguments).to_string();
            }
        }
    }
    before.saturating_sub(message.bytes())
}

fn cut_middle(text: &mut String, keep: usize) {
    if text.len() > keep + CUT.len() {
        let start = text.floor_char_boundary(keep / 2);
        let end = text.ceil_char_boundary(text.len() - keep / 2);
        text.replace_range(start..end, CUT);
    }
}
