//! Retries after a forge's transient failures.

use std::time::{Duration, Instant};

use crate::{ForgeError, Result};

/// The pauses between attempts. The caller waits out longer outages. This crate's tests inject
/// hundreds of failures, so they do not pause.
const PAUSES_MS: [u64; 4] = if cfg!(test) { [0; 4] } else { [100, 200, 400, 800] };
/// A step that has taken this long is not tried again, so that timeouts do not add up.
const TIME_LIMIT: Duration = Duration::from_secs(50);

/// Retries `step` after a transient failure. The failed attempt may have taken effect, so `step`
/// must read before it writes, or be harmless to repeat.
pub(crate) async fn retry_transient<T, F: Future<Output = Result<T>>>(
    step: impl Fn() -> F,
) -> Result<T> {
    let start = Instant::now();
    for pause in PAUSES_MS.map(Duration::from_millis) {
        match step().await {
            Err(ForgeError::Unavailable { retry_after: None, .. })
                if start.elapsed() < TIME_LIMIT => {}
            done => return done,
        }
        tokio::time::sleep(pause).await;
    }
    step().await
}
