//! Detects commits that a force-push dropped from the default branch, and keeps them out of
//! hedgerow's branches.

use std::path::Path;
use std::time::Duration;

use hedgerow_domain::{BranchHead, Command, CommitId, Task, TaskCommand, WaitCause};
use hedgerow_formats::BACKLOG_DIR;
use hedgerow_git::{PushError, ReplayedBranch};
use hedgerow_runtime::{ClaimedJob, JobExit};

use crate::{JobFuture, RepoContext, Result, Subject};

/// How long a task waits for its file to come back after a force-push removed it.
const LOST_FILE_WAIT: Duration = Duration::from_hours(24);

impl RepoContext {
    /// Whether the default branch has lost the commit that this head is based on.
    pub async fn has_dropped_base_of(&self, head: &BranchHead) -> Result<bool> {
        Ok(!self.mirror.history_contains(&self.refs.tip, &head.base).await?)
    }

    /// The newest ancestor of `head` that was on the default branch and has been dropped. `bases`
    /// are commits known to have been on that branch, newest first.
    async fn dropped_base(
        &self,
        head: &CommitId,
        bases: Vec<CommitId>,
    ) -> Result<Option<CommitId>> {
        let (mirror, tip) = (&self.mirror, &self.refs.tip);
        // Between two polls, someone may have merged the default branch in and then rewritten it.
        let merged = mirror.merged_from(&self.refs.default_branch, head, tip).await?;
        for base in merged.into_iter().chain(mirror.dropped_heads().await).chain(bases) {
            if mirror.has_commit(&base).await?
                && let Some(shared) = mirror.merge_base(head, &base).await?
                && !mirror.history_contains(tip, &shared).await?
            {
                return Ok(Some(shared));
            }
        }
        Ok(None)
    }

    /// Whether a merge's subject is the only evidence that this head's base was on the default
    /// branch. If so, the base may be someone's own commit that they never pushed there.
    pub async fn never_saw_base_of(&self, task: &Task, head: &BranchHead) -> Result<bool> {
        let (mirror, base) = (&self.mirror, head.base.clone());
        let (default, commit) = (&self.refs.default_branch, head.commit.clone());
        if !mirror.merged_from(default, &commit, &self.refs.tip).await?.contains(&base) {
            return Ok(false);
        }
        let mut seen = mirror.dropped_heads().await;
        for sha in task.changes.iter().map(|change| &change.head.base).chain(&task.former_bases) {
            seen.push(sha.clone());
        }
        for commit in seen {
            if mirror.has_commit(&commit).await? && mirror.history_contains(&commit, &base).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Like [`Self::head_of`], for a commit that someone else pushed. Dropped commits of the
    /// default branch are not counted as their work.
    pub(crate) async fn pushed_head(&self, task: &Task, commit: &CommitId) -> Result<BranchHead> {
        let present = task.head.iter().map(|head| &head.base);
        let bases = present.chain(task.former_bases.iter().rev()).cloned();
        let base = match self.dropped_base(commit, bases.collect()).await? {
            Some(base) => base,
            None => self.base_of(commit).await?,
        };
        self.head_on(base, commit).await
    }

    /// Whether the task's file is gone with no commit that removes it, as after a rewind.
    pub async fn has_lost_file_of(&self, task: &Task) -> Result<bool> {
        if !task.has_file() || task.may_add_task_file() {
            return Ok(false);
        }
        let (path, tip) = (Path::new(&task.identity.path), &self.refs.tip);
        let backlog = self.mirror.list_files(tip, BACKLOG_DIR).await?;
        Ok(backlog.iter().all(|file| file.path != path)
            && self.mirror.last_change_to(path, tip, None).await?.is_none())
    }

    /// A rewind is often an accident, so a task whose file is lost waits before it ends.
    pub async fn wait_for_lost_file(&self, job: &ClaimedJob) -> Result<()> {
        let task = job.task()?;
        if !self.has_lost_file_of(&task).await? {
            return Ok(());
        }
        if self.has_waited_out_rewind(&task, LOST_FILE_WAIT).await? {
            return Ok(job.execute([Command::task(&task.id, TaskCommand::FileGone)]).await?);
        }
        let reason = format!(
            "{} was rewritten, and its history no longer has {}. The task goes on if the file \
             comes back within a day, and otherwise ends.",
            self.refs.default_branch, task.identity.path
        );
        Err(JobExit::wait(WaitCause::Rewound, reason).into())
    }

    pub async fn has_waited_out_rewind(&self, task: &Task, wait_limit: Duration) -> Result<bool> {
        let Some(wait) = task.wait.as_ref().filter(|wait| wait.cause == WaitCause::Rewound) else {
            return Ok(false);
        };
        Ok(self.store.now().await?.duration_since(wait.since).unsigned_abs() >= wait_limit)
    }

    /// Replays the commits between `base` and `head` on the default branch. `trailer` may be empty.
    pub async fn replay(
        &self,
        base: &CommitId,
        head: &CommitId,
        trailer: &str,
    ) -> Result<ReplayedBranch> {
        let subject = Subject::chore("Move the branch to the rewritten history", "replay");
        let message = self.commit_message(subject, "", trailer).await?;
        let identity = self.identity().await?;
        Ok(self.mirror.replay((base, head), &self.refs.tip, &message, &identity).await?)
    }

    /// Force-pushes `new` if the branch is still at `seen`, so that no other push is lost. It skips
    /// the gates, because the remote already has every change in `new`.
    pub async fn replace_branch(
        &self,
        branch: &str,
        seen: &CommitId,
        new: &CommitId,
    ) -> Result<()> {
        let remote = self.forge.remote().await?;
        match self.mirror.replace(&remote, branch, new, seen).await {
            Err(PushError::Moved) => {
                Err(JobExit::outage(format!("{branch} moved while it was being replaced"), None)
                    .into())
            }
            Err(PushError::Refused { message }) => Err(JobExit::escalate(format!(
                "Do not merge {branch}: it contains commits that were removed from {}, and could not \
                 be replaced. Allow a force-push to it, or rebase it yourself. The push was \
                 refused: {message}",
                self.refs.default_branch
            ))
            .into()),
            pushed => Ok(pushed?),
        }
    }

    /// Replays a branch that only adds or moves task files, if its base was dropped. Returns the
    /// branch's head.
    pub fn replay_if_base_dropped<'a>(
        &'a self,
        branch: &'a str,
        base: &'a CommitId,
        head: &'a CommitId,
    ) -> JobFuture<'a, CommitId> {
        Box::pin(async move {
            let Some(base) = self.dropped_base(head, vec![base.clone()]).await? else {
                return Ok(head.clone());
            };
            let ReplayedBranch { head: new, conflicted, .. } = self.replay(&base, head, "").await?;
            self.replace_branch(branch, head, &new).await?;
            let default = &self.refs.default_branch;
            tracing::info!("{default} was rewritten, so {new} has replaced {head} on {branch}");
            if !conflicted.is_empty() {
                tracing::warn!(
                    "what {head} changed in {conflicted:?} did not apply, and is left out"
                );
            }
            Ok(new)
        })
    }
}
