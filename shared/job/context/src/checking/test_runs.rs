//! What the evidence needs beyond one run of the checks: the base's result for each test, runs of
//! chosen tests on other commits, and the checks on a merge.

use std::time::Duration;

use hedgerow_domain::CommitId;
use hedgerow_plan::{BuildUnit, Check, CheckKind, ROOT};
use hedgerow_project::{CheckReport, CheckResult, Project, TestRequest, UnitBaseline};

use super::unit_run::UnitOutcome;
use super::{CheckPurpose, Checker, WatchedFiles};
use crate::{CheckoutSpec, JobFuture};

/// The place of a check in the build plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckIndex {
    unit: usize,
    check: usize,
}

/// A clean checkout that is ready for one check's tests.
pub struct PreparedTests {
    pub project: Project,
    pub unit: BuildUnit,
    pub check: Check,
    /// A seed from which to shuffle the tests. `None` keeps the runner's own order.
    pub order: Option<u32>,
}

impl Checker<'_> {
    /// The check that gave this result.
    pub fn index_of(&self, result: &CheckResult) -> Option<CheckIndex> {
        let dir = result.dir.as_deref().unwrap_or(ROOT);
        self.units().into_iter().find_map(|unit| {
            let mut checks = self.slot.plan.units[unit].checks.iter();
            let check = checks.position(|it| it.name() == result.command && it.step.dir == dir)?;
            Some(CheckIndex { unit, check })
        })
    }

    /// The check's result on the base. For a person's task, the checks in the settings have no
    /// baseline until this asks for one.
    pub fn base_result(&mut self, index: CheckIndex) -> JobFuture<'_, Option<CheckResult>> {
        Box::pin(async move {
            let (state, base) = (&self.baseline.units[index.unit], self.base.clone());
            if !matches!(state, UnitBaseline::NotRun) {
                return Ok(state.result(index.check).cloned());
            }
            Ok(match self.run_unit(&base, index.unit, None, &mut WatchedFiles::default()).await? {
                UnitOutcome::Ran(mut results) => results.swap_remove(index.check),
                UnitOutcome::CouldNotRun(_) | UnitOutcome::Rewritten => None,
            })
        })
    }

    /// Checks out a commit, and runs what comes before the check and may build something for it.
    /// The error is the setup command or service that failed.
    pub fn prepare_tests<'a>(
        &'a mut self,
        commit: &'a CommitId,
        index: CheckIndex,
    ) -> JobFuture<'a, Result<PreparedTests, CheckResult>> {
        Box::pin(async move {
            let mut prepared = self.slot.prepare(&CheckoutSpec::of(commit), &[index.unit]).await?;
            prepared.project.set_main_unit(index.unit);
            let failure = match prepared.failures.remove(&index.unit) {
                None => self.slot.start_services_in(&prepared.project).await?,
                failure => failure,
            };
            if let Some(failure) = failure {
                self.require_disk_space(&failure)?;
                return Ok(Err(failure));
            }
            let (project, unit) = (prepared.project, self.slot.plan.units[index.unit].clone());
            let timeout = self.slot.context.settings.limits.command_timeout;
            for check in &unit.checks[..index.check] {
                if check.kinds().any(|kind| matches!(kind, CheckKind::Build | CheckKind::Other)) {
                    let request = TestRequest { only: Some(&[]), timeout, order: None };
                    project.run_tests(&unit, check, &request).await?;
                }
            }
            let check = unit.checks[index.check].clone();
            Ok(Ok(PreparedTests { project, unit, check, order: None }))
        })
    }

    /// Runs the tests with these ids, or all of them. Nothing is cached.
    pub fn run_tests<'a>(
        &'a self,
        prepared: &'a PreparedTests,
        only: Option<&'a [String]>,
        timeout: Duration,
    ) -> JobFuture<'a, CheckResult> {
        Box::pin(async move {
            let PreparedTests { project, unit, check, order } = prepared;
            let request = TestRequest { only, timeout, order: *order };
            let run = async { Ok(project.run_tests(unit, check, &request).await?) };
            self.unless_machine_fails(run).await
        })
    }

    /// The checks that fail on `merged`, a merge with `tip`, and not on `tip` alone.
    pub fn merge_failures<'a>(
        &'a mut self,
        merged: &'a CommitId,
        tip: &'a CommitId,
    ) -> JobFuture<'a, CheckReport> {
        Box::pin(async move {
            let mut report = self.check(merged, &mut WatchedFiles::default()).await?;
            let is_whole = self.baseline.units.iter().all(|it| !matches!(it, UnitBaseline::NotRun));
            let mut on_tip = self.base_report();
            // A baseline of the tip is paid for only if there is a failure to explain.
            if !report.passed() && (self.base != *tip || !is_whole) {
                let own = (self.base.clone(), self.baseline.clone(), self.purpose);
                (self.base, self.purpose) = (tip.clone(), CheckPurpose::Audit);
                let again = async {
                    self.take_baseline().await?;
                    self.check(merged, &mut WatchedFiles::default()).await
                };
                let again = again.await;
                on_tip = self.base_report();
                (self.base, self.baseline, self.purpose) = own;
                report = again?;
            }
            let fails_on_tip = |result: &CheckResult| {
                let mut failures = on_tip.results.iter().filter(|it| !it.passed);
                result.newly_failing().is_empty() && failures.any(|it| it.name() == result.name())
            };
            report.results.retain(|result| !result.passed && !fails_on_tip(result));
            Ok(CheckReport { results: report.results, left_out: Vec::new() })
        })
    }

    /// Checks out a commit with the project's linters installed. A failed setup is only logged: a
    /// linter that needs it reports its own error.
    pub fn open_for_detectors<'a>(&'a mut self, commit: &'a CommitId) -> JobFuture<'a, Project> {
        Box::pin(async move {
            let units = self.slot.units_for_detectors();
            if let Some(failure) = self.slot.open(&CheckoutSpec::of(commit), &units).await? {
                tracing::warn!("{}", failure.summary());
            }
            Ok(self.slot.project.clone())
        })
    }
}
