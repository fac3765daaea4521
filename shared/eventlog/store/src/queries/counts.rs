//! Counts of tasks. The finished ones come from `finished_totals`, so their number costs nothing.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use hedgerow_domain::{RepoId, Spend, Status};

use super::{BY_URGENCY, TaskRowFilter};
use crate::database::sql;
use crate::task_lookups::{under_way, unfinished};
use crate::{Result, Store};

/// The sums over one repository's tasks that are done, closed, cancelled or stale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FinishedTotals {
    pub tasks: u64,
    pub merged: u64,
    pub spent: Spend,
}

macro_rules! counts {
    ($keys:literal, $of_streams:literal, $of_totals:literal) => {
        concat!(
            "SELECT ",
            $keys,
            ", count(*) FROM streams WHERE ",
            $of_streams,
            unfinished!(),
            " GROUP BY ",
            $keys,
            " UNION ALL SELECT ",
            $keys,
            ", CAST(sum(tasks) AS BIGINT) FROM finished_totals WHERE ",
            $of_totals,
            "tasks > 0 GROUP BY ",
            $keys
        )
    };
}

impl TaskRowFilter<'_> {
    pub(crate) fn count_sql(&self) -> &'static str {
        match (self.repo, self.text) {
            (None, None) => counts!("status", "", ""),
            (Some(_), None) => {
                counts!("status", "kind = 'task' AND repo = $1 AND ", "repo = $1 AND ")
            }
            (_, Some(_)) => filtered!(
                self,
                "SELECT status, count(*) FROM streams WHERE status IS NOT NULL",
                " GROUP BY status"
            ),
        }
    }
}

impl Store {
    /// How many tasks match in each of the filter's states, by urgency.
    pub async fn count_by_state(&self, filter: TaskRowFilter<'_>) -> Result<Vec<(Status, u64)>> {
        let rows: Vec<(String, i64)> = self.database.rows(filter.bind(filter.count_sql())).await?;
        let count = |state: Status| {
            let row = rows.iter().find(|(name, _)| *name == state.to_string());
            (state, row.map_or(0, |(_, count)| count.unsigned_abs()))
        };
        Ok(filter.states().map(count).collect())
    }

    /// How many tasks each repository has in each status.
    pub async fn task_counts(&self) -> Result<HashMap<RepoId, Vec<(Status, u64)>>> {
        let query = sql(counts!("status, repo", "", ""));
        let mut counts = HashMap::<_, Vec<_>>::new();
        for (name, repo, count) in self.database.rows::<(String, String, i64)>(query).await? {
            let status = BY_URGENCY.into_iter().find(|status| status.to_string() == name);
            let count = status.map(|status| (status, count.unsigned_abs()));
            counts.entry(RepoId::new(repo)).or_default().extend(count);
        }
        Ok(counts)
    }

    pub async fn finished_totals(&self, repo: &RepoId) -> Result<FinishedTotals> {
        let query =
            sql("SELECT tasks, merged, tokens, micro_usd FROM finished_totals WHERE repo = $1");
        let rows: Vec<(i64, i64, i64, i64)> = self.database.rows(query.text(repo)).await?;
        Ok(rows.into_iter().fold(FinishedTotals::default(), |sum, row| {
            let [tasks, merged, tokens, micro_usd] = <[i64; 4]>::from(row).map(i64::unsigned_abs);
            let spent = sum.spent.plus(Spend { tokens, micro_usd });
            FinishedTotals { tasks: sum.tasks + tasks, merged: sum.merged + merged, spent }
        }))
    }

    /// A hash that changes with every event of the repository, its audits or its tasks. It skips
    /// queued tasks, which may be many: their changes also show in one of the first two streams.
    pub async fn repo_change_token(&self, repo: &RepoId) -> Result<u64> {
        let query = sql(concat!(
            "SELECT stream, version FROM streams WHERE stream IN ('repo:' || $1, 'audit:' || $1)
             UNION ALL SELECT status, versions FROM finished_totals WHERE repo = $1
             UNION ALL SELECT stream, version FROM streams WHERE kind = 'task' AND repo = $1 AND ",
            under_way!(),
            " ORDER BY 1"
        ));
        let mut hasher = DefaultHasher::new();
        self.database.rows::<(String, i64)>(query.text(repo)).await?.hash(&mut hasher);
        Ok(hasher.finish())
    }
}
