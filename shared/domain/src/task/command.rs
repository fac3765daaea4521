//! What can be asked of a task, or told to it.

use super::{
    ActionReview, Brief, Change, Head, Hold, Identity, Pull, Reading, Replay, Review, Rework,
};
use crate::{BlobId, JobNumber, Limits, Setback, Sha, Spend};

#[derive(Clone, Debug)]
pub enum TaskCommand {
    File {
        identity: Identity,
        reading: Reading,
    },
    /// Takes a pull request that someone else opened into the loop.
    Adopt {
        identity: Identity,
        brief: Brief,
        head: Head,
        limits: Limits,
    },
    /// The task's file on the default branch reads like this now.
    Reread(Reading),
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
    Hold(Hold),
    /// From the worker that holds this job.
    Report {
        job: JobNumber,
        report: Report,
    },
    /// A look at the forge, begun while the task's head was `head`.
    Saw {
        head: Option<Sha>,
        sighting: Sighting,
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
pub enum Report {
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
    ActionReviewed(ActionReview),
    UsedNetwork(crate::Hosts),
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
    ReplayMade(Replay),
    Pushed,
    /// The default branch has the branch's base again.
    BaseRestored,
    Unchanged {
        summary: String,
    },
    Obsolete {
        reason: String,
    },
    Unclear,
    Judged(Review),
    Published(Option<Pull>),
    Archived {
        commit: Option<Sha>,
    },
    Setback(Setback),
}

#[derive(Clone, Debug)]
pub enum Sighting {
    HeadMoved(Head),
    /// The head's base is no longer part of the default branch.
    BaseRewritten,
    Merged,
    Closed {
        reason: String,
    },
    /// A pull request is open for a task that has ended.
    LeftOpen,
    /// Failing CI or a conflict.
    Broken(Rework),
    /// A comment or review by someone with write access. Each `id` is acted on once.
    Asked {
        id: String,
        by: String,
        wish: Wish,
    },
}

#[derive(Clone, Debug)]
pub enum Wish {
    Revise(Rework),
    Retry { limits: Limits },
    Cancel,
}
