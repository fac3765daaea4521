//! Makes the commit that would be pushed, and checks a clean checkout of exactly that commit.

use std::path::PathBuf;

use hedgerow_context::{Result, WatchedFiles};
use hedgerow_domain::{ChangeAuthor, CommitId};
use hedgerow_git::Tree;
use hedgerow_plan::{is_lock_file, is_manifest};
use hedgerow_project::{CheckReport, CheckResult, is_source};

use crate::commit_message;
use crate::description::ChangeDescription;
use crate::excluded::ExclusionReason;
use crate::pre_push::{self, GateScope, OWN_RULE};
use crate::push::CheckedChange;
use crate::working_change::{WorkingChange, path_list};

/// Allows for one tool's fix to need another's, such as a formatter's after a linter's.
const MAX_REWRITES: usize = 3;

/// The change, or the checks that it fails.
pub(crate) type CheckOutcome = std::result::Result<CheckedChange, CheckReport>;

struct CandidateCommit<'d, 'a> {
    working: &'d mut WorkingChange<'a>,
    message: String,
    /// The last commit that was made, with its tree.
    made: Option<(Tree, CommitId)>,
}

impl WorkingChange<'_> {
    /// Commits and checks the work. A pre-push violation is reported as a failed check. The
    /// workspace must be prepared again afterwards.
    pub(crate) async fn check(
        &mut self,
        author: ChangeAuthor,
        description: &ChangeDescription,
    ) -> Result<CheckOutcome> {
        if let Some(violation) =
            pre_push::first_violation(self, GateScope::WrittenOnPurpose).await?
        {
            return Ok(Err(violation.into()));
        }
        self.release_workspace().await?;
        let message =
            commit_message::of(self.context, &self.job.task()?, author, description).await?;
        let mut candidate = CandidateCommit { working: self, message, made: None };
        let checks = match candidate.apply_fixups().await? {
            Some(failure) => failure.into(),
            None => candidate.check_without_by_products().await?,
        };
        let checks = candidate.working.context.masked_checks(checks).await?;
        if !checks.passed() {
            return Ok(Err(checks));
        }
        let commit = candidate.commit().await?;
        if let Some(violation) = pre_push::first_violation(self, GateScope::All).await? {
            return Ok(Err(violation.into()));
        }
        let unfetched = self.checker.slot.unfetched(&commit).await?;
        let remarks = [checks.remarks(), unfetched, self.excluded.sentences()];
        let remarks = remarks.concat();
        let description = description.clone();
        let change = CheckedChange { commit, author, description, checks, remarks, evidence: None };
        Box::pin(crate::repair::confirm(self, change)).await
    }
}

impl CandidateCommit<'_, '_> {
    /// Updates the lock files, and runs the formatters. Returns the command that failed, if any.
    async fn apply_fixups(&mut self) -> Result<Option<CheckResult>> {
        let (commit, edited) = (self.commit().await?, self.edited().await?);
        self.working.work = match self.working.checker.update_locks(&commit, &edited).await? {
            Ok(tree) => tree,
            Err(failure) => return Ok(Some(*failure)),
        };
        let commit = self.commit().await?;
        self.working.work = match self.working.checker.format(&commit, &edited).await? {
            Ok(tree) => tree,
            Err(failure) => return Ok(Some(*failure)),
        };
        Ok(None)
    }

    /// Leaves out files that the tests wrote when the agent ran them. To find those, it runs the
    /// checks without the possible by-products and sees which ones reappear. A by-product stays in
    /// the commit only if the checks fail without it.
    async fn check_without_by_products(&mut self) -> Result<CheckReport> {
        let (whole, mut possible_outputs) = (self.working.work.clone(), self.edited().await?);
        let commit = self.commit().await?;
        let present = self.working.context.tracked_among(&commit, &possible_outputs).await?;
        // Running the tests also refreshes a lock file that was stale.
        let locks_follow =
            possible_outputs.iter().any(|path| is_manifest(path) && !is_lock_file(path));
        possible_outputs.retain(|path| {
            let may_be_output = match is_lock_file(path) {
                true => !locks_follow && !self.working.asks_for_lock(path),
                false => !is_source(path),
            };
            may_be_output
                && !self.working.authored.contains(path)
                && !self.working.start.conflicted.contains(path)
                && present.contains(path)
        });
        if possible_outputs.is_empty() {
            return self.check().await;
        }
        let trimmed = self.check_trimmed(&whole, possible_outputs).await;
        if let Ok(Some(report)) = trimmed {
            return Ok(report);
        }
        // Restore the work after an error too, because it may be saved as a checkpoint.
        self.working.work = whole;
        trimmed?;
        self.check().await
    }

    /// `None` if the checks write none of `possible_outputs`, or fail without those that they
    /// write.
    async fn check_trimmed(
        &mut self,
        whole: &Tree,
        possible_outputs: Vec<PathBuf>,
    ) -> Result<Option<CheckReport>> {
        self.undo(whole, &possible_outputs).await?;
        let (commit, changed) = (self.commit().await?, self.edited().await?);
        let mut watch = WatchedFiles { possible_outputs, changed, ..WatchedFiles::default() };
        self.working.checker.check(&commit, &mut watch).await?;
        if watch.written.is_empty() {
            return Ok(None);
        }
        self.undo(whole, &Vec::from_iter(watch.written.iter().cloned())).await?;
        let report = Some(self.check().await?).filter(CheckReport::passed);
        if report.is_some() {
            self.working.excluded.add(watch.written, ExclusionReason::WrittenByChecks);
        }
        Ok(report)
    }

    /// If a check rewrites a changed file, its version is kept, and the checks run again.
    async fn check(&mut self) -> Result<CheckReport> {
        let mut rewritten = Vec::new();
        for _ in 0..=MAX_REWRITES {
            let (commit, changed) = (self.commit().await?, self.edited().await?);
            let mut watch = WatchedFiles { changed, ..WatchedFiles::default() };
            let report = self.working.checker.check(&commit, &mut watch).await?;
            let Some(tree) = watch.rewritten else { return Ok(report) };
            rewritten =
                self.working.context.mirror.changed_paths(&self.working.work, &tree).await?;
            self.working.work = tree;
        }
        let why = format!(
            "Each run of the checks changes {} again, so no version of that can be checked. If it \
             is the checks' own output, put it back as it was.",
            path_list(&rewritten)
        );
        Ok(CheckResult::failed("a clean checkout", OWN_RULE, why).into())
    }

    async fn undo(&mut self, whole: &Tree, paths: &[PathBuf]) -> Result<()> {
        let working = &mut *self.working;
        working.work = working.context.mirror.overlay(whole, &working.start.tree, paths).await?;
        Ok(())
    }

    async fn edited(&self) -> Result<Vec<PathBuf>> {
        let WorkingChange { context, start, work, .. } = &*self.working;
        Ok(context.mirror.changed_paths(&start.tree, work).await?)
    }

    async fn commit(&mut self) -> Result<CommitId> {
        let WorkingChange { context, work, start, .. } = &*self.working;
        if let Some((_, commit)) = self.made.as_ref().filter(|(tree, _)| tree == work) {
            return Ok(commit.clone());
        }
        let identity = context.identity().await?;
        let commit = context.mirror.commit(work, &start.parents, &self.message, &identity).await?;
        self.made = Some((work.clone(), commit.clone()));
        Ok(commit)
    }
}
