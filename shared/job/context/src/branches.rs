//! Compares a task's recorded branch with the remote.

use hedgerow_domain::{BranchHead, CommitId, ForgeObservation, JobKind, Task, WaitCause};
use hedgerow_forge::{PullRequestRef, PullRequestState};
use hedgerow_formats::escape_line;
use hedgerow_runtime::{ClaimedJob, JobExit};

use crate::{JobFuture, RepoContext, Result};

/// The trailer that names a commit's task. A new store uses it to recognise hedgerow's branches.
pub fn task_trailer(reference: &str) -> String {
    format!("Task: {}", escape_line(reference))
}

impl RepoContext {
    /// Git cannot have both a branch `a` and a branch `a/b`, so this waits while a branch has the
    /// name of one of `branch`'s folders. `branch` may be just a prefix, such as `gardener/`.
    pub fn require_creatable_branch(&self, branch: &str) -> Result<()> {
        let mut folders = branch.match_indices('/').map(|(at, _)| &branch[..at]);
        let Some(name) = folders.find(|name| self.refs.branches.contains_key(*name)) else {
            return Ok(());
        };
        let message = format!(
            "The repository has a branch named {name}, so git cannot create any branch under {name}/."
        );
        let wait = JobExit::wait(WaitCause::Settings, message);
        Err(wait.with_hint("Rename or delete that branch.").into())
    }

    /// Describes a commit for the event log, and stores its patch against the default branch.
    pub async fn head_of(&self, commit: &CommitId) -> Result<BranchHead> {
        self.head_on(self.base_of(commit).await?, commit).await
    }

    pub(crate) async fn head_on(&self, base: CommitId, commit: &CommitId) -> Result<BranchHead> {
        let patch = self.put_patch(&base, &self.mirror.tree_of(commit).await?).await?;
        Ok(BranchHead { commit: commit.clone(), base, patch })
    }

    /// The commit's merge base with the default branch.
    pub async fn base_of(&self, commit: &CommitId) -> Result<CommitId> {
        self.mirror.merge_base(commit, &self.refs.tip).await?.ok_or_else(|| {
            let default = &self.refs.default_branch;
            JobExit::escalate(format!("commit {commit} shares no history with {default}")).into()
        })
    }

    /// The head commit, or one with its content if this mirror never fetched it.
    pub async fn content_of(&self, head: &BranchHead) -> Result<CommitId> {
        if self.mirror.has_commit(&head.commit).await? {
            return Ok(head.commit.clone());
        }
        Ok(self.apply_patch(&head.base, &head.patch).await?.commit)
    }

    pub async fn pull_request_state(
        &self,
        branch: &str,
        number: Option<u64>,
        head: &BranchHead,
    ) -> Result<PullRequestState> {
        let content = match self.refs.branches.get(branch) {
            Some(commit) => commit.clone(),
            None => self.content_of(head).await?,
        };
        let (mirror, refs) = (&self.mirror, &self.refs);
        let pull = PullRequestRef { branch, number, content: &content, mirror, refs };
        Ok(self.forge.pull_state(&pull).await?)
    }

    /// What others have done to the task's branch, if anything.
    pub async fn observe_branch(&self, task: &Task) -> Result<Option<ForgeObservation>> {
        let branch = task.branch();
        if let Some(head) = &task.head {
            // A forge can tell an emptied branch from a merged one. With plain git, it would look
            // merged.
            let is_hosted = task.pull.as_ref().is_some_and(|pull| pull.url.is_some());
            if !is_hosted && self.is_emptied(&branch, head).await? {
                let reason = format!("A force-push removed all the work from {branch}.");
                return Ok(Some(ForgeObservation::Closed { reason }));
            }
            let number = task.pull.as_ref().map(|pull| pull.number);
            match self.pull_request_state(&branch, number, head).await? {
                PullRequestState::Merged => return Ok(Some(ForgeObservation::Merged)),
                _ if !is_hosted && self.has_edited_squash(task, head).await? => {
                    return Ok(Some(ForgeObservation::Merged));
                }
                PullRequestState::Closed { reason } => {
                    return Ok(Some(ForgeObservation::Closed { reason }));
                }
                PullRequestState::Open => {}
            }
        }
        let moved = self.refs.branches.get(&branch).filter(|now| Some(*now) != task.commit());
        match moved {
            // A new task ignores an existing branch that adds nothing to the default branch.
            Some(now)
                if task.head.is_some() || !self.mirror.is_ancestor(now, &self.refs.tip).await? =>
            {
                let now = self.pushed_head(task, now).await?;
                Ok(Some(match self.has_same_change(task, &now).await? {
                    true => ForgeObservation::BranchUpdated(now),
                    false => ForgeObservation::HeadMoved(now),
                }))
            }
            _ => {
                Ok(self.is_newly_rewritten(task).await?.then_some(ForgeObservation::BaseRewritten))
            }
        }
    }

    /// Whether `now` is exactly the task's head merged with a newer base, or rebased on it.
    async fn has_same_change(&self, task: &Task, now: &BranchHead) -> Result<bool> {
        let (mirror, Some(old)) = (&self.mirror, &task.head) else { return Ok(false) };
        if !mirror.history_contains(&now.base, &old.base).await?
            || self.has_dropped_base_of(now).await?
        {
            return Ok(false);
        }
        let merge = mirror.merge(&self.content_of(old).await?, &now.base).await?;
        Ok(merge.conflicted.is_empty() && merge.tree == mirror.tree_of(&now.commit).await?)
    }

    /// Whether the branch was reset to a commit of the default branch that has none of its change.
    async fn is_emptied(&self, branch: &str, head: &BranchHead) -> Result<bool> {
        let (mirror, base) = (&self.mirror, head.base.clone());
        let now = self.refs.branches.get(branch).filter(|now| **now != head.commit);
        let Some(now) = now else { return Ok(false) };
        if !mirror.history_contains(&self.refs.tip, now).await?
            || !mirror.history_contains(&self.refs.tip, &base).await?
        {
            return Ok(false);
        }
        let (before, own) = (mirror.tree_of(&base).await?, self.content_of(head).await?);
        let own = mirror.changed_paths(&before, &mirror.tree_of(&own).await?).await?;
        let kept = mirror.changed_paths(&before, &mirror.tree_of(now).await?).await?;
        Ok(mirror.is_ancestor(now, &base).await? || own.iter().all(|path| !kept.contains(path)))
    }

    async fn is_newly_rewritten(&self, task: &Task) -> Result<bool> {
        let Some(head) = task.head.as_ref().filter(|_| task.rewrite.is_none()) else {
            return Ok(false);
        };
        // A work or review job waits for the lost file itself, which keeps the work that it has
        // done.
        let has_active_job =
            task.job().is_some_and(|it| matches!(it.kind, JobKind::Work | JobKind::Review));
        Ok(self.has_dropped_base_of(head).await?
            && !(has_active_job && self.has_lost_file_of(task).await?))
    }

    /// Ends the job if its branch has been pushed to, merged or closed, or has lost its base.
    pub fn stop_if_branch_changed<'a>(&'a self, job: &'a ClaimedJob) -> JobFuture<'a, ()> {
        Box::pin(async move {
            match self.observe_branch(&job.task()?).await? {
                Some(observation) => Ok(job.record_observation(observation).await?),
                None => Ok(()),
            }
        })
    }
}
