//! The append-only event log and what derives from it: projections, jobs, leases and the outbox, on
//! PostgreSQL or SQLite.
//!
//! This is the only crate that contains SQL. It must not decide anything about a task: it executes
//! commands through the state machines of `hedgerow-domain`, and stores the events.

mod append;
pub mod archive;
mod blobs;
mod claim;
mod commit;
mod database;
mod error;
mod forge_quotas;
mod forge_replies;
mod history;
mod jobs;
mod lease;
mod locks;
mod memory;
mod open;
mod outbox;
mod polls;
mod postgres_grants;
mod postgres_tls;
mod postgres_url;
mod projection;
pub mod queries;
mod rate_limits;
mod redact;
mod scan;
mod scratch;
mod sharing;
mod task_lookups;
#[cfg(test)]
mod tests;
mod workers;

pub use append::{AppendRequest, Appended};
use blobs::MAX_BLOB_BYTES;
pub use claim::{Claimant, JobClaim};
use commit::Committer;
use database::Database;
pub use error::StoreError;
pub use forge_quotas::ForgeQuota;
pub use forge_replies::ForgeReply;
use hedgerow_formats::Redactor;
pub use history::EventRecord;
pub use jobs::{DelayReason, JobScope, JobView};
pub use lease::{Heartbeat, Lease};
pub use open::StoreLocation;
pub use polls::{FingerprintedRepo, PollState};
pub use projection::{ListedTask, TaskFilter, UnreadableTask};
pub use scratch::ScratchSchema;
pub use task_lookups::TaskLookup;
pub use workers::{CHECK_IN_INTERVAL, WorkerView};

/// The version of the stored events and projections that this program writes.
const FORMAT: i64 = 1;

type Result<T> = std::result::Result<T, StoreError>;

/// A handle to the log. Clones share one connection pool.
#[derive(Clone)]
pub struct Store {
    database: Database,
    committer: Committer,
    redactor: Redactor,
}

impl Store {
    /// The redactor that keeps secrets out of the log.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }
}
