//! What a person can do to a task, for the forms in the inbox and on the task's pages.

use hedgerow_domain::{Phase, Priority, Status, Task};
use hedgerow_views::next_steps;

use super::web_address;

/// Chooses a task's forms and its links to the forge.
pub struct TaskControls<'a> {
    pub task: &'a Task,
}

impl<'a> TaskControls<'a> {
    pub fn can_retry(&self) -> bool {
        self.takes_note() || self.task.status() == Status::Waiting
    }

    /// A task that is only waiting has nobody to read one.
    pub fn takes_note(&self) -> bool {
        let is_revivable = self.task.status() == Status::Cancelled && self.task.head.is_none();
        self.task.escalation.is_some() || is_revivable
    }

    /// Whether it can still be cancelled, or given a priority.
    pub fn is_unfinished(&self) -> bool {
        !self.task.is_over() && self.task.phase != Phase::Merged
    }

    pub fn tokens_wanted(&self) -> Option<u64> {
        next_steps::tokens_wanted(self.task)
    }

    /// Each priority, and whether it is the task's.
    pub fn priorities(&self) -> [(Priority, bool); 3] {
        Priority::ALL.map(|priority| (priority, priority == self.task.priority()))
    }

    pub fn pull_url(&self) -> Option<&'a str> {
        web_address(self.task.pull.as_ref()?.url.as_deref())
    }

    pub fn issue_url(&self) -> Option<&'a str> {
        web_address(Some(&self.task.issue()?.url))
    }
}
