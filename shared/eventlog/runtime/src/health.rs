//! Whether this process's workers are fit to claim, and which failures are the machine's own.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hedgerow_domain::{FailureStreak, Role, Stream, TaskFailure};

use crate::RequiredResources;

/// How long a measurement is good for.
const FRESH_FOR: Duration = Duration::from_millis(500);
const FIRST_COOLDOWN: Duration = Duration::from_secs(30);
const MAX_COOLDOWN: Duration = Duration::from_mins(30);

/// How programs word ENOSPC and EDQUOT, in lower case.
const DISK_ERRORS: [&str; 6] = [
    "no space left",
    "enospc",
    "disk is full",
    "disk full",
    "out of diskspace",
    "disk quota exceeded",
];

/// Why a worker claims no job. It displays as sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HealthProblem {
    /// Of disk space or memory.
    Shortage(String),
    /// One cause crashed several of its tasks in a row.
    Crashes(String),
}

impl fmt::Display for HealthProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shortage(what) => write!(f, "No job is claimed until there is room: {what}."),
            Self::Crashes(what) => write!(
                f,
                "No job is claimed for a while, as {what} Fix that, then wait or restart the worker."
            ),
        }
    }
}

#[derive(Default)]
pub struct WorkerHealth {
    resources: RequiredResources,
    known: Mutex<HealthState>,
}

#[derive(Default)]
struct HealthState {
    shortage: Option<(Instant, Option<String>)>,
    /// A command that fills the disk may remove its files as it fails.
    last_short_disk: Option<(Instant, String)>,
    breakers: HashMap<Role, CircuitBreaker>,
    /// Jobs that were given up while the log could not be written.
    unreleased: HashSet<Stream>,
}

#[derive(Default)]
struct CircuitBreaker {
    streak: FailureStreak,
    /// When the latest break began, how long it is, and why.
    rest: Option<(Instant, Duration, String)>,
}

impl CircuitBreaker {
    fn cause(&self) -> Option<&String> {
        self.rest.as_ref().filter(|(since, length, _)| since.elapsed() < *length).map(|it| &it.2)
    }
}

impl WorkerHealth {
    pub fn new(resources: RequiredResources) -> Self {
        Self { resources, known: Mutex::default() }
    }

    pub fn problem(&self, role: Role) -> Option<HealthProblem> {
        let mut known = self.known();
        if known.shortage.as_ref().is_none_or(|(at, _)| at.elapsed() > FRESH_FOR) {
            self.measure(&mut known);
        }
        let shortage =
            known.shortage.clone().and_then(|(_, what)| what).map(HealthProblem::Shortage);
        shortage.or_else(|| known.breakers.get(&role)?.cause().cloned().map(HealthProblem::Crashes))
    }

    fn measure(&self, known: &mut HealthState) {
        let (now, disk) = (Instant::now(), self.resources.short_disk());
        if let Some(what) = &disk {
            known.last_short_disk = Some((now, what.clone()));
        }
        known.shortage = Some((now, disk.or_else(|| self.resources.short_memory())));
    }

    /// What is wrong with the disk, if that explains a failure in a job that began at `since`.
    /// The words that a command printed are not enough alone: a test may print anything.
    pub(crate) fn disk_fault(&self, since: Instant, printed: &str) -> Option<String> {
        let full = self.resources.full_disk();
        if full.is_none() && !mentions_full_disk(printed) {
            return None;
        }
        let mut known = self.known();
        self.measure(&mut known);
        full.or(known.last_short_disk.clone().filter(|(at, _)| *at >= since).map(|(_, what)| what))
    }

    /// Counts a task's crash. Returns whether its cause has failed too many to be this task's own.
    pub(crate) fn count_crash(&self, role: Role, failure: &TaskFailure) -> bool {
        let mut known = self.known();
        let breaker = known.breakers.entry(role).or_default();
        breaker.streak.add(failure);
        let is_shared = breaker.streak.has_reached_limit();
        if is_shared && breaker.cause().is_none() {
            let last = breaker.rest.as_ref().map(|(_, length, _)| *length);
            let length = last.map_or(FIRST_COOLDOWN, |last| (last * 2).min(MAX_COOLDOWN));
            breaker.rest = Some((Instant::now(), length, breaker.streak.describe(failure)));
        }
        is_shared
    }

    pub(crate) fn count_success(&self, role: Role) {
        self.known().breakers.remove(&role);
    }

    pub(crate) fn note_unreleased(&self, stream: Stream) {
        self.known().unreleased.insert(stream);
    }

    pub(crate) fn take_unreleased(&self, stream: &Stream) -> bool {
        self.known().unreleased.remove(stream)
    }

    fn known(&self) -> MutexGuard<'_, HealthState> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn mentions_full_disk(text: &str) -> bool {
    let text = text.to_lowercase();
    DISK_ERRORS.iter().any(|words| text.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_tasks_crashes_stop_no_worker_and_three_tasks_stop_one_role() {
        let health = WorkerHealth::default();
        let crash =
            |task| health.count_crash(Role::Gardener, &TaskFailure::new(task, "git is gone."));
        assert_eq!(["a", "a", "a", "b", "c"].map(crash), [false, false, false, false, true]);
        assert!(health.problem(Role::Gardener).unwrap().to_string().contains("git is gone."));
        assert_eq!(health.problem(Role::Reviewer), None);
        health.count_success(Role::Gardener);
        assert_eq!((health.problem(Role::Gardener), crash("d")), (None, false));
    }
}
