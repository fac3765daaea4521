//! Cheap queries over the whole log.

use std::hash::{DefaultHasher, Hash, Hasher};

use hedgerow_domain::{RepoId, Spend, State, Stream};
use jiff::civil::Date;

use crate::database::sql;
use crate::{Result, Store};

/// The index `events_retrying` covers these event types.
const RETRY_EVENTS: [&str; 4] = ["sent_back", "crashed", "timed_out", "retried"];

/// A task's name and status, read without loading its state.
#[derive(Clone, Debug)]
pub struct TaskSummary {
    pub stream: Stream,
    pub repo: String,
    pub name: String,
    pub status: String,
}

impl Store {
    /// A hash that changes when there is something new to show. It skips queued and finished tasks,
    /// which may be many: their changes also show in their repository's stream or in a job.
    pub async fn change_token(&self) -> Result<u64> {
        let query =
            sql("SELECT stream, version, '' FROM streams WHERE kind IN ('repo', 'audit', 'org', 'fleet')
             UNION ALL
             SELECT 'import', count(*), '' FROM streams WHERE halts_work = 1 AND kind = 'import'
             UNION ALL
             SELECT status, CAST(sum(version + 1000) AS BIGINT), '' FROM streams
             WHERE status IN ('escalated', 'invalid', 'ready', 'waiting', 'revising', 'reviewing',
                              'working', 'merged')
             GROUP BY status
             UNION ALL
             SELECT stream, epoch, coalesce(activity, '') FROM jobs
             WHERE holder IS NOT NULL AND stream NOT LIKE 'repo:%'
             ORDER BY 1, 2, 3");
        let mut hasher = DefaultHasher::new();
        self.database.rows::<(String, i64, String)>(query).await?.hash(&mut hasher);
        Ok(hasher.finish())
    }

    pub async fn repo_ids(&self) -> Result<Vec<RepoId>> {
        let query = sql("SELECT repo FROM streams WHERE kind = 'repo' ORDER BY repo");
        let rows = self.database.rows::<(String,)>(query).await?;
        Ok(rows.into_iter().map(|(id,)| RepoId::new(id)).collect())
    }

    pub async fn task_summaries(&self) -> Result<Vec<TaskSummary>> {
        let query = sql("SELECT stream, repo, name, status FROM streams WHERE status IS NOT NULL");
        let label = |(stream, repo, name, status): (String, String, String, String)| {
            Some(TaskSummary { stream: stream.try_into().ok()?, repo, name, status })
        };
        Ok(self.database.rows(query).await?.into_iter().filter_map(label).collect())
    }

    /// The total count of each event type that causes work to be repeated.
    pub async fn retries(&self) -> Result<[(&'static str, u64); 4]> {
        let query = sql("SELECT type, count(*) FROM events
                         WHERE type IN ('sent_back', 'crashed', 'timed_out', 'retried')
                         GROUP BY type");
        let rows: Vec<(String, i64)> = self.database.rows(query).await?;
        Ok(RETRY_EVENTS.map(|event| {
            let row = rows.iter().find(|(name, _)| name == event);
            (event, row.map_or(0, |(_, count)| count.unsigned_abs()))
        }))
    }

    /// The spending of each day on which a model was called.
    pub async fn daily_spending(&self) -> Result<Vec<(Date, Spend)>> {
        let query = sql("SELECT stream, version, format, state FROM streams WHERE kind = 'day'");
        let rows: Vec<(String, i64, i64, String)> = self.database.rows(query).await?;
        let mut days = Vec::new();
        for (stream, version, format, json) in rows {
            if let Ok(stream @ Stream::Day(date)) = Stream::try_from(stream)
                && let State::Day(day) = self.unpack(&stream, version, format, &json).await?
            {
                days.push((date, day.spent));
            }
        }
        Ok(days)
    }
}
