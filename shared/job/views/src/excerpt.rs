//! Reads the start of a blob, so that a page's size is bounded.

use anyhow::Result;
use hedgerow_domain::BlobId;
use hedgerow_formats::strip_control;
use hedgerow_store::Store;

use crate::diff::DiffView;

const PRUNED: &str = "This content was pruned.";

/// The first bytes of a blob, as text.
pub struct BlobExcerpt {
    pub id: BlobId,
    pub raw: String,
    pub is_truncated: bool,
}

impl BlobExcerpt {
    /// `None` if the blob is missing or was pruned.
    pub async fn find(store: &Store, id: &BlobId, max_bytes: u32) -> Result<Option<Self>> {
        Ok(store.blob_start(id, max_bytes).await?.map(|(start, length)| Self {
            id: id.clone(),
            raw: String::from_utf8_lossy(&start).into_owned(),
            is_truncated: length > u64::from(max_bytes),
        }))
    }

    /// Like `find`, but the text of a missing blob says that it was pruned.
    pub async fn read(store: &Store, id: &BlobId, max_bytes: u32) -> Result<Self> {
        let pruned = || Self { id: id.clone(), raw: PRUNED.to_owned(), is_truncated: false };
        Ok(Self::find(store, id, max_bytes).await?.unwrap_or_else(pruned))
    }

    pub fn diff(&self, max_lines: usize) -> DiffView {
        let diff = DiffView::parse(&self.raw, max_lines);
        DiffView { is_truncated: diff.is_truncated || self.is_truncated, ..diff }
    }

    pub fn text(&self) -> String {
        strip_control(&self.raw).trim_matches('\n').to_owned()
    }
}
