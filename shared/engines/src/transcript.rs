//! What a program was told and what it answered, so that one with no memory can hear it again.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transcript(Vec<Entry>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Told(String),
    Answered(String),
}

impl Transcript {
    pub fn tell(&mut self, text: String) {
        self.0.push(Entry::Told(text));
    }

    pub fn hear(&mut self, answer: String) {
        if self.last_answer().is_none() {
            self.0.push(Entry::Answered(answer));
        }
    }

    /// `None` while something is unanswered.
    pub fn last_answer(&self) -> Option<&str> {
        match self.0.last()? {
            Entry::Answered(answer) => Some(answer),
            Entry::Told(_) => None,
        }
    }

    /// Everything, as one message.
    pub fn retold(&self) -> String {
        joined(&self.0)
    }

    pub(crate) fn unanswered(&self) -> String {
        let answer = self.0.iter().rposition(|entry| matches!(entry, Entry::Answered(_)));
        joined(&self.0[answer.map_or(0, |at| at + 1)..])
    }
}

fn joined(entries: &[Entry]) -> String {
    let parts = entries.iter().map(|entry| match entry {
        Entry::Told(text) => text.clone(),
        Entry::Answered(text) => format!("<your_earlier_answer>\n{text}\n</your_earlier_answer>"),
    });
    parts.collect::<Vec<_>>().join("\n\n")
}
