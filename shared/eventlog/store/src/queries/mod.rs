//! Read-only queries for the dashboard and the command line: pages of tasks, counts and trends. No
//! decision depends on them.

mod repos;
#[cfg(test)]
mod tests;
mod totals;
mod trends;

pub use counts::FinishedTotals;
use hedgerow_domain::{RepoId, Status};
use jiff::Timestamp;
pub use totals::{DailySpending, TaskSummary};
pub use trends::TrendPeriod;

use crate::database::{SqlStatement, sql};
use crate::history::timestamp;
use crate::{ListedTask, Result, Store};

/// Every status, starting with those that need a person.
pub const BY_URGENCY: [Status; 13] = [
    Status::Escalated,
    Status::Invalid,
    Status::Ready,
    Status::Waiting,
    Status::Revising,
    Status::Reviewing,
    Status::Working,
    Status::Merged,
    Status::Queued,
    Status::Done,
    Status::Closed,
    Status::Cancelled,
    Status::Stale,
];

/// Selects the tasks to list. Every field that is set must match.
#[derive(Clone, Copy, Debug, Default)]
pub struct TaskRowFilter<'a> {
    /// Any of these statuses. Empty means all.
    pub states: &'a [Status],
    pub repo: Option<&'a RepoId>,
    /// Part of a name or title, or a pull request's number.
    pub text: Option<&'a str>,
}

/// One task in a listing, with the time of its latest event.
#[derive(Debug)]
pub struct TaskRow {
    pub task: ListedTask,
    pub changed: Timestamp,
}

/// One page of a listing of tasks.
#[derive(Debug, Default)]
pub struct TaskRows {
    pub rows: Vec<TaskRow>,
    pub has_more: bool,
}

/// A statement for each shape of filter, since `$1 IS NULL OR …` would hide the indexes from the
/// planner. It takes `$1` to `$3` from `TaskRowFilter::bind`.
macro_rules! filtered {
    ($filter:expr, $start:literal, $end:literal) => {
        match ($filter.repo, $filter.text) {
            (None, None) => concat!($start, $end),
            (Some(_), None) => concat!($start, filtered!(@repo), $end),
            (None, Some(_)) => concat!($start, filtered!(@text), $end),
            (Some(_), Some(_)) => concat!($start, filtered!(@repo), filtered!(@text), $end),
        }
    };
    (@repo) => {
        " AND kind = 'task' AND repo = $1"
    };
    (@text) => {
        " AND (lower(name) LIKE lower($2) ESCAPE '!' OR lower(title) LIKE lower($2) ESCAPE '!'
               OR pull_number = $3)"
    };
}

// After the macro, which it uses.
mod counts;

impl TaskRowFilter<'_> {
    fn page_sql(&self) -> &'static str {
        filtered!(
            self,
            "SELECT stream, repo, name, version, format, state, changed_ms FROM streams
             WHERE status = $4",
            " ORDER BY created_ms DESC, name, repo LIMIT $5 OFFSET $6"
        )
    }

    fn bind(&self, text: &'static str) -> SqlStatement {
        let pattern = self.text.map(|text| {
            let literal = text.replace('\0', "").replace('!', "!!");
            format!("%{}%", literal.replace('%', "!%").replace('_', "!_"))
        });
        let number = self.text.and_then(|text| text.trim_start_matches('#').parse::<i64>().ok());
        sql(text).optional_text(self.repo).optional_text(pattern).integer(number)
    }

    fn states(&self) -> impl Iterator<Item = Status> {
        BY_URGENCY.into_iter().filter(|state| self.states.is_empty() || self.states.contains(state))
    }
}

impl Store {
    /// Lists tasks by urgency, then newest first. With no text filter, it reads only `skip + limit`
    /// index rows, however many tasks there are.
    pub async fn task_rows(
        &self,
        filter: TaskRowFilter<'_>,
        skip: u64,
        limit: u64,
    ) -> Result<TaskRows> {
        let wanted = usize::try_from(limit).unwrap_or(usize::MAX);
        let mut skip = i64::try_from(skip).unwrap_or(i64::MAX).min(i64::MAX / 2);
        let mut page = TaskRows::default();
        for state in filter.states() {
            let remaining = i64::try_from(wanted - page.rows.len()).unwrap_or(i64::MAX);
            let query = filter.bind(filter.page_sql()).text(state);
            let query = query.integer(remaining.min(i64::MAX / 4) + 1).integer(skip);
            let rows: Vec<(String, String, String, i64, i64, String, i64)> =
                self.database.rows(query).await?;
            if rows.is_empty() && skip > 0 {
                let count = filtered!(filter, "SELECT count(*) FROM streams WHERE status = $4", "");
                let row: Option<(i64,)> = self.database.row(filter.bind(count).text(state)).await?;
                skip = (skip - row.unwrap_or_default().0).max(0);
                continue;
            }
            skip = 0;
            for (stream, repo, name, version, format, json, changed) in rows {
                if page.rows.len() == wanted {
                    return Ok(TaskRows { has_more: true, ..page });
                }
                let task = self.listed((stream, repo, name, version, format, json)).await?;
                page.rows.extend(task.map(|task| TaskRow { task, changed: timestamp(changed) }));
            }
        }
        Ok(page)
    }
}
