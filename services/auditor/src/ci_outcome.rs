//! Decides which of CI's failures are a change's own.

use hedgerow_forge::{CiRun, CiState};
use jiff::{SignedDuration, Timestamp};

/// How long a failure waits for other results, which may never come.
const MAX_WAIT: SignedDuration = SignedDuration::from_hours(2);

/// What CI says about a change.
#[derive(Debug, PartialEq)]
pub(crate) enum CiOutcome {
    /// Every job passed, or fails on the base too.
    Passed,
    /// The change's own failures.
    Failed(Vec<CiRun>),
    Unknown,
}

impl CiOutcome {
    pub(crate) fn of(runs: &[CiRun], on_base: &[CiRun], now: Timestamp) -> Self {
        let base_is = |state, run: &CiRun| {
            // A nightly run, say, may do other work under the same name.
            let on_push = |it: &&CiRun| it.event.as_deref().is_none_or(|event| event == "push");
            on_base.iter().filter(on_push).any(|it| it.state == state && it.covers(run))
        };
        let is_excused =
            |run: &CiRun| run.state == CiState::Failed && base_is(CiState::Failed, run);
        if runs.iter().all(|run| run.state == CiState::Passed || is_excused(run)) {
            return Self::Passed;
        }
        let waits = |run: &CiRun| {
            let is_beside = |it: &CiRun| {
                it.workflow.is_some() && it.workflow == run.workflow && it.event == run.event
            };
            let is_unfinished = runs.iter().any(|it| it.state == CiState::Running && is_beside(it));
            (is_unfinished || base_is(CiState::Running, run))
                && run.updated_at.is_some_and(|failed| now.duration_since(failed) < MAX_WAIT)
        };
        let is_own = |run: &&CiRun| run.state == CiState::Failed && !is_excused(run) && !waits(run);
        match Vec::from_iter(runs.iter().filter(is_own).cloned()) {
            own if own.is_empty() => Self::Unknown,
            own => Self::Failed(own),
        }
    }
}

/// `names` is `pull_request.ignore_ci`. A name may leave out the event, and the workflow too.
pub(crate) fn is_ignored(run: &CiRun, names: &[String]) -> bool {
    let own = [run.full_name(), run.job_name(), run.name.clone()];
    names.iter().any(|name| own.iter().any(|own| name.eq_ignore_ascii_case(own)))
}

#[cfg(test)]
mod tests {
    use CiState::{Failed, Passed, Running, Stopped};

    use super::*;

    const START: Timestamp = Timestamp::UNIX_EPOCH;

    fn run(workflow: &str, name: &str, event: &str, state: CiState) -> CiRun {
        let mut run = CiRun::new(name, state).in_workflow(workflow, event);
        run.updated_at = Some(START);
        run
    }

    #[test]
    fn a_failure_is_excused_only_by_the_same_job_on_the_base() {
        let head = [run("ci", "build", "pull_request", Failed), run("ci", "build", "push", Passed)];
        let own = || CiOutcome::Failed(vec![head[0].clone()]);
        for (base, expected) in [
            (run("ci", "build", "push", Failed), CiOutcome::Passed),
            (run("ci", "build", "push", Running), CiOutcome::Unknown),
            (run("ci", "", "push", Running), CiOutcome::Unknown),
            (run("ci", "build", "push", Passed), own()),
            (run("ci", "build", "push", Stopped), own()),
            (run("ci", "build", "schedule", Failed), own()),
            (run("ci", "lint", "push", Failed), own()),
            (run("docs", "build", "push", Failed), own()),
            (run("docs", "", "push", Running), own()),
        ] {
            let base = [base];
            assert_eq!(CiOutcome::of(&head, &base, START), expected, "{base:?}");
        }
    }

    #[test]
    fn a_failure_waits_for_its_workflow_and_for_the_base_but_not_for_ever() {
        let (failed, running) = (run("ci", "a", "push", Failed), run("ci", "b", "push", Running));
        for (head, base) in [
            (vec![failed.clone(), running], vec![]),
            (vec![failed.clone()], vec![run("ci", "a", "push", Running)]),
        ] {
            assert_eq!(CiOutcome::of(&head, &base, START), CiOutcome::Unknown);
            let later = CiOutcome::of(&head, &base, START + MAX_WAIT);
            assert_eq!(later, CiOutcome::Failed(vec![failed.clone()]));
        }
    }

    #[test]
    fn an_unfinished_or_cancelled_job_is_no_pass_and_no_failure() {
        for state in [Running, Stopped] {
            let head = [run("ci", "a", "push", Passed), run("ci", "b", "push", state)];
            assert_eq!(CiOutcome::of(&head, &[], START), CiOutcome::Unknown);
        }
    }

    #[test]
    fn a_job_is_ignored_by_any_of_its_names() {
        let ignores =
            |name: &str| is_ignored(&run("CI", "e2e", "push", Failed), &[name.to_owned()]);
        assert!(["E2E", "ci / e2e", "CI / e2e (push)"].into_iter().all(ignores));
        assert!(!["Docs / e2e", "CI / e2e (pull_request)", "e2"].into_iter().any(ignores));
    }
}
