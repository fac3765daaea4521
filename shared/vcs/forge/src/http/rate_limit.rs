//! Recognises a rate-limit response, and works out how long to wait.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::StatusCode;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::ApiResponse;

const MIN_WAIT: Duration = Duration::from_secs(1);
/// Quotas are hourly, so a longer wait comes from a wrong clock.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(3600);
const FIRST_GUESS: Duration = Duration::from_secs(60);
/// If the limit returns this soon after a guessed wait, the guess doubles.
const RECURRENCE_WINDOW: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct RateLimits {
    last_guess: Mutex<Option<(Instant, Duration)>>,
}

impl RateLimits {
    pub fn wait_after(&self, response: &ApiResponse) -> Option<Duration> {
        // GitLab's headers have no `x-`.
        let header = |name: &str| response.header(name).or_else(|| response.header(&name[2..]));
        let exhausted = header("x-ratelimit-remaining") == Some("0");
        let asked = response.header("retry-after");
        let message_says_so = || {
            let message = response.message().to_lowercase();
            message.contains("rate limit") || message.contains("abuse detection")
        };
        let limited = match response.status {
            StatusCode::TOO_MANY_REQUESTS => true,
            StatusCode::FORBIDDEN => asked.is_some() || exhausted || message_says_so(),
            StatusCode::SERVICE_UNAVAILABLE => asked.is_some(),
            _ => response
                .graphql_error()
                .is_some_and(|kind| kind.starts_with("RATE_LIMIT") || message_says_so()),
        };
        if !limited {
            return None;
        }
        // The reset time is on the forge's clock, which may differ from ours.
        let now = response.header("date").and_then(http_date).unwrap_or_else(Timestamp::now);
        let until = |end: Timestamp| end.duration_since(now).try_into().unwrap_or(MIN_WAIT);
        let asked = asked.and_then(|text| {
            text.parse().ok().map(Duration::from_secs).or_else(|| http_date(text).map(until))
        });
        let reset = header("x-ratelimit-reset").filter(|_| exhausted);
        let reset = reset.and_then(|text| Timestamp::from_second(text.parse().ok()?).ok());
        let wait = asked.or(reset.map(until)).unwrap_or_else(|| self.guess(Instant::now()));
        Some(wait.clamp(MIN_WAIT, MAX_WAIT))
    }

    fn guess(&self, now: Instant) -> Duration {
        let mut last = self.last_guess.lock().unwrap_or_else(PoisonError::into_inner);
        let wait = match *last {
            // This request was sent before the current wait began.
            Some((at, wait)) if now < at + wait => return at + wait - now,
            Some((at, wait)) if now < at + wait + RECURRENCE_WINDOW => MAX_WAIT.min(wait * 2),
            _ => FIRST_GUESS,
        };
        *last = Some((now, wait));
        wait
    }
}

pub(super) fn http_date(text: &str) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(text).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guessed_wait_grows_while_the_limit_keeps_coming_back() {
        let (limits, start) = (RateLimits::default(), Instant::now());
        let waits = [0, 10, 61, 182, 5000]
            .map(|second| limits.guess(start + Duration::from_secs(second)).as_secs());
        assert_eq!(waits, [60, 50, 120, 240, 60]);
    }
}
