//! Detects when several tasks in a row fail for the same cause.

use serde::{Deserialize, Serialize};

use crate::task::TASK_SPECIFIC_REASONS;
use crate::{Task, TaskEvent};

/// Work stops once this many tasks in a row have failed for the same cause.
const MAX_TASKS: usize = 3;

/// A task's escalation, in a form that can be compared with those of other tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskFailure {
    /// The task's name.
    pub task: String,
    /// The reason without its task-specific words. Equal values count as the same cause.
    pub cause: String,
    /// The full reason for the escalation.
    pub reason: String,
}

impl TaskFailure {
    /// Derives the cause by removing the task's name and every word that contains a digit, such as
    /// commits, counts and scratch folders.
    pub fn new(task: &str, reason: &str) -> Self {
        let words = reason.split(|it: char| !it.is_alphanumeric() && !"-_".contains(it));
        let is_shared =
            |word: &&str| !word.is_empty() && *word != task && !word.contains(char::is_numeric);
        let cause = Vec::from_iter(words.filter(is_shared)).join(" ");
        Self { task: task.to_owned(), cause, reason: reason.to_owned() }
    }

    /// The failure, if `events` end in an escalation whose cause other tasks could share.
    pub(crate) fn from_events(task: &Task, events: &[&TaskEvent]) -> Option<Self> {
        let (TaskEvent::Escalated { reason } | TaskEvent::PublishingFailed { reason }) =
            events.last()?
        else {
            return None;
        };
        let failure = Self::new(task.name(), reason);
        match events.iter().rev().nth(1) {
            Some(
                TaskEvent::Reviewed { .. }
                | TaskEvent::ReworkAsked { .. }
                | TaskEvent::Guided { .. }
                | TaskEvent::ActionReviewed { .. },
            ) => None,
            // Keep the whole summary: test names often differ only by a number.
            Some(TaskEvent::ChecksFailed { summary, .. }) => {
                Some(Self { cause: summary.clone(), ..failure })
            }
            _ => (!TASK_SPECIFIC_REASONS.iter().any(|own| reason.starts_with(own)))
                .then_some(failure),
        }
    }
}

/// The tasks that have failed in a row for the same cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureStreak {
    cause: String,
    tasks: Vec<String>,
}

impl FailureStreak {
    pub fn add(&mut self, failure: &TaskFailure) {
        if self.cause != failure.cause {
            *self = Self { cause: failure.cause.clone(), tasks: Vec::new() };
        }
        if !self.tasks.contains(&failure.task) && !self.has_reached_limit() {
            self.tasks.push(failure.task.clone());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub fn has_reached_limit(&self) -> bool {
        self.tasks.len() >= MAX_TASKS
    }

    /// Describes the streak as a clause, with the reason of its `latest` failure.
    pub fn describe(&self, latest: &TaskFailure) -> String {
        let (count, names) = (self.tasks.len(), self.tasks.join(", "));
        format!("one cause failed {count} tasks in a row ({names}): {}", latest.reason)
    }
}
