//! Makes a task wait, before any model call, while setup also fails without its change.

use std::path::PathBuf;

use hedgerow_domain::{CommitId, WaitCause};
use hedgerow_project::{CheckResult, UnitBaseline};
use hedgerow_runtime::JobExit;

use super::cache::CheckCache;
use super::{CheckPurpose, Checker, is_affected};
use crate::{CheckoutSpec, ProgressSink, Result};

/// On an `Allow:` line, it says that the task is to repair the setup.
const ALLOWANCE: &str = "failing setup";

impl Checker<'_> {
    /// Waits while the baseline's setup fails in a unit that the task is known to affect. `content`
    /// is the work so far.
    pub(super) async fn require_base_setup(&mut self, content: &CommitId) -> Result<()> {
        let plan = self.slot.plan.clone();
        let is_blocked = |index: &usize| self.baseline.blocking_setup(&plan, *index).is_some();
        let blocked = Vec::from_iter((0..plan.units.len()).filter(is_blocked));
        if blocked.is_empty() {
            return Ok(());
        }
        let Some(mut files) = self.files_of_waiting_task().await? else { return Ok(()) };
        files.extend(self.changed_by(content).await?);
        // A task that names no file may concern a unit that works.
        let nothing_works =
            files.is_empty() && !self.baseline.units.iter().any(UnitBaseline::has_working_tests);
        for index in blocked {
            if nothing_works || is_affected(&plan.units[index], &files) {
                self.wait_if_tip_fails(index).await?;
            }
        }
        Ok(())
    }

    /// Call this when a unit's setup fails with the task's work. Waits if it fails on the default
    /// branch too. Returns whether the workspace was overwritten to find out.
    pub(super) async fn wait_if_base_setup_fails(&mut self, index: usize) -> Result<bool> {
        if self.files_of_waiting_task().await?.is_none() {
            return Ok(false);
        }
        self.wait_if_tip_fails(index).await.map(|()| true)
    }

    /// Uses the default branch's newest commit, because a merge can fix a branch that is based on
    /// an older one.
    async fn wait_if_tip_fails(&mut self, index: usize) -> Result<()> {
        let (context, plan) = (self.slot.context, self.slot.plan.clone());
        let failure = match &self.baseline.units[index] {
            UnitBaseline::SetupFailed(failure) if self.base == context.refs.tip => {
                Some(*failure.clone())
            }
            _ => {
                let prepared =
                    self.slot.prepare(&CheckoutSpec::of(&context.refs.tip), &[index]).await?;
                prepared.failures.into_values().next()
            }
        };
        let Some(failure) = failure else { return Ok(()) };
        let tree = context.mirror.tree_of(&context.refs.tip).await?;
        CheckCache::of(&self.slot, &plan.units[index]).remove_setup_failure(&tree);
        self.require_disk_space(&failure)?;
        Err(self.wait(&failure).into())
    }

    fn wait(&self, failure: &CheckResult) -> JobExit {
        let branch = &self.slot.context.refs.default_branch;
        let message =
            format!("Setup fails on {branch} without this task's change: {}", failure.summary());
        let mut hint = "Fix that, or set `setup` in hedgerow.toml.".to_owned();
        if self.purpose == CheckPurpose::HandWrittenTask {
            hint +=
                &format!(" If this task is to repair it, add the line `Allow: {ALLOWANCE}` to it.");
        }
        JobExit::wait(WaitCause::Setup, message).with_hint(hint)
    }

    /// The files that the task names. `None` if there is no task, or it is to repair the setup.
    async fn files_of_waiting_task(&self) -> Result<Option<Vec<PathBuf>>> {
        let ProgressSink::Job(job) = self.slot.progress else { return Ok(None) };
        let Ok(task) = job.task() else { return Ok(None) };
        let text = self.slot.context.trusted_text(&task).await?;
        let repairs = text.is_some_and(|text| hedgerow_gates::allows(&text, ALLOWANCE));
        Ok((!repairs).then(|| task.files().iter().map(PathBuf::from).collect()))
    }

    /// Hands the job back if a full disk made the command fail, so that the result is not cached.
    pub(super) fn require_disk_space(&self, result: &CheckResult) -> Result<()> {
        // Exceeding the job's own disk limit is the change's fault, not the machine's.
        let is_own_limit = result.exit.contains("sandbox.disk");
        match self.slot.progress {
            ProgressSink::Job(job) if !result.passed && !is_own_limit => {
                Ok(job.require_disk_space(&result.explanation())?)
            }
            ProgressSink::Job(_) | ProgressSink::Callback(_) => Ok(()),
        }
    }
}
