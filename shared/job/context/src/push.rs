//! Pushes commits. Every new commit passes the secret and size gates here before it leaves the
//! machine.

use std::collections::HashSet;
use std::path::Path;

use hedgerow_domain::{CommitId, Task};
use hedgerow_gates::{GatePolicy, OutgoingChange};
use hedgerow_git::{Blob, FileChange, OversizedChange, PushError, Tree};
use hedgerow_project::is_build_product;
use hedgerow_runtime::JobExit;

use crate::{JobFuture, RepoContext, Result};

/// What a branch would contain after a push, for the pre-push gates to judge.
pub struct PendingPush<'a> {
    pub branch: &'a str,
    /// The merge base with the default branch.
    pub base: &'a CommitId,
    pub tree: &'a Tree,
    pub message: &'a str,
    /// The task's `Allow:` lines apply, if a writer wrote them.
    pub task: Option<&'a Task>,
    pub is_judged: &'a (dyn Fn(&Path) -> bool + Sync),
}

/// Why the pre-push gates refuse a change.
pub struct PushRefusal {
    /// A few words, with the file or line.
    pub summary: String,
    /// Every violation, with what to do about it.
    pub text: String,
}

impl PushRefusal {
    pub fn oversized(cause: &OversizedChange) -> Self {
        Self::too_large(&cause.to_string())
    }

    pub(crate) fn too_large(cause: &str) -> Self {
        let gist = format!("The change is too large to review: {cause}");
        let text = format!(
            "{gist}. Leave out what the task does not need.\n\n\
             `Allow: large changes` lifts `limits.changed_lines`, but not this limit."
        );
        Self { summary: gist, text }
    }
}

impl RepoContext {
    /// Pushes a commit that is not a task's work. See [`Self::push_for`].
    pub async fn push(
        &self,
        branch: &str,
        commit: &CommitId,
        expected: Option<&CommitId>,
    ) -> Result<std::result::Result<(), PushError>> {
        self.push_for(None, branch, commit, expected).await
    }

    /// Pushes a commit if it passes the gates. The inner result is git's, for callers that can
    /// handle a failed push.
    pub fn push_for<'a>(
        &'a self,
        task: Option<&'a Task>,
        branch: &'a str,
        commit: &'a CommitId,
        expected: Option<&'a CommitId>,
    ) -> JobFuture<'a, std::result::Result<(), PushError>> {
        Box::pin(async move {
            if task.and_then(Task::repair).is_some_and(|repair| repair.is_fork) {
                return Err(JobExit::escalate("A fork's code is never pushed.").into());
            }
            if let Some(refusal) = self.refusal_of_commit(branch, commit, task).await? {
                return Err(
                    JobExit::escalate(format!("Nothing was pushed. {}", refusal.text)).into()
                );
            }
            let remote = self.forge.remote().await?;
            Ok(self.mirror.push(&remote, branch, commit, expected).await)
        })
    }

    pub async fn refusal_of_commit(
        &self,
        branch: &str,
        commit: &CommitId,
        task: Option<&Task>,
    ) -> Result<Option<PushRefusal>> {
        let (base, tree) = (&self.base_of(commit).await?, &self.mirror.tree_of(commit).await?);
        let message = &self.mirror.message_of(commit).await?;
        self.refusal_of(&PendingPush { branch, base, tree, message, task, is_judged: &|_| true })
            .await
    }

    /// Refuses a change that is too large to review. It reads only the files' names and sizes.
    pub async fn oversize(&self, base: &CommitId, tree: &Tree) -> Result<Option<PushRefusal>> {
        let changes = self.mirror.changes(&self.mirror.tree_of(base).await?, tree).await?;
        Ok(OversizedChange::of(&changes).as_ref().map(PushRefusal::oversized))
    }

    /// Runs the pre-push gates. `None` if the change may be pushed.
    pub async fn refusal_of(&self, change: &PendingPush<'_>) -> Result<Option<PushRefusal>> {
        let (mirror, from) = (&self.mirror, self.mirror.tree_of(change.base).await?);
        let files = mirror.changes(&from, change.tree).await?;
        if let Some(oversized) = OversizedChange::of(&files) {
            return Ok(Some(PushRefusal::oversized(&oversized)));
        }
        let mut gates = OutgoingChange::new(self.store.redactor().clone());
        let mut on_remote = Vec::from_iter(files.iter().filter_map(|file| file.before.clone()));
        on_remote.extend(self.pushed_versions(change, &from, &files).await?);
        mirror.read_each(&on_remote, &mut |_, content| gates.add_existing(&content)).await?;

        let (mut paths, mut blobs) = (Vec::new(), Vec::new());
        for FileChange { path, before, after } in &files {
            let Some(blob) = after.as_ref().filter(|_| (change.is_judged)(path)) else { continue };
            if before.is_none() {
                gates.add_name(&path.to_string_lossy());
            }
            paths.push(path);
            blobs.push(blob.clone());
        }
        let mut add = |index: usize, content: Vec<u8>| {
            let name = paths[index].to_string_lossy();
            match self.settings.is_protected(paths[index]) {
                true => gates.add_text(&name, &content),
                false => gates.add_file(&name, &content),
            }
        };
        mirror.read_each(&blobs, &mut add).await?;
        gates.add_text("the commit message", change.message.as_bytes());

        // As in a review, a task's own file does not count towards the size.
        let mut lines = Vec::new();
        for (path, count) in mirror.changed_lines(&from, change.tree).await? {
            if (change.is_judged)(&path) && !self.settings.is_protected(&path) {
                lines.push((path.to_string_lossy().into_owned(), count));
            }
        }
        let text = match change.task {
            Some(task) => self.trusted_text(task).await?,
            None => None,
        };
        let mut changed_lines = self.settings.limits.changed_lines as usize;
        if let Some(task) = change.task {
            changed_lines += self.counted_lines(&self.changed_by_people(task).await?);
        }
        let policy = GatePolicy { trusted_task: text.as_deref(), changed_lines, is_build_product };
        let judgement = gates.judge(&lines, &policy);
        let text = judgement.feedback().join("\n\n");
        Ok(judgement.summary().map(|summary| PushRefusal { summary, text }))
    }

    /// The versions of these files on the remote's branch. A secret that a person pushed there has
    /// already leaked, so it is left for the review to report.
    async fn pushed_versions(
        &self,
        change: &PendingPush<'_>,
        from: &Tree,
        files: &[FileChange],
    ) -> Result<Vec<Blob>> {
        let repaired = change.task.and_then(Task::repair).map(|repair| &repair.commit);
        let Some(head) = self.refs.branches.get(change.branch).or(repaired) else {
            return Ok(Vec::new());
        };
        let paths: HashSet<_> = files.iter().map(|file| &file.path).collect();
        let pushed = self.mirror.changes(from, &self.mirror.tree_of(head).await?).await?;
        let pushed = pushed.into_iter().filter(|file| paths.contains(&file.path));
        Ok(pushed.filter_map(|file| file.after).collect())
    }
}
