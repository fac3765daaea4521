//! What can happen to a task. These are stored for good: add to them, but never change one.

use serde::{Deserialize, Serialize};

use super::{
    ActionReviewRecord, BranchHead, BranchReplay, Change, ChangeRequest, EndReason, ParsedTask,
    PullRequest, QueueReason, Review, TaskKey,
};
use crate::{BlobId, CommitId, Limits, RequestedHosts, Spend, WaitCause};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum TaskEvent {
    Filed {
        identity: TaskKey,
        reading: ParsedTask,
    },
    Reread {
        reading: ParsedTask,
    },
    /// The file changed, but the work keeps the text that it began with.
    EditSetAside {
        text: BlobId,
    },
    /// The task stands in line for a slot: it was approved, or had given its slot back.
    Queued,
    Held {
        hold: QueueReason,
    },
    Admitted {
        limits: Limits,
        serial: u64,
    },

    Planned {
        steps: Vec<String>,
    },
    /// A model call. It is not one of the agent's turns if it is made to review an action.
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
    ActionReviewed {
        review: ActionReviewRecord,
    },
    UsedNetwork {
        hosts: RequestedHosts,
    },
    LinterGaveUp {
        reason: String,
    },
    ChecksFailed {
        summary: String,
        output: BlobId,
    },
    Committed {
        change: Change,
    },
    Pushed {
        commit: CommitId,
    },
    /// An earlier step had already done this one's work.
    StepUnchanged {
        summary: String,
    },

    VerdictUnclear,
    Reviewed {
        review: Review,
    },
    StepApproved {
        next: u32,
    },
    Readied,
    ReworkAsked {
        rework: ChangeRequest,
    },
    /// Charges a revision to the loop that the latest review or rework belongs to.
    SentBack,

    Published {
        pull: Option<PullRequest>,
    },
    FoundOpen,
    HeadMoved {
        head: BranchHead,
    },
    BaseRewritten,
    BaseRestored,
    ReplayMade {
        replay: BranchReplay,
    },
    /// The branch was replaced by the replay that was made last.
    Replayed {
        commit: CommitId,
    },
    Heard {
        id: String,
        by: String,
    },
    Merged,
    Archived {
        commit: Option<CommitId>,
    },
    Ended {
        ending: EndReason,
        reason: String,
    },

    Waited {
        cause: WaitCause,
        reason: String,
        checkpoint: Option<BlobId>,
    },
    Resumed,
    Crashed {
        reason: String,
    },
    TimedOut {
        reason: String,
    },
    HandedBack {
        reason: String,
    },
    Escalated {
        reason: String,
    },
    /// An escalation that the forge is not told of, since telling it is what failed.
    PublishingFailed {
        reason: String,
    },
    Retried {
        limits: Limits,
        add_tokens: u64,
    },
}

impl TaskEvent {
    /// Whether the job under way, if there is one, goes on after this event.
    pub(super) fn keeps_job(&self) -> bool {
        matches!(
            self,
            Self::Planned { .. }
                | Self::EditSetAside { .. }
                | Self::TurnStarted { .. }
                | Self::TurnEnded { .. }
                | Self::ActionReviewed { .. }
                | Self::UsedNetwork { .. }
                | Self::LinterGaveUp { .. }
                | Self::ChecksFailed { .. }
                | Self::Committed { .. }
                | Self::ReplayMade { .. }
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
