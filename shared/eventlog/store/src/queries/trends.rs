//! Outcomes over time, summed by the database.

use std::time::Duration;

use hedgerow_domain::RepoId;
use jiff::Timestamp;
use serde::Serialize;

use crate::database::sql;
use crate::history::timestamp;
use crate::{Result, Store};

/// What happened to tasks in one period of time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TrendPeriod {
    pub start: Timestamp,
    pub merged: u64,
    /// The tokens that the merged tasks used over their whole life.
    pub merged_tokens: u64,
    /// Closed or cancelled by a person.
    pub turned_down: u64,
    pub escalated: u64,
    /// Tasks that became ready for the first time.
    pub passed: u64,
    /// The total review rounds of those tasks: for each, one plus the times that it was sent back.
    pub rounds: u64,
    pub actions: u64,
    pub blocked: u64,
}

/// The concatenation keeps the planner from reading every `sent_back` through `events_retrying`.
macro_rules! trends {
    ($json:literal) => {
        concat!(
            "SELECT period, fact, count(*), CAST(coalesce(sum(amount), 0) AS BIGINT) FROM (
                 SELECT (at_ms - $1) / $2 AS period,
                     CASE type
                         WHEN 'ended' THEN ",
            $json,
            " ->> 'ending'
                         WHEN 'action_reviewed' THEN
                             'approved ' || CAST(",
            $json,
            " -> 'review' -> 'approved' AS TEXT)
                         ELSE type END AS fact,
                     CASE type
                         WHEN 'merged' THEN (SELECT tokens FROM streams WHERE stream = events.stream)
                         WHEN 'readied' THEN 1 + (SELECT count(*) FROM events AS earlier
                             WHERE earlier.stream = events.stream AND earlier.type || '' = 'sent_back'
                                 AND earlier.version < events.version)
                         ELSE 0 END AS amount
                 FROM events
                 WHERE at_ms >= $1 AND substr(stream, 1, 5) = 'task:'
                     AND ($3 IS NULL OR $3 = (SELECT repo FROM streams WHERE stream = events.stream))
                     AND type IN ('merged', 'ended', 'escalated', 'readied', 'action_reviewed')
                     AND (type <> 'readied' OR NOT EXISTS (SELECT 1 FROM events AS earlier
                         WHERE earlier.stream = events.stream AND earlier.type = 'readied'
                             AND earlier.version < events.version))
             ) AS facts GROUP BY period, fact"
        )
    };
}

impl Store {
    /// The latest `count` periods of `length`, ending with the current one. They are aligned to
    /// UTC.
    pub async fn trends(
        &self,
        repo: Option<&RepoId>,
        length: Duration,
        count: u16,
    ) -> Result<Vec<TrendPeriod>> {
        let length = i64::from(u32::try_from(length.as_secs()).unwrap_or(u32::MAX).max(1)) * 1000;
        let first = (self.now().await?.as_millisecond() / length + 1 - i64::from(count)) * length;
        let mut periods: Vec<_> = (0..i64::from(count))
            .map(|index| TrendPeriod {
                start: timestamp(first + index * length),
                ..TrendPeriod::default()
            })
            .collect();
        let query = sql(self.database.pick(trends!("CAST(data AS JSON)"), trends!("data")));
        let query = query.integer(first).integer(length).optional_text(repo);
        let rows: Vec<(i64, Option<String>, i64, i64)> = self.database.rows(query).await?;
        for (index, fact, count, amount) in rows {
            let period = usize::try_from(index).ok().and_then(|index| periods.get_mut(index));
            let Some(period) = period else { continue };
            let (count, amount) = (count.unsigned_abs(), amount.unsigned_abs());
            match fact.as_deref().unwrap_or_default() {
                "merged" => (period.merged, period.merged_tokens) = (count, amount),
                "closed" | "cancelled" => period.turned_down += count,
                "escalated" => period.escalated = count,
                "readied" => (period.passed, period.rounds) = (count, amount),
                "approved true" => period.actions += count,
                "approved false" => {
                    (period.actions, period.blocked) = (period.actions + count, count);
                }
                _ => {}
            }
        }
        Ok(periods)
    }
}
