//! Collects replayed streams in the temporary table `folded`, which no worker sees, and then
//! updates the tables `streams` and `jobs` to match it.

use super::connection::DedicatedConnection;
use super::fold::Folded;
use crate::Result;
use crate::database::sql;
use crate::jobs::FIRST_ANNOUNCEMENT_MS;

const BYTES_AT_ONCE: usize = 1 << 20;
/// No lease or delay is this long, so a timer beyond it is damaged.
const LONGEST_TIMER_MS: i64 = 2 * 24 * 60 * 60 * 1000;

macro_rules! create {
    () => {
        "CREATE TEMPORARY TABLE folded (
             stream TEXT PRIMARY KEY, kind TEXT, repo TEXT, name TEXT, title TEXT, status TEXT,
             pull_number BIGINT, tokens BIGINT, halts_work BIGINT, version BIGINT, format BIGINT,
             hash TEXT, created_ms BIGINT, changed_ms BIGINT, state TEXT,
             role TEXT, opened_by BIGINT, opened_ms BIGINT, parked BIGINT)"
    };
}

/// The columns of `streams` but its key, each between `$before` and `$after`.
macro_rules! columns {
    ($before:literal, $after:literal) => {
        columns!($before, $after, "kind" "repo" "name" "title" "status" "pull_number" "tokens"
            "halts_work" "version" "format" "hash" "created_ms" "changed_ms" "state")
    };
    ($before:literal, $after:literal, $first:literal $($name:literal)*) => {
        concat!($before, $first, $after $(, ", ", $before, $name, $after)*)
    };
}

const ADD_POSTGRES: &str =
    "INSERT INTO folded SELECT * FROM json_populate_recordset(NULL::folded, $1::JSON)";
const ADD_SQLITE: &str = concat!(
    "INSERT INTO folded SELECT value ->> 'stream', ",
    columns!("value ->> '", "'"),
    ", value ->> 'role', value ->> 'opened_by', value ->> 'opened_ms', value ->> 'parked'
     FROM json_each($1)"
);

const DROP_WRONG_STREAMS: &str = concat!(
    "DELETE FROM streams WHERE stream IN (
         SELECT stream FROM folded JOIN streams AS stood USING (stream)
         WHERE parked = 0 AND (",
    columns!("folded.", ""),
    ") IS DISTINCT FROM (",
    columns!("stood.", ""),
    "))"
);
const ADD_MISSING_STREAMS: &str = concat!(
    "INSERT INTO streams (stream, ",
    columns!("", ""),
    ") SELECT stream, ",
    columns!("", ""),
    " FROM folded WHERE NOT EXISTS (SELECT 1 FROM streams WHERE streams.stream = folded.stream)"
);
/// A correct job keeps its row, and so its lease or its timer.
const DROP_WRONG_JOBS: &str = "
    DELETE FROM jobs WHERE stream IN (
        SELECT stream FROM folded JOIN jobs AS stood USING (stream), clock
        WHERE parked = 0 AND (
            (folded.repo, folded.role, folded.opened_by, folded.opened_ms)
                IS DISTINCT FROM (stood.repo, stood.role, stood.opened_by, stood.opened_ms)
            OR stood.due_ms > now_ms + $1 OR stood.announce_ms > now_ms + $1))";
/// A worker may still have a lease from the lost row, so the epoch starts at the current time and
/// cannot repeat.
const ADD_MISSING_JOBS: &str = "
    INSERT INTO jobs (stream, repo, role, opened_by, opened_ms, epoch, due_ms, announce_ms, backoff_ms)
    SELECT stream, repo, role, opened_by, opened_ms, now_ms, now_ms, now_ms, $1 FROM folded, clock
    WHERE role IS NOT NULL AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.stream = folded.stream)";

/// Rows to insert in one statement, as a JSON array.
#[derive(Default)]
pub(super) struct Batch(Vec<u8>);

impl Batch {
    /// Adds a row, and returns whether the batch is full.
    pub(super) fn push(&mut self, row: &impl serde::Serialize) -> Result<bool> {
        self.0.push(if self.0.is_empty() { b'[' } else { b',' });
        serde_json::to_writer(&mut self.0, row)?;
        Ok(self.0.len() >= BYTES_AT_ONCE)
    }

    pub(super) async fn write(
        &mut self,
        connection: &mut DedicatedConnection,
        insert: &'static str,
    ) -> Result<()> {
        if !self.0.is_empty() {
            self.0.push(b']');
            connection.change(sql(insert).text(String::from_utf8_lossy(&self.0))).await?;
            self.0.clear();
        }
        Ok(())
    }
}

pub(super) struct StagingTable(Batch);

impl StagingTable {
    /// On PostgreSQL, call this only within a transaction.
    pub(super) async fn create(connection: &mut DedicatedConnection) -> Result<Self> {
        connection.run(concat!(create!(), " ON COMMIT DROP"), create!()).await?;
        Ok(Self(Batch::default()))
    }

    pub(super) async fn add(
        &mut self,
        connection: &mut DedicatedConnection,
        folded: &Folded,
    ) -> Result<()> {
        if self.0.push(folded)? { self.flush(connection).await } else { Ok(()) }
    }

    pub(super) async fn flush(&mut self, connection: &mut DedicatedConnection) -> Result<()> {
        self.0.write(connection, connection.pick(ADD_POSTGRES, ADD_SQLITE)).await
    }

    /// Returns how many streams and jobs it had to write.
    pub(super) async fn install(
        mut self,
        connection: &mut DedicatedConnection,
    ) -> Result<(u64, u64)> {
        self.flush(connection).await?;
        connection.change(sql(DROP_WRONG_STREAMS)).await?;
        let streams = connection.change(sql(ADD_MISSING_STREAMS)).await?;
        let dropped = connection.change(sql(DROP_WRONG_JOBS).integer(LONGEST_TIMER_MS)).await?;
        let added = connection.change(sql(ADD_MISSING_JOBS).integer(FIRST_ANNOUNCEMENT_MS)).await?;
        Ok((streams, dropped.max(added)))
    }
}
