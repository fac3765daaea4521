//! The messages to and from an external agent, kept for programs that cannot resume a session.

use serde::{Deserialize, Serialize};

/// The user messages and final answers of a conversation, without its tool calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript(Vec<TranscriptMessage>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum TranscriptMessage {
    #[serde(rename = "told")]
    User(String),
    #[serde(rename = "answered")]
    Assistant(String),
}

impl Transcript {
    pub fn push_user(&mut self, text: String) {
        self.0.push(TranscriptMessage::User(text));
    }

    pub fn push_assistant(&mut self, answer: String) {
        if self.last_answer().is_none() {
            self.0.push(TranscriptMessage::Assistant(answer));
        }
    }

    /// `None` if the last message has not been answered.
    pub fn last_answer(&self) -> Option<&str> {
        match self.0.last()? {
            TranscriptMessage::Assistant(answer) => Some(answer),
            TranscriptMessage::User(_) => None,
        }
    }

    pub fn user_messages(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|message| match message {
            TranscriptMessage::User(text) => Some(text.as_str()),
            TranscriptMessage::Assistant(_) => None,
        })
    }

    /// The whole transcript as one message.
    pub fn as_prompt(&self) -> String {
        joined(&self.0)
    }

    /// How many messages it has.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The unanswered messages, except for those among the first `delivered`.
    pub(crate) fn unanswered(&self, delivered: usize) -> String {
        let answer =
            self.0.iter().rposition(|entry| matches!(entry, TranscriptMessage::Assistant(_)));
        joined(self.0.get(answer.map_or(0, |at| at + 1).max(delivered)..).unwrap_or_default())
    }
}

fn joined(entries: &[TranscriptMessage]) -> String {
    let parts = entries.iter().map(|entry| match entry {
        TranscriptMessage::User(text) => text.clone(),
        TranscriptMessage::Assistant(text) => {
            format!("<your_earlier_answer>\n{text}\n</your_earlier_answer>")
        }
    });
    parts.collect::<Vec<_>>().join("\n\n")
}
