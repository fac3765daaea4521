//! The reviewer's part of a checkpoint: the throwaway copy in which its model's commands run, with
//! what they changed there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_context::{Checker, CheckoutSpec, RepoContext, Result};
use hedgerow_domain::{BlobId, CommitId, Task};
use hedgerow_project::is_build_product;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::{AgentSession, SavedWork, WorkSaver, clarifications, copy_of_head};
use serde::{Deserialize, Serialize};

/// A model's review in one job.
pub(crate) struct ReviewWork<'a> {
    job: &'a ClaimedJob,
    context: &'a RepoContext,
    head: &'a CommitId,
    /// Holds the copy's slot, from the first command.
    copy: Option<Box<Checker<'a>>>,
    patch: Option<BlobId>,
    details: ReviewDetails,
}

#[derive(Default, Serialize, Deserialize)]
struct ReviewDetails {
    has_copy: bool,
    /// How many of the task's clarifications the model has been given.
    clarifications: usize,
}

/// The checkpoint of a review that was interrupted.
pub(crate) fn latest(task: &Task) -> Option<&BlobId> {
    task.review_checkpoint().or(task.progress.attempt.checkpoint.as_ref())
}

impl<'a> ReviewWork<'a> {
    pub(crate) fn new(
        job: &'a ClaimedJob,
        context: &'a RepoContext,
        head: &'a CommitId,
        saved: Option<&SavedWork>,
    ) -> Result<Self> {
        let new =
            ReviewDetails { has_copy: false, clarifications: job.task()?.clarifications.len() };
        let details = saved.and_then(|it| ReviewDetails::deserialize(&it.details).ok());
        let patch = saved.and_then(|saved| saved.patch.clone());
        Ok(Self { job, context, head, copy: None, patch, details: details.unwrap_or(new) })
    }

    /// Gives a conversation that goes on its copy back, and any note that came with a retry.
    pub(crate) async fn catch_up(&mut self, session: &mut AgentSession<'_>) -> Result<()> {
        let said = self.job.task()?.clarifications;
        if let Some(news) = said.get(self.details.clarifications..).and_then(clarifications) {
            session.push_user(news);
        }
        self.details.clarifications = said.len();
        if self.details.has_copy && !session.has_answer() {
            self.move_to_copy(session).await?;
        }
        Ok(())
    }

    pub(crate) async fn move_to_copy(&mut self, session: &mut AgentSession<'_>) -> Result<()> {
        let (mut checker, tools) = Box::pin(copy_of_head(self.context, self.job)).await?;
        if let Some(patch) = &self.patch {
            let content = self.context.apply_patch(self.head, patch).await?.commit;
            checker.open(&CheckoutSpec { head: self.head.clone(), content }).await?;
            checker.slot.start_services().await?;
        }
        (self.copy, self.details.has_copy) = (Some(checker), true);
        session.move_to(tools);
        Ok(())
    }
}

#[async_trait]
impl WorkSaver for ReviewWork<'_> {
    async fn save(&mut self, _: BTreeSet<PathBuf>, may_have_changed: bool) -> Result<SavedWork> {
        let mut is_behind = false;
        if let Some(slot) = self.copy.as_ref().filter(|_| may_have_changed).map(|it| &it.slot) {
            let is_edit = |path: &Path| !is_build_product(path) && !slot.is_from_setup(path);
            let unchanged = self.context.mirror.tree_of(self.head).await?;
            match slot.workspace.bounded_snapshot(is_edit).await? {
                Ok(tree) if tree == unchanged => self.patch = None,
                Ok(tree) => self.patch = Some(self.context.put_patch(self.head, &tree).await?),
                Err(_) => is_behind = true,
            }
        }
        let details = serde_json::to_value(&self.details).map_err(JobExit::crash)?;
        Ok(SavedWork { patch: self.patch.clone(), details, is_behind })
    }
}
