//! What can be asked of a task, or told to it.

use super::{
    ActionReviewRecord, BranchHead, BranchReplay, Change, ChangeRequest, ParsedTask, PullRequest,
    QueueReason, Review, TaskKey, TaskSpec,
};
use crate::{AttemptFailure, BlobId, CommitId, JobNumber, Limits, Spend};

#[derive(Clone, Debug)]
pub enum TaskCommand {
    File {
        identity: TaskKey,
        reading: ParsedTask,
    },
    /// Takes a pull request that someone else opened into the loop.
    Adopt {
        identity: TaskKey,
        brief: TaskSpec,
        head: BranchHead,
        limits: Limits,
    },
    /// The task's file on the default branch reads like this now.
    Reread(ParsedTask),
    FileGone,
    Supersede {
        reason: String,
    },
    /// The pull request that proposed the task ended without adding its file.
    Decline {
        reason: String,
    },
    Admit {
        limits: Limits,
        serial: u64,
    },
    KeepQueued(QueueReason),
    /// From the worker that holds this job.
    Report {
        job: JobNumber,
        report: JobReport,
    },
    /// A look at the forge, begun while the task's head was `head`.
    Observe {
        head: Option<CommitId>,
        sighting: ForgeObservation,
    },
    Retry {
        limits: Limits,
        add_tokens: u64,
    },
    Cancel {
        by: String,
    },
}

#[derive(Clone, Debug)]
pub enum JobReport {
    /// Whatever the task waited for is no longer in the way.
    Resumed,
    Planned {
        steps: Vec<String>,
    },
    /// Asks leave to call a model. The estimate stays charged unless the turn ends.
    TurnStarted {
        estimate: Spend,
        is_turn: bool,
    },
    TurnEnded {
        estimate: Spend,
        spent: Spend,
        is_turn: bool,
        outage: bool,
        exchange: BlobId,
    },
    ActionReviewed(ActionReviewRecord),
    UsedNetwork(crate::RequestedHosts),
    LinterGaveUp {
        reason: String,
    },
    ChecksFailed {
        summary: String,
        output: BlobId,
    },
    /// Recorded before the push, so that a takeover knows the commit as its own.
    Committed(Change),
    /// Likewise.
    ReplayMade(BranchReplay),
    Pushed,
    /// The default branch has the branch's base again.
    BaseRestored,
    Unchanged {
        summary: String,
    },
    Obsolete {
        reason: String,
    },
    VerdictUnclear,
    Reviewed(Review),
    Published(Option<PullRequest>),
    Archived {
        commit: Option<CommitId>,
    },
    AttemptFailed(AttemptFailure),
}

#[derive(Clone, Debug)]
pub enum ForgeObservation {
    HeadMoved(BranchHead),
    /// The head's base is no longer part of the default branch.
    BaseRewritten,
    Merged,
    Closed {
        reason: String,
    },
    /// A pull request is open for a task that has ended.
    LeftOpen,
    /// Failing CI or a conflict.
    NeedsRepair(ChangeRequest),
    /// A comment or review by someone with write access. Each `id` is acted on once.
    UserCommand {
        id: String,
        by: String,
        wish: UserCommand,
    },
}

#[derive(Clone, Debug)]
pub enum UserCommand {
    Revise(ChangeRequest),
    Retry { limits: Limits },
    Cancel,
}
