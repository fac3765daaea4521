//! Recreates the derived tables. The slow part, replaying every event, takes no lock. Writers then
//! wait while the streams that changed in the meantime are replayed again and the result is
//! installed.

use serde::Serialize;

use super::connection::DedicatedConnection;
use super::cursors::EventCursor;
use super::fold::Fold;
use super::staging::StagingTable;
use crate::database::sql;
use crate::{Result, Store};

const MAX_LOCK_TRIES: u32 = 20;
const MAX_LISTED: usize = 20;

/// Blocks writers but not readers. The server releases the lock if this process freezes.
const LOCK_POSTGRES: &str = "SAVEPOINT locking; LOCK TABLE streams, jobs IN EXCLUSIVE MODE;
    SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// The streams that gained events since they were staged. Every append updates its stream's row, so
/// only rows that differ need checking.
const MOVED: &str = "
    SELECT stream FROM streams AS stood LEFT JOIN folded USING (stream)
    WHERE stood.hash IS DISTINCT FROM folded.hash AND EXISTS (
        SELECT 1 FROM events
        WHERE events.stream = stood.stream AND events.version > coalesce(folded.version, 0))
    LIMIT 1000";
const AHEAD: &str = "
    SELECT stream FROM streams AS stood LEFT JOIN folded USING (stream)
    WHERE stood.version > coalesce(folded.version, 0) ORDER BY stream LIMIT $1";
const DROP_STRAY_STREAMS: &str = "
    DELETE FROM streams WHERE NOT EXISTS (SELECT 1 FROM folded WHERE folded.stream = streams.stream)";
const DROP_STRAY_JOBS: &str = "
    DELETE FROM jobs WHERE NOT EXISTS (SELECT 1 FROM folded WHERE folded.stream = jobs.stream)";
/// Adds to `finished_totals` what it lacks. Both sides come from one snapshot, and concurrent changes
/// add to both alike, so this needs no lock.
const MEND_TOTALS: &str = "
    INSERT INTO finished_totals AS stood
    SELECT repo, status, sum(tasks), sum(merged), sum(tokens), sum(micro_usd), sum(versions) FROM (
        SELECT repo, status, tasks, merged, tokens, micro_usd, versions FROM finished_shares
        UNION ALL
        SELECT repo, status, -tasks, -merged, -tokens, -micro_usd, -versions FROM finished_totals
    ) AS sides
    GROUP BY repo, status
    HAVING (sum(tasks), sum(merged), sum(tokens), sum(micro_usd), sum(versions)) <> (0, 0, 0, 0, 0)
    ORDER BY repo, status
    ON CONFLICT (repo, status) DO UPDATE SET tasks = stood.tasks + excluded.tasks,
        merged = stood.merged + excluded.merged, tokens = stood.tokens + excluded.tokens,
        micro_usd = stood.micro_usd + excluded.micro_usd,
        versions = stood.versions + excluded.versions";

/// What a rebuild read and fixed.
#[derive(Debug, Default, Serialize)]
pub struct RebuildReport {
    pub events: u64,
    pub streams: u64,
    /// Rows that were missing, wrong or without events.
    pub mended_streams: u64,
    pub mended_jobs: u64,
    /// The first few streams whose row had a later version than their last event.
    pub ahead: Vec<String>,
    /// The errors of the first few streams that this version cannot read. Their rows are left
    /// unchanged.
    pub unreadable: Vec<String>,
}

impl Store {
    pub async fn rebuild(&self) -> Result<RebuildReport> {
        let mut connection = DedicatedConnection::open(&self.database).await?;
        connection.change(sql(MEND_TOTALS)).await?;
        let (stage, mut rebuilt) = fold_all(&mut connection).await?;
        let outcome = replace(&mut connection, stage, &mut rebuilt).await;
        connection.close(outcome.map(|()| rebuilt)).await
    }
}

pub(super) async fn fold_all(
    connection: &mut DedicatedConnection,
) -> Result<(StagingTable, RebuildReport)> {
    connection.run("BEGIN ISOLATION LEVEL READ COMMITTED", "BEGIN").await?;
    let (mut stage, mut rebuilt) =
        (StagingTable::create(connection).await?, RebuildReport::default());
    let mut events = EventCursor::all();
    while let Some(name) = events.stream(connection).await? {
        let fold = Fold::read(connection, &mut events, &name, |_| ()).await?;
        (rebuilt.events, rebuilt.streams) = (rebuilt.events + fold.events, rebuilt.streams + 1);
        if let Some(fault) = fold.fault.as_ref().filter(|_| rebuilt.unreadable.len() < MAX_LISTED) {
            rebuilt.unreadable.push(format!("{name}: {fault}"));
        }
        stage.add(connection, &fold.finish(&name)?).await?;
    }
    stage.flush(connection).await?;
    connection.run("ANALYZE folded", "COMMIT").await?;
    Ok((stage, rebuilt))
}

pub(super) async fn replace(
    connection: &mut DedicatedConnection,
    mut stage: StagingTable,
    rebuilt: &mut RebuildReport,
) -> Result<()> {
    // The first round has the most to do, so it runs before the lock is taken.
    catch_up(connection, &mut stage).await?;
    lock(connection).await?;
    while catch_up(connection, &mut stage).await? {}

    let ahead = connection.rows::<(String,)>(sql(AHEAD).integer(MAX_LISTED as i64)).await?;
    rebuilt.ahead = ahead.into_iter().map(|(stream,)| stream).collect();
    let (streams, jobs) = stage.install(connection).await?;
    rebuilt.mended_streams = streams + connection.change(sql(DROP_STRAY_STREAMS)).await?;
    rebuilt.mended_jobs = jobs + connection.change(sql(DROP_STRAY_JOBS)).await?;
    connection.commit().await
}

/// Stages again the streams that gained events, and returns whether there were any.
async fn catch_up(connection: &mut DedicatedConnection, stage: &mut StagingTable) -> Result<bool> {
    let moved: Vec<(String,)> = connection.rows(sql(MOVED)).await?;
    for (name,) in &moved {
        connection.change(sql("DELETE FROM folded WHERE stream = $1").text(name)).await?;
        let fold = Fold::read(connection, &mut EventCursor::of(name), name, |_| ()).await?;
        stage.add(connection, &fold.finish(name)?).await?;
    }
    stage.flush(connection).await?;
    Ok(!moved.is_empty())
}

/// Retries on deadlock: a writer may lock the two tables in the opposite order.
async fn lock(connection: &mut DedicatedConnection) -> Result<()> {
    let mut tries = 1;
    loop {
        match connection.run(LOCK_POSTGRES, "BEGIN IMMEDIATE").await {
            Err(error) if error.is_transient() && tries < MAX_LOCK_TRIES => tries += 1,
            outcome => return outcome,
        }
        connection.run("ROLLBACK TO locking", "").await?;
    }
}
