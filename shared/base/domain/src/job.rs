//! Jobs, and the ways in which an attempt at one can end early.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::BlobId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Auditor,
    Gardener,
    Reviewer,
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

#[derive(Debug, thiserror::Error)]
#[error("the roles are auditor, gardener, reviewer and cleanup")]
pub struct UnknownRole;

impl FromStr for Role {
    type Err = UnknownRole;

    fn from_str(text: &str) -> Result<Self, UnknownRole> {
        Self::ALL.into_iter().find(|role| role.as_str() == text).ok_or(UnknownRole)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// Read the repository and its forge. Never finishes: it comes round again at each poll.
    Sync,
    Audit,
    /// Open the pull request that asks a person to approve an audit's tasks.
    Propose,
    Work,
    Review,
    /// Move the branch off commits that the default branch no longer has.
    Replay,
    /// Make the pull request say what the log says.
    Publish,
    Archive,
}

/// Tells a stream's jobs apart, so that a report on an earlier one is refused.
pub type JobNumber = u32;

/// What a stream needs next. A stream has one job at most, and it follows from the state alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    pub number: JobNumber,
    pub kind: JobKind,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitCause {
    /// A model, forge or remote is down or busy.
    Outage,
    /// A key, token or permission was refused.
    Access,
    /// The settings are wrong, or a program that the work needs is missing.
    Settings,
    NoModel,
    DayBudget,
    /// The checks fail before any change is made.
    BaseFailing,
    /// A person's uncommitted work is in the way.
    DirtyCheckout,
    /// A person has yet to merge cleanup's own pull request.
    CleanupPull,
    /// Setup fails on the default branch, as in a registry's outage.
    Setup,
    /// The worker's own machine failed the job. Another worker can take it.
    Machine,
    /// The default branch lost commits, perhaps by accident, and may get them back.
    Rewound,
    /// One cause failed several of the repository's tasks in a row.
    Stopped,
}

/// Why an attempt at a job ended without a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AttemptFailure {
    /// The worker died, or met an error that it has no answer to.
    Crashed {
        reason: String,
    },
    TimedOut {
        reason: String,
    },
    /// The worker was paused or shut down.
    HandedBack {
        reason: String,
    },
    /// Time or a person will clear this. `checkpoint` holds the work so far.
    Waiting {
        cause: WaitCause,
        reason: String,
        checkpoint: Option<BlobId>,
    },
    /// Trying again would change nothing.
    NeedsPerson {
        reason: String,
    },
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
