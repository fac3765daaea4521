//! Owns the append-only log and what follows from it: projections, jobs, leases and the outbox.
//! It decides nothing about tasks, and is the only crate that knows SQL.

mod append;
mod blobs;
mod database;
mod error;
mod history;
mod holds;
mod jobs;
mod open;
mod outbox;
mod projection;
mod scrub;
#[cfg(test)]
mod tests;

pub use append::{Appended, Request};
pub use blobs::MAX_BLOB_BYTES;
use database::Database;
pub use error::StoreError;
use hedgerow_formats::Redactor;
pub use history::Record;
pub use jobs::{Claimed, Heartbeat, JobView, Lease, Rest, Scope};
pub use open::Location;
pub use projection::{Listed, Parked, TaskFilter};

/// The version of the stored events and projections that this program writes.
const FORMAT: i64 = 1;

type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone)]
pub struct Store {
    database: Database,
    redactor: Redactor,
}

impl Store {
    /// Knows every secret that is kept out of the log.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }
}
