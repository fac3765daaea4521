//! Takes the baseline: the results of the build plan on a commit of the default branch.

use std::fs::File;
use std::time::Duration;

use hedgerow_domain::{BaselineSummary, CommitId, RepoCommand};
use hedgerow_formats::one_line;
use hedgerow_git::lock_file;
use hedgerow_plan::BuildUnit;
use hedgerow_project::{Baseline, CheckReport, UnitBaseline};

use super::cache::CheckCache;
use super::unit_run::UnitOutcome;
use super::{CheckPurpose, Checker, WatchedFiles, is_affected};
use crate::{DetectedPlan, JobFuture, ProgressSink, RepoContext, Result};

/// In practice, the job's own timeout ends the wait first.
const LOCK_TIMEOUT: Duration = Duration::from_hours(24 * 7);
/// Keeps the baseline's event small.
const MAX_RECORDED: usize = 20;

impl RepoContext {
    /// Takes a build slot, and the baseline of `base`, which must be a commit of the default
    /// branch.
    pub async fn checker_for<'a>(
        &'a self,
        planned: DetectedPlan,
        base: &CommitId,
        purpose: CheckPurpose,
        progress: ProgressSink<'a>,
    ) -> Result<Checker<'a>> {
        let slot = self.take_slot(planned.for_slot(), progress).await?;
        let flaky = self.store.repo(&self.repo).await?.build.flaky;
        let (baseline, base) = (Baseline::default(), base.clone());
        let mut checker = Checker { slot, planned, baseline, base, purpose, flaky };
        checker.take_baseline().await?;
        Ok(checker)
    }

    /// Locks the baseline until the file is dropped, so that jobs that start together do not each
    /// run it.
    pub async fn lock_baseline(&self, progress: ProgressSink<'_>) -> Result<File> {
        let path = self.dir.join("baseline.lock");
        if let Ok(lock) = lock_file(&path, Duration::ZERO).await {
            return Ok(lock);
        }
        progress.set_activity("waiting for another job to check the default branch");
        Ok(lock_file(&path, LOCK_TIMEOUT).await?)
    }
}

impl Checker<'_> {
    /// The default branch's own results.
    pub fn base_report(&self) -> CheckReport {
        self.baseline.report(&self.slot.plan)
    }

    pub(super) fn take_baseline(&mut self) -> JobFuture<'_, ()> {
        Box::pin(async move {
            let plan = self.slot.plan.clone();
            self.baseline.units = vec![UnitBaseline::Unneeded; plan.units.len()];
            let mut order: Vec<_> = (0..plan.units.len()).collect();
            order.sort_by_key(|index| !plan.units[*index].fallback_for.is_empty());
            for index in order {
                let unit = &plan.units[index];
                let makes_it_unneeded = |(other, state): (&BuildUnit, &UnitBaseline)| {
                    unit.fallback_for.contains(&other.name)
                        && match state {
                            // The same command would only fail again.
                            UnitBaseline::SetupFailed(failure) => {
                                unit.setup.iter().any(|setup| setup.step.command == failure.command)
                            }
                            _ => state.has_working_tests(),
                        }
                };
                if !plan.units.iter().zip(&self.baseline.units).any(makes_it_unneeded) {
                    self.baseline.units[index] = self.baseline_of(index).await?;
                }
            }
            // Cache a setup failure only if another unit works. Otherwise the next job should retry at
            // once.
            if self.baseline.units.iter().any(UnitBaseline::has_working_tests) {
                for (unit, state) in plan.units.iter().zip(&self.baseline.units) {
                    if let UnitBaseline::SetupFailed(failure) = state {
                        let tree = self.slot.context.mirror.tree_of(&self.base).await?;
                        CheckCache::of(&self.slot, unit).put_setup_failure(&tree, failure);
                    }
                }
            }
            Ok(())
        })
    }

    async fn baseline_of(&mut self, index: usize) -> Result<UnitBaseline> {
        let (plan, mirror) = (self.slot.plan.clone(), &self.slot.context.mirror);
        let unit = &plan.units[index];
        let is_hand_written = unit.checks.iter().any(|check| check.hand_written);
        if is_hand_written && self.purpose == CheckPurpose::HandWrittenTask {
            return Ok(UnitBaseline::NotRun);
        }
        if let Some(program) = self.slot.project.missing_program(unit).filter(|_| !is_hand_written)
        {
            return Ok(UnitBaseline::Missing(program.to_owned()));
        }
        let (results, mut commit) = (CheckCache::of(&self.slot, unit), self.base.clone());
        if self.purpose == CheckPurpose::Diagnosis {
            self.slot.retry_download(unit)?;
        } else {
            if let Some(failure) = results.setup_failure(&mirror.tree_of(&commit).await?) {
                return Ok(UnitBaseline::SetupFailed(failure.into()));
            }
            // In a monorepo, the last baseline stays valid until a commit affects this unit.
            if let Some(last) = results.last_base().filter(|_| !unit.independent_of.is_empty())
                && mirror.has_commit(&last).await?
                && !is_affected(unit, &self.changed_by(&last).await?)
            {
                commit = last;
            }
        }
        Ok(match self.run_unit(&commit, index, None, &mut WatchedFiles::default()).await? {
            UnitOutcome::Ran(ran) => {
                results.put_base(&commit);
                UnitBaseline::Ran(ran)
            }
            UnitOutcome::CouldNotRun(failure) => UnitBaseline::SetupFailed(failure),
            UnitOutcome::Rewritten => UnitBaseline::NotRun,
        })
    }

    /// Records the build plan and a summary of the baseline on the repository's stream, if they
    /// changed.
    pub async fn record_plan_and_baseline(&mut self) -> Result<()> {
        let context = self.slot.context;
        if !matches!(self.slot.progress, ProgressSink::Job(_)) {
            return Ok(());
        }
        let (known, commit) =
            (context.store.repo(&context.repo).await?.build, context.refs.tip.clone());
        let json = serde_json::to_vec(&self.planned.plan).unwrap_or_default();
        if known.plan != Some(context.store.blob_id(&json)) {
            let plan = context.store.put_blob(json).await?;
            self.record(RepoCommand::RecordPlan { commit: commit.clone(), plan }).await?;
        }
        let is_whole = self.baseline.units.iter().all(|it| !matches!(it, UnitBaseline::NotRun));
        if !is_whole || self.base != context.refs.tip {
            return Ok(());
        }
        let report = self.base_report();
        let failures = report.results.iter().filter(|result| !result.passed);
        let problems = failures.map(|failure| failure.summary()).chain(report.left_out_sentences());
        let first = |texts: &mut dyn Iterator<Item = String>| {
            texts.take(MAX_RECORDED).map(|text| one_line(&text, 400)).collect()
        };
        let counts = report.counts();
        let baseline = BaselineSummary {
            commit,
            passed: counts.passed,
            failed: counts.failed,
            skipped: counts.skipped,
            failing: first(&mut report.failing_tests().into_iter()),
            problems: first(&mut Vec::from_iter(problems).into_iter()),
        };
        if known.baseline.as_ref() != Some(&baseline) {
            self.record(RepoCommand::RecordBaseline(baseline)).await?;
        }
        self.record_flaky(&report).await
    }
}
