//! A forge cannot refuse a worker that has lost its lease. A write that a frozen process or a cut
//! network held back may land long after another worker has moved the pull request on. So whoever
//! wrote, and could not record it, waits for that write to end and then puts things right.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::runtime::Handle;

use crate::{Forge, ForgeError, Wanted};

const PATIENCE: Duration = Duration::from_secs(15 * 60);
const LOOK_EVERY: Duration = Duration::from_secs(1);

#[async_trait]
pub trait Record: Send + Sync {
    /// The pull request as it was last published. `None` while that is unknown or about to
    /// change, or while nothing may be written.
    async fn settled(&self) -> Option<Wanted>;
}

/// Held while publishing. Unless it is waived, dropping it makes amends in the background.
pub struct Amends(Option<(Arc<dyn Forge>, Box<dyn Record>)>);

impl Amends {
    pub fn new(forge: Arc<dyn Forge>, record: impl Record + 'static) -> Self {
        Self(Some((forge, Box::new(record))))
    }

    pub fn waive(mut self) {
        self.0 = None;
    }
}

impl Drop for Amends {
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

async fn make(forge: &dyn Forge, record: &dyn Record) -> Result<(), ForgeError> {
    // These writes can be overtaken too, so it ends only when the record has stood still.
    let mut restored = None;
    loop {
        let pause = match record.settled().await {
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
