//! Decides whether this process's workers may claim jobs, and whether the machine caused a failure.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hedgerow_domain::{FailureStreak, Role, Stream, TaskFailure};

use crate::RequiredResources;

/// How long a measurement of free space and memory is reused.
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

/// Why a worker is not claiming jobs. Displays as whole sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HealthProblem {
    /// Disk space or memory is low.
    Shortage(String),
    /// Several tasks in a row crashed for the same reason.
    Crashes(String),
}

impl fmt::Display for HealthProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shortage(what) => {
                write!(f, "No job is claimed until resources are freed: {what}.")
            }
            Self::Crashes(what) => write!(
                f,
                "No job is claimed for a while, because {what} Fix that, then wait or restart the worker."
            ),
        }
    }
}

/// Tracks free space, memory and repeated crashes for all the workers of one process.
#[derive(Default)]
pub struct WorkerHealth {
    resources: RequiredResources,
    state: Mutex<HealthState>,
}

#[derive(Default)]
struct HealthState {
    shortage: Option<(Instant, Option<String>)>,
    /// When the disk was last low. A command that fills the disk may remove its files as it fails.
    last_low_disk: Option<(Instant, String)>,
    breakers: HashMap<Role, CircuitBreaker>,
    /// Jobs whose lease could not be released, because the store could not be written.
    unreleased: HashSet<Stream>,
}

#[derive(Default)]
struct CircuitBreaker {
    streak: FailureStreak,
    /// The start, length and reason of the latest cooldown.
    cooldown: Option<(Instant, Duration, String)>,
}

impl CircuitBreaker {
    fn cause(&self) -> Option<&String> {
        let (since, length, cause) = self.cooldown.as_ref()?;
        (since.elapsed() < *length).then_some(cause)
    }
}

impl WorkerHealth {
    pub fn new(resources: RequiredResources) -> Self {
        Self { resources, state: Mutex::default() }
    }

    pub fn problem(&self, role: Role) -> Option<HealthProblem> {
        let mut state = self.state();
        if state.shortage.as_ref().is_none_or(|(at, _)| at.elapsed() > FRESH_FOR) {
            self.measure(&mut state);
        }
        let shortage =
            state.shortage.clone().and_then(|(_, what)| what).map(HealthProblem::Shortage);
        shortage.or_else(|| state.breakers.get(&role)?.cause().cloned().map(HealthProblem::Crashes))
    }

    fn measure(&self, state: &mut HealthState) {
        let (now, disk) = (Instant::now(), self.resources.low_disk());
        if let Some(what) = &disk {
            state.last_low_disk = Some((now, what.clone()));
        }
        state.shortage = Some((now, disk.or_else(|| self.resources.low_memory())));
    }

    /// Describes the disk problem, if one explains a failure in a job that began at `since`. A
    /// command's output alone is not enough, because a test may print anything.
    pub(crate) fn disk_problem(&self, since: Instant, printed: &str) -> Option<String> {
        let full = self.resources.full_disk();
        if full.is_none() && !mentions_full_disk(printed) {
            return None;
        }
        let mut state = self.state();
        self.measure(&mut state);
        full.or(state.last_low_disk.clone().filter(|(at, _)| *at >= since).map(|(_, what)| what))
    }

    /// Counts a task's crash. Returns true if too many tasks have crashed this way for this one to
    /// be at fault.
    pub(crate) fn count_crash(&self, role: Role, failure: &TaskFailure) -> bool {
        let mut state = self.state();
        let breaker = state.breakers.entry(role).or_default();
        breaker.streak.add(failure);
        let is_shared = breaker.streak.has_reached_limit();
        if is_shared && breaker.cause().is_none() {
            let last = breaker.cooldown.as_ref().map(|(_, length, _)| *length);
            let length = last.map_or(FIRST_COOLDOWN, |last| (last * 2).min(MAX_COOLDOWN));
            breaker.cooldown = Some((Instant::now(), length, breaker.streak.describe(failure)));
        }
        is_shared
    }

    pub(crate) fn count_success(&self, role: Role) {
        self.state().breakers.remove(&role);
    }

    pub(crate) fn mark_unreleased(&self, stream: Stream) {
        self.state().unreleased.insert(stream);
    }

    pub(crate) fn take_unreleased(&self, stream: &Stream) -> bool {
        self.state().unreleased.remove(stream)
    }

    fn state(&self) -> MutexGuard<'_, HealthState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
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
