//! Operations on the whole log: rebuild, verify, export, import and prune. Each reads the events
//! one page at a time.

mod connection;
mod cursors;
mod export;
mod fold;
mod format;
mod import;
mod prune;
mod rebuild;
mod staging;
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

/// Why an export or an import failed.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file to import is invalid at this line, counted from 1.
    #[error("line {line}: {cause}")]
    Refused { line: u64, cause: String },
}

impl Store {
    /// The imported tasks and repositories that are still paused because nobody has released them.
    pub async fn held_imports(&self) -> Result<BTreeSet<Stream>, StoreError> {
        let query = sql("SELECT stream FROM streams WHERE halts_work = 1 AND kind = 'import'");
        let held = |(name,): (String,)| match Stream::try_from(name) {
            Ok(Stream::Import(held)) => Some(*held),
            _ => None,
        };
        Ok(self.database.rows(query).await?.into_iter().filter_map(held).collect())
    }
}
