//! Where a job's work starts: the parent commits, and the tree before the agent or linter edits it.

use std::path::PathBuf;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{ChangeRequestSource, CommentSource, CommitId, Phase, Task};
use hedgerow_formats::{MAX_TASK_FILE_BYTES, done_path};
use hedgerow_git::{CommitIdentity, Tree, TreeEdit};
use hedgerow_settings::CleanupMode;

use crate::new_workflows;

#[derive(Clone)]
pub(crate) struct StartingPoint {
    /// The default branch's head when the work began.
    pub tip: CommitId,
    pub parents: Vec<CommitId>,
    /// A temporary commit of the starting tree. It is never pushed.
    pub scratch: CommitId,
    pub tree: Tree,
    pub conflicted: Vec<PathBuf>,
}

impl StartingPoint {
    pub(crate) fn is_revision_for(task: &Task, source: &ChangeRequestSource) -> bool {
        task.phase == Phase::Revising
            && matches!(task.feedback(), Some(CommentSource::Rework { rework }) if rework.source == *source)
    }

    pub(crate) async fn of(context: &RepoContext, task: &Task, tip: &CommitId) -> Result<Self> {
        let Some(head) = task.parent_commit().cloned() else {
            return Self::from_default_branch(context, task, tip).await;
        };
        if !task.starts_from_merge() && !new_workflows::are_missing(context, task, tip).await? {
            return Self::new(context, tip, vec![head.clone()], head).await;
        }
        let merge = context.mirror.merge(&head, tip).await?;
        let (parents, identity) = (vec![head, tip.clone()], CommitIdentity::default());
        let scratch = context.mirror.commit(&merge.tree, &parents, "Merge", &identity).await?;
        let start = Self::new(context, tip, parents, scratch).await?;
        Ok(Self { conflicted: merge.conflicted, ..start })
    }

    /// Starts from the default branch's content, and discards the changes on the task's branch.
    pub(crate) async fn from_default_branch(
        context: &RepoContext,
        task: &Task,
        tip: &CommitId,
    ) -> Result<Self> {
        let path = &task.identity.path;
        let archives = context.settings.pull_request.cleanup == CleanupMode::InPr
            && task.has_file()
            && context.mirror.read_file(tip, path, MAX_TASK_FILE_BYTES).await?.is_some();
        let scratch = if archives {
            let edit = TreeEdit::Move { from: path.into(), to: done_path(path).into() };
            let identity = CommitIdentity::default();
            context.mirror.commit_files(tip, &[edit], "Move the task", &identity).await?
        } else {
            tip.clone()
        };
        Self::new(context, tip, parents_on(context, task, tip).await?, scratch).await
    }

    async fn new(
        context: &RepoContext,
        tip: &CommitId,
        parents: Vec<CommitId>,
        scratch: CommitId,
    ) -> Result<Self> {
        let tree = context.mirror.tree_of(&scratch).await?;
        Ok(Self { tip: tip.clone(), parents, scratch, tree, conflicted: Vec::new() })
    }
}

/// The parents of the task's next commit: its head, and `base` unless the head already contains it.
pub(crate) async fn parents_on(
    context: &RepoContext,
    task: &Task,
    base: &CommitId,
) -> Result<Vec<CommitId>> {
    Ok(match task.parent_commit().cloned() {
        Some(head) if context.mirror.is_ancestor(base, &head).await? => vec![head],
        head => head.into_iter().chain([base.clone()]).collect(),
    })
}
