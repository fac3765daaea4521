//! Finds a few tasks through an index, without reading the many that have finished.

use hedgerow_domain::RepoId;
use jiff::Timestamp;
use serde_json::Value;

use crate::database::{Database, SqlStatement, sql};
use crate::{ListedTask, Result, Store};

/// The statuses that `finished_totals` does not count.
macro_rules! unfinished {
    () => {
        "status IN ('queued', 'escalated', 'invalid', 'ready', 'waiting', 'revising', 'reviewing',
                    'working', 'merged')"
    };
}
macro_rules! under_way {
    () => {
        "status IN ('escalated', 'invalid', 'ready', 'waiting', 'revising', 'reviewing', 'working',
                    'merged')"
    };
}
pub(crate) use {under_way, unfinished};

/// The tasks whose streams a query returns. SQLite's `CROSS JOIN` keeps that query outermost.
macro_rules! tasks_among {
    ($($streams:expr),+) => {
        concat!(
            "SELECT streams.stream, repo, name, version, format, state
             FROM (SELECT DISTINCT stream FROM (",
            $($streams,)+
            ") AS each_found) AS found CROSS JOIN streams WHERE streams.stream = found.stream
             ORDER BY created_ms, name"
        )
    };
}

/// The tasks in some statuses, those whose status is unknown, and those that have a job.
macro_rules! with_jobs {
    ($statuses:expr) => {
        tasks_among!(
            "SELECT stream FROM streams WHERE kind = 'task' AND repo = $1 AND ",
            $statuses,
            " UNION ALL SELECT stream FROM streams WHERE kind = 'task' AND repo = $1 AND status IS NULL
             UNION ALL SELECT stream FROM jobs WHERE holder IS NULL AND repo = $1
                 AND role IN ('gardener', 'reviewer', 'cleanup')
             UNION ALL SELECT stream FROM jobs WHERE holder IS NOT NULL AND repo = $1
                 AND role IN ('gardener', 'reviewer', 'cleanup')"
        )
    };
}

/// The tasks in a range for each item of `$2`. PostgreSQL would expect a join on a range to match
/// much of the table, and read it all.
macro_rules! in_ranges {
    ($database:expr, $search:literal) => {
        $database.pick(
            tasks_among!(
                "SELECT stream FROM json_each($2), LATERAL (SELECT stream FROM ",
                $search,
                " OFFSET 0) AS in_range"
            ),
            tasks_among!("SELECT stream FROM json_each($2) CROSS JOIN ", $search),
        )
    };
}

/// If a later task was read from the same file, that one's merge must not count for both.
macro_rules! not_done_afresh {
    () => {
        "(SELECT later.stream FROM filings AS own CROSS JOIN filings AS later
          WHERE own.stream = streams.stream AND own.path <> '' AND later.repo = $1
              AND later.path_start = own.path_start AND later.at_ms > own.at_ms
              AND later.path = own.path
          ORDER BY later.at_ms LIMIT 1) IS NULL"
    };
}

/// SQLite would not use the index if it compared with the column itself, which has a type.
pub(crate) const REJECTED_FROM_AUDITS: &str = tasks_among!(
    "SELECT stream FROM (
         SELECT DISTINCT repo FROM finished_totals
         WHERE status IN ('closed', 'cancelled') AND tasks > 0
     ) AS rejecting CROSS JOIN filings
     WHERE filings.repo = rejecting.repo || '' AND origin = 'audit'
         AND (SELECT status FROM streams WHERE streams.stream = filings.stream)
             IN ('closed', 'cancelled')"
);

/// Selects some of one repository's tasks, for [`Store::find_tasks`].
#[derive(Clone, Copy, Debug)]
pub enum TaskLookup<'a> {
    /// Those that are not over, and those that still have a job.
    Unfinished,
    UnfinishedButNotQueued,
    Named(&'a [String]),
    /// Those with one of the names, alone or followed by a hyphen and more.
    NamedLike(&'a [String]),
    /// For each path, the latest task that was read from it.
    LatestOfFiles(&'a [String]),
    /// The latest run of the recurring task in this file.
    LatestRunOf(&'a str),
    /// The repairs of these branches, alone or followed by a hyphen and more.
    RepairsOfBranchesLike(&'a [String]),
    /// Those that audits have filed since a time.
    FromAudits(Timestamp),
    /// The newest few whose pull request a person closed, and whose file has no later task.
    LatestClosed(u16),
    /// Those of the same kind that have one of these pull requests.
    Closed(&'a [u64]),
}

impl TaskLookup<'_> {
    fn sql(&self, database: &Database) -> &'static str {
        match self {
            Self::Unfinished => with_jobs!(unfinished!()),
            Self::UnfinishedButNotQueued => with_jobs!(under_way!()),
            Self::Named(_) => tasks_among!(
                "SELECT stream FROM json_each($2) CROSS JOIN streams
                 WHERE name = value AND repo = $1"
            ),
            Self::NamedLike(_) => in_ranges!(
                database,
                "streams WHERE name >= value AND name < value || '.' AND repo = $1"
            ),
            Self::LatestOfFiles(_) => tasks_among!(
                "SELECT (SELECT stream FROM filings WHERE repo = $1
                     AND path_start = substr(value, 1, 200) AND filings.path = value
                     ORDER BY at_ms DESC LIMIT 1) AS stream
                 FROM json_each($2)"
            ),
            Self::LatestRunOf(_) => tasks_among!(
                "SELECT stream FROM filings WHERE repo = $1 AND origin = 'scheduled'
                     AND detail_start = substr($2, 1, 200) AND detail = $2
                 ORDER BY at_ms DESC LIMIT 1"
            ),
            Self::RepairsOfBranchesLike(_) => in_ranges!(
                database,
                "filings WHERE repo = $1 AND origin = 'repair' AND detail_start >= substr(value, 1, 200)
                     AND detail_start < substr(value, 1, 200) || '.'"
            ),
            Self::FromAudits(_) => tasks_among!(
                "SELECT stream FROM filings
                 WHERE repo = $1 AND origin = 'audit' AND detail_start = '' AND at_ms >= $2"
            ),
            Self::LatestClosed(_) => tasks_among!(
                "SELECT stream FROM streams WHERE kind = 'task' AND repo = $1 AND status = 'closed'
                     AND pull_number IS NOT NULL AND ",
                not_done_afresh!(),
                " ORDER BY created_ms DESC LIMIT $2"
            ),
            // The concatenation keeps the planner from reading every closed task by its status.
            Self::Closed(_) => tasks_among!(
                "SELECT stream FROM json_each($2) CROSS JOIN streams
                 WHERE pull_number = CAST(value AS BIGINT) AND repo = $1
                     AND status || '' = 'closed' AND ",
                not_done_afresh!()
            ),
        }
    }

    /// `None` if it asks for nothing.
    pub(crate) fn statement(&self, database: &Database, repo: &RepoId) -> Option<SqlStatement> {
        let query = sql(self.sql(database)).text(repo);
        match *self {
            Self::Unfinished | Self::UnfinishedButNotQueued => Some(query),
            Self::Named(texts)
            | Self::NamedLike(texts)
            | Self::LatestOfFiles(texts)
            | Self::RepairsOfBranchesLike(texts) => {
                (!texts.is_empty()).then(|| query.text(Value::from(texts)))
            }
            Self::LatestRunOf(file) => Some(query.text(file)),
            Self::FromAudits(since) => Some(query.integer(since.as_millisecond())),
            Self::LatestClosed(count) => Some(query.integer(i64::from(count))),
            Self::Closed(pulls) => (!pulls.is_empty()).then(|| query.text(Value::from(pulls))),
        }
    }
}

impl Store {
    /// The matching tasks, oldest first.
    pub async fn find_tasks(
        &self,
        repo: &RepoId,
        lookup: TaskLookup<'_>,
    ) -> Result<Vec<ListedTask>> {
        match lookup.statement(&self.database, repo) {
            Some(query) => self.list(query).await,
            None => Ok(Vec::new()),
        }
    }

    /// Every repository's tasks that an audit filed and a person closed or cancelled, oldest first.
    pub async fn rejected_audit_tasks(&self) -> Result<Vec<ListedTask>> {
        self.list(sql(REJECTED_FROM_AUDITS)).await
    }
}
