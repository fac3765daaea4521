//! How a task's state is shown to people: a status, a reason and a label.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ChangeRequestSource, CommentSource, EndReason, MergeCheck, Phase, QueueReason, Task};
use crate::{WaitCause, plural};

const NEEDS_REVISION: &str = "needs-revision";
const REVIEW_PASSED: &str = "review-passed";
const NEEDS_HUMAN: &str = "needs-human";

/// The labels that hedgerow manages. A pull request has at most one of them.
pub const LABELS: [&str; 3] = [NEEDS_REVISION, REVIEW_PASSED, NEEDS_HUMAN];

/// A task's state in one word, as the command line and the dashboard show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Working,
    Reviewing,
    Revising,
    Ready,
    Merged,
    Done,
    Waiting,
    Escalated,
    Invalid,
    Closed,
    Cancelled,
    Stale,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for QueueReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoSlot { open_prs } => write!(
                f,
                "Held back by the limit of {} (limits.open_prs).",
                plural(*open_prs, "open pull request")
            ),
            Self::FileInUse { file, by } => {
                write!(f, "Held back until {by} is merged or closed, as both change {file}.")
            }
            Self::BehindOthers { file } => {
                write!(f, "Held back behind other queued tasks that change {file}.")
            }
        }
    }
}

impl Phase {
    pub(super) fn status(&self) -> Status {
        match self {
            Self::Invalid { .. } => Status::Invalid,
            Self::Proposed | Self::Queued { .. } => Status::Queued,
            Self::Working => Status::Working,
            Self::Reviewing => Status::Reviewing,
            Self::Revising => Status::Revising,
            Self::Ready => Status::Ready,
            Self::Merged => Status::Merged,
            Self::Done
            | Self::Ended { ending: EndReason::NothingToDo | EndReason::PatchPosted, .. } => {
                Status::Done
            }
            Self::Ended { ending: EndReason::Closed, .. } => Status::Closed,
            Self::Ended { ending: EndReason::Cancelled, .. } => Status::Cancelled,
            Self::Ended { ending: EndReason::Obsolete | EndReason::FileGone, .. } => Status::Stale,
        }
    }
}

impl Task {
    pub fn status(&self) -> Status {
        match &self.wait {
            _ if self.is_checking_merge() => Status::Ready,
            Some(wait) if wait.cause != WaitCause::CleanupPull && !self.is_over() => {
                Status::Waiting
            }
            _ => self.status_ignoring_wait(),
        }
    }

    pub(super) fn status_ignoring_wait(&self) -> Status {
        match self.unpublished.and_then(|unpublished| unpublished.status) {
            Some(status) => status,
            None if self.escalation.is_some() && !self.is_over() => Status::Escalated,
            None if self.rewrite.is_some() => Status::Revising,
            None => self.phase.status(),
        }
    }

    /// Why the task was sent back, is not progressing, or ended without a merge.
    pub fn reason(&self) -> Option<String> {
        let trouble = self.wait.as_ref().map(|wait| &wait.reason).or(self.escalation.as_ref());
        match (&self.phase, trouble) {
            (Phase::Ended { reason, .. }, Some(trouble)) => {
                Some(format!("{reason} Its pull request is not closed yet. {trouble}"))
            }
            (_, Some(trouble)) if self.is_checking_merge() => {
                Some(format!("Its merge with the default branch is not checked yet. {trouble}"))
            }
            (_, Some(reason))
            | (Phase::Ended { reason, .. } | Phase::Invalid { cause: reason }, None) => {
                Some(reason.clone())
            }
            (_, None) if self.rewrite.is_some() => Some(
                "The default branch was rewritten, and the branch contains commits that were removed \
                 from it. The change is being moved to the new history."
                    .to_owned(),
            ),
            (Phase::Proposed, None) => {
                Some("Proposed by an audit; it starts when the proposal is merged.".to_owned())
            }
            (Phase::Queued { hold }, None) => hold.as_ref().map(QueueReason::to_string),
            (Phase::Revising, None) => self
                .feedback()
                .and_then(|note| match note {
                    CommentSource::Review { review, .. } => Some(&review.summary),
                    CommentSource::Rework { rework } => Some(&rework.summary),
                    _ => None,
                })
                .map(|summary| format!("Sent back for {}: {summary}", self.revision())),
            (Phase::Ready, None) => match &self.merge_check {
                Some(MergeCheck::Skipped { tip, reason }) => Some(format!(
                    "Its merge with the default branch at {} could not be checked. {reason}",
                    tip.short()
                )),
                _ => None,
            },
            _ => None,
        }
    }

    /// Which revision this is, as in "revision 2 of 3".
    pub fn revision(&self) -> String {
        let (used, limit, noun) = match self.feedback() {
            Some(CommentSource::Rework { rework }) => self.revision_usage(&rework.source),
            _ => (self.loops.retries, self.limits.retries, "revision"),
        };
        if used == 0 { format!("a further {noun}") } else { format!("{noun} {used} of {limit}") }
    }

    pub(super) fn revision_usage(&self, source: &ChangeRequestSource) -> (u32, u32, &'static str) {
        let (loops, limits) = (&self.loops, &self.limits);
        match source {
            ChangeRequestSource::Person { .. } => {
                (loops.change_requests, limits.change_requests, "requested change")
            }
            ChangeRequestSource::Ci => (loops.ci_repairs, limits.ci_repairs, "CI repair"),
            ChangeRequestSource::Conflict | ChangeRequestSource::FailingMerge => {
                (loops.conflict_repairs, limits.conflict_repairs, "conflict repair")
            }
            ChangeRequestSource::Rewrite => (0, 0, "revision"),
        }
    }

    /// How many reviews the task has had.
    pub(super) fn rounds(&self) -> u32 {
        self.reviews().map(|_| 1).sum()
    }

    pub fn label(&self) -> Option<&'static str> {
        match self.phase {
            Phase::Ended { .. } => None,
            _ if self.escalation.is_some() => Some(NEEDS_HUMAN),
            _ if self.rewrite.is_some() => Some(NEEDS_REVISION),
            Phase::Revising if self.stays_ready() => Some(REVIEW_PASSED),
            Phase::Revising => Some(NEEDS_REVISION),
            Phase::Ready => Some(REVIEW_PASSED),
            _ => None,
        }
    }

    pub fn wants_draft(&self) -> bool {
        self.label() != Some(REVIEW_PASSED)
    }

    /// Whether the task ended in a way that leaves its pull request for hedgerow to close.
    pub fn wants_closing(&self) -> bool {
        matches!(self.phase, Phase::Ended { ending, .. } if ending != EndReason::Closed)
    }
}
