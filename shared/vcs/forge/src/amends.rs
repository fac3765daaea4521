//! A forge cannot refuse a worker that has lost its lease. A write that a frozen process or a cut
//! network held back may land long after another worker has moved the pull request on. So whoever
//! wrote, and could not record it, waits for that write to end and then puts things right.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::runtime::Handle;

use crate::{DesiredPullRequest, Forge, ForgeError};

const PATIENCE: Duration = Duration::from_secs(15 * 60);
const LOOK_EVERY: Duration = Duration::from_secs(1);

#[async_trait]
pub trait DesiredStateSource: Send + Sync {
    /// The pull request as it was last published. `None` while that is unknown or about to
    /// change, or while nothing may be written.
    async fn last_published(&self) -> Option<DesiredPullRequest>;
}

/// Held while publishing. Unless it is waived, dropping it makes amends in the background.
pub struct LateWriteGuard(Option<(Arc<dyn Forge>, Box<dyn DesiredStateSource>)>);

impl LateWriteGuard {
    pub fn new(forge: Arc<dyn Forge>, record: impl DesiredStateSource + 'static) -> Self {
        Self(Some((forge, Box::new(record))))
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for LateWriteGuard {
    fn drop(&mut self) {
        let (Some((forge, record)), Ok(runtime)) = (self.0.take(), Handle::try_current()) else {
            return;
        };
        runtime.spawn(async move {
            if forge.finish_writes().await
                && let Ok(Err(error)) =
                    tokio::time::timeout(PATIENCE, make(&*forge, &*record)).await
            {
                tracing::warn!(%error, "an interrupted write to a pull request was not checked");
            }
        });
    }
}

async fn make(forge: &dyn Forge, record: &dyn DesiredStateSource) -> Result<(), ForgeError> {
    // These writes can be overtaken too, so it ends only when the record has stood still.
    let mut restored = None;
    loop {
        let pause = match record.last_published().await {
            None => LOOK_EVERY,
            Some(wanted) if restored.as_ref() == Some(&wanted) => return Ok(()),
            Some(wanted) => match forge.restore(&wanted).await {
                Ok(()) => {
                    restored = Some(wanted);
                    Duration::ZERO
                }
                Err(ForgeError::Unavailable { retry_after, .. }) => {
                    retry_after.unwrap_or(20 * LOOK_EVERY)
                }
                Err(error) => return Err(error),
            },
        };
        tokio::time::sleep(pause).await;
    }
}
