//! A task's lifecycle: `decide` turns a command into events, and `evolve` applies them to the
//! state.

mod allowance;
mod blobs;
mod checkpoints;
mod command;
mod decide;
mod dialogue;
mod effects;
mod event;
mod evolve;
mod need;
mod observations;
mod origin;
mod reports;
mod status;
#[cfg(test)]
mod tests;
mod turn_endings;
mod user_commands;
mod values;
mod verdict;

use std::collections::BTreeSet;

use checkpoints::Checkpoints;
pub use checkpoints::WorkCheckpoint;
pub use command::{ForgeObservation, JobReport, TaskCommand, UserCommand};
pub(crate) use decide::decide;
use dialogue::Dialogue;
pub use dialogue::{Answer, Clarification, Guidance, Question, ThreadRef, ThreadReply};
pub use event::TaskEvent;
pub(crate) use evolve::evolve;
use jiff::Timestamp;
pub use need::PersonNeed;
pub use origin::{
    AuditFindings, IssueOrigin, RepairOrigin, TaskOrigin, Trust, WorkKind, detector_display_name,
};
pub(crate) use reports::TASK_SPECIFIC_REASONS;
use serde::{Deserialize, Serialize};
pub use status::{LABELS, Status};
pub use values::*;

use crate::{
    BlobId, CommitId, Job, JobKind, JobNumber, Limits, Priority, Role, SlotRequest, Spend, TaskId,
    WaitCause,
};

pub const BRANCH_PREFIX: &str = "gardener/";

/// The state of a `task:` stream: one unit of work, from its task file or finding to its merged
/// pull request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub identity: TaskKey,
    /// `None` only if the task file has never been valid.
    pub brief: Option<TaskSpec>,
    /// The file's latest text, if it was edited while the work continued with `brief`.
    pub(crate) edited_text: Option<BlobId>,
    pub filed_at: Timestamp,
    pub limits: Limits,

    pub phase: Phase,
    /// Why the task needs a person. Like a wait, it suspends the work without changing the phase.
    pub escalation: Option<String>,
    pub wait: Option<Wait>,
    /// Whether the task has one of the repository's slots.
    pub admitted: bool,
    /// Its place in the repository's order of admission. Plain git numbers pull requests by it.
    pub serial: u64,

    pub plan: Vec<String>,
    /// The current step, counted from 1.
    pub step: u32,
    pub linter_gave_up: Option<String>,
    pub loops: RevisionCounts,
    pub spent: Spend,
    pub(crate) added_tokens: u64,
    pub job_number: JobNumber,
    pub progress: JobProgress,

    pub head: Option<BranchHead>,
    /// Whether someone else created the branch. If so, the pull request keeps their title and body.
    pub began_elsewhere: bool,
    pub changes: Vec<Change>,
    pub notes: Vec<CommentSource>,
    pub pull: Option<PullRequest>,
    pub unpublished: Option<PendingPublish>,
    /// The ids of the comments and reviews whose commands have been handled.
    pub heard: BTreeSet<String>,
    /// Blocked actions, each with what was done instead. A merge adds them to the repository's
    /// lessons.
    pub lessons: Vec<String>,

    /// Takes precedence over the phase and the escalation, until the branch is replayed or its base
    /// is restored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewrite: Option<BaseRewrite>,
    /// The bases that the branch was moved off. A push from an old clone can reintroduce one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_bases: Vec<CommitId>,
    /// Set while the head is a replay, on which the gardener has run no check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replayed: Option<ReplayedHead>,
    /// Cleared whenever the head changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) allowed_by: Option<String>,
    /// Set anew by each review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge_check: Option<MergeCheck>,
    /// The reviewed commit whose change the head still has, after the branch was updated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    updated_from: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ci_rerun_of: Option<CommitId>,

    /// Set while the task is escalated for a person's reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    /// Every answer and note that people have given, which add to the task's text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clarifications: Vec<Clarification>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    dialogue: Dialogue,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    checkpoints: Checkpoints,
    /// Like `notes`, for the time before the task has a pull request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub issue_notes: Vec<CommentSource>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    issue_notes_posted: usize,
    /// Whether the person who closed it asked audits to stop proposing its rule.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub mutes_rule: bool,
    /// Takes precedence over the priority in the task's text, until that is edited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    given_priority: Option<Priority>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    noticed: Option<PersonNeed>,
}

/// What is known about a head commit that a replay produced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReplayedHead {
    /// The whole change applied, and had passed its last review.
    pub was_ready: bool,
}

/// Where a task is in its lifecycle, ignoring waits and escalations. People are shown [`Status`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Phase {
    Invalid { cause: String },
    Proposed,
    Queued { hold: Option<QueueReason> },
    Working,
    Reviewing,
    Revising,
    Ready,
    Merged,
    Done,
    Ended { ending: EndReason, reason: String },
}

/// Why a task is waiting, and since when.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Wait {
    pub cause: WaitCause,
    pub reason: String,
    pub since: Timestamp,
}

/// How many revisions a task has had, by what asked for them. Only a person's retry resets these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RevisionCounts {
    pub retries: u32,
    pub ci_repairs: u32,
    pub conflict_repairs: u32,
    pub change_requests: u32,
}

/// The progress of a task's current job. It is reset when the job changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobProgress {
    pub attempt: AttemptProgress,
    pub(crate) unclear_verdicts: u32,
    pub(crate) timeouts: u32,
    pub crashes: u32,
    pub committed: Option<Change>,
    #[serde(default, skip_serializing_if = "crate::RequestedHosts::is_empty")]
    pub(crate) hosts: crate::RequestedHosts,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<BranchReplay>,
    /// Kept so that a review that waits for its model does not gather it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<EvidenceRecord>,
}

/// The part of a job's progress that is reset for the next attempt, unless its conversation goes on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AttemptProgress {
    pub turns: u32,
    pub failed_checks: u32,
    pub(crate) open_calls: u32,
    pub blocks: u32,
    pub(crate) blocks_in_a_row: u32,
    /// The latest blocked action, until another is done in its place.
    pub blocked: Option<String>,
    /// Only release 0.1 set this. See [`Task::work_checkpoint`].
    pub checkpoint: Option<BlobId>,
}

/// Set while the pull request does not yet match the log. A worker of `role` updates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PendingPublish {
    pub role: Role,
    /// The status to report until then, so that a draft is never reported as `ready`.
    pub status: Option<Status>,
}

/// Whether a task needs, or has, one of its repository's slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotState {
    None,
    Wanted,
    Taken,
}

impl Task {
    pub fn name(&self) -> &str {
        &self.identity.name
    }

    pub fn title(&self) -> &str {
        self.brief.as_ref().map_or(self.name(), |brief| &brief.title)
    }

    /// The text of the task file when it was last seen.
    pub fn latest_text(&self) -> Option<&BlobId> {
        self.edited_text.as_ref().or(self.brief.as_ref().map(|brief| &brief.text))
    }

    pub fn files(&self) -> &[String] {
        self.brief.as_ref().map_or(&[], |brief| &brief.files)
    }

    pub fn branch(&self) -> String {
        format!("{BRANCH_PREFIX}{}", self.name())
    }

    pub fn commit(&self) -> Option<&CommitId> {
        self.head.as_ref().map(|head| &head.commit)
    }

    pub fn steps(&self) -> u32 {
        u32::try_from(self.plan.len()).unwrap_or(u32::MAX).max(1)
    }

    pub fn priority(&self) -> Priority {
        self.given_priority.or(self.brief.as_ref().map(|brief| brief.priority)).unwrap_or_default()
    }

    pub fn token_budget(&self) -> u64 {
        self.limits.tokens.saturating_add(self.added_tokens)
    }

    /// The gardener's record of the head commit. `None` if someone else pushed the commit, or if a
    /// replay produced it.
    pub fn head_change(&self) -> Option<&Change> {
        self.changes.last().filter(|_| self.ends_with_own_change() && self.replayed.is_none())
    }

    fn ends_with_own_change(&self) -> bool {
        self.changes.last().is_some_and(|change| Some(&change.head.commit) == self.commit())
    }

    /// The review that passed this same change before it was replayed. With it, no model has to
    /// review the change again.
    pub fn review_before_replay(&self) -> Option<&Review> {
        self.replayed.filter(|replayed| replayed.was_ready)?;
        self.reviews().next_back()
    }

    fn reviews(&self) -> impl DoubleEndedIterator<Item = &Review> {
        self.notes.iter().filter_map(|note| match note {
            CommentSource::Review { review, .. } => Some(review),
            _ => None,
        })
    }

    /// The evidence behind the latest review, which may be of an earlier commit than the head.
    pub fn evidence(&self) -> Option<&EvidenceRecord> {
        self.reviews().next_back()?.evidence.as_ref()
    }

    /// Whether this revision starts from the head merged with the default branch.
    pub fn starts_from_merge(&self) -> bool {
        use ChangeRequestSource::{Conflict, FailingMerge};
        match self.feedback().filter(|_| self.phase == Phase::Revising) {
            Some(CommentSource::Rework { rework }) => {
                matches!(rework.source, Conflict | FailingMerge)
            }
            Some(CommentSource::Review { review, .. }) => review.fails_when_merged(),
            _ => false,
        }
    }

    /// The newest commit of the default branch with which a check of the head was run or asked for.
    pub fn last_tried_tip(&self) -> Option<&CommitId> {
        use MergeCheck::{Done, Due, Skipped};
        match &self.merge_check {
            Some(Due { tip } | Done { tip } | Skipped { tip, .. }) => Some(tip),
            None => self.head.as_ref().map(|head| &head.base),
        }
    }

    /// Whether its job is the check of a merge, during which the task is still ready.
    pub fn is_checking_merge(&self) -> bool {
        self.job().is_some_and(|job| job.kind == JobKind::CheckMerge)
    }

    pub fn waits_for(&self, cause: WaitCause) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.cause == cause)
    }

    /// Whether it is in a wait that a retry ends: to see if the default branch is restored, or for a
    /// model where the linter may succeed now, as when a person has added a missing test.
    pub fn restarts_on_retry(&self) -> bool {
        let linter_may_fix = self.linter_gave_up.is_some() && self.head.is_none();
        self.rewrite == Some(BaseRewrite::Seen) && self.waits_for(WaitCause::Rewound)
            || linter_may_fix && self.waits_for(WaitCause::NoModel)
    }

    /// The latest review or change request, which is what a revision responds to.
    pub fn feedback(&self) -> Option<&CommentSource> {
        self.notes.iter().rfind(|note| {
            matches!(note, CommentSource::Review { .. } | CommentSource::Rework { .. })
        })
    }

    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Done | Phase::Ended { .. })
    }

    /// Whether it has a branch that is neither merged nor closed.
    pub fn is_open(&self) -> bool {
        self.head.is_some() && !self.is_over() && self.phase != Phase::Merged
    }

    /// Whether a person closed its pull request, which they may yet reopen.
    pub fn is_closed(&self) -> bool {
        self.head.is_some() && matches!(self.phase, Phase::Ended { ending: EndReason::Closed, .. })
    }

    /// Whether no job would be interrupted. The check of a merge gives way to anything else.
    fn is_idle(&self) -> bool {
        self.job().is_none() || self.is_checking_merge()
    }

    /// Whether `command` would write an event. A poller uses this to skip commands that change
    /// nothing.
    pub fn would_change(&self, command: &TaskCommand) -> bool {
        decide(Some(self), command.clone()).is_ok_and(|events| !events.is_empty())
    }

    /// Whether every commit on the branch is a linter's own fix.
    pub fn is_autofix_only(&self) -> bool {
        self.ends_with_own_change()
            && self.changes.iter().all(|change| change.author == ChangeAuthor::Linter)
    }

    pub fn job(&self) -> Option<Job> {
        let (kind, role) = match (&self.unpublished, &self.escalation, &self.phase) {
            (Some(unpublished), ..) => (JobKind::Publish, unpublished.role),
            _ if matches!(self.rewrite, Some(BaseRewrite::Seen | BaseRewrite::Confirmed)) => {
                (JobKind::Replay, Role::Gardener)
            }
            (_, Some(_), _) => return None,
            (.., Phase::Working | Phase::Revising) => (JobKind::Work, Role::Gardener),
            (.., Phase::Reviewing) => (JobKind::Review, Role::Reviewer),
            (.., Phase::Ready) if matches!(self.merge_check, Some(MergeCheck::Due { .. })) => {
                (JobKind::CheckMerge, Role::Reviewer)
            }
            (.., Phase::Merged) => (JobKind::Archive, Role::Cleanup),
            _ => return None,
        };
        Some(Job { number: self.job_number, kind, role })
    }

    pub(crate) fn slot_request(&self) -> SlotRequest {
        SlotRequest {
            task: self.id.clone(),
            name: self.name().to_owned(),
            files: self.files().to_vec(),
            by_person: self.findings().is_none() && !self.is_unasked_repair(),
            priority: self.priority(),
        }
    }

    pub(crate) fn slot_state(&self) -> SlotState {
        match self.phase {
            Phase::Queued { .. } => SlotState::Wanted,
            _ if self.admitted => SlotState::Taken,
            _ => SlotState::None,
        }
    }
}
