//! Rides out a forge's passing failures.

use std::time::{Duration, Instant};

use crate::ForgeError;

/// Between the attempts at one step. Longer outages are the caller's to wait out.
/// This crate's tests inject hundreds of failures, none of which time would mend.
const PAUSES_MS: [u64; 4] = if cfg!(test) { [0; 4] } else { [100, 200, 400, 800] };
/// A step that has taken this long is not tried again, so that timeouts do not add up.
const PATIENCE: Duration = Duration::from_secs(50);

/// Runs a step again after a passing failure. The step must look before it acts, or be harmless
/// to repeat, as the failed attempt may have taken effect.
pub(crate) async fn retry_transient<T, F: Future<Output = Result<T, ForgeError>>>(
    step: impl Fn() -> F,
) -> Result<T, ForgeError> {
    let start = Instant::now();
    for pause in PAUSES_MS.map(Duration::from_millis) {
        match step().await {
            Err(ForgeError::Unavailable { retry_after: None, .. })
                if start.elapsed() < PATIENCE => {}
            done => return done,
        }
        tokio::time::sleep(pause).await;
    }
    step().await
}
