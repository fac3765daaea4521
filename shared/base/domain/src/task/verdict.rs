//! When a passed review still stands, so that a task can be ready again without another.

use super::{ChangeRequestSource, CommentSource, Phase, Task};
use crate::CommitId;

impl Task {
    /// The commit whose review applies to the head: the head itself, or the commit that had the same
    /// change before the branch was updated.
    pub fn reviewed_commit(&self) -> Option<&CommitId> {
        self.updated_from.as_ref().or(self.commit())
    }

    /// The step for which the latest review passed the head, unless the default branch has since
    /// broken the change.
    pub(super) fn passed_step(&self) -> Option<u32> {
        use ChangeRequestSource::{FailingMerge, Rewrite};
        let verdict = self.notes.iter().rfind(|note| match note {
            CommentSource::Rework { rework } => matches!(rework.source, FailingMerge | Rewrite),
            note => matches!(note, CommentSource::Review { .. }),
        });
        let CommentSource::Review { review, step, .. } = verdict? else { return None };
        let stands = review.passed && Some(&review.commit) == self.reviewed_commit();
        (stands && self.rewrite.is_none()).then_some(*step)
    }

    /// Whether the whole change has passed its review, and that verdict still stands.
    pub fn has_passed(&self) -> bool {
        self.phase != Phase::Reviewing && self.passed_step() == Some(self.steps())
    }

    /// Whether a person's request or guidance is still to be acted on.
    pub(super) fn owes_work(&self) -> bool {
        self.guidance().is_some() || !self.open_requests().is_empty()
    }

    /// What the current revision responds to, unless that is a review.
    pub(super) fn rework_source(&self) -> Option<&ChangeRequestSource> {
        match self.feedback().filter(|_| self.phase == Phase::Revising)? {
            CommentSource::Rework { rework } => Some(&rework.source),
            _ => None,
        }
    }

    /// Whether failing CI is all that keeps the task from being ready.
    pub fn is_held_by_ci(&self) -> bool {
        self.rework_source() == Some(&ChangeRequestSource::Ci)
            && self.has_passed()
            && !self.owes_work()
            && self.progress.committed.is_none()
    }

    /// Whether the head's failing CI has been run again, which happens only once.
    pub fn ci_was_rerun(&self) -> bool {
        self.ci_rerun_of.is_some() && self.ci_rerun_of.as_ref() == self.commit()
    }

    /// Whether a ready pull request is unchanged so far, while the gardener works on a person's
    /// request that may need only an answer.
    pub(super) fn stays_ready(&self) -> bool {
        matches!(self.rework_source(), Some(ChangeRequestSource::Person { .. }))
            && self.has_passed()
            && self.pull.as_ref().is_some_and(|pull| !pull.draft)
    }
}
