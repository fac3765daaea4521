//! Chooses the jobs that a worker takes next.

use std::sync::Arc;
use std::time::Duration;

use hedgerow_domain::{RepoId, Role, State, Stream};

use crate::database::{Database, sql};
use crate::jobs::{FIRST_ANNOUNCEMENT_MS, halted, in_scope, now};
use crate::projection::LoadedStream;
use crate::{JobScope, Lease, Result, Store};

/// A worker's identity and options for claiming jobs.
#[derive(Clone, Debug)]
pub struct Claimant {
    name: String,
    pub role: Role,
    scope: JobScope,
    /// How long its leases last.
    term: Duration,
    pub takes_audits: bool,
    /// It takes no job of these repositories.
    pub skipped: Vec<RepoId>,
    last_served: Option<RepoId>,
}

/// A job that was just claimed: its lease, and its stream's state.
#[derive(Debug)]
pub struct JobClaim {
    pub lease: Lease,
    /// The worker whose lease expired. A worker that never received the response to its claim does
    /// not count.
    pub taken_from: Option<String>,
    /// An error if this program cannot read the stream.
    pub state: Result<State>,
}

/// The jobs that the claimant may take, whether or not they are due.
macro_rules! eligible {
    () => {
        concat!(
            "role = (SELECT $3) AND ((SELECT $4) = 1 OR stream NOT LIKE 'audit:%') AND ",
            in_scope!(),
            // `replace` is the only search for text that both databases have.
            " AND ((SELECT $10) = '' OR replace((SELECT $10), '\n' || repo || '\n', '') = (SELECT $10))",
            " AND NOT ",
            halted!()
        )
    };
}

macro_rules! waiting {
    () => {
        concat!("holder IS NULL AND due_ms <= ", now!(), " AND ", eligible!())
    };
}

/// The first repositories in one range that have a waiting job.
macro_rules! next_repos {
    ($range:literal) => {
        concat!(
            "SELECT repo FROM (SELECT DISTINCT repo FROM jobs WHERE ",
            $range,
            " AND ",
            waiting!(),
            " ORDER BY repo LIMIT (SELECT count FROM reach)) AS next"
        )
    };
}

/// Jobs whose worker died come first. Then the repository with the fewest running jobs is next,
/// repositories with equal counts take turns, and each repository's jobs go in order.
///
/// Only the repositories whose turn is next are read, so that a long backlog costs nothing: one for
/// each job wanted, one for each that has a running job, and 16 for claims made at the same moment.
macro_rules! fairest {
    ($in_turn:literal) => {
        concat!(
            "held AS MATERIALIZED (
                 SELECT stream, opened_by, repo, holder, due_ms FROM jobs
                 WHERE holder IS NOT NULL AND ",
            eligible!(),
            "
             ), reach AS MATERIALIZED (
                 SELECT count(DISTINCT repo) + (SELECT $6) + 16 AS count FROM held
             ), turns AS MATERIALIZED (",
            next_repos!("repo > (SELECT $5)"),
            " UNION ALL ",
            next_repos!("repo <= (SELECT $5)"),
            "
                 LIMIT (SELECT count FROM reach)
             ), ranked AS (
                 SELECT stream, opened_by, repo, holder, due_ms, row_number() OVER (
                     PARTITION BY repo ORDER BY holder IS NULL, due_ms, stream
                 ) AS place
                 FROM (
                     SELECT * FROM held UNION ALL
                     SELECT stream, opened_by, repo, holder, due_ms FROM jobs
                     WHERE ",
            $in_turn,
            " AND ",
            waiting!(),
            "
                 ) AS seen
             ), queue AS MATERIALIZED (
                 SELECT stream, opened_by FROM ranked WHERE due_ms <= ",
            now!(),
            "
                 ORDER BY holder IS NULL, place, repo <= $5, repo
             )"
        )
    };
}

/// The job of the scope's one stream.
macro_rules! only {
    () => {
        concat!(
            "queue AS MATERIALIZED (SELECT stream, opened_by FROM jobs
                 WHERE stream = (SELECT $2) AND due_ms <= ",
            now!(),
            " AND ",
            eligible!(),
            ")"
        )
    };
}

/// A claimed job's `activity` is null until its worker has received the response to the claim.
macro_rules! claim {
    ($queue:expr, $locking:expr, $is_picked:literal, $activity:literal) => {
        concat!(
            "WITH ",
            $queue,
            ", picked AS MATERIALIZED (
                 SELECT stream FROM queue ",
            $locking,
            " LIMIT (SELECT $6)
             )
             UPDATE jobs SET epoch = epoch + 1, holder = $7, rest = NULL,
                 taken_from = CASE WHEN holder IS NOT NULL AND activity IS NULL
                     THEN taken_from ELSE holder END,
                 activity = ",
            $activity,
            ", nudged = 0, backoff_ms = $9,
                 due_ms = $8 + ",
            now!(),
            ", announce_ms = $8 + ",
            now!(),
            " WHERE ",
            $is_picked,
            " RETURNING stream, repo, opened_by, epoch, taken_from, ",
            now!(),
            ",
                 (SELECT version || ' ' || format || ' ' || hash || ' ' || state
                  FROM streams WHERE streams.stream = jobs.stream)"
        )
    };
}

/// Skips jobs that others have claimed or replaced since the statement began.
macro_rules! on_postgres {
    ($queue:expr) => {
        claim!(
            $queue,
            concat!(
                "CROSS JOIN LATERAL (
                     SELECT FROM jobs WHERE stream = queue.stream AND opened_by = queue.opened_by
                         AND due_ms <= ", now!(), " FOR UPDATE OF jobs SKIP LOCKED
                 ) AS free"
            ),
            "stream = ANY (ARRAY(SELECT stream FROM picked))",
            "NULL"
        )
    };
}

/// SQLite runs in this process, so a response cannot be lost and the claim confirms itself.
macro_rules! on_sqlite {
    ($queue:expr) => {
        claim!($queue, "", "stream IN (SELECT stream FROM picked)", "''")
    };
}

pub(crate) const POSTGRES: &str =
    on_postgres!(fairest!("repo = ANY (ARRAY(SELECT repo FROM turns))"));
pub(crate) const SQLITE: &str = on_sqlite!(fairest!("repo IN (SELECT repo FROM turns)"));

/// Waits for neither a lock nor a disk flush, because the first heartbeat also confirms the claim.
const CONFIRM: &str = "
    UPDATE jobs SET activity = '' WHERE stream IN (
        SELECT stream FROM jobs
        WHERE stream = ANY (ARRAY (SELECT json_array_elements_text($1::JSON)))
            AND holder = $2 AND activity IS NULL
        FOR UPDATE SKIP LOCKED)
    RETURNING set_config('synchronous_commit', 'off', true)";
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(2);

type Columns = (String, String, i64, i64, Option<String>, i64, Option<String>);

impl Claimant {
    pub fn new(name: impl Into<String>, role: Role, scope: JobScope, term: Duration) -> Self {
        Self {
            name: name.into(),
            role,
            scope,
            term,
            takes_audits: true,
            skipped: Vec::new(),
            last_served: None,
        }
    }
}

impl Store {
    /// Claims up to `max` of the role's jobs that are due and not paused.
    pub async fn claim(&self, claimant: &mut Claimant, max: usize) -> Result<Vec<JobClaim>> {
        let claim = match claimant.scope {
            JobScope::Stream(_) => self.database.pick(on_postgres!(only!()), on_sqlite!(only!())),
            _ => self.database.pick(POSTGRES, SQLITE),
        };
        let claim = (claimant.scope.bind(sql(claim)).text(claimant.role))
            .integer(i64::from(claimant.takes_audits))
            .text(claimant.last_served.as_ref().map_or("", RepoId::as_str))
            .integer(i64::from(u32::try_from(max).unwrap_or(u32::MAX)))
            .text(&claimant.name)
            .millis(claimant.term)
            .integer(FIRST_ANNOUNCEMENT_MS)
            .text(claimant.skipped.iter().map(|repo| format!("\n{repo}\n")).collect::<String>());
        let mut rows: Vec<Columns> = self.database.rows(claim).await?;
        self.confirm(claimant, &rows).await;
        let last = claimant.last_served.as_ref().map_or("", RepoId::as_str);
        rows.sort_by(|a, b| (&*a.1 <= last, &a.1, &a.0).cmp(&(&*b.1 <= last, &b.1, &b.0)));

        let mut claimed = Vec::with_capacity(rows.len());
        for (stream, repo, opened_by, epoch, taken_from, now, projection) in rows {
            let Ok(stream) = Stream::try_from(stream) else { continue };
            claimant.last_served = Some(RepoId::new(repo));
            let loaded = match projection.as_deref().and_then(split) {
                Some((version, format, hash, json)) => {
                    let state = self.unpack(&stream, version, format, json).await;
                    state.map(|state| LoadedStream::new(state, version, hash.to_owned(), now))
                }
                None => self.load(&stream, None).await,
            };
            let (holder, cached) = (claimant.name.clone(), Arc::default());
            let lease = Lease { stream, holder, opened_by, epoch, cached };
            let state = loaded.map(|loaded| {
                lease.cache(loaded.clone());
                loaded.state
            });
            claimed.push(JobClaim { lease, taken_from, state });
        }
        Ok(claimed)
    }

    /// Records that the worker received its claim, so that a later expiry of the lease counts as a
    /// crash.
    async fn confirm(&self, claimant: &Claimant, rows: &[Columns]) {
        if matches!(self.database, Database::Postgres(_)) && !rows.is_empty() {
            let streams = serde_json::Value::from_iter(rows.iter().map(|row| row.0.as_str()));
            let confirm = self.database.change(sql(CONFIRM).text(streams).text(&claimant.name));
            let _ = tokio::time::timeout(CONFIRM_TIMEOUT, confirm).await;
        }
    }
}

/// SQLite's `RETURNING` can't join, so the projection's columns come as one.
fn split(projection: &str) -> Option<(i64, i64, &str, &str)> {
    let mut parts = projection.splitn(4, ' ');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?, parts.next()?))
}
