//! Separates what people pushed to a task's branch from hedgerow's own work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hedgerow_domain::{CommitId, Task};
use hedgerow_git::{BranchCommit, CommitIdentity, MergeResult};
use hedgerow_plan::is_lock_file;

use crate::{JobFuture, RepoContext, Result, task_trailer};

/// The part of a branch's change that people made.
pub struct PeoplesChange {
    /// A temporary commit with the base and only their edits. It must not be pushed.
    pub content: CommitId,
    /// The lines that they added and removed, in each file.
    pub lines: Vec<(PathBuf, usize)>,
    /// The files that hedgerow's commits changed.
    pub own_paths: BTreeSet<PathBuf>,
}

impl RepoContext {
    /// `None` if every commit up to the task's head is hedgerow's. `head` is that commit, or a new
    /// one of hedgerow's on top of it.
    pub fn peoples_change<'a>(
        &'a self,
        task: &'a Task,
        head: &'a CommitId,
    ) -> JobFuture<'a, Option<PeoplesChange>> {
        Box::pin(async move {
            let (mirror, base) = (&self.mirror, self.base_of(head).await?);
            let Some(pushed) = task.parent_commit() else { return Ok(None) };
            let (own, commits) =
                (task.own_commits(), mirror.commits_between(&base, head, &[]).await?);
            let is_recorded = |commit: &BranchCommit| {
                own.contains(&&commit.id) || commit.id == *head && head != pushed
            };
            if commits.iter().all(is_recorded) {
                return Ok(None);
            }
            let (trailer, mut own_paths) = (task_trailer(task.reference()), BTreeSet::new());
            let mut content = base.clone();
            for commit in &commits {
                // A rebase or a lost log leaves only the trailer. A protected path in such a commit
                // is a person's amendment, and in a merge it comes from the parents.
                if is_recorded(commit) || commit.message.lines().any(|line| line == trailer) {
                    let paths = self.edited_in(commit).await?.into_iter();
                    let is_sure = is_recorded(commit) && commit.parents.len() == 1;
                    own_paths.extend(paths.filter(|it| is_sure || !self.settings.is_protected(it)));
                } else if let [parent] = &commit.parents[..] {
                    content = self.with_commit(&content, (parent, &commit.id)).await?;
                }
            }
            // This covers what people edited while they merged.
            let (from, whole) = (mirror.tree_of(&base).await?, mirror.tree_of(head).await?);
            let picked = mirror.tree_of(&content).await?;
            let mut only_theirs = mirror.changed_paths(&picked, &whole).await?;
            only_theirs.retain(|path| !own_paths.contains(path));
            let tree = mirror.overlay(&picked, &whole, &only_theirs).await?;
            if tree == from {
                return Ok(None);
            }
            let content =
                mirror.commit(&tree, &[base], "People", &CommitIdentity::default()).await?;
            let lines = mirror.changed_lines(&from, &tree).await?;
            Ok(Some(PeoplesChange { content, lines, own_paths }))
        })
    }

    /// For a merge, what differs from git's own result, even if it is one parent's version.
    async fn edited_in(&self, commit: &BranchCommit) -> Result<Vec<PathBuf>> {
        let mirror = &self.mirror;
        let [ours, theirs] = &commit.parents[..] else {
            return Ok(mirror.paths_changed_by(&commit.id).await?);
        };
        let (automatic, made) =
            (mirror.merge(ours, theirs).await?, mirror.tree_of(&commit.id).await?);
        Ok([mirror.changed_paths(&automatic.tree, &made).await?, automatic.conflicted].concat())
    }

    /// The two sides of each commit that hedgerow pushed, apart from merges. They come from the log,
    /// so they stay hedgerow's after a person squashes or edits them.
    pub async fn own_steps(&self, task: &Task) -> Result<Vec<(CommitId, CommitId)>> {
        let (mirror, mut steps) = (&self.mirror, Vec::new());
        for head in task.changes.iter().map(|change| &change.head) {
            // A rewrite of the default branch can leave nothing to rebuild it from.
            if !mirror.has_commit(&head.commit).await? && !mirror.has_commit(&head.base).await? {
                continue;
            }
            let content = self.content_of(head).await?;
            let commits = mirror.commits_between(&self.refs.tip, &content, &[]).await?;
            if let Some([parent]) = commits.last().map(|commit| &commit.parents[..]) {
                steps.push((parent.clone(), content));
            }
        }
        Ok(steps)
    }

    /// The files that people have changed on the task's branch, with their counts of lines.
    pub async fn changed_by_people(&self, task: &Task) -> Result<Vec<(PathBuf, usize)>> {
        let Some(head) = task.parent_commit() else { return Ok(Vec::new()) };
        if !self.mirror.has_commit(head).await? {
            return Ok(Vec::new());
        }
        Ok(self.peoples_change(task, head).await?.map(|it| it.lines).unwrap_or_default())
    }

    /// The commits on the task's branch that are neither hedgerow's nor merges, oldest first.
    pub async fn commits_by_people(&self, task: &Task) -> Result<Vec<BranchCommit>> {
        let Some(head) = task.commit() else { return Ok(Vec::new()) };
        let (own, trailer) = (task.own_commits(), task_trailer(task.reference()));
        let mut commits =
            self.mirror.commits_between(&self.base_of(head).await?, head, &[]).await?;
        commits.retain(|commit| {
            commit.parents.len() == 1
                && !own.contains(&&commit.id)
                && !commit.message.lines().any(|line| line == trailer)
        });
        Ok(commits)
    }

    /// How many of these lines count towards `limits.changed_lines`.
    pub fn counted_lines(&self, lines: &[(PathBuf, usize)]) -> usize {
        let is_counted = |path: &Path| !self.settings.is_protected(path) && !is_lock_file(path);
        lines.iter().filter(|(path, _)| is_counted(path)).map(|(_, count)| count).sum()
    }

    /// A file in which the person edited hedgerow's own lines is taken as they left it.
    async fn with_commit(
        &self,
        onto: &CommitId,
        (parent, commit): (&CommitId, &CommitId),
    ) -> Result<CommitId> {
        let mirror = &self.mirror;
        let MergeResult { tree, conflicted } = mirror.cherry_pick((parent, commit), onto).await?;
        let tree = mirror.overlay(&tree, &mirror.tree_of(commit).await?, &conflicted).await?;
        let parents = std::slice::from_ref(onto);
        Ok(mirror.commit(&tree, parents, "People", &CommitIdentity::default()).await?)
    }
}
