//! Jobs, and the ways in which an attempt at one can end early.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::BlobId;

/// The kind of worker that does a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Polls repositories, and finds tasks.
    Auditor,
    /// Makes the change that a task asks for.
    Gardener,
    /// Reviews each change.
    Reviewer,
    /// Archives the task file after a merge.
    Cleanup,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Auditor, Self::Gardener, Self::Reviewer, Self::Cleanup];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auditor => "auditor",
            Self::Gardener => "gardener",
            Self::Reviewer => "reviewer",
            Self::Cleanup => "cleanup",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The error for text that is not the name of a [`Role`].
#[derive(Debug, thiserror::Error)]
#[error("the roles are auditor, gardener, reviewer and cleanup")]
pub struct UnknownRole;

impl FromStr for Role {
    type Err = UnknownRole;

    fn from_str(text: &str) -> Result<Self, UnknownRole> {
        Self::ALL.into_iter().find(|role| role.as_str() == text).ok_or(UnknownRole)
    }
}

/// What a [`Job`] has to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// Poll a repository and its forge, or list an organisation's repositories. This job never
    /// finishes: it runs at intervals.
    Sync,
    Audit,
    /// Open the pull request that asks a person to approve an audit's tasks.
    Propose,
    Work,
    Review,
    /// Run the checks on a ready change, merged with a default branch that has moved.
    CheckMerge,
    /// Move the branch off commits that the default branch no longer has.
    Replay,
    /// Update the pull request to match the log.
    Publish,
    Archive,
}

/// Numbers a stream's jobs, so that a report about an earlier job can be refused.
pub type JobNumber = u32;

/// The work that a stream needs next. A stream has at most one job, which its state determines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    pub number: JobNumber,
    pub kind: JobKind,
    pub role: Role,
}

/// Why a job is waiting. Waiting does not count as a revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitCause {
    /// A model, forge or remote is down or busy.
    Outage,
    /// A key, token or permission was refused.
    Access,
    /// The settings are wrong, or a program that the work needs is missing.
    Settings,
    /// The work needs a model, and none is configured.
    NoModel,
    /// The fleet's budget for the day is spent.
    DayBudget,
    /// The checks fail before any change is made.
    BaseFailing,
    /// A person's checkout has uncommitted changes that block the work.
    DirtyCheckout,
    /// The pull request that moves the task file has not been merged yet.
    CleanupPull,
    /// Setup fails on the default branch, for example because a registry is down.
    Setup,
    /// The job failed because of the worker's machine. Another worker can take it.
    Machine,
    /// The default branch lost commits, perhaps by accident, and may get them back.
    Rewound,
    /// Work on the repository is stopped, because several tasks in a row failed for one cause.
    Stopped,
}

/// Why an attempt at a job ended without a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AttemptFailure {
    /// The worker died, or met an unexpected error.
    Crashed { reason: String },
    /// The attempt exceeded its time limit.
    TimedOut { reason: String },
    /// The worker was paused or shut down.
    HandedBack { reason: String },
    /// The job must wait until `cause` clears. `checkpoint` contains the work done so far.
    Waiting { cause: WaitCause, reason: String, checkpoint: Option<BlobId> },
    /// Trying again would change nothing.
    NeedsPerson { reason: String },
}

impl AttemptFailure {
    pub fn reason(&self) -> &str {
        match self {
            Self::Crashed { reason }
            | Self::TimedOut { reason }
            | Self::HandedBack { reason }
            | Self::Waiting { reason, .. }
            | Self::NeedsPerson { reason } => reason,
        }
    }
}
