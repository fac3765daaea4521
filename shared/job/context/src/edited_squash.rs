//! Recognises a squash that someone edited before they committed it. Plain git keeps no record of
//! such a merge, and its content is not the branch's.

use std::collections::HashSet;
use std::path::Path;

use hedgerow_domain::{BranchHead, Task};
use hedgerow_git::{FileDiff, GitError, PatchLine, patch_lines};

use crate::{RepoContext, Result, task_trailer};

/// How many of the default branch's commits to the change's files are compared with it.
const MAX_CANDIDATES: usize = 20;

impl RepoContext {
    pub(crate) async fn has_edited_squash(&self, task: &Task, head: &BranchHead) -> Result<bool> {
        let (mirror, tip) = (&self.mirror, &self.refs.tip);
        if head.base == *tip || self.has_dropped_base_of(head).await? {
            return Ok(false);
        }
        // The message that `git merge --squash` offers has this line.
        let names_head = format!("commit {}", head.commit);
        let Some(now) = self.refs.branches.get(&task.branch()) else {
            return Ok(mirror.adds_message_line(tip, &head.base, &names_head).await?
                || self.has_most_of(task, head).await?);
        };
        // While the branch exists, a part of it may have been taken and the rest still be wanted.
        Ok(*now == head.commit && mirror.adds_message_line(tip, &head.base, &names_head).await?)
    }

    /// Whether one commit has the task's trailer, or more than half of the change's lines.
    async fn has_most_of(&self, task: &Task, head: &BranchHead) -> Result<bool> {
        let (mirror, trailer) = (&self.mirror, task_trailer(task.reference()));
        let own = match mirror.diff(&head.base, &self.content_of(head).await?).await {
            Err(GitError::TooLarge { .. }) => return Ok(false),
            diff => diff?.files,
        };
        let (wanted, paths) = (edits(&own), Vec::from_iter(own.iter().map(|file| &file.path)));
        let commits = mirror.commits_between(&head.base, &self.refs.tip, &paths).await?;
        for commit in commits.iter().take(MAX_CANDIDATES) {
            let [parent] = &commit.parents[..] else { continue };
            let theirs = match mirror.diff(parent, &commit.id).await {
                Err(GitError::TooLarge { .. }) => continue,
                diff => diff?.files,
            };
            if commit.message.lines().any(|line| line.trim() == trailer)
                || edits(&theirs).intersection(&wanted).count() * 2 > wanted.len()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The added and removed lines that have any words, each with its sign.
fn edits(files: &[FileDiff]) -> HashSet<(&Path, &str)> {
    let mut edits = HashSet::new();
    for file in files {
        let lines = patch_lines(&file.text).filter(|(kind, line)| {
            matches!(kind, PatchLine::Added(_) | PatchLine::Removed(_))
                && line.contains(char::is_alphanumeric)
        });
        edits.extend(lines.map(|(_, line)| (file.path.as_path(), line.trim_end())));
    }
    edits
}
