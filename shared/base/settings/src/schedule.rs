//! Reads `audit.schedule`.

use hedgerow_formats::{Schedule, ScheduleError};
use toml::Value;

use crate::value::FromValue;

impl FromValue for Schedule {
    fn from_value(value: &Value) -> Result<Self, String> {
        String::from_value(value)?.parse().map_err(|error| match error {
            ScheduleError::Never => format!("{error}; to turn audits off, set `detectors = []`"),
            _ => error.to_string(),
        })
    }
}
