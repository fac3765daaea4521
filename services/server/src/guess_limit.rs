//! Limits how fast an address can try tokens.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// After this many wrong guesses, an address is allowed one for each `GUESS_INTERVAL`.
const FREE_GUESSES: u32 = 10;
/// This is also the longest wait for a legitimate user after the guessing stops.
pub const GUESS_INTERVAL: Duration = Duration::from_secs(5);
/// Addresses are hashed into this many counters. That bounds the memory used, and the total rate of
/// guesses from many addresses.
const COUNTERS: u64 = 1024;

/// The result of offering a token or a session cookie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AuthOutcome {
    Right,
    Wrong,
    /// The address is rate-limited, and is not told whether its token was right.
    TooMany,
}

/// Rate-limits wrong tokens. For each counter, it stores when all its wrong guesses expire.
#[derive(Default)]
pub struct GuessLimiter(Mutex<HashMap<u64, Instant>>);

impl GuessLimiter {
    pub fn rate_limit(&self, from: IpAddr, is_right: bool, now: Instant) -> AuthOutcome {
        let mut counters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let counter = counters.hasher().hash_one(sender(from)) % COUNTERS;
        let expiry = counters.entry(counter).or_insert(now);
        if expiry.saturating_duration_since(now) > GUESS_INTERVAL * (FREE_GUESSES - 1) {
            return AuthOutcome::TooMany;
        }
        if is_right {
            return AuthOutcome::Right;
        }
        *expiry = now.max(*expiry) + GUESS_INTERVAL;
        AuthOutcome::Wrong
    }
}

/// Treats all loopback addresses, or a whole IPv6 /64, as one sender: one machine can use them all.
fn sender(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        address if address.is_loopback() => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address @ IpAddr::V4(_) => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guesses_past_the_limit_reveal_nothing_and_delay_others_only_briefly() {
        let (guesses, start) = (GuessLimiter::default(), Instant::now());
        let local = |number: u8| IpAddr::from([127, 0, 0, number]);
        let outcomes = (0..=255).map(|number| guesses.rate_limit(local(number), false, start));
        assert_eq!(outcomes.filter(|outcome| *outcome == AuthOutcome::Wrong).count(), 10);
        assert_eq!(guesses.rate_limit(local(1), true, start), AuthOutcome::TooMany);
        // Two addresses may share a counter, but hardly all of these.
        let mut others = (1..9).map(|number| IpAddr::from([192, 0, 2, number]));
        assert!(others.any(|other| guesses.rate_limit(other, true, start) == AuthOutcome::Right));

        let later = [true, true, false, false]
            .map(|it| guesses.rate_limit(local(1), it, start + GUESS_INTERVAL));
        assert_eq!(
            later,
            [AuthOutcome::Right, AuthOutcome::Right, AuthOutcome::Wrong, AuthOutcome::TooMany]
        );
    }
}
