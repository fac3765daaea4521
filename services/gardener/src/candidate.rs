//! Makes the commit that would be pushed, and checks a clean checkout of that very commit.

use std::path::PathBuf;

use hedgerow_context::{Result, WatchedFiles};
use hedgerow_domain::{ChangeAuthor, CommitId};
use hedgerow_git::Tree;
use hedgerow_plan::{is_lock_file, is_manifest};
use hedgerow_project::{CheckReport, CheckResult, is_source};

use crate::delivery::{self, CheckedChange};
use crate::draft::{WorkingChange, list};
use crate::left_out::ExclusionReason;
use crate::objections::{self, GateScope, OWN_RULE};

/// A fix, and a fix of what that fix left, such as a formatter's after a linter's.
const MAX_REWRITES: usize = 3;

/// The change, or the checks that it fails.
pub(crate) type CheckOutcome = std::result::Result<CheckedChange, CheckReport>;

struct CandidateCommit<'d, 'a> {
    draft: &'d mut WorkingChange<'a>,
    message: String,
    /// The last commit that was made, with its tree.
    made: Option<(Tree, CommitId)>,
}

impl WorkingChange<'_> {
    /// What may never be pushed fails like any check. Afterwards the workspace has to be laid out again.
    pub(crate) async fn check(
        &mut self,
        author: ChangeAuthor,
        summary: &str,
    ) -> Result<CheckOutcome> {
        if let Some(objection) = objections::first(self, GateScope::WrittenOnPurpose).await? {
            return Ok(Err(objection.into()));
        }
        self.release_workspace().await?;
        let summary = delivery::summary(self.context, summary);
        let message = delivery::message(self.context, &self.job.task()?, author, &summary);
        let mut candidate = CandidateCommit { draft: self, message, made: None };
        let checks = match candidate.apply_fixups().await? {
            Some(failure) => failure.into(),
            None => candidate.check_without_by_products().await?,
        };
        let checks = candidate.draft.context.masked_checks(checks).await?;
        if !checks.passed() {
            return Ok(Err(checks));
        }
        let commit = candidate.commit().await?;
        if let Some(objection) = objections::first(self, GateScope::All).await? {
            return Ok(Err(objection.into()));
        }
        let remarks = [checks.remarks(), self.slot().unfetched.clone(), self.left_out.sentences()];
        Ok(Ok(CheckedChange { commit, author, summary, checks, remarks: remarks.concat() }))
    }
}

impl CandidateCommit<'_, '_> {
    /// Lock files follow their manifests, and the formatters run. Returns the command that failed.
    async fn apply_fixups(&mut self) -> Result<Option<CheckResult>> {
        let (commit, edited) = (self.commit().await?, self.edited().await?);
        self.draft.work = match self.draft.checker.update_locks(&commit, &edited).await? {
            Ok(tree) => tree,
            Err(failure) => return Ok(Some(*failure)),
        };
        let commit = self.commit().await?;
        self.draft.work = match self.draft.checker.format(&commit, &edited).await? {
            Ok(tree) => tree,
            Err(failure) => return Ok(Some(*failure)),
        };
        Ok(None)
    }

    /// An agent runs the tests, and tests write files. Which files those are is seen by running the
    /// checks without all that might be one. They stay only if the checks need them.
    async fn check_without_by_products(&mut self) -> Result<CheckReport> {
        let (whole, mut suspects) = (self.draft.work.clone(), self.edited().await?);
        let commit = self.commit().await?;
        let present = self.draft.slot().tracked_files(&commit).await?;
        // Running the tests also refreshes a lock file that was stale.
        let locks_follow = suspects.iter().any(|path| is_manifest(path) && !is_lock_file(path));
        suspects.retain(|path| {
            let may_be_one = match is_lock_file(path) {
                true => !locks_follow && !self.draft.asks_for_lock(path),
                false => !is_source(path),
            };
            may_be_one
                && !self.draft.authored.contains(path)
                && !self.draft.start.conflicted.contains(path)
                && present.tracked.contains(path)
        });
        if suspects.is_empty() {
            return self.check().await;
        }
        let trimmed = self.check_trimmed(&whole, suspects).await;
        if let Ok(Some(report)) = trimmed {
            return Ok(report);
        }
        // After an error too, as the work may then be saved for another worker.
        self.draft.work = whole;
        trimmed?;
        self.check().await
    }

    /// `None` if the checks write none of the suspects, or fail without those that they write.
    async fn check_trimmed(
        &mut self,
        whole: &Tree,
        suspects: Vec<PathBuf>,
    ) -> Result<Option<CheckReport>> {
        self.undo(whole, &suspects).await?;
        let (commit, changed) = (self.commit().await?, self.edited().await?);
        let mut watch = WatchedFiles { suspects, changed, ..WatchedFiles::default() };
        self.draft.checker.check(&commit, &mut watch).await?;
        if watch.written.is_empty() {
            return Ok(None);
        }
        self.undo(whole, &Vec::from_iter(watch.written.iter().cloned())).await?;
        let report = Some(self.check().await?).filter(CheckReport::passed);
        if report.is_some() {
            self.draft.left_out.add(watch.written, ExclusionReason::WrittenByChecks);
        }
        Ok(report)
    }

    /// If a check rewrites one of the changed files, its version is taken, and checked in turn.
    async fn check(&mut self) -> Result<CheckReport> {
        let mut rewritten = Vec::new();
        for _ in 0..=MAX_REWRITES {
            let (commit, changed) = (self.commit().await?, self.edited().await?);
            let mut watch = WatchedFiles { changed, ..WatchedFiles::default() };
            let report = self.draft.checker.check(&commit, &mut watch).await?;
            let Some(tree) = watch.rewritten else { return Ok(report) };
            rewritten = self.draft.context.mirror.changed_paths(&self.draft.work, &tree).await?;
            self.draft.work = tree;
        }
        let why = format!(
            "Each run of the checks changes {} again, so no version of that can be checked. If it \
             is the checks' own output, put it back as it was.",
            list(&rewritten)
        );
        Ok(CheckResult::failed("a clean checkout", OWN_RULE, why).into())
    }

    async fn undo(&mut self, whole: &Tree, paths: &[PathBuf]) -> Result<()> {
        let draft = &mut *self.draft;
        draft.work = draft.context.mirror.overlay(whole, &draft.start.tree, paths).await?;
        Ok(())
    }

    async fn edited(&self) -> Result<Vec<PathBuf>> {
        Ok(self
            .draft
            .context
            .mirror
            .changed_paths(&self.draft.start.tree, &self.draft.work)
            .await?)
    }

    async fn commit(&mut self) -> Result<CommitId> {
        let WorkingChange { context, work, start, .. } = &*self.draft;
        if let Some((_, commit)) = self.made.as_ref().filter(|(tree, _)| tree == work) {
            return Ok(commit.clone());
        }
        let commit =
            context.mirror.commit(work, &start.parents, &self.message, &context.identity()).await?;
        self.made = Some((work.clone(), commit.clone()));
        Ok(commit)
    }
}
