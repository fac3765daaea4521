//! Blobs: transcripts, patches and command output, addressed by their hash.

use hedgerow_domain::BlobId;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::database::sql;
use crate::{Result, Store, StoreError};

pub(crate) const MAX_BLOB_BYTES: usize = 32 << 20;

/// Stands in for a text that was pruned.
const PRUNED: &str = "[This was pruned from the log.]";

/// The content, or `None` if the blob was pruned. Pruning empties a blob but keeps its row.
pub(crate) fn unless_pruned(id: &BlobId, content: Vec<u8>) -> Option<Vec<u8>> {
    (!content.is_empty() || *id == BlobId::of(b"")).then_some(content)
}

impl Store {
    /// The id that `put_blob` would return for this content.
    pub fn blob_id(&self, content: impl AsRef<[u8]>) -> BlobId {
        BlobId::of(&self.redactor.for_storage(content.as_ref()))
    }

    pub async fn put_blob(&self, content: impl AsRef<[u8]>) -> Result<BlobId> {
        let content = content.as_ref();
        if content.len() > MAX_BLOB_BYTES {
            return Err(StoreError::BlobTooLarge(content.len()));
        }
        let content = self.redactor.for_storage(content).into_owned();
        let id = BlobId::of(&content);
        // Updating the time stops it from being pruned before an event refers to it.
        let insert = sql("INSERT INTO blobs (hash, at_ms, content)
                          VALUES ($1, (SELECT now_ms FROM clock), $2)
                          ON CONFLICT (hash) DO UPDATE SET at_ms = excluded.at_ms, content = CASE
                              WHEN length(blobs.content) = 0 THEN excluded.content
                              ELSE blobs.content END");
        self.database.change(insert.text(&id).bytes(content)).await?;
        Ok(id)
    }

    pub async fn put_json(&self, value: &(impl Serialize + Sync)) -> Result<BlobId> {
        self.put_blob(serde_json::to_vec(value)?).await
    }

    pub async fn blob(&self, id: &BlobId) -> Result<Vec<u8>> {
        self.blob_unless_pruned(id).await?.ok_or_else(|| StoreError::PrunedBlob(id.clone()))
    }

    pub async fn blob_unless_pruned(&self, id: &BlobId) -> Result<Option<Vec<u8>>> {
        let query = sql("SELECT content FROM blobs WHERE hash = $1").text(id);
        let row: Option<(Vec<u8>,)> = self.database.row(query).await?;
        let (content,) = row.ok_or_else(|| StoreError::NoSuchBlob(id.clone()))?;
        Ok(unless_pruned(id, content))
    }

    /// A blob's first bytes and its full length. `None` if it was pruned or does not exist.
    pub async fn blob_start(&self, id: &BlobId, bytes: u32) -> Result<Option<(Vec<u8>, u64)>> {
        let query =
            sql("SELECT substr(content, 1, CAST($2 AS INTEGER)), CAST(length(content) AS BIGINT)
                         FROM blobs WHERE hash = $1");
        let row: Option<(Option<Vec<u8>>, i64)> =
            self.database.row(query.text(id).integer(i64::from(bytes))).await?;
        let kept = row.filter(|(_, length)| *length > 0 || *id == BlobId::of(b""));
        Ok(kept.map(|(start, length)| (start.unwrap_or_default(), length.unsigned_abs())))
    }

    /// The blobs whose id starts with `prefix`. It returns at most two, which is enough to detect
    /// ambiguity.
    pub async fn blobs_starting(&self, prefix: &str) -> Result<Vec<BlobId>> {
        let query =
            sql("SELECT hash FROM blobs WHERE hash >= $1 ORDER BY hash LIMIT 2").text(prefix);
        let hashes = self.database.rows::<(String,)>(query).await?.into_iter();
        Ok(hashes
            .filter(|(hash,)| hash.starts_with(prefix))
            .map(|(hash,)| BlobId::new(hash))
            .collect())
    }

    /// A blob as text, or a one-line notice if it was pruned.
    pub async fn text(&self, id: &BlobId) -> Result<String> {
        let content = self.blob_unless_pruned(id).await?;
        Ok(content.map_or(PRUNED.to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub async fn json<T: DeserializeOwned>(&self, id: &BlobId) -> Result<T> {
        Ok(serde_json::from_slice(&self.blob(id).await?)?)
    }
}
