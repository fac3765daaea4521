//! The waits between the attempts at one call.

use std::time::Duration;

const MAX_RETRIES: u32 = 4;
/// Each later wait is twice as long.
const FIRST_WAIT: Duration = Duration::from_millis(500);

/// The retries that one call has left, in number and in time.
#[derive(Debug)]
pub struct CallRetries {
    made: u32,
    time_left: Duration,
}

impl CallRetries {
    pub(crate) fn within(time: Duration) -> Self {
        Self { made: 0, time_left: time }
    }

    /// Waits for the next attempt, for at least `retry_after`. Returns false at once if no retry is
    /// left, or the wait would be too long.
    pub async fn wait(&mut self, retry_after: Option<Duration>) -> bool {
        let Some(wait) = self.next_wait(retry_after) else { return false };
        tokio::time::sleep(wait).await;
        true
    }

    fn next_wait(&mut self, retry_after: Option<Duration>) -> Option<Duration> {
        let wait = (FIRST_WAIT * (1 << self.made)).max(retry_after.unwrap_or_default());
        if self.made == MAX_RETRIES || wait > self.time_left {
            return None;
        }
        (self.made, self.time_left) = (self.made + 1, self.time_left - wait);
        // Workers that were refused together must not all return together.
        let jitter = jiff::Timestamp::now().subsec_microsecond().unsigned_abs() % 1000;
        Some(wait + FIRST_WAIT / 2000 * jitter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_and_end_and_are_never_shorter_than_the_server_asks() {
        let waits = |time, asked: Option<u64>| {
            let mut retries = CallRetries::within(Duration::from_secs(time));
            let waits = std::iter::from_fn(|| retries.next_wait(asked.map(Duration::from_secs)));
            waits.map(|wait| wait.as_secs()).collect::<Vec<_>>()
        };
        assert_eq!(waits(120, None), [0, 1, 2, 4]);
        assert_eq!(waits(120, Some(50)), [50, 50]);
        assert!(waits(120, Some(121)).is_empty() && waits(0, Some(0)).is_empty());
    }
}
