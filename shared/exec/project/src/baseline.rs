//! The checks' results on the default branch, and how a change's results compare with them.

use std::collections::HashSet;

use hedgerow_plan::{BuildPlan, BuildUnit, Check, CheckKind, ROOT, SkippedStep};
use hedgerow_test_reports::TestOutcome;

use crate::{CheckReport, CheckResult};

/// The checks' results on the default branch, with one entry for each of the plan's units.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    pub units: Vec<UnitBaseline>,
}

/// What happened to one unit on the default branch.
#[derive(Clone, Debug)]
pub enum UnitBaseline {
    /// The machine lacks this program.
    Missing(String),
    /// A fallback that is not needed.
    Unneeded,
    /// Hand-written checks that must pass, whatever they do on the default branch.
    NotRun,
    SetupFailed(Box<CheckResult>),
    /// One result for each check. `None` for those after a hand-written check that failed.
    Ran(Vec<Option<CheckResult>>),
}

/// A check's result after comparison with the baseline: it counts, or it is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JudgedCheck {
    Counts(Box<CheckResult>),
    /// The reason, as a clause.
    LeftOut(String),
}

impl UnitBaseline {
    pub fn result(&self, check: usize) -> Option<&CheckResult> {
        match self {
            Self::Ran(results) => results.get(check)?.as_ref(),
            _ => None,
        }
    }

    /// Whether some test passed, or a test command that gives no results did.
    pub fn has_working_tests(&self) -> bool {
        let Self::Ran(results) = self else { return false };
        results.iter().flatten().any(|result| match result.tests {
            Some(_) => result.counts().passed > 0,
            None => result.passed && result.kinds.contains(&CheckKind::Test),
        })
    }

    /// Whether a test command failed before running any test, and no other command's tests work.
    pub fn has_broken_tests(&self, unit: &BuildUnit) -> bool {
        let mut checks = unit.checks.iter().enumerate().filter(|(_, check)| check.runs_tests());
        let is_broken = |base: &CheckResult, check| {
            has_no_usable_baseline(check, base) && !found_no_tests(base)
        };
        !self.has_working_tests()
            && checks
                .any(|(index, check)| self.result(index).is_some_and(|it| is_broken(it, check)))
    }

    /// Why a check is skipped on a change. Tests still run, because the change may fix the build.
    pub fn reason_to_skip(&self, index: usize, check: &Check) -> Option<String> {
        let base = self.result(index).filter(|base| has_no_usable_baseline(check, base))?;
        (!check.runs_tests() || base.timed_out()).then(|| fails_on_base(base))
    }
}

impl Baseline {
    /// The unit's setup failure, if it stops the project's tests from running. It always counts.
    pub fn blocking_setup(&self, plan: &BuildPlan, index: usize) -> Option<&CheckResult> {
        let UnitBaseline::SetupFailed(failure) = &self.units[index] else { return None };
        let unit = &plan.units[index];
        let mut others = plan.units.iter().zip(&self.units);
        let is_blocking = if unit.checks.iter().any(|check| check.hand_written) {
            true
        } else if unit.checks.iter().any(Check::runs_tests) {
            !others.any(|(other, state)| match state {
                // If this unit is a fallback for the other, report the other's failure.
                UnitBaseline::SetupFailed(_) => unit.fallback_for.contains(&other.name),
                _ => is_same_project(unit, other) && state.has_working_tests(),
            })
        } else {
            let ran = |(_, state): (_, &UnitBaseline)| matches!(state, UnitBaseline::Ran(_));
            !unit.checks.is_empty() && !others.any(ran)
        };
        is_blocking.then_some(failure)
    }

    /// Why none of a unit's checks is run on a change.
    pub fn reason_to_skip(&self, plan: &BuildPlan, index: usize) -> Option<String> {
        match &self.units[index] {
            UnitBaseline::Missing(program) => Some(format!("`{program}` is not installed")),
            UnitBaseline::SetupFailed(failure) if self.blocking_setup(plan, index).is_none() => {
                Some(format!("what it needs cannot be installed here: {}", failure.summary()))
            }
            _ => None,
        }
    }

    /// The report for the default branch, judged against its own baseline.
    pub fn report(&self, plan: &BuildPlan) -> CheckReport {
        let mut report = CheckReport::default();
        (0..self.units.len()).for_each(|index| self.report_unit(plan, index, &mut report));
        report
    }

    pub fn report_unit(&self, plan: &BuildPlan, index: usize, report: &mut CheckReport) {
        let (unit, state) = (&plan.units[index], &self.units[index]);
        report.results.extend(self.blocking_setup(plan, index).cloned());
        let skip_reason = self.reason_to_skip(plan, index);
        for (number, check) in unit.checks.iter().enumerate() {
            let judged =
                state.result(number).map(|base| judge_check(check, base.clone(), Some(base)));
            if let Some(standing) = skip_reason.clone().map(JudgedCheck::LeftOut).or(judged) {
                report.add(check, standing);
            }
        }
    }
}

impl CheckReport {
    pub fn add(&mut self, check: &Check, standing: JudgedCheck) {
        match standing {
            JudgedCheck::Counts(result) => self.results.push(*result),
            JudgedCheck::LeftOut(reason) => {
                let (step, source) = (&check.step, check.step.source.clone());
                let command = match step.dir.as_str() {
                    ROOT => check.name().to_owned(),
                    dir => format!("cd {dir} && {}", check.name()),
                };
                self.left_out.push(SkippedStep { command, source, reason });
            }
        }
    }
}

/// Compares a check's result with the default branch's. Without `base`, any failure counts.
pub fn judge_check(check: &Check, mut now: CheckResult, base: Option<&CheckResult>) -> JudgedCheck {
    let counts = now.counts();
    let ends_as_base = base.is_some_and(|base| base.exit == now.exit);
    if now.tests.is_some() && counts.ran() == 0 && check.kind == CheckKind::Test {
        if let Some(before) = base.map(|base| base.counts().ran()).filter(|ran| *ran > 0) {
            now.exit = format!("{}; it ran no test, and {before} on the default branch", now.exit);
            now.passed = false;
            return JudgedCheck::Counts(now.into());
        }
        let is_only_tests = check.also.is_empty();
        if now.passed && is_only_tests || !now.passed && ends_as_base && !check.hand_written {
            return JudgedCheck::LeftOut(match base.filter(|base| !base.passed) {
                Some(base) if counts.skipped == 0 && !found_no_tests(base) => fails_on_base(base),
                _ => "it ran no test".to_owned(),
            });
        }
    }
    let Some(base) = base.filter(|base| !now.passed && !base.passed) else {
        return JudgedCheck::Counts(now.into());
    };
    if has_no_usable_baseline(check, base) && (counts.ran() == 0 || base.timed_out()) {
        return JudgedCheck::LeftOut(fails_on_base(base));
    }
    let known: HashSet<_> = base.ids(TestOutcome::Failed).collect();
    let again = now.ids(TestOutcome::Failed).filter(|id| known.contains(id));
    now.already_failing = again.map(str::to_owned).collect();
    let is_explained = counts.failed > 0 || known.is_empty() && !check.hand_written;
    if base.counts().ran() > 0
        && ends_as_base
        && !now.timed_out()
        && now.newly_failing().is_empty()
        && is_explained
    {
        (now.passed, now.fails_on_base) = (true, true);
    }
    JudgedCheck::Counts(now.into())
}

/// Whether a detected check fails on the default branch with no test results to compare against.
fn has_no_usable_baseline(check: &Check, base: &CheckResult) -> bool {
    !check.hand_written && !base.passed && (base.counts().ran() == 0 || base.timed_out())
}

/// pytest and unittest both exit with 5 when they find no tests.
fn found_no_tests(result: &CheckResult) -> bool {
    result.exit == hedgerow_sandbox::CommandExit::Code(5).to_string()
}

fn fails_on_base(base: &CheckResult) -> String {
    let summary = base.summary();
    let why = summary.strip_prefix(&format!("{} failed ", base.name())).unwrap_or(&summary);
    format!("it fails here on the default branch {why}")
}

fn is_same_project(one: &BuildUnit, other: &BuildUnit) -> bool {
    let is_fallback = |one: &BuildUnit, other: &BuildUnit| one.fallback_for.contains(&other.name);
    let language = |unit: &BuildUnit| unit.python.is_none().then(|| unit.requires.first().cloned());
    is_fallback(one, other)
        || is_fallback(other, one)
        || one.dir == other.dir && language(one) == language(other)
}
