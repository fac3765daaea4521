//! Parses single values. Each error message is worded to follow the name of its key.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use hedgerow_formats::{HostPattern, one_line};
use toml::Value;

use crate::SettingsError;
use crate::table::{KeyLocation, Setting};

const MAX_SHOWN_CHARS: usize = 60;

pub(crate) trait FromValue: Sized {
    fn from_value(value: &Value) -> Result<Self, String>;
}

impl<T: FromValue> Setting for T {
    fn apply(&mut self, value: &Value, at: &KeyLocation) -> Result<(), SettingsError> {
        *self = T::from_value(value).map_err(|problem| at.refuse(problem))?;
        Ok(())
    }
}

pub(crate) fn wrong_type(wanted: &str, value: &Value) -> String {
    let found = match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Table(_) => "a table".to_owned(),
        other => one_line(&other.to_string(), MAX_SHOWN_CHARS),
    };
    format!("must be {wanted}, not {found}")
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Result<Self, String> {
        T::from_value(value).map(Some)
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Result<Self, String> {
        match value {
            Value::Array(items) => items.iter().map(T::from_value).collect(),
            Value::String(_) => Ok(vec![T::from_value(value)?]),
            _ => Err(wrong_type("a list", value)),
        }
    }
}

impl FromValue for String {
    fn from_value(value: &Value) -> Result<Self, String> {
        let text = value.as_str().ok_or_else(|| wrong_type("text in quotes", value))?.trim();
        if text.is_empty() {
            return Err("contains empty text; fill it in or remove it".to_owned());
        }
        if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
            return Err(
                "contains a control character; write a backslash within single quotes".to_owned()
            );
        }
        Ok(text.to_owned())
    }
}

impl FromValue for PathBuf {
    fn from_value(value: &Value) -> Result<Self, String> {
        String::from_value(value).map(Self::from)
    }
}

impl FromValue for bool {
    fn from_value(value: &Value) -> Result<Self, String> {
        let quoted = || value.as_str()?.trim().to_lowercase().parse().ok();
        value.as_bool().or_else(quoted).ok_or_else(|| wrong_type("true or false", value))
    }
}

impl FromValue for u64 {
    fn from_value(value: &Value) -> Result<Self, String> {
        let digits = match value {
            Value::Integer(number) => number.to_string(),
            // `2e6` is clear, but `2.000` may mean two thousand.
            Value::Float(number) if *number >= 1000.0 => number.to_string(),
            Value::String(text) => text.trim().replace('_', ""),
            _ => String::new(),
        };
        digits
            .parse()
            .map_err(|_| wrong_type("a whole number, 0 or more, with no point or comma", value))
    }
}

impl FromValue for u32 {
    fn from_value(value: &Value) -> Result<Self, String> {
        // A value that overflows is outside the key's range, so the range check reports it with the
        // bounds.
        Ok(u64::from_value(value)?.try_into().unwrap_or(Self::MAX))
    }
}

impl FromValue for Duration {
    fn from_value(value: &Value) -> Result<Self, String> {
        // Lower case first: to humantime, "10M" is ten months.
        let parsed = value
            .as_str()
            .and_then(|text| humantime::parse_duration(text.to_lowercase().trim()).ok());
        parsed.ok_or_else(|| {
            wrong_type(r#"a duration with a unit, such as "90s" or "1h 30m""#, value)
        })
    }
}

impl FromValue for ByteSize {
    fn from_value(value: &Value) -> Result<Self, String> {
        let with_unit = value.as_str().filter(|text| text.contains(char::is_alphabetic));
        let parsed = with_unit.and_then(|text| text.trim().parse().ok());
        parsed
            .ok_or_else(|| wrong_type(r#"a size with a unit, such as "500 MB" or "8 GiB""#, value))
    }
}

impl FromValue for HostPattern {
    fn from_value(value: &Value) -> Result<Self, String> {
        String::from_value(value)?.parse()
    }
}

/// A value that has a range.
pub(crate) trait Bounded: PartialOrd {
    fn shown(&self) -> String;
}

impl Bounded for u32 {
    fn shown(&self) -> String {
        self.to_string()
    }
}

impl Bounded for u64 {
    fn shown(&self) -> String {
        self.to_string()
    }
}

impl<T: Bounded> Bounded for Option<T> {
    fn shown(&self) -> String {
        self.as_ref().map(T::shown).unwrap_or_default()
    }
}

impl Bounded for Duration {
    fn shown(&self) -> String {
        humantime::format_duration(*self).to_string()
    }
}

pub(crate) fn within<T: Bounded>(amount: &T, range: RangeInclusive<T>) -> Result<(), String> {
    if range.contains(amount) {
        return Ok(());
    }
    Err(format!("must be from {} to {}", range.start().shown(), range.end().shown()))
}

/// Declares enums whose variants are keywords in a settings file.
macro_rules! keywords {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl $crate::value::FromValue for $name {
            fn from_value(value: &toml::Value) -> Result<Self, String> {
                let written = value.as_str().map($crate::table::canonical);
                let mut all = [$(Self::$variant),*].into_iter();
                all.find(|word| Some($crate::table::canonical(word.as_str())) == written).ok_or_else(|| {
                    $crate::value::wrong_type(&[$(stringify!($word)),*].join(" or "), value)
                })
            }
        }

        #[cfg(test)]
        impl $crate::reference::Documented for $name {
            fn schema() -> serde_json::Value {
                let title = [$(concat!("`", stringify!($word), "`")),*].join(" or ");
                serde_json::json!({"title": title, "enum": [$($word),*]})
            }

            fn written(&self) -> serde_json::Value {
                self.as_str().into()
            }
        }
    )*};
}
pub(crate) use keywords;
