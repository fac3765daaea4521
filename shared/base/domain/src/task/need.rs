//! What a task needs from a person, and whether they have been told.

use serde::{Deserialize, Serialize};

use super::{Phase, Task};

/// What a task needs a person to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PersonNeed {
    /// Respond to the gardener.
    Question,
    /// Decide how an escalated task goes on.
    Escalation,
    /// Review and merge the pull request.
    Ready,
    /// Correct the task file.
    Invalid,
}

impl Task {
    pub fn need(&self) -> Option<PersonNeed> {
        match self.phase {
            _ if self.is_over() => None,
            _ if self.question.is_some() => Some(PersonNeed::Question),
            _ if self.escalation.is_some() => Some(PersonNeed::Escalation),
            Phase::Invalid { .. } => Some(PersonNeed::Invalid),
            Phase::Ready if self.rewrite.is_none() => Some(PersonNeed::Ready),
            _ => None,
        }
    }

    /// The need for which a notice is due. It is due only once the forge shows the same.
    pub fn needs_notice(&self) -> Option<PersonNeed> {
        self.need().filter(|need| self.noticed != Some(*need) && self.unpublished.is_none())
    }

    /// Whether the need that people were told about is still the task's. An answer that leaves the
    /// pull request ready is no news.
    pub(super) fn notice_stands(&self) -> bool {
        let is_answering = self.escalation.is_none() && self.stays_ready();
        self.noticed == self.need().or(is_answering.then_some(PersonNeed::Ready))
    }
}
