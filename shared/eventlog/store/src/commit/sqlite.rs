//! Commits on SQLite, where a statement costs no round trip. Keep `postgres.sql` equivalent.

use sqlx::{Sqlite, SqlitePool};

use super::{CommitOutcome, CommitSet, JobChange, StreamChange};
use crate::database::{SqlStatement, arguments, sql, with_timeout};
use crate::history::EventRow;
use crate::jobs::FIRST_ANNOUNCEMENT_MS;
use crate::outbox::GRACE_MS;
use crate::projection::StreamRow;
use crate::{Result, StoreError};

pub(super) async fn commit(pool: &SqlitePool, change: CommitSet) -> Result<CommitOutcome> {
    let unless_moved = |statement| (CommitOutcome::StreamMoved, statement);
    let statements = (change.streams.iter().map(project).map(unless_moved))
        .chain(change.lease.map(|lease| (CommitOutcome::LeaseLost, lease.fence())))
        .chain(change.streams.iter().flat_map(writes).map(unless_moved));
    let transaction = with_timeout(atomically(pool.clone(), statements.collect()));
    // On a task of its own, so that a cancelled job never abandons an open transaction.
    tokio::spawn(transaction).await.map_err(|error| StoreError::Failed(error.to_string()))?
}

/// Runs the statements in one transaction. If one changes no row, it rolls back and returns that
/// statement's outcome.
async fn atomically(
    pool: SqlitePool,
    statements: Vec<(CommitOutcome, SqlStatement)>,
) -> Result<CommitOutcome> {
    // A deferred transaction would fail at once, rather than wait, on meeting another writer.
    let mut transaction = pool.begin_with("BEGIN IMMEDIATE").await?;
    for (refusal, SqlStatement { sql, values }) in statements {
        let query = sqlx::query_with(sql, arguments::<Sqlite>(values)?);
        if query.execute(&mut *transaction).await?.rows_affected() == 0 {
            transaction.rollback().await?;
            return Ok(refusal);
        }
    }
    transaction.commit().await?;
    Ok(CommitOutcome::Committed)
}

/// Updates the projection. It changes no row if the stream's version is not the expected one.
fn project(StreamChange { row, expected, .. }: &StreamChange) -> SqlStatement {
    sql("INSERT INTO streams (stream, kind, repo, name, title, status, pull_number, tokens,
             halts_work, version, format, hash, created_ms, changed_ms, state)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
         ON CONFLICT (stream) DO UPDATE SET title = $5, status = $6, pull_number = $7, tokens = $8,
             halts_work = $9, version = $10, format = $11, hash = $12, changed_ms = $14, state = $15
         WHERE streams.version = $16")
    .text(&row.stream)
    .text(row.kind)
    .optional_text(row.repo.as_ref())
    .optional_text(row.name.as_ref())
    .optional_text(row.title.as_ref())
    .optional_text(row.status)
    .integer(row.pull_number)
    .integer(row.tokens)
    .integer(row.halts_work)
    .integer(row.version)
    .integer(row.format)
    .text(&row.hash)
    .integer(row.created_ms)
    .integer(row.changed_ms)
    .text(&row.state)
    .integer(*expected)
}

fn writes(change: &StreamChange) -> impl Iterator<Item = SqlStatement> {
    let events = change.outgoing().flat_map(|(event, role)| [append(event), post(event, role)]);
    events.chain(replace_job(&change.row, change.job))
}

fn append(event: &EventRow) -> SqlStatement {
    sql("INSERT INTO events (stream, version, type, format, at_ms, actor, cause, command_key, data,
             previous_hash, hash)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)")
    .text(&event.stream)
    .integer(event.version)
    .text(&event.event_type)
    .integer(event.format)
    .integer(event.at_ms)
    .text(&event.actor)
    .optional_text(event.cause.as_ref())
    .optional_text(event.command_key.as_ref())
    .text(&event.data)
    .text(&event.previous_hash)
    .text(&event.hash)
}

fn post(event: &EventRow, role: Option<&str>) -> SqlStatement {
    sql("INSERT INTO outbox (stream, version, role, due_ms) SELECT $1, $2, $3, now_ms + $4 FROM clock")
        .text(&event.stream)
        .integer(event.version)
        .optional_text(role)
        .integer(GRACE_MS)
}

fn replace_job(row: &StreamRow, job: JobChange) -> Option<SqlStatement> {
    let (role, by_holder) = match job {
        JobChange::Keep => return None,
        JobChange::Drop => {
            return Some(sql("DELETE FROM jobs WHERE stream = $1").text(&row.stream));
        }
        JobChange::Open { role, by_holder } => (role, by_holder),
    };
    let open = sql(
        "INSERT INTO jobs (stream, repo, role, opened_by, opened_ms, due_ms, announce_ms, backoff_ms)
         SELECT $1, $2, $3, $4, $5, now_ms, now_ms + $6, $6 FROM clock WHERE true
         ON CONFLICT (stream) DO UPDATE SET role = $3, opened_by = $4, opened_ms = $5, holder = NULL,
             activity = NULL, rest = NULL, nudged = 0, backoff_ms = $6,
             announce_ms = excluded.announce_ms,
             due_ms = CASE WHEN $7 = 0 AND jobs.holder IS NOT NULL
                 THEN jobs.due_ms ELSE excluded.due_ms END",
    );
    let open = open.text(&row.stream).optional_text(row.repo.as_ref()).text(role);
    let open = open.integer(row.version).integer(row.changed_ms).integer(FIRST_ANNOUNCEMENT_MS);
    Some(open.integer(i64::from(by_holder)))
}
