//! Formats numbers, times and names. These are traits so that templates can call them as methods.

use hedgerow_domain::{Grade, RepoId, Status};
use hedgerow_views::evidence::RowOutcome;
use jiff::Timestamp;

/// Formats a number.
pub trait FormatCount {
    /// "12,345".
    fn grouped(&self) -> String;
    /// "12.3k".
    fn compact(&self) -> String;
    /// As a number of seconds: "3 min".
    fn span(&self) -> String;
}

impl FormatCount for u64 {
    fn grouped(&self) -> String {
        match (self / 1000, self % 1000) {
            (0, ones) => ones.to_string(),
            (thousands, ones) => format!("{},{ones:03}", thousands.grouped()),
        }
    }

    fn compact(&self) -> String {
        let (unit, letter) = match self {
            ..1000 => return self.to_string(),
            1000..999_500 => (1e3, 'k'),
            999_500..999_500_000 => (1e6, 'M'),
            _ => (1e9, 'B'),
        };
        let scaled = *self as f64 / unit;
        let digits = format!("{scaled:.*}", usize::from(scaled < 100.0));
        format!("{}{letter}", digits.trim_end_matches(".0"))
    }

    fn span(&self) -> String {
        match self {
            ..60 => format!("{self} s"),
            60..3600 => format!("{} min", self / 60),
            3600..172_800 => format!("{} h", self / 3600),
            _ => format!("{} days", self / 86_400),
        }
    }
}

/// Formats a time: relative, as the time of day, or in full.
pub trait FormatTime {
    fn ago(&self) -> String;
    fn clock(&self) -> String;
    fn in_full(&self) -> String;
}

impl FormatTime for Timestamp {
    fn ago(&self) -> String {
        match Self::now().as_second() - self.as_second() {
            ..60 => "just now".to_owned(),
            seconds => format!("{} ago", seconds.unsigned_abs().span()),
        }
    }

    fn clock(&self) -> String {
        self.strftime("%H:%M:%S").to_string()
    }

    fn in_full(&self) -> String {
        self.strftime("%-d %b %Y, %H:%M:%S UTC").to_string()
    }
}

/// Shortens a repository's address.
pub trait ShortName {
    fn short_name(&self) -> &str;
}

impl ShortName for RepoId {
    /// A folder's name, or `OWNER/NAME`.
    fn short_name(&self) -> &str {
        let address = self.as_str();
        let kept = if address.starts_with('/') { 0 } else { 1 };
        let cut = address.rmatch_indices(['/', ':']).nth(kept);
        cut.map_or(address, |(at, _)| &address[at + 1..])
    }
}

/// Chooses a state's colour.
pub trait Tone {
    /// The CSS class.
    fn tone(&self) -> &'static str;
}

impl Tone for Status {
    fn tone(&self) -> &'static str {
        match self {
            Self::Escalated | Self::Invalid => "bad",
            Self::Ready => "good",
            Self::Waiting | Self::Revising => "warn",
            Self::Working | Self::Reviewing => "busy",
            Self::Merged | Self::Done => "done",
            Self::Queued | Self::Closed | Self::Cancelled | Self::Stale => "quiet",
        }
    }
}

impl Tone for Grade {
    fn tone(&self) -> &'static str {
        match self {
            Self::Proven => "good",
            Self::Checked | Self::Unchecked => "warn",
            Self::Failed => "bad",
        }
    }
}

impl Tone for RowOutcome {
    fn tone(&self) -> &'static str {
        match self {
            Self::Passed => "good",
            Self::Gap => "warn",
            Self::Failed => "bad",
            Self::Neutral => "quiet",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_names_are_short() {
        let compact = [999, 1000, 12_345, 123_456, 999_500, 2_000_000].map(|n: u64| n.compact());
        assert_eq!(compact, ["999", "1k", "12.3k", "123k", "1M", "2M"]);
        assert_eq!(1_002_030.grouped(), "1,002,030");
        for (address, short_name) in
            [("/srv/a/tool", "tool"), ("github:a/tool", "a/tool"), ("https://x.org/a/b", "a/b")]
        {
            assert_eq!(RepoId::new(address).short_name(), short_name);
        }
    }
}
