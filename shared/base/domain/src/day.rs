//! One UTC day's spending on models, which the whole fleet shares.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Refusal, RepoId, Role, Stream};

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
    /// The job's repository. Release 0.1 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<RepoId>,
    /// Whether the call was part of an audit's search for bugs.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub is_bug_search: bool,
}

/// The state of a `day:` stream: what the fleet has spent on that day.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Day {
    pub spent: Spend,
    /// Each repository's part of `spent`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub by_repo: BTreeMap<RepoId, Spend>,
    /// The part of `spent` that went to audits' searches for bugs.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub bug_search: Spend,
}

/// A command for a `day:` stream.
#[derive(Clone, Debug)]
pub enum DayCommand {
    /// Charges a call's estimate, unless that would exceed the limit `tokens` or `micro_usd`. If
    /// the budget `is_shared`, a repository also stops once it has spent as much as is left.
    Reserve { by: Spender, estimate: Spend, tokens: u64, micro_usd: Option<u64>, is_shared: bool },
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
            DayCommand::Reserve { by, estimate, tokens, micro_usd, is_shared } => {
                let exceeded_by = |amount: Spend| match micro_usd {
                    Some(limit) if amount.micro_usd > limit => {
                        Some(format!("{} (budget.day_usd)", dollars(limit)))
                    }
                    _ => (amount.tokens > tokens)
                        .then(|| format!("{tokens} tokens (budget.day_tokens)")),
                };
                if let Some(limit) = exceeded_by(self.spent.plus(estimate)) {
                    return Err(Refusal::Denied(format!(
                        "The day's budget of {limit} is spent. A new day starts at 00:00 UTC."
                    )));
                }
                // Equal shares among hundreds of repositories would be too small for any task.
                let own =
                    by.repo.as_ref().filter(|_| is_shared).and_then(|it| self.by_repo.get(it));
                match own.and_then(|own| exceeded_by(self.spent.plus(*own))) {
                    Some(limit) => Err(Refusal::Denied(format!(
                        "This repository has used its share of the day's budget of {limit}. The \
                         rest is kept for the other repositories. A new day starts at 00:00 UTC."
                    ))),
                    None => Ok(DayEvent::Reserved { by, estimate }),
                }
            }
        }
    }

    pub(crate) fn evolve(&mut self, event: &DayEvent) {
        self.spent = event.applied_to(self.spent);
        let (DayEvent::Reserved { by, .. } | DayEvent::Settled { by, .. }) = event;
        if by.is_bug_search {
            self.bug_search = event.applied_to(self.bug_search);
        }
        if let Some(repo) = &by.repo {
            let own = self.by_repo.entry(repo.clone()).or_default();
            *own = event.applied_to(*own);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes calls of one token and one cent until one is refused. Returns their number, and why.
    fn spend(day: &mut Day, repo: &str, micro_usd: Option<u64>, is_shared: bool) -> (u32, String) {
        let repo = RepoId::new(repo);
        let (stream, role) = (Stream::Audit(repo.clone()), Role::Auditor);
        let by = Spender { stream, role, repo: Some(repo), is_bug_search: false };
        let (estimate, mut calls) = (Spend { tokens: 1, micro_usd: 10_000 }, 0);
        loop {
            let by = by.clone();
            match day.decide(DayCommand::Reserve {
                by,
                estimate,
                tokens: 100,
                micro_usd,
                is_shared,
            }) {
                Ok(event) => day.evolve(&event),
                Err(refusal) => return (calls, refusal.to_string()),
            }
            calls += 1;
        }
    }

    #[test]
    fn a_repository_leaves_as_much_as_it_spent_unless_it_is_alone() {
        let mut day = Day::default();
        assert_eq!(["a", "b", "c"].map(|repo| spend(&mut day, repo, None, true).0), [51, 25, 13]);
        assert!(spend(&mut day, "a", None, true).1.contains("share of the day's budget of 100"));
        let (calls, reason) = spend(&mut day, "a", None, false);
        assert!(calls == 11 && reason.contains("is spent"), "{calls} {reason}");

        let (calls, reason) = spend(&mut Day::default(), "a", Some(100_000), true);
        assert!(calls == 6 && reason.contains("share of the day's budget of $0.10"), "{reason}");
    }
}
