//! The log as a whole: rebuilding what follows from it, verifying it, carrying it to another
//! database, and pruning its blobs. Each reads the events a page at a time.

mod export;
mod fold;
mod import;
mod lines;
mod prune;
mod reading;
mod rebuild;
mod session;
mod stage;
#[cfg(test)]
mod tests;
mod verify;

use std::collections::BTreeSet;

pub use export::ExportReport;
use hedgerow_domain::Stream;
pub use import::ImportReport;
pub use prune::PruneReport;
pub use rebuild::RebuildReport;
pub use verify::{IntegrityFault, VerifyReport};

use crate::database::sql;
use crate::{Store, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Lines are counted from 1.
    #[error("line {line}: {cause}")]
    Refused { line: u64, cause: String },
}

impl Store {
    /// The tasks and repositories that an import brought, and that no person has released yet.
    pub async fn held_imports(&self) -> Result<BTreeSet<Stream>, StoreError> {
        let query = sql("SELECT stream FROM streams WHERE halts_work = 1 AND kind = 'import'");
        let held = |(name,): (String,)| match Stream::try_from(name) {
            Ok(Stream::Import(held)) => Some(*held),
            _ => None,
        };
        Ok(self.database.rows(query).await?.into_iter().filter_map(held).collect())
    }
}
