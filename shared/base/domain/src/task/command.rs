//! The commands that a task accepts.

use super::{
    ActionReviewRecord, BranchHead, BranchReplay, Change, ChangeRequest, EvidenceRecord, Guidance,
    ParsedTask, PersonNeed, PullRequest, QueueReason, Review, TaskKey, TaskSpec, ThreadReply,
};
use crate::{AttemptFailure, BlobId, CommitId, JobNumber, Limits, Priority, Spend};

/// A command for a `task:` stream.
#[derive(Clone, Debug)]
pub enum TaskCommand {
    /// Creates the task. It does nothing if the task exists.
    File { identity: TaskKey, reading: ParsedTask },
    /// Creates a task for a pull request that someone else opened.
    Adopt { identity: TaskKey, brief: TaskSpec, head: BranchHead, limits: Limits },
    /// Gives the current content of the task's file on the default branch.
    Reread(ParsedTask),
    /// The task's file is no longer on the default branch.
    FileGone,
    /// Ends the task as obsolete, unless it already has a branch and did not come from an audit.
    Supersede { reason: String },
    /// The pull request that proposed the task ended without adding its file.
    Decline { reason: String },
    /// The repository gave the task a slot.
    Admit { limits: Limits, serial: u64 },
    /// The repository cannot give the task a slot yet.
    KeepQueued(QueueReason),
    /// A report from the worker that has claimed job number `job`.
    Report { job: JobNumber, report: JobReport },
    /// The result of a poll. It is refused if the task's head is no longer `head`.
    Observe { head: Option<CommitId>, observation: ForgeObservation },
    /// A person restarts the task, with its counts reset. `note` answers its question, or guides it.
    Retry { limits: Limits, add_tokens: u64, note: Option<Guidance> },
    /// A person moves the task up or down the queue.
    Prioritise(Priority),
    /// People were sent a notice of this need. It does nothing if the need has changed since.
    RecordNotice(PersonNeed),
    /// A person accepts the gates' objections to `head`. It is refused if that is no longer the head.
    Allow { head: Option<CommitId>, by: String },
    /// A person ends the task.
    Cancel { by: String },
}

/// What a worker reports about its job on a task. Most reports become the
/// [`TaskEvent`](super::TaskEvent) of the same name.
#[derive(Clone, Debug)]
pub enum JobReport {
    /// The cause of the task's wait has cleared.
    Resumed,
    Planned {
        steps: Vec<String>,
    },
    /// Reserves budget for a model call. The estimate stays charged unless `TurnEnded` follows.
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
        is_checkpoint: bool,
    },
    Checkpointed(BlobId),
    ActionReviewed(ActionReviewRecord),
    UsedNetwork(crate::RequestedHosts),
    LinterGaveUp {
        reason: String,
    },
    ChecksFailed {
        summary: String,
        output: BlobId,
    },
    /// Reported before the push, so that a worker that takes over recognises the commit as
    /// hedgerow's.
    Committed(Change),
    /// Reported before the push, for the same reason.
    ReplayMade(BranchReplay),
    Pushed,
    /// The default branch has the branch's base again.
    BaseRestored,
    /// The turn ended with no change. What that means depends on what the turn responded to.
    Unchanged {
        summary: String,
        replies: Vec<ThreadReply>,
        checkpoint: Option<BlobId>,
    },
    Asked {
        question: String,
        checkpoint: Option<BlobId>,
    },
    Obsolete {
        reason: String,
    },
    /// The change was posted as a patch on a fork's pull request.
    PatchPosted {
        reason: String,
    },
    EvidenceGathered(EvidenceRecord),
    VerdictUnclear,
    Reviewed(Review),
    /// `repair` is set if the merge with `tip` fails.
    MergeChecked {
        tip: CommitId,
        repair: Option<ChangeRequest>,
    },
    Published(Option<PullRequest>),
    Archived {
        commit: Option<CommitId>,
    },
    AttemptFailed(AttemptFailure),
}

/// Something that a poll found on the forge, or in the repository, about a task's branch.
#[derive(Clone, Debug)]
pub enum ForgeObservation {
    HeadMoved(BranchHead),
    /// The head moved to a commit with the same change, on a newer base.
    BranchUpdated(BranchHead),
    /// The head's base is no longer part of the default branch.
    BaseRewritten,
    /// The default branch has changes with which the head has not been checked.
    BaseMoved {
        tip: CommitId,
    },
    Merged,
    Closed {
        reason: String,
    },
    Reopened,
    /// A pull request is open for a task that has ended.
    LeftOpen,
    /// Failing CI or a conflict.
    NeedsRepair(ChangeRequest),
    CiPassed,
    /// The head's failed CI was started again.
    CiRerun,
    /// A command in a comment or review by someone with write access. Each `id` is handled once.
    UserCommand {
        id: String,
        by: String,
        user_command: UserCommand,
        /// The ids of other comments that are part of the same command.
        also_heard: Vec<String>,
    },
}

/// What a person asks for in a comment or review on a task's pull request or issue.
#[derive(Clone, Debug)]
pub enum UserCommand {
    Revise(ChangeRequest),
    Retry {
        limits: Limits,
        note: Option<Guidance>,
    },
    /// `comments_before` is how many comments hedgerow had posted when the person wrote this one.
    Allow {
        comments_before: usize,
    },
    Cancel,
    /// A comment with no command. It counts only as the answer to an open question.
    Reply(Guidance),
    /// A command that hedgerow does not know.
    Help,
    /// What a person said when they closed the pull request.
    ClosingRemark {
        remark: Guidance,
        mutes_rule: bool,
    },
}
