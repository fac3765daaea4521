//! Where a job's work begins: its parents, and the tree that hedgerow itself lays out first.

use std::path::PathBuf;

use hedgerow_domain::{ChangeRequestSource, CommentSource, Phase, Task};
use hedgerow_formats::{MAX_TASK_FILE_BYTES, done_path};
use hedgerow_git::{Commit, CommitIdentity, Tree, TreeEdit};
use hedgerow_runtime::ClaimedJob;
use hedgerow_settings::CleanupMode;
use hedgerow_site::{RepoContext, Result, commit_of};

use crate::draft::WorkingChange;

#[derive(Clone)]
pub(crate) struct StartingPoint {
    /// The default branch's head when the work began.
    pub tip: Commit,
    pub parents: Vec<Commit>,
    /// Holds the starting tree. It is never pushed.
    pub scratch: Commit,
    pub tree: Tree,
    pub conflicted: Vec<PathBuf>,
}

impl StartingPoint {
    pub(crate) fn is_merge(task: &Task) -> bool {
        Self::is_revision_for(task, &ChangeRequestSource::Conflict)
    }

    pub(crate) fn is_revision_for(task: &Task, source: &ChangeRequestSource) -> bool {
        task.phase == Phase::Revising
            && matches!(task.feedback(), Some(CommentSource::Rework { rework }) if rework.source == *source)
    }

    pub(crate) async fn of(site: &RepoContext, task: &Task, tip: &Commit) -> Result<Self> {
        let Some(head) = task.commit().map(commit_of).transpose()? else {
            return Self::from_default_branch(site, task, tip).await;
        };
        if !Self::is_merge(task) {
            return Self::new(site, tip, vec![head.clone()], head).await;
        }
        let merge = site.mirror.merge(&head, tip).await?;
        let parents = vec![head, tip.clone()];
        let scratch =
            site.mirror.commit(&merge.tree, &parents, "Merge", &CommitIdentity::default()).await?;
        Ok(Self { conflicted: merge.conflicted, ..Self::new(site, tip, parents, scratch).await? })
    }

    /// From the default branch's own content, with whatever the branch holds so far set aside.
    pub(crate) async fn from_default_branch(
        site: &RepoContext,
        task: &Task,
        tip: &Commit,
    ) -> Result<Self> {
        let path = &task.identity.path;
        let archives = site.settings.pull_request.cleanup == CleanupMode::InPr
            && task.has_file()
            && site.mirror.read_file(tip, path, MAX_TASK_FILE_BYTES).await?.is_some();
        let scratch = if archives {
            let edit = TreeEdit::Move { from: path.into(), to: done_path(path).into() };
            site.mirror
                .commit_files(tip, &[edit], "Move the task", &CommitIdentity::default())
                .await?
        } else {
            tip.clone()
        };
        let parents = match task.commit().map(commit_of).transpose()? {
            Some(head) if site.mirror.is_ancestor(tip, &head).await? => vec![head],
            head => head.into_iter().chain([tip.clone()]).collect(),
        };
        Self::new(site, tip, parents, scratch).await
    }

    async fn new(
        site: &RepoContext,
        tip: &Commit,
        parents: Vec<Commit>,
        scratch: Commit,
    ) -> Result<Self> {
        let tree = site.mirror.tree_of(&scratch).await?;
        Ok(Self { tip: tip.clone(), parents, scratch, tree, conflicted: Vec::new() })
    }

    pub(crate) async fn open<'a>(
        self,
        job: &'a ClaimedJob,
        site: &'a RepoContext,
    ) -> Result<WorkingChange<'a>> {
        WorkingChange::open(job, site, self, None).await
    }
}
