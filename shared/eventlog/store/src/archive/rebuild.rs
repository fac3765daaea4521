//! Recreates the derived tables. The long part, folding every event, holds no lock. Writers then
//! wait while the streams that moved meanwhile are folded again and the result is put in place.

use serde::Serialize;

use super::fold::Fold;
use super::reading::EventCursor;
use super::session::DedicatedConnection;
use super::stage::StagingTable;
use crate::database::sql;
use crate::{Result, Store};

const MOST_LOCK_TRIES: u32 = 20;
const MOST_NAMED: usize = 20;

/// Readers go on. The server frees the tables if this process freezes.
const LOCK_POSTGRES: &str = "SAVEPOINT locking; LOCK TABLE streams, jobs IN EXCLUSIVE MODE;
    SET LOCAL idle_in_transaction_session_timeout = '10s'";

/// Every append writes its stream's row, so only a stream whose row differs can have moved.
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

#[derive(Debug, Default, Serialize)]
pub struct RebuildReport {
    pub events: u64,
    pub streams: u64,
    /// Rows that were missing, wrong or stray.
    pub mended_streams: u64,
    pub mended_jobs: u64,
    /// The first few streams whose row told of later events than the log has.
    pub ahead: Vec<String>,
    /// Why each of the first few streams that this program cannot read was left as it was.
    pub unreadable: Vec<String>,
}

impl Store {
    pub async fn rebuild(&self) -> Result<RebuildReport> {
        let mut session = DedicatedConnection::open(&self.database).await?;
        let (stage, mut rebuilt) = fold_all(&mut session).await?;
        let outcome = replace(&mut session, stage, &mut rebuilt).await;
        session.close(outcome.map(|()| rebuilt)).await
    }
}

pub(super) async fn fold_all(
    session: &mut DedicatedConnection,
) -> Result<(StagingTable, RebuildReport)> {
    session.run("BEGIN ISOLATION LEVEL READ COMMITTED", "BEGIN").await?;
    let (mut stage, mut rebuilt) = (StagingTable::create(session).await?, RebuildReport::default());
    let mut events = EventCursor::all();
    while let Some(name) = events.stream(session).await? {
        let fold = Fold::read(session, &mut events, &name, |_| ()).await?;
        (rebuilt.events, rebuilt.streams) = (rebuilt.events + fold.events, rebuilt.streams + 1);
        if let Some(fault) = fold.fault.as_ref().filter(|_| rebuilt.unreadable.len() < MOST_NAMED) {
            rebuilt.unreadable.push(format!("{name}: {fault}"));
        }
        stage.add(session, &fold.finish(&name)?).await?;
    }
    stage.flush(session).await?;
    session.run("ANALYZE folded", "COMMIT").await?;
    Ok((stage, rebuilt))
}

pub(super) async fn replace(
    session: &mut DedicatedConnection,
    mut stage: StagingTable,
    rebuilt: &mut RebuildReport,
) -> Result<()> {
    // The first round does the most, and nobody waits for it.
    catch_up(session, &mut stage).await?;
    lock(session).await?;
    while catch_up(session, &mut stage).await? {}

    let ahead = session.rows::<(String,)>(sql(AHEAD).integer(MOST_NAMED as i64)).await?;
    rebuilt.ahead = ahead.into_iter().map(|(stream,)| stream).collect();
    let (streams, jobs) = stage.install(session).await?;
    rebuilt.mended_streams = streams + session.change(sql(DROP_STRAY_STREAMS)).await?;
    rebuilt.mended_jobs = jobs + session.change(sql(DROP_STRAY_JOBS)).await?;
    session.commit().await
}

/// Whether any stream had moved.
async fn catch_up(session: &mut DedicatedConnection, stage: &mut StagingTable) -> Result<bool> {
    let moved: Vec<(String,)> = session.rows(sql(MOVED)).await?;
    for (name,) in &moved {
        session.change(sql("DELETE FROM folded WHERE stream = $1").text(name)).await?;
        let fold = Fold::read(session, &mut EventCursor::of(name), name, |_| ()).await?;
        stage.add(session, &fold.finish(name)?).await?;
    }
    stage.flush(session).await?;
    Ok(!moved.is_empty())
}

/// A writer may take the two tables in the other order, and the server then refuses one of us.
async fn lock(session: &mut DedicatedConnection) -> Result<()> {
    let mut tries = 1;
    loop {
        match session.run(LOCK_POSTGRES, "BEGIN IMMEDIATE").await {
            Err(error) if error.is_transient() && tries < MOST_LOCK_TRIES => tries += 1,
            outcome => return outcome,
        }
        session.run("ROLLBACK TO locking", "").await?;
    }
}
