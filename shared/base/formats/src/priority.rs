//! A task's priority, as people write it.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// How early a task comes in its repository's queue.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// Before every other task.
    High,
    /// The default.
    #[default]
    Normal,
    /// After every other task.
    Low,
}

/// The error for text that is not the name of a [`Priority`].
#[derive(Debug, thiserror::Error)]
#[error("the priorities are high, normal and low")]
pub struct UnknownPriority;

impl Priority {
    pub const ALL: [Self; 3] = [Self::High, Self::Normal, Self::Low];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::High => "high",
            Self::Normal => "normal",
            Self::Low => "low",
        }
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Priority {
    type Err = UnknownPriority;

    fn from_str(text: &str) -> Result<Self, UnknownPriority> {
        let is_named = |priority: &Self| priority.as_str().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(is_named).ok_or(UnknownPriority)
    }
}
