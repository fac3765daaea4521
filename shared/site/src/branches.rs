//! Compares a task's branch, as the log knows it, with the remote.

use hedgerow_domain::{Head, Sha, Sighting, Task, WaitCause};
use hedgerow_forge::{Fate, Watched};
use hedgerow_formats::inert_line;
use hedgerow_git::Commit;
use hedgerow_runtime::{Assignment, Stop};

use crate::{Result, Site};

pub fn sha_of(commit: &Commit) -> Sha {
    Sha::new(commit.as_str())
}

pub fn commit_of(sha: &Sha) -> Result<Commit> {
    Ok(sha.as_str().parse()?)
}

/// The line by which a commit names its task. A new log knows its own branches by it.
pub fn task_trailer(reference: &str) -> String {
    format!("Task: {}", inert_line(reference))
}

impl Site {
    /// Git cannot hold a branch `a` and a branch `a/b`. This waits while a branch is named like a
    /// folder of `branch`, which may be only a prefix, such as `gardener/`.
    pub fn require_room_for(&self, branch: &str) -> Result<()> {
        let mut folders = branch.match_indices('/').map(|(at, _)| &branch[..at]);
        let Some(name) = folders.find(|name| self.refs.branches.contains_key(*name)) else {
            return Ok(());
        };
        let reason = format!(
            "The repository has a branch named {name}, so git cannot create any branch under \
             {name}/. Rename or delete that branch."
        );
        Err(Stop::wait(WaitCause::Settings, reason).into())
    }

    /// Stores the commit's whole change against the default branch.
    pub async fn head_of(&self, commit: &Commit) -> Result<Head> {
        let base = self.base_of(commit).await?;
        let patch = self.put_patch(&base, &self.mirror.tree_of(commit).await?).await?;
        Ok(Head { commit: sha_of(commit), base: sha_of(&base), patch })
    }

    pub async fn base_of(&self, commit: &Commit) -> Result<Commit> {
        self.mirror.merge_base(commit, &self.refs.tip).await?.ok_or_else(|| {
            let default = &self.refs.default_branch;
            Stop::escalate(format!("commit {commit} shares no history with {default}")).into()
        })
    }

    /// The head commit, or one with its content if this mirror never fetched it.
    pub async fn content_of(&self, head: &Head) -> Result<Commit> {
        let commit = commit_of(&head.commit)?;
        if self.mirror.has(&commit).await? {
            return Ok(commit);
        }
        Ok(self.apply_patch(&commit_of(&head.base)?, &head.patch).await?.commit)
    }

    pub async fn fate_of(&self, branch: &str, number: Option<u64>, head: &Head) -> Result<Fate> {
        let content = match self.refs.branches.get(branch) {
            Some(commit) => commit.clone(),
            None => self.content_of(head).await?,
        };
        let (mirror, refs) = (&self.mirror, &self.refs);
        Ok(self.forge.fate(&Watched { branch, number, content: &content, mirror, refs }).await?)
    }

    /// What others have done to the task's branch, if anything.
    pub async fn sighting(&self, task: &Task) -> Result<Option<Sighting>> {
        let branch = task.branch();
        if let Some(head) = &task.head {
            match self.fate_of(&branch, task.pull.as_ref().map(|pull| pull.number), head).await? {
                Fate::Merged => return Ok(Some(Sighting::Merged)),
                Fate::Closed { reason } => return Ok(Some(Sighting::Closed { reason })),
                Fate::Open => {}
            }
        }
        let moved =
            self.refs.branches.get(&branch).filter(|now| Some(&sha_of(now)) != task.commit());
        match moved {
            // A branch that adds nothing to the default one is simply carried on from there.
            Some(now)
                if task.head.is_some() || !self.mirror.is_ancestor(now, &self.refs.tip).await? =>
            {
                Ok(Some(Sighting::HeadMoved(self.head_of(now).await?)))
            }
            _ => Ok(None),
        }
    }

    /// Ends the job if its branch has been pushed to, merged or closed.
    pub async fn yield_to_people(&self, job: &Assignment) -> Result<()> {
        match self.sighting(&job.task()?).await? {
            Some(sighting) => Ok(job.saw(sighting).await?),
            None => Ok(()),
        }
    }
}
