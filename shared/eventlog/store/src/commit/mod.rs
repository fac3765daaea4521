//! Writes events, projections, jobs and the outbox atomically, provided that no stream has changed
//! since it was read and the lease is still valid.

mod postgres;
mod sqlite;

use sqlx::SqlitePool;

use crate::database::Database;
use crate::history::EventRow;
use crate::projection::StreamRow;
use crate::{Lease, Result};

/// Everything that one request writes.
pub(crate) struct CommitSet {
    pub lease: Option<Lease>,
    pub streams: Vec<StreamChange>,
}

pub(crate) struct StreamChange {
    /// The stream's version when the commands were decided.
    pub expected: i64,
    pub row: StreamRow,
    pub events: Vec<EventRow>,
    pub job: JobChange,
}

#[derive(Clone, Copy)]
pub(crate) enum JobChange {
    Keep,
    Drop,
    /// Opens a job. If it replaces a running job, it must wait until that job's worker has stopped,
    /// unless that worker itself made this change (`by_holder`).
    Open {
        role: &'static str,
        by_holder: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum CommitOutcome {
    Committed,
    StreamMoved,
    LeaseLost,
}

#[derive(Clone)]
pub(crate) enum Committer {
    Postgres(postgres::Batcher),
    Sqlite(SqlitePool),
}

impl Committer {
    pub(crate) fn new(database: &Database) -> Self {
        match database {
            Database::Postgres(pool) => Self::Postgres(postgres::Batcher::start(pool.clone())),
            Database::Sqlite(pool) => Self::Sqlite(pool.clone()),
        }
    }

    pub(crate) async fn commit(&self, change: CommitSet) -> Result<CommitOutcome> {
        match self {
            Self::Postgres(batcher) => batcher.commit(change).await,
            Self::Sqlite(pool) => sqlite::commit(pool, change).await,
        }
    }
}

impl JobChange {
    fn opened_for(self) -> Option<&'static str> {
        match self {
            Self::Open { role, .. } => Some(role),
            Self::Keep | Self::Drop => None,
        }
    }
}

impl StreamChange {
    /// Each event, with the role for which it opens a job.
    fn outgoing(&self) -> impl Iterator<Item = (&EventRow, Option<&'static str>)> {
        let role =
            |event: &EventRow| self.job.opened_for().filter(|_| event.version == self.row.version);
        self.events.iter().map(move |event| (event, role(event)))
    }
}
