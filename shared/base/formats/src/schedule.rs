//! When an audit or a recurring task runs.

use std::str::FromStr;

use croner::Cron;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use crate::one_line;

/// The longest delay that [`Schedule::next_with_delay`] adds.
const MAX_DELAY: SignedDuration = SignedDuration::from_hours(6);

/// A cron expression of five fields, or a name such as `@daily`, read in UTC.
#[derive(Debug, Clone, PartialEq)]
pub struct Schedule {
    cron: Cron,
    is_exact: bool,
}

/// Why a text is not a [`Schedule`]. The message follows the name of the setting or the key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error(r#"must be five cron fields, such as "0 5 * * *", or "@daily", not {0:?}"#)]
    NotCron(String),
    #[error(r#"must be five cron fields, such as "0 5 * * *", or "@daily", not {0:?} ({1})"#)]
    BadField(String, String),
    #[error("names a day that never comes")]
    Never,
}

impl Schedule {
    /// The schedule of audits, if nobody chose one.
    pub fn daily_from_five() -> Self {
        Self { is_exact: false, .."0 5 * * *".parse().expect("the schedule is valid") }
    }

    /// The first scheduled time strictly after `time`. `None` only at the end of the calendar.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole_seconds = Timestamp::from_second(time.as_second()).ok()?;
        let next =
            self.cron.find_next_occurrence(&Offset::UTC.to_datetime(whole_seconds), false).ok()?;
        Offset::UTC.to_timestamp(next).ok()
    }

    /// Whether a scheduled time has come since `last`. What never ran is due at once.
    pub fn is_due(&self, last: Option<Timestamp>, now: Timestamp) -> bool {
        last.is_none_or(|last| self.next_after(last).is_some_and(|next| next <= now))
    }

    /// As [`Self::next_after`], but later by a delay that `seed` fixes, to spread out work that
    /// shares the schedule. Five fields that a person wrote are exact, and are not delayed.
    pub fn next_with_delay(&self, time: Timestamp, seed: u32) -> Option<Timestamp> {
        let next = self.next_after(time)?;
        if self.is_exact {
            return Some(next);
        }
        // Within half a period, a delayed run never takes the place of the next one.
        let half_period = self.next_after(next).map(|later| later.duration_since(next) / 2);
        let window = half_period.map_or(MAX_DELAY, |half| half.min(MAX_DELAY)).as_secs().max(1);
        next.checked_add(SignedDuration::from_secs(i64::from(seed) % window)).ok()
    }

    pub fn as_str(&self) -> &str {
        self.cron.as_str()
    }
}

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let shown = || one_line(text, 80);
        let fields = text.split_whitespace().count();
        let cron = match fields {
            1 => format!("@{}", text.trim().trim_start_matches('@')).parse().ok(),
            5 => match text.parse::<Cron>() {
                Ok(cron) => Some(cron),
                Err(error) => return Err(ScheduleError::BadField(shown(), error.to_string())),
            },
            // A sixth field means seconds, and would make the work run continuously.
            _ => None,
        };
        let cron = cron.ok_or_else(|| ScheduleError::NotCron(shown()))?;
        let schedule = Self { cron, is_exact: fields == 5 };
        schedule.next_after(Timestamp::UNIX_EPOCH).map(|_| schedule).ok_or(ScheduleError::Never)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The minutes of the first four runs after one at the epoch.
    fn runs(schedule: &Schedule, seed: u32) -> Vec<i64> {
        let mut last = Timestamp::UNIX_EPOCH;
        let is_due = |minute: &i64| {
            let now = Timestamp::from_second(minute * 60).unwrap();
            (schedule.next_with_delay(last, seed).unwrap() <= now).then(|| last = now).is_some()
        };
        (0..).step_by(10).filter(is_due).take(4).collect()
    }

    #[test]
    fn a_seed_delays_every_run_alike_and_loses_none_unless_the_schedule_is_exact() {
        let (default, seed) = (Schedule::daily_from_five(), 4 * 3600 + 1200);
        assert_eq!(runs(&default, 0), [300, 1740, 3180, 4620]);
        assert_eq!(runs(&default, seed), [560, 2000, 3440, 4880]);
        assert_eq!(runs(&default, seed + 6 * 3600), runs(&default, seed));
        assert_eq!(runs(&"0 5 * * *".parse().unwrap(), seed), runs(&default, 0));
        assert_eq!(runs(&"@hourly".parse().unwrap(), seed + 1800), [80, 140, 200, 260]);
    }
}
