//! Shortens a conversation without calling a model, so the same conversation always gives the same
//! result.
//!
//! The latest turns stay whole, with the thinking that their provider wants back. Older ones become
//! notes. User messages contain the task and the feedback, so they are never cut.

use hedgerow_model::{Conversation, Message};
use serde_json::Value;

use crate::notes::AgentNotes;

const MAX_NOTES_BYTES: usize = 48 << 10;
/// The least that is kept of the last turn's text, and of each of its arguments and results.
const MIN_TEXT_BYTES: usize = 160;
const CUT: &str = "\n[… removed to save room; ask again, for less, if you need it …]\n";

/// Whether compaction may shorten the last turn, whose results the model has not seen yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastTurn {
    Keep,
    Shorten,
}

/// Halves the text from the model and the tools, oldest first. Each compaction invalidates the
/// provider's prompt cache, so it removes a lot at once. Returns `None` if too little can be removed.
pub(crate) fn halve(conversation: &Conversation, latest: LastTurn) -> Option<Conversation> {
    let before = conversation.messages();
    let last_turn = before.iter().rposition(is_turn)?;
    let target = size(before) / 2;
    // The thinking that is no longer sent may be all that has to go.
    let mut old = Conversation::rewritten(before.to_vec()).messages().to_vec();
    let mut last = old.split_off(last_turn);
    let room_for_old = match latest {
        LastTurn::Keep => size(&before[..last_turn]) / 2,
        LastTurn::Shorten => target.saturating_sub(size(&last).min(target / 2)),
    };
    if size(&old) > room_for_old {
        old = with_notes(old, room_for_old);
    }
    let room_for_last = target.saturating_sub(size(&old));
    if latest == LastTurn::Shorten && size(&last) > room_for_last {
        shorten_turn(&mut last, room_for_last);
    }
    old.append(&mut last);

    let least_saving = match latest {
        LastTurn::Keep => before.iter().map(Message::bytes).sum::<usize>() / 10,
        LastTurn::Shorten => 0,
    };
    (size(&old) + least_saving < size(before)).then(|| old.into())
}

fn is_turn(message: &Message) -> bool {
    matches!(message, Message::Assistant(_))
}

/// The bytes that compaction can remove.
fn size(messages: &[Message]) -> usize {
    let is_removable =
        |it: &&Message| !matches!(it, Message::User(_)) || AgentNotes::parse(it).is_some();
    messages.iter().filter(is_removable).map(Message::bytes).sum()
}

/// Keeps the latest turns that fit beside the notes on the others.
fn with_notes(mut messages: Vec<Message>, room: usize) -> Vec<Message> {
    let room_for_notes = (room / 2).min(MAX_NOTES_BYTES);
    let fits =
        |at: &usize| is_turn(&messages[*at]) && size(&messages[*at..]) <= room - room_for_notes;
    let whole = messages.split_off((0..messages.len()).find(fits).unwrap_or(messages.len()));

    let (mut kept, mut notes) = (Vec::new(), None);
    for (at, message) in messages.iter().enumerate() {
        match (message, AgentNotes::parse(message)) {
            (_, Some(earlier)) => notes = Some(earlier),
            (Message::User(text), _) => {
                notes.iter_mut().for_each(|notes| notes.add_message(text));
                kept.push(message.clone());
            }
            (Message::Assistant(turn), _) => {
                notes.get_or_insert_default().add_turn(turn, &messages[at + 1..]);
            }
            (Message::Result(_), _) => {}
        }
    }
    kept.extend(notes.map(|notes| notes.into_message(room - size(&whole))));
    kept.extend(whole);
    kept
}

/// `messages` is one turn, and what follows it.
fn shorten_turn(messages: &mut [Message], room: usize) {
    let share = (room / messages.len()).max(MIN_TEXT_BYTES);
    let before = size(messages);
    messages.iter_mut().for_each(|message| shorten(message, share));
    // Providers check the thinking, so it is dropped only if little else could be.
    let Some(Message::Assistant(turn)) = messages.first() else { return };
    let mut bare = turn.clone();
    bare.drop_thinking();
    let bare = Message::Assistant(bare);
    if messages[0].bytes() - bare.bytes() > before / 4 * 3 {
        messages[0] = bare;
    }
}

fn shorten(message: &mut Message, keep: usize) {
    match message {
        Message::User(_) => {}
        Message::Result(result) => _ = cut_middle(&mut result.text, keep),
        Message::Assistant(turn) => {
            let mut is_edited = cut_middle(&mut turn.text, keep);
            for call in turn.calls.iter_mut().filter(|call| call.arguments.len() > keep) {
                let mut arguments = call.parsed_arguments().unwrap_or_default();
                for value in arguments.values_mut() {
                    if let Value::String(text) = value {
                        cut_middle(text, keep);
                    }
                }
                let shorter = Value::Object(arguments).to_string();
                if shorter.len() < call.arguments.len() {
                    (call.arguments, is_edited) = (shorter, true);
                }
            }
            if is_edited {
                turn.mark_edited();
            }
        }
    }
}

/// Returns whether it cut anything.
fn cut_middle(text: &mut String, keep: usize) -> bool {
    let is_long = text.len() > keep + CUT.len();
    if is_long {
        let start = text.floor_char_boundary(keep / 2);
        let end = text.ceil_char_boundary(text.len() - keep / 2);
        text.replace_range(start..end, CUT);
    }
    is_long
}
