//! A repository's stream: whether it is tended, and which of its tasks may be open at once.

use serde::{Deserialize, Serialize};

use crate::task::SlotState;
use crate::{
    BaselineSummary, BlobId, BuildRecord, CommitId, FailureStreak, InferredPlan, Job, JobKind,
    Limits, QueueReason, RepoId, RequestedHosts, Role, Task, TaskFailure, TaskId, WaitCause,
};

/// Every one goes into each later task's prompt, so the oldest make way.
const MOST_LESSONS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub id: RepoId,
    pub tended: bool,
    pub paused: bool,
    pub default_branch: Option<String>,
    pub limits: Limits,
    /// Why it could not be read last time.
    pub trouble: Option<SyncError>,
    pub lessons: Vec<Lesson>,
    #[serde(default, skip_serializing_if = "BuildRecord::is_empty")]
    pub build: BuildRecord,
    /// Why no gardener starts on its tasks, until a person retries one or resumes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    #[serde(default, skip_serializing_if = "FailureStreak::is_empty")]
    streak: FailureStreak,
    lessons_learnt: u64,
    queue: Vec<(SlotRequest, Option<QueueReason>)>,
    slots: Vec<SlotRequest>,
    admissions: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SyncError {
    pub cause: Option<WaitCause>,
    pub reason: String,
}

/// A blocked action, and what was done instead in a change that a person merged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesson {
    pub number: u64,
    pub text: String,
}

/// A task's claim to a slot and to the files that it names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlotRequest {
    pub task: TaskId,
    pub name: String,
    pub files: Vec<String>,
    /// People's tasks go before an audit's.
    pub(crate) by_person: bool,
}

#[derive(Clone, Debug)]
pub enum RepoCommand {
    Add,
    Remove,
    Pause,
    Resume,
    Read {
        default_branch: String,
        limits: Limits,
    },
    RecordSyncError(SyncError),
    /// A whole look went well.
    Recover,
    Enqueue(SlotRequest),
    /// For a pull request that is already open, which no limit can hold back.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RepoEvent {
    Added,
    Removed,
    Paused,
    Resumed,
    Read {
        default_branch: String,
        limits: Limits,
    },
    Troubled {
        trouble: SyncError,
    },
    Recovered,
    Enqueued {
        claim: SlotRequest,
    },
    Held {
        task: TaskId,
        hold: QueueReason,
    },
    Admitted {
        claim: SlotRequest,
        serial: u64,
    },
    Released {
        task: TaskId,
    },
    Learnt {
        lesson: Lesson,
    },
    Forgot {
        number: u64,
    },
    PlanRead {
        commit: CommitId,
        plan: BlobId,
    },
    PlanInferred {
        inferred: InferredPlan,
    },
    BaselineTaken {
        baseline: BaselineSummary,
    },
    FoundFlaky {
        tests: Vec<String>,
    },
    UsedNetwork {
        hosts: RequestedHosts,
    },
    TaskFailed {
        failure: TaskFailure,
    },
    Stopped {
        reason: String,
    },
    /// Also lifts a stop.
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

    /// Gives an imported task the slot, or the place in line, that its own history says it has.
    pub fn restore_slot(&self, task: &Task) -> Option<RepoCommand> {
        let (seated, queued) = (self.has_seated(&task.id), self.has_queued(&task.id));
        match task.seat() {
            SlotState::Wanted if !queued => Some(RepoCommand::Enqueue(task.claim())),
            SlotState::Taken if !seated => Some(RepoCommand::TakeSlot(task.claim())),
            SlotState::None if seated || queued => Some(RepoCommand::Release(task.id.clone())),
            _ => None,
        }
    }

    fn has_seated(&self, task: &TaskId) -> bool {
        self.slots.iter().any(|claim| claim.task == *task)
    }

    fn has_queued(&self, task: &TaskId) -> bool {
        self.queue.iter().any(|(claim, _)| claim.task == *task)
    }

    pub(crate) fn decide(&self, command: RepoCommand) -> Vec<RepoEvent> {
        let event = match command {
            RepoCommand::Add if !self.tended => RepoEvent::Added,
            RepoCommand::Remove if self.tended => RepoEvent::Removed,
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
            RepoCommand::TakeSlot(claim) if !self.has_seated(&claim.task) => {
                RepoEvent::Admitted { claim, serial: self.admissions + 1 }
            }
            RepoCommand::Release(task) if self.has_seated(&task) || self.has_queued(&task) => {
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

    /// Starts every queued task that fits, and tells the rest why not when that has changed.
    fn admit(mut self) -> Vec<RepoEvent> {
        let mut events = Vec::new();
        let mut held = Vec::new();
        for (claim, told) in std::mem::take(&mut self.queue) {
            if self.hold_on(&claim).is_some() {
                held.push((claim, told));
            } else {
                let admitted = RepoEvent::Admitted { claim, serial: self.admissions + 1 };
                self.evolve(&admitted);
                events.push(admitted);
            }
        }
        events.extend(held.into_iter().filter_map(|(claim, told)| {
            let hold = self.hold_on(&claim).filter(|hold| told.as_ref() != Some(hold))?;
            Some(RepoEvent::Held { task: claim.task, hold })
        }));
        events
    }

    fn hold_on(&self, claim: &SlotRequest) -> Option<QueueReason> {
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
            RepoEvent::Added => self.tended = true,
            RepoEvent::Removed => self.tended = false,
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
                self.unseat(&claim.task);
                let place =
                    self.queue.partition_point(|(ahead, _)| ahead.by_person || !claim.by_person);
                self.queue.insert(place, (claim, None));
            }
            RepoEvent::Held { task, hold } => {
                if let Some((_, told)) = self.queue.iter_mut().find(|(claim, _)| claim.task == task)
                {
                    *told = Some(hold);
                }
            }
            RepoEvent::Admitted { claim, serial } => {
                self.unseat(&claim.task);
                self.slots.push(claim);
                self.admissions = serial;
            }
            RepoEvent::Released { task } => self.unseat(&task),
            RepoEvent::Learnt { lesson } => {
                self.lessons_learnt = lesson.number;
                self.lessons.push(lesson);
                self.lessons.drain(..self.lessons.len().saturating_sub(MOST_LESSONS));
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

    fn unseat(&mut self, task: &TaskId) {
        self.queue.retain(|(claim, _)| claim.task != *task);
        self.slots.retain(|claim| claim.task != *task);
    }
}
