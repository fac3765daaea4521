//! When an audit or a recurring task runs.

use std::str::FromStr;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::Offset;

use crate::one_line;

/// A cron expression of five fields, or a name such as `@daily`, read in UTC.
#[derive(Debug, Clone, PartialEq)]
pub struct Schedule(Cron);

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
    pub fn daily_at_five() -> Self {
        "0 5 * * *".parse().expect("the schedule is valid")
    }

    /// The first scheduled time strictly after `time`. `None` only at the end of the calendar.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole_seconds = Timestamp::from_second(time.as_second()).ok()?;
        let next =
            self.0.find_next_occurrence(&Offset::UTC.to_datetime(whole_seconds), false).ok()?;
        Offset::UTC.to_timestamp(next).ok()
    }

    /// Whether a scheduled time has come since `last`. What never ran is due at once.
    pub fn is_due(&self, last: Option<Timestamp>, now: Timestamp) -> bool {
        last.is_none_or(|last| self.next_after(last).is_some_and(|next| next <= now))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let shown = || one_line(text, 80);
        let cron = match text.split_whitespace().count() {
            1 => format!("@{}", text.trim().trim_start_matches('@')).parse().ok(),
            5 => match text.parse::<Cron>() {
                Ok(cron) => Some(cron),
                Err(error) => return Err(ScheduleError::BadField(shown(), error.to_string())),
            },
            // A sixth field means seconds, and would make the work run continuously.
            _ => None,
        };
        let schedule = Self(cron.ok_or_else(|| ScheduleError::NotCron(shown()))?);
        schedule.next_after(Timestamp::UNIX_EPOCH).map(|_| schedule).ok_or(ScheduleError::Never)
    }
}
