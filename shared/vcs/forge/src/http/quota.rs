//! Follows a forge's quotas from its replies' headers, so that none is used up.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::HeaderMap;
use jiff::Timestamp;

use super::rate_limit::{MAX_WAIT, http_date};
use crate::{QuotaReading, WRITE_RESERVE_PERCENT};

/// Even writes wait at this percentage, because other workers have requests in flight.
const LAST_PERCENT: u64 = 1;
/// A change is shared with other workers after this long, or once it is 1/500 of the limit.
const SHARE_AFTER: Duration = Duration::from_secs(1);
const SHARES_PER_LIMIT: u64 = 500;

impl QuotaReading {
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        let text = |name: &str| headers.get(name)?.to_str().ok();
        let period = text("x-ratelimit-reset")?.parse().ok()?;
        let now = text("date").and_then(http_date).unwrap_or_else(Timestamp::now);
        let left = Timestamp::from_second(period).ok()?.duration_since(now);
        Some(Self {
            resource: text("x-ratelimit-resource").unwrap_or("core").to_owned(),
            limit: text("x-ratelimit-limit")?.parse().ok()?,
            remaining: text("x-ratelimit-remaining")?.parse().ok()?,
            period,
            resets_in: Duration::try_from(left).unwrap_or_default().min(MAX_WAIT),
        })
    }

    pub(super) fn is_nearly_used_up(&self) -> bool {
        self.is_down_to(LAST_PERCENT)
    }

    fn is_down_to(&self, percent: u64) -> bool {
        self.remaining.saturating_mul(100) <= self.limit.saturating_mul(percent)
    }
}

/// The reading that this process last shared, for each account and resource.
#[derive(Default)]
pub(super) struct SharedReadings(Mutex<HashMap<(String, String), (QuotaReading, Instant)>>);

impl SharedReadings {
    /// Returns whether the reading should be shared, and if so remembers it.
    pub fn update(&self, account: &str, reading: &QuotaReading) -> bool {
        let mut readings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (account.to_owned(), reading.resource.clone());
        let is_news = readings.get(&key).is_none_or(|(last, at)| {
            let used = last.remaining.abs_diff(reading.remaining);
            last.period != reading.period
                || used > reading.limit / SHARES_PER_LIMIT
                || (used > 0 && at.elapsed() >= SHARE_AFTER)
        });
        if is_news {
            readings.insert(key, (reading.clone(), Instant::now()));
        }
        is_news
    }

    /// The time until the reset, if only the reserve for writes is left.
    pub fn reserved_for(&self, account: &str, resource: &str) -> Option<Duration> {
        let readings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (reading, at) = readings.get(&(account.to_owned(), resource.to_owned()))?;
        let left = reading.resets_in.checked_sub(at.elapsed());
        left.filter(|_| reading.is_down_to(WRITE_RESERVE_PERCENT))
    }
}
