//! Cheap queries over the whole log.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use hedgerow_domain::{RepoId, Spend, State, Stream};
use jiff::civil::Date;

use crate::database::sql;
use crate::{Result, Store};

/// The index `events_retrying` covers these event types.
const RETRY_EVENTS: [&str; 4] = ["sent_back", "crashed", "timed_out", "retried"];
const SUMMARIES_AT_ONCE: usize = 5000;

/// A task's name and status, read without loading its state.
#[derive(Clone, Debug)]
pub struct TaskSummary {
    pub stream: Stream,
    pub repo: String,
    pub name: String,
    pub status: String,
}

/// Each day's spending, with the version at which it was read. A day's state lists every
/// repository, so it is worth keeping between reads.
#[derive(Debug, Default)]
pub struct DailySpending(BTreeMap<Date, (i64, Spend)>);

impl DailySpending {
    pub fn on(&self, date: Date) -> Spend {
        self.0.get(&date).map(|(_, spent)| *spent).unwrap_or_default()
    }

    pub fn total(&self) -> Spend {
        self.0.values().fold(Spend::default(), |total, (_, spent)| total.plus(*spent))
    }
}

impl Store {
    /// A hash that changes when there is something new to show. It skips queued and finished tasks,
    /// which may be many: their changes also show in their repository's stream or in a job.
    pub async fn change_token(&self) -> Result<u64> {
        let query = sql("SELECT kind, CAST(sum(version) AS BIGINT), '' FROM streams
             WHERE kind IN ('repo', 'audit', 'org', 'fleet') GROUP BY kind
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

    /// A number that changes with every event of a repository or an organisation.
    pub async fn repos_change_token(&self) -> Result<u64> {
        let query = sql("SELECT CAST(coalesce(sum(version), 0) AS BIGINT) FROM streams
                         WHERE kind IN ('repo', 'org')");
        Ok(self.database.row::<(i64,)>(query).await?.unwrap_or_default().0.unsigned_abs())
    }

    pub async fn repo_ids(&self) -> Result<Vec<RepoId>> {
        let query = sql("SELECT repo FROM streams WHERE kind = 'repo' ORDER BY repo");
        let rows = self.database.rows::<(String,)>(query).await?;
        Ok(rows.into_iter().map(|(id,)| RepoId::new(id)).collect())
    }

    /// The summaries of those streams that are tasks.
    pub async fn task_summaries(&self, streams: &[Stream]) -> Result<Vec<TaskSummary>> {
        let label = |(stream, repo, name, status): (String, String, String, String)| {
            Some(TaskSummary { stream: stream.try_into().ok()?, repo, name, status })
        };
        let mut summaries = Vec::new();
        for some in streams.chunks(SUMMARIES_AT_ONCE) {
            let query =
                sql("SELECT stream, repo, name, status FROM json_each($1) CROSS JOIN streams
                             WHERE stream = value AND status IS NOT NULL");
            let rows = self.database.rows(query.text(serde_json::to_string(some)?)).await?;
            summaries.extend(rows.into_iter().filter_map(label));
        }
        Ok(summaries)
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

    /// Reads the days that have changed since `days` was last brought up to date.
    pub async fn update_spending(&self, days: &mut DailySpending) -> Result<()> {
        let query = sql("SELECT stream, version FROM streams WHERE kind = 'day'");
        let mut current = BTreeMap::new();
        for (stream, version) in self.database.rows::<(String, i64)>(query).await? {
            let Ok(stream @ Stream::Day(date)) = Stream::try_from(stream) else { continue };
            if let Some(known) = days.0.get(&date).filter(|known| known.0 == version) {
                current.insert(date, *known);
            } else if let State::Day(day) = self.state(&stream).await? {
                current.insert(date, (version, day.spent));
            }
        }
        days.0 = current;
        Ok(())
    }
}
