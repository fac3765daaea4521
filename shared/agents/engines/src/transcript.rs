//! What a program was told and what it answered, so that one with no memory can hear it again.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transcript(Vec<TranscriptMessage>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TranscriptMessage {
    Told(String),
    Answered(String),
}

impl Transcript {
    pub fn push_user(&mut self, text: String) {
        self.0.push(TranscriptMessage::Told(text));
    }

    pub fn push_assistant(&mut self, answer: String) {
        if self.last_answer().is_none() {
            self.0.push(TranscriptMessage::Answered(answer));
        }
    }

    /// `None` while something is unanswered.
    pub fn last_answer(&self) -> Option<&str> {
        match self.0.last()? {
            TranscriptMessage::Answered(answer) => Some(answer),
            TranscriptMessage::Told(_) => None,
        }
    }

    /// Everything, as one message.
    pub fn as_prompt(&self) -> String {
        joined(&self.0)
    }

    pub(crate) fn unanswered(&self) -> String {
        let answer =
            self.0.iter().rposition(|entry| matches!(entry, TranscriptMessage::Answered(_)));
        joined(&self.0[answer.map_or(0, |at| at + 1)..])
    }
}

fn joined(entries: &[TranscriptMessage]) -> String {
    let parts = entries.iter().map(|entry| match entry {
        TranscriptMessage::Told(text) => text.clone(),
        TranscriptMessage::Answered(text) => {
            format!("<your_earlier_answer>\n{text}\n</your_earlier_answer>")
        }
    });
    parts.collect::<Vec<_>>().join("\n\n")
}
