//! One UTC day's spending on models, which the whole fleet shares.

use serde::{Deserialize, Serialize};

use crate::{Refusal, Role, Stream};

/// An amount spent on model calls, in tokens and in money.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spend {
    /// Input and output tokens together. Cached input is weighed by its price, except in events from
    /// release 0.1.
    pub tokens: u64,
    /// Millionths of a dollar. Zero for a model with no price.
    pub micro_usd: u64,
}

impl Spend {
    pub fn plus(self, more: Self) -> Self {
        let tokens = self.tokens.saturating_add(more.tokens);
        Self { tokens, micro_usd: self.micro_usd.saturating_add(more.micro_usd) }
    }

    pub(crate) fn minus(self, less: Self) -> Self {
        let tokens = self.tokens.saturating_sub(less.tokens);
        Self { tokens, micro_usd: self.micro_usd.saturating_sub(less.micro_usd) }
    }
}

impl std::fmt::Display for Spend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&crate::plural(self.tokens, "token"))?;
        if self.micro_usd > 0 { write!(f, " ({})", dollars(self.micro_usd)) } else { Ok(()) }
    }
}

/// Formats an amount as "$1.25", or with four decimal places if it is under a cent.
pub fn dollars(micro_usd: u64) -> String {
    let places = if (1..10_000).contains(&micro_usd) { 4 } else { 2 };
    format!("${:.places$}", micro_usd as f64 / 1e6)
}

/// The job that made a model call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spender {
    /// The stream that the job belongs to.
    pub stream: Stream,
    /// The role of the worker that made the call.
    pub role: Role,
}

/// The state of a `day:` stream: what the fleet has spent on that day.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Day {
    pub spent: Spend,
}

/// A command for a `day:` stream.
#[derive(Clone, Debug)]
pub enum DayCommand {
    /// Charges a call's estimate, unless that would exceed the limit `tokens` or `micro_usd`.
    Reserve { by: Spender, estimate: Spend, tokens: u64, micro_usd: Option<u64> },
    /// Replaces a call's estimate with its actual cost.
    Settle { by: Spender, estimate: Spend, spent: Spend },
}

/// An event on a `day:` stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum DayEvent {
    /// A model call's estimated cost was charged. It stays charged unless the call is settled.
    Reserved { by: Spender, estimate: Spend },
    /// A model call ended, and its actual cost `spent` replaced its estimate.
    Settled { by: Spender, estimate: Spend, spent: Spend },
}

impl DayEvent {
    pub fn applied_to(&self, total: Spend) -> Spend {
        match self {
            Self::Reserved { estimate, .. } => total.plus(*estimate),
            Self::Settled { estimate, spent, .. } => total.minus(*estimate).plus(*spent),
        }
    }
}

impl Day {
    pub(crate) fn decide(&self, command: DayCommand) -> Result<DayEvent, Refusal> {
        match command {
            DayCommand::Settle { by, estimate, spent } => {
                Ok(DayEvent::Settled { by, estimate, spent })
            }
            DayCommand::Reserve { by, estimate, tokens, micro_usd } => {
                let after = self.spent.plus(estimate);
                let limit = match micro_usd.filter(|limit| after.micro_usd > *limit) {
                    Some(limit) => format!("{} (budget.day_usd)", dollars(limit)),
                    None if after.tokens > tokens => format!("{tokens} tokens (budget.day_tokens)"),
                    None => return Ok(DayEvent::Reserved { by, estimate }),
                };
                Err(Refusal::Denied(format!(
                    "The day's budget of {limit} is spent. A new day starts at 00:00 UTC."
                )))
            }
        }
    }
}
