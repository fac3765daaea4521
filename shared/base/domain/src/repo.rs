//! A repository's stream: whether hedgerow maintains it, and which of its tasks may be open at
//! once.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::task::SlotState;
use crate::{
    BaselineSummary, BlobId, BuildRecord, CommitId, FailureStreak, InferredPlan, Job, JobKind,
    LeftOutReason, Limits, MembershipCommand, PendingRemoval, Priority, QueueReason, RepoId,
    RepoMembership, RequestedHosts, Role, Task, TaskFailure, TaskId, WaitCause,
};

/// Each lesson is added to every later task's prompt, so the oldest are dropped beyond this.
const MAX_LESSONS: usize = 10;

/// The state of a `repo:` stream. A repository has `limits.open_prs` slots, and a task needs one
/// before work on it starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub id: RepoId,
    /// Whether the repository has been added, and not removed since.
    pub tended: bool,
    pub paused: bool,
    pub default_branch: Option<String>,
    pub limits: Limits,
    /// Why the latest poll failed, if it did.
    pub trouble: Option<SyncError>,
    pub lessons: Vec<Lesson>,
    #[serde(default, skip_serializing_if = "BuildRecord::is_empty")]
    pub build: BuildRecord,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub membership: RepoMembership,
    /// Why work on its tasks is stopped. Retrying a task or resuming the repository clears this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    #[serde(default, skip_serializing_if = "FailureStreak::is_empty")]
    streak: FailureStreak,
    lessons_learnt: u64,
    queue: Vec<(SlotRequest, Option<QueueReason>)>,
    slots: Vec<SlotRequest>,
    admissions: u64,
}

/// Why a poll of a repository failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SyncError {
    /// What the poll is waiting for, if the cause is known.
    pub cause: Option<WaitCause>,
    /// The error message.
    pub reason: String,
}

/// Something for later tasks to know: a blocked action and what worked instead, or what a person
/// said when they closed a pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesson {
    /// Its number within the repository, from 1.
    pub number: u64,
    /// The text that is added to the prompts of later tasks.
    pub text: String,
}

/// A task's request for one of the repository's slots, and for the files that it names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlotRequest {
    /// The task's id.
    pub task: TaskId,
    /// The task's name.
    pub name: String,
    /// The files that no other open task may name.
    pub files: Vec<String>,
    /// Whether a person wrote the task. Those tasks queue ahead of an audit's.
    pub(crate) by_person: bool,
    /// The task's priority, which counts before who wrote it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub(crate) priority: Priority,
}

impl SlotRequest {
    fn rank(&self) -> (Priority, bool) {
        (self.priority, !self.by_person)
    }
}

/// A command for a `repo:` stream.
#[derive(Clone, Debug)]
pub enum RepoCommand {
    Add,
    Remove,
    Membership(MembershipCommand),
    Pause,
    Resume,
    Read {
        default_branch: String,
        limits: Limits,
    },
    RecordSyncError(SyncError),
    /// A poll finished without an error.
    Recover,
    Enqueue(SlotRequest),
    /// Takes a slot regardless of the limit, for a pull request that is already open.
    TakeSlot(SlotRequest),
    Release(TaskId),
    AddLesson(String),
    RemoveLesson(u64),
    RecordPlan {
        commit: CommitId,
        plan: BlobId,
    },
    RecordInferredPlan(InferredPlan),
    RecordBaseline(BaselineSummary),
    RecordFlaky(Vec<String>),
    RecordHosts(RequestedHosts),
    /// A task was escalated, for a reason that others may share.
    CountFailure(TaskFailure),
    /// A task became ready.
    CountSuccess,
    /// A person has retried a task.
    ResetStreak,
}

/// An event on a `repo:` stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RepoEvent {
    /// The repository was added, and hedgerow started to maintain it. `by` is the organisation
    /// that added it, unless a person did. `kept` is set if that was by `repo add`, and not by `run`.
    Added {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<RepoId>,
        #[serde(default, skip_serializing_if = "crate::is_default")]
        kept: bool,
    },
    /// The repository was removed, by a person if there is no `reason`. Its history is kept.
    Removed {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<LeftOutReason>,
    },
    /// The forge's id for the repository was read, or it was renamed or transferred to `address`.
    Located { forge_id: u64, address: RepoId },
    /// Its organisation's listing showed it as missing, read-only or empty.
    RemovalScheduled { removal: PendingRemoval },
    /// A later listing showed it as usual.
    RemovalCancelled,
    /// A person paused work on the repository.
    Paused,
    /// A person resumed work on the repository. This also lifts a stop.
    Resumed,
    /// A poll read the default branch's name and the limits for the first time, or found them
    /// changed.
    Read { default_branch: String, limits: Limits },
    /// A poll failed. Polls that fail again for the same reason write no event.
    Troubled { trouble: SyncError },
    /// A poll succeeded after one had failed.
    Recovered,
    /// A task joined the queue for a slot.
    Enqueued { claim: SlotRequest },
    /// A queued task cannot start yet, for the reason in `hold`.
    Held { task: TaskId, hold: QueueReason },
    /// A task got a slot. `serial` counts the repository's admissions.
    Admitted { claim: SlotRequest, serial: u64 },
    /// A task gave up its slot, or its place in the queue.
    Released { task: TaskId },
    /// A merged task, or a remark on a closed one, added a lesson.
    Learnt { lesson: Lesson },
    /// A person removed a lesson.
    Forgot { number: u64 },
    /// A new build plan was detected at `commit`. `plan` contains it as JSON.
    PlanRead { commit: CommitId, plan: BlobId },
    /// A model proposed a build plan.
    PlanInferred { inferred: InferredPlan },
    /// The checks ran on the default branch.
    BaselineTaken { baseline: BaselineSummary },
    /// These tests both passed and failed on the same tree.
    FoundFlaky { tests: Vec<String> },
    /// An audit's commands used the proxy.
    UsedNetwork { hosts: RequestedHosts },
    /// A task was escalated for a cause that other tasks may share.
    TaskFailed { failure: TaskFailure },
    /// Work was stopped, because three tasks in a row failed for the same cause.
    Stopped { reason: String },
    /// A task became ready or was retried, which resets the count of failures and lifts a stop.
    StreakEnded,
}

impl Repo {
    pub fn new(id: RepoId) -> Self {
        Self {
            id,
            tended: false,
            paused: false,
            default_branch: None,
            limits: Limits::default(),
            trouble: None,
            lessons: Vec::new(),
            build: BuildRecord::default(),
            membership: RepoMembership::default(),
            stopped: None,
            streak: FailureStreak::default(),
            lessons_learnt: 0,
            queue: Vec::new(),
            slots: Vec::new(),
            admissions: 0,
        }
    }

    pub(crate) fn job(&self) -> Option<Job> {
        self.tended.then_some(Job { number: 0, kind: JobKind::Sync, role: Role::Auditor })
    }

    /// The command, if any, that gives an imported task the slot or place in the queue that its own
    /// history says it has.
    pub fn restore_slot(&self, task: &Task) -> Option<RepoCommand> {
        let (has_slot, queued) = (self.has_slot(&task.id), self.is_queued(&task.id));
        match task.slot_state() {
            SlotState::Wanted if !queued => Some(RepoCommand::Enqueue(task.slot_request())),
            SlotState::Taken if !has_slot => Some(RepoCommand::TakeSlot(task.slot_request())),
            SlotState::None if has_slot || queued => Some(RepoCommand::Release(task.id.clone())),
            _ => None,
        }
    }

    fn has_slot(&self, task: &TaskId) -> bool {
        self.slots.iter().any(|claim| claim.task == *task)
    }

    fn is_queued(&self, task: &TaskId) -> bool {
        self.queue.iter().any(|(claim, _)| claim.task == *task)
    }

    pub(crate) fn decide(&self, command: RepoCommand) -> Vec<RepoEvent> {
        let event = match command {
            RepoCommand::Add if !self.tended => RepoEvent::Added { by: None, kept: false },
            RepoCommand::Remove if self.tended => RepoEvent::Removed { reason: None },
            RepoCommand::Membership(command) => match self.decide_membership(command) {
                Some(event) => event,
                None => return vec![],
            },
            RepoCommand::Pause if !self.paused => RepoEvent::Paused,
            RepoCommand::Resume if self.paused || self.stopped.is_some() => RepoEvent::Resumed,
            RepoCommand::Read { default_branch, limits }
                if self.limits != limits
                    || self.default_branch.as_ref() != Some(&default_branch) =>
            {
                RepoEvent::Read { default_branch, limits }
            }
            RepoCommand::RecordSyncError(trouble) if self.trouble.as_ref() != Some(&trouble) => {
                RepoEvent::Troubled { trouble }
            }
            RepoCommand::Recover if self.trouble.is_some() => RepoEvent::Recovered,
            RepoCommand::Enqueue(claim) => RepoEvent::Enqueued { claim },
            RepoCommand::TakeSlot(claim) if !self.has_slot(&claim.task) => {
                RepoEvent::Admitted { claim, serial: self.admissions + 1 }
            }
            RepoCommand::Release(task) if self.has_slot(&task) || self.is_queued(&task) => {
                RepoEvent::Released { task }
            }
            RepoCommand::AddLesson(text) if self.lessons.iter().all(|known| known.text != text) => {
                RepoEvent::Learnt { lesson: Lesson { number: self.lessons_learnt + 1, text } }
            }
            RepoCommand::RemoveLesson(number)
                if self.lessons.iter().any(|known| known.number == number) =>
            {
                RepoEvent::Forgot { number }
            }
            RepoCommand::RecordPlan { commit, plan } if self.build.plan.as_ref() != Some(&plan) => {
                RepoEvent::PlanRead { commit, plan }
            }
            RepoCommand::RecordInferredPlan(inferred)
                if self.build.inferred_for(&inferred.detected).is_none() =>
            {
                RepoEvent::PlanInferred { inferred }
            }
            RepoCommand::RecordBaseline(baseline)
                if self.build.baseline.as_ref() != Some(&baseline) =>
            {
                RepoEvent::BaselineTaken { baseline }
            }
            RepoCommand::RecordHosts(hosts) if self.build.hosts != hosts => {
                RepoEvent::UsedNetwork { hosts }
            }
            RepoCommand::RecordFlaky(tests) => match self.build.new_flaky(tests) {
                tests if tests.is_empty() => return vec![],
                tests => RepoEvent::FoundFlaky { tests },
            },
            RepoCommand::CountFailure(failure) if self.stopped.is_none() => {
                let mut streak = self.streak.clone();
                streak.add(&failure);
                let reason = format!(
                    "Work is stopped until `hedgerow retry --all`, as {}",
                    streak.describe(&failure)
                );
                let stop = streak.has_reached_limit().then_some(RepoEvent::Stopped { reason });
                return [RepoEvent::TaskFailed { failure }].into_iter().chain(stop).collect();
            }
            RepoCommand::CountSuccess if !self.streak.is_empty() && self.stopped.is_none() => {
                RepoEvent::StreakEnded
            }
            RepoCommand::ResetStreak if !self.streak.is_empty() => RepoEvent::StreakEnded,
            _ => return vec![],
        };
        let mut after = self.clone();
        after.evolve(&event);
        [event].into_iter().chain(after.admit()).collect()
    }

    /// Admits every queued task that can start. For each of the others, records why it cannot, if
    /// the reason has changed. Only the first in the queue for a file is told who has it, so that a
    /// merge does not change the reason of every task behind that one.
    fn admit(mut self) -> Vec<RepoEvent> {
        let mut events = Vec::new();
        let mut held = Vec::new();
        for (claim, reported) in std::mem::take(&mut self.queue) {
            if self.queue_reason(&claim).is_some() {
                held.push((claim, reported));
            } else {
                let admitted = RepoEvent::Admitted { claim, serial: self.admissions + 1 };
                self.evolve(&admitted);
                events.push(admitted);
            }
        }
        let mut wanted = HashSet::<&String>::new();
        events.extend(held.iter().filter_map(|(claim, reported)| {
            let hold = match claim.files.iter().find(|file| wanted.contains(file)) {
                Some(file) => Some(QueueReason::BehindOthers { file: file.clone() }),
                None => self.queue_reason(claim),
            };
            wanted.extend(&claim.files);
            let hold = hold.filter(|hold| reported.as_ref() != Some(hold))?;
            Some(RepoEvent::Held { task: claim.task.clone(), hold })
        }));
        events
    }

    fn queue_reason(&self, claim: &SlotRequest) -> Option<QueueReason> {
        let shared_file = self.slots.iter().find_map(|open| {
            let file = claim.files.iter().find(|file| open.files.contains(file))?;
            Some(QueueReason::FileInUse { file: file.clone(), by: open.name.clone() })
        });
        let open_prs = self.limits.open_prs;
        shared_file
            .or((self.slots.len() >= open_prs as usize).then_some(QueueReason::NoSlot { open_prs }))
    }

    pub(crate) fn evolve(&mut self, event: &RepoEvent) {
        match event.clone() {
            RepoEvent::Added { by, kept } => {
                self.tended = true;
                self.membership.record_addition(by, kept);
            }
            RepoEvent::Removed { reason } => {
                self.tended = false;
                self.membership.record_removal(reason);
            }
            RepoEvent::Located { forge_id, address } => {
                self.membership.forge_id = Some(forge_id);
                self.membership.moved_to = Some(address).filter(|address| *address != self.id);
            }
            RepoEvent::RemovalScheduled { removal } => {
                self.membership.pending_removal = Some(removal);
            }
            RepoEvent::RemovalCancelled => self.membership.pending_removal = None,
            RepoEvent::Paused => self.paused = true,
            RepoEvent::Resumed => {
                (self.paused, self.stopped, self.streak) = (false, None, FailureStreak::default());
            }
            RepoEvent::Read { default_branch, limits } => {
                self.default_branch = Some(default_branch);
                self.limits = limits;
            }
            RepoEvent::Recovered => self.trouble = None,
            RepoEvent::Troubled { trouble } => self.trouble = Some(trouble),
            RepoEvent::Enqueued { claim } => {
                self.remove_task(&claim.task);
                let place = self.queue.partition_point(|(ahead, _)| ahead.rank() <= claim.rank());
                self.queue.insert(place, (claim, None));
            }
            RepoEvent::Held { task, hold } => {
                if let Some((_, reported)) =
                    self.queue.iter_mut().find(|(claim, _)| claim.task == task)
                {
                    *reported = Some(hold);
                }
            }
            RepoEvent::Admitted { claim, serial } => {
                self.remove_task(&claim.task);
                self.slots.push(claim);
                self.admissions = serial;
            }
            RepoEvent::Released { task } => self.remove_task(&task),
            RepoEvent::Learnt { lesson } => {
                self.lessons_learnt = lesson.number;
                self.lessons.push(lesson);
                self.lessons.drain(..self.lessons.len().saturating_sub(MAX_LESSONS));
            }
            RepoEvent::Forgot { number } => self.lessons.retain(|lesson| lesson.number != number),
            RepoEvent::PlanRead { plan, .. } => self.build.plan = Some(plan),
            RepoEvent::PlanInferred { inferred } => self.build.inferred = Some(inferred),
            RepoEvent::BaselineTaken { baseline } => self.build.baseline = Some(baseline),
            RepoEvent::FoundFlaky { tests } => self.build.add_flaky(tests),
            RepoEvent::UsedNetwork { hosts } => self.build.hosts = hosts,
            RepoEvent::TaskFailed { failure } => self.streak.add(&failure),
            RepoEvent::Stopped { reason } => self.stopped = Some(reason),
            RepoEvent::StreakEnded => {
                (self.stopped, self.streak) = (None, FailureStreak::default())
            }
        }
    }

    fn remove_task(&mut self, task: &TaskId) {
        self.queue.retain(|(claim, _)| claim.task != *task);
        self.slots.retain(|claim| claim.task != *task);
    }
}
