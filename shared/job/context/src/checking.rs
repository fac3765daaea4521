//! Checks a commit as CI would, on a clean checkout, and compares the results with the default
//! branch's.

mod base_setup;
mod baseline;
mod cache;
mod fixups;
mod oom;
mod test_runs;
mod unit_run;

use std::collections::BTreeSet;
use std::path::PathBuf;

use hedgerow_domain::{Command, CommitId, RepoCommand};
use hedgerow_git::Tree;
use hedgerow_plan::{BuildUnit, Check};
use hedgerow_project::{
    Baseline, CheckReport, CheckResult, JudgedCheck, TestSuites, UnitBaseline, judge_check,
};

pub use self::test_runs::{CheckIndex, PreparedTests};
use self::unit_run::UnitOutcome;
use crate::slot::disk_error;
use crate::{BuildSlot, CheckoutSpec, DetectedPlan, JobFuture, ProgressSink, Result};

/// Parsing starts a program for each file.
const MAX_PARSED_FILES: usize = 200;

/// Runs a repository's checks on commits, in one build slot. It has the baseline, the results on
/// the change's base, so a failure that was already there is not blamed on the change.
pub struct Checker<'a> {
    pub slot: BuildSlot<'a>,
    pub planned: DetectedPlan,
    pub baseline: Baseline,
    pub base: CommitId,
    purpose: CheckPurpose,
    flaky: Vec<String>,
}

/// Why the checks run. It decides which checks get a baseline, and whether cached results are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckPurpose {
    /// A task that a person wrote. The `checks` in the settings must pass, even if they fail on the
    /// default branch.
    HandWrittenTask,
    /// An audit, or one of its tasks.
    Audit,
    /// For `hedgerow doctor`: everything runs again, and no cached result is used.
    Diagnosis,
}

impl CheckPurpose {
    pub fn of(task: &hedgerow_domain::Task) -> Self {
        if task.findings().is_some() { Self::Audit } else { Self::HandWrittenTask }
    }
}

/// Files to watch while the checks run, and what the checks did to them.
#[derive(Debug, Default)]
pub struct WatchedFiles {
    /// If a check rewrites one of these, `rewritten` gets its version. The checks then stop, unless
    /// there are `possible_outputs`.
    pub changed: Vec<PathBuf>,
    pub rewritten: Option<Tree>,
    /// Each of these that a check writes is added to `written`.
    pub possible_outputs: Vec<PathBuf>,
    pub written: BTreeSet<PathBuf>,
}

impl Checker<'_> {
    /// The checks that a change may have to pass.
    pub fn checks(&self) -> Vec<(&BuildUnit, &Check)> {
        let units = self.units().into_iter().map(|index| (index, &self.slot.plan.units[index]));
        let checks = units.flat_map(|(index, unit)| {
            let state = &self.baseline.units[index];
            let kept = unit.checks.iter().enumerate();
            kept.filter(|(number, check)| state.reason_to_skip(*number, check).is_none())
                .map(move |(_, check)| (unit, check))
        });
        checks.collect()
    }

    /// Whether a detected check fails on the base before any test runs, while another's tests work.
    pub fn is_broken_here(&self, unit: &BuildUnit, check: &Check) -> bool {
        let mut units = self.slot.plan.units.iter().zip(&self.baseline.units);
        let state = units.find(|(it, _)| it.name == unit.name).map(|(_, state)| state);
        let number = unit.checks.iter().position(|it| it == check);
        let on_base = state.zip(number).and_then(|(state, number)| state.result(number));
        !check.hand_written
            && on_base.is_some_and(|result| !result.passed && result.counts().ran() == 0)
            && self.baseline.units.iter().any(UnitBaseline::has_working_tests)
    }

    /// Prepares the workspace for an agent or a detector. Returns the first setup command that
    /// failed. If that also fails on the default branch, the task waits instead.
    pub async fn open(&mut self, spec: &CheckoutSpec) -> Result<Option<CheckResult>> {
        Box::pin(self.require_base_setup(&spec.content)).await?;
        let mut units = self.units();
        // Retry a setup that has just failed only if no other unit has checks.
        let has_failed =
            |index: &usize| matches!(self.baseline.units[*index], UnitBaseline::SetupFailed(_));
        let has_checks = |index: &usize| !self.slot.plan.units[*index].checks.is_empty();
        if units.iter().any(|index| !has_failed(index) && has_checks(index)) {
            units.retain(|index| !has_failed(index));
        }
        if self.purpose == CheckPurpose::HandWrittenTask {
            units.retain(|index| *index < self.planned.plan.units.len());
        }
        let mut failure = self.slot.open(spec, &units).await?;
        if let Some(failed) = &failure {
            self.require_disk_space(failed)?;
            // Commands from the settings have no baseline, so try their setup on the default
            // branch.
            let settings = &self.slot.context.settings;
            if (settings.checks.is_some() || settings.setup.is_some())
                && let Some(index) = units.first()
                && Box::pin(self.wait_if_base_setup_fails(*index)).await?
            {
                failure = Box::pin(self.slot.open(spec, &units)).await?;
            }
        }
        let mut working = self.checks();
        working.retain(|(unit, check)| !self.is_broken_here(unit, check));
        self.slot.test_suites = TestSuites::new(&working, self.base_report().failing_tests());
        let written = self.slot.project.write_run_checks(&self.checks());
        written.map_err(|error| disk_error(self.slot.workspace.dir(), &error))?;
        Ok(failure)
    }

    /// A baseline failure that would keep the checks from verifying a change to `files`.
    pub fn base_failure(&self, files: &[PathBuf]) -> Option<CheckResult> {
        let (plan, mut report) = (&self.slot.plan, CheckReport::default());
        for (index, unit) in plan.units.iter().enumerate() {
            if files.is_empty() || is_affected(unit, files) {
                self.baseline.report_unit(plan, index, &mut report);
            }
        }
        report.failure().cloned()
    }

    /// Runs the checks that the commit can affect.
    pub fn check<'a>(
        &'a mut self,
        commit: &'a CommitId,
        watch: &'a mut WatchedFiles,
    ) -> JobFuture<'a, CheckReport> {
        Box::pin(async move {
            let (plan, changed) = (self.slot.plan.clone(), self.changed_by(commit).await?);
            let mut report = CheckReport::default();
            for (index, unit) in plan.units.iter().enumerate() {
                let base = self.baseline.units[index].clone();
                if matches!(base, UnitBaseline::Unneeded) || !is_affected(unit, &changed) {
                    continue;
                }
                if self.baseline.reason_to_skip(&plan, index).is_some() {
                    self.baseline.report_unit(&plan, index, &mut report);
                    continue;
                }
                let results = match self.run_unit(commit, index, Some(&base), watch).await? {
                    UnitOutcome::Ran(results) => results,
                    UnitOutcome::CouldNotRun(failure) => {
                        Box::pin(self.wait_if_base_setup_fails(index)).await?;
                        report.results.push(*failure);
                        return Ok(report);
                    }
                    UnitOutcome::Rewritten => return Ok(report),
                };
                for (number, (check, result)) in unit.checks.iter().zip(results).enumerate() {
                    let judged =
                        result.map(|result| judge_check(check, result, base.result(number)));
                    if let Some(judged) =
                        judged.or(base.reason_to_skip(number, check).map(JudgedCheck::LeftOut))
                    {
                        report.add(check, judged);
                    }
                }
            }
            if report.passed() && !report.may_have_tested() {
                report.results.extend(self.syntax_error(commit, &changed).await?);
            }
            self.record_flaky(&report).await?;
            Ok(report)
        })
    }

    /// If no test covers the change, its files must at least parse.
    async fn syntax_error(
        &mut self,
        commit: &CommitId,
        changed: &[PathBuf],
    ) -> Result<Option<CheckResult>> {
        let mut failures = Vec::new();
        let project = self.slot.prepare_tools(commit).await?;
        for path in changed.iter().take(MAX_PARSED_FILES) {
            let result = project.check_syntax(path).await?;
            failures.extend(result.filter(|result| !result.passed).map(|result| (path, result)));
        }
        if failures.is_empty() {
            return Ok(None);
        }
        // A file that did not parse before may be for another version or dialect.
        let project = self.slot.prepare_tools(&self.base).await?;
        for (path, failure) in failures {
            if project.check_syntax(path).await?.is_none_or(|before| before.passed) {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// The indexes of the units that are in use.
    fn units(&self) -> Vec<usize> {
        let in_use = |index: &usize| {
            !matches!(self.baseline.units[*index], UnitBaseline::Unneeded)
                && self.baseline.reason_to_skip(&self.slot.plan, *index).is_none()
        };
        (0..self.baseline.units.len()).filter(in_use).collect()
    }

    async fn changed_by(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        let mirror = &self.slot.context.mirror;
        let (before, after) = (mirror.tree_of(&self.base).await?, mirror.tree_of(commit).await?);
        Ok(mirror.changed_paths(&before, &after).await?)
    }

    async fn record_flaky(&mut self, report: &CheckReport) -> Result<()> {
        let mut tests = report.flaky_tests();
        tests.retain(|test| !self.flaky.contains(test));
        self.flaky.extend(tests.clone());
        if tests.is_empty() { Ok(()) } else { self.record(RepoCommand::RecordFlaky(tests)).await }
    }

    /// Sends a command to the repository's stream. Does nothing without a job.
    pub async fn record(&self, command: RepoCommand) -> Result<()> {
        let ProgressSink::Job(job) = self.slot.progress else { return Ok(()) };
        Ok(job.send_if_current(Command::Repo(job.repo().clone(), command)).await?)
    }
}

/// A unit with no `independent_of` is always affected, even if no file changed.
fn is_affected(unit: &BuildUnit, changed: &[PathBuf]) -> bool {
    let is_independent =
        |path: &PathBuf| unit.independent_of.iter().any(|dir| path.starts_with(dir));
    unit.independent_of.is_empty() || !changed.iter().all(is_independent)
}
