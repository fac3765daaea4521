//! Runs one unit's checks on one commit. A check that fails runs again in a clean checkout, in
//! case it is flaky.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Instant;

use hedgerow_domain::CommitId;
use hedgerow_formats::one_line;
use hedgerow_plan::{BuildUnit, Check, CheckKind};
use hedgerow_project::{CheckResult, JudgedCheck, Project, UnitBaseline, judge_check};

use super::cache::CheckCache;
use super::oom::{oom_kill_count, require_memory};
use super::{CheckPurpose, Checker, WatchedFiles};
use crate::{CheckoutSpec, Result};

const RUNS: u32 = 2;
/// Applies when every failing test is known to be flaky.
const RUNS_IF_FLAKY: u32 = 4;

pub(super) enum UnitOutcome {
    /// Each check's result. `None` if it was left out, or an earlier failure stopped it.
    Ran(Vec<Option<CheckResult>>),
    /// Setup or a service failed.
    CouldNotRun(Box<CheckResult>),
    /// See [`WatchedFiles::rewritten`].
    Rewritten,
}

struct UnitRun<'a> {
    unit: &'a BuildUnit,
    /// `None` while the baseline itself is taken.
    base: Option<&'a UnitBaseline>,
    flaky: &'a [String],
    results: Vec<Option<CheckResult>>,
    /// How many times each check has run. A cached result counts as zero.
    runs: Vec<u32>,
}

impl Checker<'_> {
    pub(super) async fn run_unit(
        &mut self,
        commit: &CommitId,
        index: usize,
        base: Option<&UnitBaseline>,
        watch: &mut WatchedFiles,
    ) -> Result<UnitOutcome> {
        let (plan, flaky) = (self.slot.plan.clone(), self.flaky.clone());
        let (unit, tree) = (&plan.units[index], self.slot.context.mirror.tree_of(commit).await?);
        let (cache, count) = (CheckCache::of(&self.slot, unit), unit.checks.len());
        let mut run =
            UnitRun { unit, base, flaky: &flaky, results: vec![None; count], runs: vec![0; count] };
        if self.purpose != CheckPurpose::Diagnosis && watch.possible_outputs.is_empty() {
            for number in (0..count).filter(|number| run.is_wanted(*number)).collect::<Vec<_>>() {
                run.results[number] = cache.get(&tree, number);
                if run.blocks(number) {
                    run.results[number] = None;
                }
            }
        }
        while run.has_work() {
            let mut prepared = self.slot.prepare(&CheckoutSpec::of(commit), &[index]).await?;
            prepared.project.set_main_unit(index);
            let failure = match prepared.failures.remove(&index) {
                None if unit.checks.iter().any(|it| it.hand_written || it.may_test()) => {
                    self.slot.start_services_in(&prepared.project).await?
                }
                failure => failure,
            };
            if let Some(failure) = failure {
                self.require_disk_space(&failure)?;
                return Ok(UnitOutcome::CouldNotRun(failure.into()));
            }
            for (number, check) in unit.checks.iter().enumerate() {
                let is_due = run.is_due(number);
                if is_due || run.is_needed_later(number) {
                    let result = self.run_check(&prepared.project, unit, check, watch).await?;
                    if watch.rewritten.is_some() && watch.possible_outputs.is_empty() {
                        return Ok(UnitOutcome::Rewritten);
                    }
                    if let Some(ended) = self.slot.ended_service()?.filter(|_| !result.passed) {
                        self.require_disk_space(&ended)?;
                        return Ok(UnitOutcome::CouldNotRun(ended.into()));
                    }
                    if is_due {
                        run.add(number, result);
                    }
                }
                if check.hand_written && run.blocks(number) {
                    break;
                }
            }
        }
        // The cause may be a failed download, as in a registry outage, so the result must not be
        // cached.
        if base.is_none() && UnitBaseline::Ran(run.results.clone()).has_broken_tests(unit) {
            if let Some(failure) = self.slot.retry_download(unit)? {
                self.require_disk_space(&failure)?;
                return Ok(UnitOutcome::CouldNotRun(failure.into()));
            }
        } else if (0..count).any(|number| unit.checks[number].hand_written && run.blocks(number)) {
            self.slot.retry_download(unit)?;
        }
        for number in (0..count).filter(|it| run.runs[*it] > 0 && watch.rewritten.is_none()) {
            // Never cache a result that blocks work: its cause may be outside the tree.
            let result = run.results[number].as_ref().filter(|_| !run.blocks(number));
            cache.put(&tree, number, result);
        }
        Ok(UnitOutcome::Ran(run.results))
    }

    /// Times a command, and hands the job back if it failed for lack of disk or memory.
    pub(super) async fn unless_machine_fails(
        &self,
        run: impl Future<Output = Result<CheckResult>>,
    ) -> Result<CheckResult> {
        let (kills, started) = (oom_kill_count(), Instant::now());
        let result = run.await?;
        self.require_disk_space(&result)?;
        if matches!(self.slot.progress, crate::ProgressSink::Job(_)) && oom_kill_count() > kills {
            require_memory(&result)?;
        }
        Ok(CheckResult { duration_ms: started.elapsed().as_millis().try_into().ok(), ..result })
    }

    async fn run_check(
        &self,
        project: &Project,
        unit: &BuildUnit,
        check: &Check,
        watch: &mut WatchedFiles,
    ) -> Result<CheckResult> {
        self.slot.progress.set_activity(format!("running {}", one_line(check.name(), 100)));
        // Not ctime, which also changes when a hard link is made.
        let states = |paths: &[PathBuf]| {
            let found = paths.iter().map(|path| project.dir().join(path).symlink_metadata().ok());
            Vec::from_iter(found.map(|it| it.map(|it| (it.ino(), it.size(), it.modified().ok()))))
        };
        let written = |paths: &[PathBuf], before: Vec<_>| {
            let pairs = paths.iter().zip(before.into_iter().zip(states(paths)));
            let written = pairs.filter(|(_, (before, now))| now.is_some() && before != now);
            Vec::from_iter(written.map(|(path, _)| path.clone()))
        };
        let before = (states(&watch.changed), states(&watch.possible_outputs));
        let result =
            self.unless_machine_fails(async { Ok(project.check(unit, check).await?) }).await?;
        self.slot.progress.set_activity("reading the results");
        watch.written.extend(written(&watch.possible_outputs, before.1));

        // A file that a test rewrites is a side effect. A file that a linter rewrites is a fix.
        let touched = written(&watch.changed, before.0);
        if !touched.is_empty() && (check.kind != CheckKind::Test || !check.also.is_empty()) {
            let (mirror, workspace) = (&self.slot.context.mirror, &self.slot.workspace);
            let (checked, now) = (workspace.tracked(), workspace.snapshot(|_| false).await?);
            let fixed = mirror.overlay(&checked, &now, &touched).await?;
            if fixed != checked {
                watch.rewritten = Some(fixed);
            }
        }
        Ok(result)
    }
}

impl UnitRun<'_> {
    fn has_work(&self) -> bool {
        let stops = |number: usize| self.unit.checks[number].hand_written && self.blocks(number);
        let mut numbers = 0..self.results.len();
        numbers.find(|it| self.is_due(*it) || stops(*it)).is_some_and(|it| self.is_due(it))
    }

    fn is_wanted(&self, number: usize) -> bool {
        self.base
            .is_none_or(|base| base.reason_to_skip(number, &self.unit.checks[number]).is_none())
    }

    fn is_due(&self, number: usize) -> bool {
        let (check, runs) = (&self.unit.checks[number], self.runs[number]);
        let Some(result) = &self.results[number] else { return self.is_wanted(number) };
        // Linters and compilers give the same answer twice.
        let may_differ = check.may_test();
        let found_none = result.tests.is_some() && result.counts().ran() == 0;
        let needs_rerun = if self.base.is_some() { self.blocks(number) } else { !result.passed };
        let mut broken = self.judged(number).into_iter().flat_map(|judged| {
            Vec::from_iter(judged.newly_failing().into_iter().map(|test| test.id.clone()))
        });
        let is_flaky = result.counts().failed > 0 && broken.all(|id| self.flaky.contains(&id));
        let most = if is_flaky && self.base.is_some() { RUNS_IF_FLAKY } else { RUNS };
        needs_rerun && may_differ && !found_none && !result.timed_out() && (1..most).contains(&runs)
    }

    /// Whether a check that is not due may make something that a later one needs.
    fn is_needed_later(&self, number: usize) -> bool {
        let check = &self.unit.checks[number];
        let builds = |kind| matches!(kind, CheckKind::Build | CheckKind::Other);
        (check.hand_written || check.kinds().any(builds))
            && self.is_wanted(number)
            && (number + 1..self.results.len()).any(|later| self.is_due(later))
    }

    /// Whether the result would fail a change.
    fn blocks(&self, number: usize) -> bool {
        self.judged(number).is_some_and(|result| !result.passed)
    }

    fn judged(&self, number: usize) -> Option<CheckResult> {
        let result = self.results[number].as_ref()?;
        let base = self.base.map_or(Some(result), |base| base.result(number));
        match judge_check(&self.unit.checks[number], result.clone(), base) {
            JudgedCheck::Counts(result) => Some(*result),
            JudgedCheck::LeftOut(_) => None,
        }
    }

    fn add(&mut self, number: usize, result: CheckResult) {
        let earlier = self.results[number].take();
        self.results[number] =
            Some(earlier.iter().fold(result, CheckResult::merged_with_earlier_run));
        self.runs[number] += 1;
    }
}
