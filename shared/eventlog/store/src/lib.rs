//! Owns the append-only log and what follows from it: projections, jobs, leases and the outbox.
//! It decides nothing about tasks, and is the only crate that knows SQL.

mod append;
pub mod archive;
mod blobs;
pub mod board;
mod claim;
mod commit;
mod database;
mod error;
mod history;
mod holds;
mod jobs;
mod lease;
mod open;
mod outbox;
mod postgres_tls;
mod postgres_url;
mod projection;
mod scratch;
mod scrub;
#[cfg(test)]
mod tests;
mod workers;

pub use append::{AppendRequest, Appended};
use blobs::MAX_BLOB_BYTES;
pub use claim::{Claimant, JobClaim};
use commit::Committer;
use database::Database;
pub use error::StoreError;
use hedgerow_formats::Redactor;
pub use history::EventRecord;
pub use jobs::{DelayReason, JobScope, JobView};
pub use lease::{Heartbeat, Lease};
pub use open::StoreLocation;
pub use projection::{ListedTask, TaskFilter, UnreadableTask};
pub use scratch::ScratchSchema;
pub use workers::{CHECK_IN_INTERVAL, WorkerView};

/// The version of the stored events and projections that this program writes.
const FORMAT: i64 = 1;

type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone)]
pub struct Store {
    database: Database,
    committer: Committer,
    redactor: Redactor,
}

impl Store {
    /// Knows every secret that is kept out of the log.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }
}
