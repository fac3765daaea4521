//! A cache of what audits' experiments showed, shared by all workers. It is no part of the log, so
//! it is not exported, and losing it only repeats some experiments.

use std::time::Duration;

use hedgerow_domain::{BlobId, RepoId};

use crate::blobs::MAX_BLOB_BYTES;
use crate::database::sql;
use crate::{Result, Store};

/// An entry is removed once it has not been read or written for this long.
const UNUSED_LIFETIME_MS: i64 = 45 * 24 * 60 * 60 * 1000;

impl Store {
    /// Replaces the entry. Content that is too large is not kept.
    pub async fn remember(&self, repo: &RepoId, key: &BlobId, content: &[u8]) -> Result<()> {
        if content.len() > MAX_BLOB_BYTES {
            return Ok(());
        }
        let expire = sql("DELETE FROM experiments WHERE used_ms < (SELECT now_ms FROM clock) - $1");
        self.database.change(expire.integer(UNUSED_LIFETIME_MS)).await?;
        let insert = sql("INSERT INTO experiments (repo, hash, at_ms, used_ms, content)
                          VALUES ($1, $2, (SELECT now_ms FROM clock), (SELECT now_ms FROM clock), $3)
                          ON CONFLICT (repo, hash) DO UPDATE SET at_ms = excluded.at_ms,
                              used_ms = excluded.used_ms, content = excluded.content");
        let content = self.redactor.for_storage(content).into_owned();
        self.database.change(insert.text(repo).text(key).bytes(content)).await?;
        Ok(())
    }

    /// The entry's content, and how long ago it was written.
    pub async fn recall(&self, repo: &RepoId, key: &BlobId) -> Result<Option<(Vec<u8>, Duration)>> {
        let query = sql("SELECT content, (SELECT now_ms FROM clock) - at_ms FROM experiments
                         WHERE repo = $1 AND hash = $2");
        let row: Option<(Vec<u8>, i64)> = self.database.row(query.text(repo).text(key)).await?;
        let Some((content, age_ms)) = row else { return Ok(None) };
        let touch = sql("UPDATE experiments SET used_ms = (SELECT now_ms FROM clock)
                         WHERE repo = $1 AND hash = $2");
        self.database.change(touch.text(repo).text(key)).await?;
        Ok(Some((content, Duration::from_millis(age_ms.try_into().unwrap_or_default()))))
    }
}
