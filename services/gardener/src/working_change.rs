//! The uncommitted change: its workspace, and which edits there belong in the commit. The checks
//! never run in this workspace as it is; see `candidate`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hedgerow_context::{
    BuildSlot, CheckPurpose, Checker, CheckoutSpec, ProgressSink, RepoContext, Result,
    UntrackedFiles,
};
use hedgerow_domain::{CommitId, WaitCause};
use hedgerow_git::{CommitIdentity, OversizedChange, Tree};
use hedgerow_plan::{is_lock_file, is_manifest};
use hedgerow_project::{CheckResult, is_build_product, is_scratch_file};
use hedgerow_prove::GatheredEvidence;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::{FEEDBACK_FILE, open_checker};

use crate::excluded::{ExcludedFiles, ExclusionReason};
use crate::starting_point::StartingPoint;

pub(crate) struct WorkingChange<'a> {
    pub job: &'a ClaimedJob,
    pub context: &'a RepoContext,
    pub checker: Checker<'a>,
    pub start: StartingPoint,
    /// What would be committed.
    pub work: Tree,
    pub excluded: ExcludedFiles,
    /// Set if the latest edits were too large to add to `work`.
    pub oversized: Option<OversizedChange>,
    /// The files that were written on purpose, and not as a command's side effect.
    pub authored: BTreeSet<PathBuf>,
    /// The latest evidence, with the tree that it is about.
    pub gathered: Option<(Tree, GatheredEvidence)>,
    /// The commit that the workspace was prepared from, and its tree after setup. `None` while the
    /// checks are using the workspace.
    prepared: Option<(CommitId, Tree)>,
    /// The files in the workspace that are not in the work.
    uncommitted: Vec<PathBuf>,
    /// Caches the result of [`Self::content`], with its tree.
    content_cache: Option<(Tree, CommitId)>,
    task_text: String,
}

impl<'a> WorkingChange<'a> {
    pub(crate) async fn open(
        job: &'a ClaimedJob,
        context: &'a RepoContext,
        start: StartingPoint,
        so_far: Option<Tree>,
    ) -> Result<Self> {
        job.set_activity("preparing the workspace");
        let (task, base) = (job.task()?, context.base_of(&start.scratch).await?);
        let mut working = Self {
            job,
            context,
            checker: open_checker(context, &base, CheckPurpose::of(&task), ProgressSink::Job(job))
                .await?,
            work: so_far.unwrap_or_else(|| start.tree.clone()),
            start,
            excluded: ExcludedFiles::default(),
            oversized: None,
            authored: BTreeSet::new(),
            gathered: None,
            prepared: None,
            uncommitted: Vec::new(),
            content_cache: None,
            task_text: context.task_text(&task).await?,
        };
        working.prepare_workspace().await?;
        Ok(working)
    }

    pub(crate) fn slot(&self) -> &BuildSlot<'a> {
        &self.checker.slot
    }

    /// Waits while the checks fail on the default branch, because they could not verify an audit's
    /// fix.
    pub(crate) async fn require_passing_base(&self) -> Result<()> {
        let files = Vec::from_iter(self.job.task()?.files().iter().map(PathBuf::from));
        let Some(failure) = self.checker.base_failure(&files) else { return Ok(()) };
        let output = self.context.repository_redactor().await?.mask(&failure.output).into_owned();
        let failure = CheckResult { output, ..failure };
        let branch = &self.context.refs.default_branch;
        let message = format!(
            "The checks already fail on {branch}, so they cannot verify a fix: {}",
            failure.summary()
        );
        let hint = "Fix that, or set `setup` and `checks` in hedgerow.toml.";
        Err(JobExit::wait(WaitCause::BaseFailing, message).with_hint(hint).into())
    }

    /// Prepares the workspace for the agent or linter: the work as uncommitted edits, with
    /// dependencies installed from its manifests. Returns the setup command that failed, which the
    /// checks also report.
    pub(crate) async fn prepare_workspace(&mut self) -> Result<Option<CheckResult>> {
        if self.prepared.is_some() {
            return Ok(None);
        }
        let spec =
            CheckoutSpec { head: self.start.scratch.clone(), content: self.content().await? };
        let failure = self.checker.open(&spec).await?;
        let slot = &self.checker.slot;
        let keep = |path: &Path| !is_build_product(path) && !slot.is_from_setup(path);
        let seen = match slot.has_run_setup {
            true => slot.workspace.snapshot(keep).await?,
            false => self.work.clone(),
        };
        self.prepared = Some((spec.content, seen));
        self.checker.slot.restore_set_aside(std::mem::take(&mut self.uncommitted)).await?;
        Ok(failure)
    }

    /// Hands the workspace to the checks.
    pub(crate) async fn release_workspace(&mut self) -> Result<()> {
        if self.prepared.take().is_some() {
            self.checker.slot.set_aside(self.uncommitted.clone()).await?;
        }
        Ok(())
    }

    /// Adds the workspace's new edits to `work`, and lists the files that are excluded.
    pub(crate) async fn keep_edits(&mut self) -> Result<()> {
        let Some((content, seen)) = self.prepared.clone() else { return Ok(()) };
        let (mirror, slot) = (&self.context.mirror, &self.checker.slot);
        let may_be_committed = |path: &Path| {
            path != Path::new(FEEDBACK_FILE)
                && !is_build_product(path)
                && (is_lock_file(path) || self.names(path) || !is_scratch_file(path))
                && (!slot.is_from_setup(path) || is_lock_file(path) || self.authored.contains(path))
        };
        let now = slot.workspace.bounded_snapshot(may_be_committed).await?;
        self.oversized = now.clone().err();
        let Ok(now) = now else { return Ok(()) };
        let mut edits = mirror.changed_paths(&seen, &now).await?;
        let work = mirror.tree_of(&content).await?;
        let known = &self.context.tracked_among(&content, &edits).await?;
        let all = edits.clone();
        edits.retain(|path| known.contains(path) || self.is_intended(path, &all, known));
        self.work = if edits == all && work == seen {
            now
        } else {
            mirror.overlay(&work, &now, &edits).await?
        };
        self.restore_secrets().await?;
        self.update_excluded().await
    }

    /// Adds only these files to `work`, and nothing else that the linter wrote.
    pub(crate) async fn keep_only(&mut self, paths: Vec<PathBuf>) -> Result<()> {
        let now = self.slot().workspace.snapshot(|_| false).await?;
        self.work = self.context.mirror.overlay(&self.work, &now, &paths).await?;
        self.authored.extend(paths);
        Ok(())
    }

    /// Whether the task mentions this lock file, or lock files in general.
    pub(crate) fn asks_for_lock(&self, path: &Path) -> bool {
        let text = self.task_text.to_lowercase();
        self.names(path) || ["lock file", "lockfile"].iter().any(|words| text.contains(words))
    }

    fn names(&self, path: &Path) -> bool {
        self.task_text.contains(path.file_name().unwrap_or_default().to_string_lossy().as_ref())
    }

    fn is_unchanged(&self) -> bool {
        self.work == self.start.tree && self.oversized.is_none()
    }

    /// Whether there is nothing to push: no edit, and no merge.
    pub(crate) fn is_nothing(&self) -> bool {
        self.is_unchanged() && self.start.parents.len() == 1
    }

    /// A temporary commit of `work`. It is never pushed.
    pub(crate) async fn content(&mut self) -> Result<CommitId> {
        if self.is_unchanged() {
            return Ok(self.start.scratch.clone());
        }
        if let Some((_, commit)) =
            self.content_cache.as_ref().filter(|(tree, _)| *tree == self.work)
        {
            return Ok(commit.clone());
        }
        let (mirror, parents) = (&self.context.mirror, std::slice::from_ref(&self.start.scratch));
        let commit = mirror.commit(&self.work, parents, "Work", &CommitIdentity::default()).await?;
        self.content_cache = Some((self.work.clone(), commit.clone()));
        Ok(commit)
    }

    /// Whether a new file is part of the change. Package managers write lock files unasked.
    fn is_intended(&self, path: &Path, edits: &[PathBuf], known: &BTreeSet<PathBuf>) -> bool {
        if !is_lock_file(path) {
            return self.names(path) || !is_scratch_file(path);
        }
        let mut beside = edits.iter().filter(|edit| edit.parent() == path.parent());
        self.asks_for_lock(path)
            || self.authored.contains(path)
            || beside.any(|edit| is_manifest(edit) && !is_lock_file(edit) && !known.contains(edit))
    }

    async fn update_excluded(&mut self) -> Result<()> {
        let (content, slot) = (self.content().await?, &self.checker.slot);
        let dir = slot.workspace.dir();
        let UntrackedFiles { paths, touched_repositories: repositories } =
            slot.untracked(&content).await?;
        self.uncommitted = paths;
        self.uncommitted.retain(|path| !slot.is_from_setup(path));

        let mut lost: Vec<_> = self.authored.iter().cloned().collect();
        lost.retain(|path| dir.join(path).symlink_metadata().is_ok());
        lost.extend(self.excluded.earlier.iter().cloned());
        let committed = self.context.tracked_among(&content, &lost).await?;
        lost.retain(|path| !committed.contains(path));
        let others = self.uncommitted.iter().filter(|path| {
            !is_build_product(path)
                && !dir.join(path).join("CACHEDIR.TAG").exists()
                && lost.iter().all(|file| !file.starts_with(path))
        });
        let paths = lost.iter().chain(others).filter(|path| *path != Path::new(FEEDBACK_FILE));
        let reason = |path: &PathBuf| match repositories.iter().any(|it| path.starts_with(it)) {
            true => ExclusionReason::OtherRepository,
            false => ExclusionReason::of(path),
        };
        let found = paths.chain(&repositories).map(|path| (path.clone(), reason(path)));
        self.excluded.replace(found.collect());
        Ok(())
    }
}

pub(crate) fn path_list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
}
