//! Reads a pull request's desired state from the store, so that a worker that lost its lease can
//! undo a late write.

use async_trait::async_trait;
use hedgerow_domain::{RepoId, TaskId};
use hedgerow_forge::{DesiredPullRequest, DesiredStateSource};
use hedgerow_store::Store;

use crate::{evidence, unwanted_labels};

pub(crate) struct StoredPullRequest {
    pub store: Store,
    pub task: TaskId,
    pub repo: RepoId,
    /// Supplies the fields that do not change between publications.
    pub earlier: DesiredPullRequest,
}

#[async_trait]
impl DesiredStateSource for StoredPullRequest {
    async fn last_published(&self) -> Option<DesiredPullRequest> {
        let (store, task) = (&self.store, self.store.task(&self.task).await.ok()?);
        let repo = store.repo(&self.repo).await.ok()?;
        let is_halted = repo.paused || !repo.tended || store.fleet().await.ok()?.paused;
        let pull = task.pull.as_ref().filter(|_| task.unpublished.is_none() && !is_halted)?;
        Some(DesiredPullRequest {
            number: Some(pull.number),
            body: store.text(&pull.body).await.ok()?,
            draft: pull.draft,
            unwanted_labels: unwanted_labels(&pull.labels),
            labels: pull.labels.clone(),
            status: evidence::status(&task, store.redactor()),
            ..self.earlier.clone()
        })
    }
}
