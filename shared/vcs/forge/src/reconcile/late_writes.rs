//! Undoes writes that reach the forge after their worker lost its lease.
//!
//! A forge cannot refuse such a worker. A write delayed by a frozen process or a network failure
//! may land long after another worker has updated the pull request. So a worker that wrote, and
//! could not record it, waits for its writes to finish and then restores the recorded state.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::runtime::Handle;

use super::Reconciler;
use super::text::duplicate_posts;
use crate::{DesiredPullRequest, Forge, ForgeError, ForgeItem, Result};

const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Tells a [`LateWriteGuard`] which state to restore.
#[async_trait]
pub trait DesiredStateSource: Send + Sync {
    /// The pull request as it was last published. `None` while that is unknown or about to
    /// change, or while nothing may be written.
    async fn last_published(&self) -> Option<DesiredPullRequest>;
}

/// Keep one while publishing. If it is dropped without [`Self::disarm`], a background task undoes
/// any late write.
pub struct LateWriteGuard(Option<(Arc<dyn Forge>, Box<dyn DesiredStateSource>)>);

impl LateWriteGuard {
    pub fn new(forge: Arc<dyn Forge>, source: impl DesiredStateSource + 'static) -> Self {
        Self(Some((forge, Box::new(source))))
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for LateWriteGuard {
    fn drop(&mut self) {
        let (Some((forge, source)), Ok(runtime)) = (self.0.take(), Handle::try_current()) else {
            return;
        };
        runtime.spawn(async move {
            if forge.finish_writes().await
                && let Ok(Err(error)) =
                    tokio::time::timeout(TIME_LIMIT, restore_until_stable(&*forge, &*source)).await
            {
                tracing::warn!(%error, "cannot restore a pull request after an interrupted write");
            }
        });
    }
}

async fn restore_until_stable(forge: &dyn Forge, source: &dyn DesiredStateSource) -> Result<()> {
    // These writes can be late too, so repeat until the desired state stops changing.
    let mut restored = None;
    loop {
        let pause = match source.last_published().await {
            None => POLL_INTERVAL,
            Some(desired) if restored.as_ref() == Some(&desired) => return Ok(()),
            Some(desired) => match forge.restore(&desired).await {
                Ok(()) => {
                    restored = Some(desired);
                    Duration::ZERO
                }
                Err(ForgeError::Unavailable { retry_after, .. }) => {
                    retry_after.unwrap_or(20 * POLL_INTERVAL)
                }
                Err(error) => return Err(error),
            },
        };
        tokio::time::sleep(pause).await;
    }
}

impl Reconciler {
    /// Closes duplicate pull requests, deletes duplicate comments, and restores the labels, text,
    /// status and draft flag. Every step is harmless to repeat.
    pub(super) async fn undo_late_writes(&self, desired: &DesiredPullRequest) -> Result<()> {
        let Some(number) = desired.number else { return Ok(()) };
        let login = self.login().await?;
        self.close_duplicates(desired, number).await?;
        let comments = self.comments(ForgeItem::Pull(number)).await?;
        for id in duplicate_posts(login, comments.iter().map(|one| (one.id, &one.user, &*one.body)))
        {
            self.provider.delete_comment(&self.api, ForgeItem::Pull(number), id).await?;
        }
        self.provider.delete_duplicate_findings(&self.api, number, login).await?;
        self.delete_duplicate_replies(number).await?;
        self.ensure_labels(&self.pull(number).await?, desired).await?;
        if desired.rewrite {
            self.ensure_text(number, desired).await?;
        }
        self.ensure_status(number, desired.status.as_ref()).await?;
        self.ensure_draft(number, desired.draft).await
    }
}
