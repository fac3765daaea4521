//! Measures how long jobs wait for a takeover after their leases expire.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A leased job: its stream, epoch and role, and the milliseconds since its lease expired.
pub type LeasedJob = (String, i64, String, i64);

/// The takeover delays of one run.
#[derive(Default)]
pub struct Takeovers {
    last_poll: Option<Instant>,
    /// For each lease that ran out, the time for which another worker could have taken over.
    idle: HashMap<(String, i64), Duration>,
    /// The longest delay, including the time of outages and busy workers.
    pub longest_overdue: Duration,
}

impl Takeovers {
    /// `capacity` is how many jobs a role can run at present: none, while a server is down.
    pub fn observe(&mut self, leased: &[LeasedJob], capacity: impl Fn(&str) -> usize) {
        let since_last = self.last_poll.replace(Instant::now()).map(|last| last.elapsed());
        for (stream, epoch, role, overdue) in leased.iter().filter(|job| job.3 > 0) {
            let overdue = Duration::from_millis(overdue.unsigned_abs());
            self.longest_overdue = self.longest_overdue.max(overdue);
            let running = leased.iter().filter(|job| job.2 == *role && job.3 <= 0).count();
            if running < capacity(role) {
                let idle = self.idle.entry((stream.clone(), *epoch)).or_default();
                *idle = overdue.min(*idle + since_last.unwrap_or_default());
            }
        }
    }

    pub fn worst(&self) -> Option<(&str, Duration)> {
        self.idle.iter().map(|(lease, idle)| (lease.0.as_str(), *idle)).max_by_key(|worst| worst.1)
    }
}
