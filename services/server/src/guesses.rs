//! Limits how fast an address can try tokens.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// After this many wrong guesses, an address gets one for each `PAUSE`.
const FREE_GUESSES: u32 = 10;
/// Also the longest that anyone waits once a guesser stops.
pub const PAUSE: Duration = Duration::from_secs(5);
/// Addresses share these, which bounds both the memory and the guesses from many addresses.
const COUNTERS: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AuthOutcome {
    Right,
    Wrong,
    /// The sender is not told which.
    TooMany,
}

/// For each counter, when its wrong guesses will all be forgotten.
#[derive(Default)]
pub struct GuessLimiter(Mutex<HashMap<u64, Instant>>);

impl GuessLimiter {
    pub fn judge(&self, from: IpAddr, is_right: bool, now: Instant) -> AuthOutcome {
        let mut counters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let counter = counters.hasher().hash_one(sender(from)) % COUNTERS;
        let forgotten = counters.entry(counter).or_insert(now);
        if forgotten.saturating_duration_since(now) > PAUSE * (FREE_GUESSES - 1) {
            return AuthOutcome::TooMany;
        }
        if is_right {
            return AuthOutcome::Right;
        }
        *forgotten = now.max(*forgotten) + PAUSE;
        AuthOutcome::Wrong
    }
}

/// One machine has every loopback address, and a whole /64 of IPv6.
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
    fn a_guesser_learns_nothing_past_the_limit_and_holds_nobody_up_for_long() {
        let (guesses, start) = (GuessLimiter::default(), Instant::now());
        let local = |number: u8| IpAddr::from([127, 0, 0, number]);
        let verdicts = (0..=255).map(|number| guesses.judge(local(number), false, start));
        assert_eq!(verdicts.filter(|verdict| *verdict == AuthOutcome::Wrong).count(), 10);
        assert_eq!(guesses.judge(local(1), true, start), AuthOutcome::TooMany);
        // Two addresses may share a counter, but hardly all of these.
        let mut others = (1..9).map(|number| IpAddr::from([192, 0, 2, number]));
        assert!(others.any(|other| guesses.judge(other, true, start) == AuthOutcome::Right));

        let later = [true, true, false, false].map(|it| guesses.judge(local(1), it, start + PAUSE));
        assert_eq!(
            later,
            [AuthOutcome::Right, AuthOutcome::Right, AuthOutcome::Wrong, AuthOutcome::TooMany]
        );
    }
}
