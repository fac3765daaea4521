//! Notices when one cause fails several tasks in a row.

use serde::{Deserialize, Serialize};

use crate::task::OWN_REASONS;
use crate::{Task, TaskEvent};

/// How many tasks one cause may fail before the work stops.
const MOST_TASKS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskFailure {
    /// The task's name.
    pub task: String,
    /// What is left of the reason without all that differs from task to task.
    pub cause: String,
    pub reason: String,
}

impl TaskFailure {
    /// Leaves out the task's name, and every word with a digit: commits, counts and scratch folders.
    pub fn new(task: &str, reason: &str) -> Self {
        let words = reason.split(|it: char| !it.is_alphanumeric() && !"-_".contains(it));
        let is_shared =
            |word: &&str| !word.is_empty() && *word != task && !word.contains(char::is_numeric);
        let cause = Vec::from_iter(words.filter(is_shared)).join(" ");
        Self { task: task.to_owned(), cause, reason: reason.to_owned() }
    }

    /// The escalation that one command's events end in, unless its reason is the task's own.
    pub(crate) fn among(task: &Task, events: &[&TaskEvent]) -> Option<Self> {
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
                | TaskEvent::ActionReviewed { .. },
            ) => None,
            // Tests are often told apart by a number alone.
            Some(TaskEvent::ChecksFailed { summary, .. }) => {
                Some(Self { cause: summary.clone(), ..failure })
            }
            _ => (!OWN_REASONS.iter().any(|own| reason.starts_with(own))).then_some(failure),
        }
    }
}

/// The tasks that the latest cause has failed, with no success in between.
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
        self.tasks.len() >= MOST_TASKS
    }

    /// A clause, for a streak that `latest` ends.
    pub fn describe(&self, latest: &TaskFailure) -> String {
        let (count, names) = (self.tasks.len(), self.tasks.join(", "));
        format!("one cause failed {count} tasks in a row ({names}): {}", latest.reason)
    }
}
