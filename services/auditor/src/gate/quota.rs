//! Keeps the fleet's polls within a forge's limits: its quota for the hour, and its limit on
//! requests in a minute, which counts conditional ones too. Polls for a change come first in both.

use std::time::Duration;

use hedgerow_context::Result;
use hedgerow_forge::{ForgeError, WRITE_RESERVE_PERCENT};
use hedgerow_runtime::ClaimedJob;
use hedgerow_store::{DelayReason, Store};

use super::last_poll::PollReason;
use super::{seed_of, spread};

const REST_API: &str = "core";
/// GitHub allows 900 points a minute. Polls may run half a period ahead, which makes 720.
const READS_PER_PERIOD: u32 = 480;
const LONGEST_PERIOD: Duration = Duration::from_mins(1);

pub(super) struct PollPace<'a> {
    quota: &'a str,
    period: Duration,
}

impl<'a> PollPace<'a> {
    /// An operator who shortens `fleet.poll` quickens the pace with it.
    pub(super) fn new(quota: &'a str, interval: Duration) -> Self {
        Self { quota, period: interval.min(LONGEST_PERIOD) }
    }

    /// Returns whether the poll may run now. A routine one is simply left for the next interval.
    pub(super) async fn admit(&self, job: &ClaimedJob, reason: PollReason) -> Result<bool> {
        let quotas = job.store().forge_quotas(Some(self.quota)).await?;
        let Some((quota, ahead)) = quotas.into_iter().find(|it| it.0.resource == REST_API) else {
            return Ok(true);
        };
        let (reserve, most_ahead) = self.room_for(reason);
        let is_low = quota.remaining.saturating_mul(100) <= quota.limit.saturating_mul(reserve);
        if !is_low && ahead <= most_ahead {
            return Ok(true);
        }
        // Spread out, so that those that wait do not all come back together.
        let pause = match reason {
            PollReason::Routine => return Ok(false),
            _ if is_low => return Err(ForgeError::quota_reserved(quota.resets_in).into()),
            PollReason::First | PollReason::Unknown => spread(self.period / 2, seed_of(job.repo())),
            PollReason::Change => spread(self.period / 8, seed_of(job.repo())),
        };
        job.run_again_after(DelayReason::Retry, ahead.saturating_sub(most_ahead) + pause);
        Ok(false)
    }

    /// The percentage of the quota that the poll must leave, and how far ahead of the pace it may be.
    fn room_for(&self, reason: PollReason) -> (u64, Duration) {
        match reason {
            PollReason::Change => (WRITE_RESERVE_PERCENT, self.period / 2),
            PollReason::First | PollReason::Routine => (2 * WRITE_RESERVE_PERCENT, self.period / 4),
            // Its requests are nearly all free.
            PollReason::Unknown => (WRITE_RESERVE_PERCENT, self.period / 8),
        }
    }

    pub(super) async fn count(&self, store: &Store, reads: u32) -> Result<()> {
        let time = self.period.saturating_mul(reads) / READS_PER_PERIOD;
        Ok(store.add_to_pace(self.quota, REST_API, time).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polls_that_recur_in_every_interval_leave_room_for_first_polls() {
        let pace = PollPace::new("", LONGEST_PERIOD);
        let order = [PollReason::Unknown, PollReason::First, PollReason::Change];
        assert!(order.map(|reason| pace.room_for(reason).1).is_sorted_by(|a, b| a < b));
    }
}
