//! The events of a task. They are stored permanently: never rename or remove a variant or a field.
//!
//! To add an event:
//!
//! 1. Add a variant to [`TaskEvent`], with a doc comment. A new field of an existing event needs
//!    `#[serde(default)]`.
//! 2. Add the command or report that causes it to `command.rs`, and produce the event in
//!    `decide.rs`, `reports.rs`, `observations.rs` or a module that they call.
//! 3. Apply it in `evolve.rs`, list its blobs in `blobs.rs`, and add it to `keeps_job` below if the
//!    current job continues after it.
//! 4. Give it a sentence in the `views` crate. The compiler points to the place.
//! 5. Add its input to `tests/inputs.rs`, and run this crate's tests with
//!    `HEDGEROW_UPDATE_DOCS=1` to regenerate `docs/reference/events.md`.
//! 6. Add a run that writes it to `tests/scenarios/history/freeze.rs`, and run `tests/fixtures/make`.
//!
//! The other streams' events are in `repo.rs`, `audit.rs`, `day.rs` and `fleet.rs`.

use serde::{Deserialize, Serialize};

use super::{
    ActionReviewRecord, Answer, BranchHead, BranchReplay, Change, ChangeRequest, EndReason,
    EvidenceRecord, Guidance, ParsedTask, PersonNeed, PullRequest, Question, QueueReason, Review,
    TaskKey,
};
use crate::{BlobId, CommitId, Limits, Priority, RequestedHosts, Spend, WaitCause};

/// An event on a `task:` stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TaskEvent {
    /// The task was created. This is always the stream's first event.
    Filed { identity: TaskKey, reading: ParsedTask },
    /// The task file changed, and the task uses the new content.
    Reread { reading: ParsedTask },
    /// The task file changed to `text`, but the work continues with the text that it began with.
    EditSetAside { text: BlobId },
    /// The task joined the queue for a slot: it was approved, or had given up its slot.
    Queued,
    /// The task stays queued, for the reason in `hold`.
    Held { hold: QueueReason },
    /// The task got a slot, and work can start. `serial` is its place in the repository's order of
    /// admission.
    Admitted { limits: Limits, serial: u64 },
    /// A person changed the task's priority.
    Prioritised { priority: Priority },

    /// A model split the task into steps.
    Planned { steps: Vec<String> },
    /// A model call started, and `estimate` was charged. `is_turn` is false for a call that does
    /// not count against `limits.turns`, such as the review of an action.
    TurnStarted { estimate: Spend, is_turn: bool },
    /// A model call ended, and `spent` replaced its estimate. `exchange` contains the request and
    /// the reply. If `outage` is true, the provider was unavailable and the turn is not counted.
    /// If `is_checkpoint` is true, the conversation and its edits can go on from `exchange`.
    TurnEnded {
        estimate: Spend,
        spent: Spend,
        is_turn: bool,
        outage: bool,
        exchange: BlobId,
        #[serde(default, skip_serializing_if = "crate::is_default")]
        is_checkpoint: bool,
    },
    /// The conversation and its edits were saved between model calls.
    Checkpointed { checkpoint: BlobId },
    /// The conversation cannot go on, for `reason`. A retry starts a new one, with the edits so far
    /// if `keeps_edits` is true.
    ConversationDropped { reason: String, keeps_edits: bool },
    /// An action that the agent proposed was approved or blocked.
    ActionReviewed { review: ActionReviewRecord },
    /// The job's commands asked the proxy for hosts that the job had not recorded yet.
    UsedNetwork { hosts: RequestedHosts },
    /// The linter's automatic fix did not complete the task, so the task needs a model.
    LinterGaveUp { reason: String },
    /// The checks failed on the gardener's change. `output` contains what they printed.
    ChecksFailed { summary: String, output: BlobId },
    /// The gardener made a commit that passed the checks. It is recorded before it is pushed.
    Committed { change: Change },
    /// The commit was pushed to the task's branch, and is next reviewed.
    Pushed { commit: CommitId },
    /// The step needed no change, because an earlier step had already done its work.
    StepUnchanged { summary: String },

    /// The gardener's turn is about to stop for a person. `checkpoint` contains its conversation and
    /// edits, if the agent can go on from them.
    ConversationSaved { checkpoint: Option<BlobId> },
    /// The task stopped until a person responds to the gardener.
    Asked { question: Question },
    /// A person answered the question, or gave a note with a retry.
    Guided { guidance: Guidance },
    /// The work goes on after a reply. This counts as a change that a person requested.
    Continued,
    /// The gardener responded to a person, and changed nothing.
    Answered { answer: Answer },
    /// The gardener responded to people's requests with a commit. `answer` is held back until the
    /// change passes its review.
    RepliesDrafted { answer: Answer },
    /// The change passes, so the replies that were held back are next posted.
    RepliesReleased,

    /// The reviewer gathered the evidence for the head commit.
    EvidenceGathered { evidence: EvidenceRecord },
    /// The reviewer's model gave no clear verdict.
    VerdictUnclear,
    /// The reviewer passed or failed the head commit.
    Reviewed { review: Review },
    /// A step passed its review, and work continues with step number `next`.
    StepApproved { next: u32 },
    /// The last step passed its review. The pull request is ready for a person.
    Readied,
    /// The task is ready again without a review, because its last verdict still stands.
    ReadyAgain,
    /// A person accepted the gates' objections to `commit`, which is reviewed again.
    Allowed { commit: CommitId, by: String },
    /// The head commit is reviewed again, after a retry, an answer or an edit to the task file.
    ReviewReopened,
    /// The default branch moved to `tip`. The ready change is next checked, merged with it.
    BaseMoved { tip: CommitId },
    /// The ready change was merged with the default branch at `tip`, and checked.
    MergeChecked { tip: CommitId, passed: bool },
    /// The merge with the default branch at `tip` could not be checked. The task stays ready.
    MergeCheckSkipped { tip: CommitId, reason: String },
    /// The CI that failed on `commit` was started again.
    CiRerun { commit: CommitId },
    /// The CI that had sent the task back passes now.
    CiPassed,
    /// A person, failing CI, or a change to the default branch calls for a change.
    ReworkAsked { rework: ChangeRequest },
    /// The task went back to the gardener. This counts against the limit for whatever asked last: a
    /// failed review, a person, CI or a conflict.
    SentBack,

    /// The pull request, or else the issue, was updated to match the log. `pull` is null if there was no pull request.
    Published { pull: Option<PullRequest> },
    /// A comment on an issue, or on a closed pull request, could not be posted and is left out.
    CommentGivenUp { reason: String },
    /// People were sent a notice of what the task needs.
    Noticed { need: PersonNeed },
    /// A poll found an open pull request for a task that has ended. It is next closed.
    FoundOpen,
    /// Someone else pushed to the task's branch.
    HeadMoved { head: BranchHead },
    /// Someone brought the branch up to date, and its change is the same. It keeps its verdict, and
    /// the checks run again.
    BranchUpdated { head: BranchHead },
    /// The default branch was rewritten, and no longer contains the commit that the task's branch
    /// is based on.
    BaseRewritten,
    /// The default branch contains the base of the task's branch again.
    BaseRestored,
    /// The branch's commits were replayed on the rewritten default branch. This is recorded before
    /// the result is pushed.
    ReplayMade { replay: BranchReplay },
    /// The latest replay was pushed, and replaced the branch.
    Replayed { commit: CommitId },
    /// A command in the comment or review `id`, written by `by`, was handled.
    Heard { id: String, by: String },
    /// That command was refused. A comment gives the reason.
    CommandRefused { by: String, reason: String },
    /// That command is unknown. A comment lists the known ones.
    HelpAsked { by: String },
    /// A person said why they closed the pull request. If `mutes_rule` is true, audits stop proposing
    /// the task's rule.
    Remarked { remark: Guidance, mutes_rule: bool },
    /// The closed pull request was reopened, and the task took a slot again.
    Reopened,
    /// The pull request was merged.
    Merged,
    /// Cleanup finished, and the task is done. `commit` moved the task file, if one was needed.
    Archived { commit: Option<CommitId> },
    /// The task ended without a merge.
    Ended { ending: EndReason, reason: String },

    /// The job is waiting for a cause to clear. Release 0.1 saved the work so far in `checkpoint`.
    Waited { cause: WaitCause, reason: String, checkpoint: Option<BlobId> },
    /// The cause of the wait cleared.
    Resumed,
    /// The worker died, or met an unexpected error.
    Crashed { reason: String },
    /// The attempt exceeded its time limit.
    TimedOut { reason: String },
    /// The worker gave the job back because it was paused or shut down. This counts against no
    /// limit.
    HandedBack { reason: String },
    /// The task stopped, and needs a person.
    Escalated { reason: String },
    /// The task was escalated because its pull request could not be updated. The forge therefore
    /// does not show this escalation.
    PublishingFailed { reason: String },
    /// A person restarted the task, with its counts reset and `add_tokens` added to its budget.
    Retried { limits: Limits, add_tokens: u64 },
}

impl TaskEvent {
    /// Whether the current job, if there is one, continues after this event.
    pub(super) fn keeps_job(&self) -> bool {
        matches!(
            self,
            Self::Planned { .. }
                | Self::Prioritised { .. }
                | Self::Noticed { .. }
                | Self::CiRerun { .. }
                | Self::EditSetAside { .. }
                | Self::TurnStarted { .. }
                | Self::TurnEnded { .. }
                | Self::Checkpointed { .. }
                | Self::ActionReviewed { .. }
                | Self::UsedNetwork { .. }
                | Self::LinterGaveUp { .. }
                | Self::ChecksFailed { .. }
                | Self::Committed { .. }
                | Self::ReplayMade { .. }
                | Self::EvidenceGathered { .. }
                | Self::VerdictUnclear
                | Self::Heard { .. }
                | Self::Waited { .. }
                | Self::Resumed
                | Self::Crashed { .. }
                | Self::TimedOut { .. }
                | Self::HandedBack { .. }
        )
    }
}
