//! Where an unfinished conversation goes on from, and when it cannot.

use serde::{Deserialize, Serialize};

use super::{AttemptProgress, Phase, Task, TaskEvent as Event};
use crate::{BlobId, JobKind};

/// The latest checkpoint of each unfinished conversation. They outlast the job, so that a retry
/// goes on from them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Checkpoints {
    /// The planner's or the gardener's.
    pub work: Option<WorkCheckpoint>,
    pub review: Option<BlobId>,
}

/// The latest checkpoint of a step or revision that is not pushed yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WorkCheckpoint {
    pub id: BlobId,
    /// Set if only its edits are to be used: why its conversation was dropped.
    pub dropped: Option<String>,
}

impl Task {
    pub fn work_checkpoint(&self) -> Option<&WorkCheckpoint> {
        self.checkpoints.work.as_ref()
    }

    pub fn review_checkpoint(&self) -> Option<&BlobId> {
        self.checkpoints.review.as_ref()
    }

    /// Whether the agent of the current phase has a conversation to go on with.
    pub fn has_unfinished_conversation(&self) -> bool {
        match self.phase {
            Phase::Reviewing => self.checkpoints.review.is_some(),
            _ => self.work_checkpoint().is_some_and(|saved| saved.dropped.is_none()),
        }
    }

    pub(super) fn set_checkpoint(&mut self, id: BlobId) {
        match self.phase {
            Phase::Reviewing => self.checkpoints.review = Some(id),
            _ => self.checkpoints.work = Some(WorkCheckpoint { id, dropped: None }),
        }
    }

    pub(super) fn drop_conversation(&mut self, reason: String, keeps_edits: bool) {
        match (&self.phase, &mut self.checkpoints.work) {
            (Phase::Reviewing, _) => self.checkpoints.review = None,
            (_, Some(saved)) if keeps_edits => saved.dropped = Some(reason),
            (_, saved) => *saved = None,
        }
    }

    /// A conversation that goes on keeps its counts, or each restart would raise its limits. The
    /// last turn's actions are reviewed again, so its blocks are not kept.
    pub(super) fn restart_attempt(&mut self) {
        let AttemptProgress { turns, failed_checks, .. } =
            std::mem::take(&mut self.progress.attempt);
        if self.has_unfinished_conversation() {
            self.progress.attempt = AttemptProgress { turns, failed_checks, ..Default::default() };
        }
    }
}

/// Drops the job's conversation, if `events` escalate the task: going on would end the same way.
pub(super) fn dropping(
    task: &Task,
    job: JobKind,
    keeps_edits: bool,
    events: Vec<Event>,
) -> Vec<Event> {
    let has_one =
        matches!(job, JobKind::Work | JobKind::Review) && task.has_unfinished_conversation();
    let dropped = match events.last() {
        Some(Event::Escalated { reason }) if has_one => {
            Some(Event::ConversationDropped { reason: reason.clone(), keeps_edits })
        }
        _ => None,
    };
    dropped.into_iter().chain(events).collect()
}
