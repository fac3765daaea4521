//! When audits run.

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::Offset;
use toml::Value;

use crate::value::{FromValue, wrong_type};

/// A cron expression of five fields, or a name such as `@daily`, read in UTC.
#[derive(Debug, Clone, PartialEq)]
pub struct Schedule(pub(crate) Cron);

impl Schedule {
    /// The first scheduled time strictly after `time`. `None` only at the end of the calendar.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole_seconds = Timestamp::from_second(time.as_second()).ok()?;
        let next =
            self.0.find_next_occurrence(&Offset::UTC.to_datetime(whole_seconds), false).ok()?;
        Offset::UTC.to_timestamp(next).ok()
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self("0 5 * * *".parse().expect("the default schedule is valid"))
    }
}

impl FromValue for Schedule {
    fn from_value(value: &Value) -> Result<Self, String> {
        let text = String::from_value(value)?;
        let wrong = || wrong_type(r#"five cron fields, such as "0 5 * * *", or "@daily""#, value);
        // Refuse a sixth field: it means seconds, and would make audits run continuously.
        if !text.starts_with('@') && text.split_whitespace().count() != 5 {
            return Err(wrong());
        }
        let schedule = Self(text.parse().map_err(|error| format!("{} ({error})", wrong()))?);
        match schedule.next_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(schedule),
            None => {
                Err("names a day that never comes; to turn audits off, set `detectors = []`"
                    .to_owned())
            }
        }
    }
}
