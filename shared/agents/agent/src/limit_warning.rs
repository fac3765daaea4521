//! Tells the model that a limit is near, while it can still finish.

use hedgerow_model::{Conversation, Message};

const OPENING: &str = "A limit is near: ";
/// A warning is repeated once this many messages have followed it.
const REPEAT_AFTER: usize = 30;

/// The limit that an agent is about to reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NearLimit {
    Turns { left: u32 },
    Budget,
}

impl NearLimit {
    /// A warning is given with this many turns left.
    pub const TURNS_LEFT: [u32; 2] = [10, 3];

    /// The warning, unless the model was given it recently.
    pub(crate) fn warning(self, conversation: &Conversation) -> Option<Message> {
        let what = match self {
            Self::Turns { left } => format!("you have {left} turns left, including this one"),
            Self::Budget => "the task's budget is nearly spent".to_owned(),
        };
        let warning = Message::User(format!(
            "{OPENING}{what}. Do what remains in as few turns as you can. Never claim work that \
             is not done."
        ));
        let mut recent = conversation.messages().iter().rev().take(REPEAT_AFTER);
        (!recent.any(|message| *message == warning)).then_some(warning)
    }
}

pub(crate) fn is_limit_warning(message: &Message) -> bool {
    matches!(message, Message::User(text) if text.starts_with(OPENING))
}
