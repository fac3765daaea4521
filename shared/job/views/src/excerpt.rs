//! The start of a blob: as much as a page has room for.

use anyhow::Result;
use hedgerow_domain::BlobId;
use hedgerow_formats::strip_control;
use hedgerow_store::Store;

use crate::diff::DiffView;

const PRUNED: &str = "This is no longer kept: it was pruned.";

pub struct BlobExcerpt {
    pub id: BlobId,
    pub raw: String,
    pub is_cut: bool,
}

impl BlobExcerpt {
    /// `None` if the log does not hold the blob.
    pub async fn find(store: &Store, id: &BlobId, most_bytes: u32) -> Result<Option<Self>> {
        Ok(store.blob_start(id, most_bytes).await?.map(|(start, length)| Self {
            id: id.clone(),
            raw: String::from_utf8_lossy(&start).into_owned(),
            is_cut: length > u64::from(most_bytes),
        }))
    }

    /// For a blob that an event names.
    pub async fn read(store: &Store, id: &BlobId, most_bytes: u32) -> Result<Self> {
        let pruned = || Self { id: id.clone(), raw: PRUNED.to_owned(), is_cut: false };
        Ok(Self::find(store, id, most_bytes).await?.unwrap_or_else(pruned))
    }

    pub fn diff(&self, most_lines: usize) -> DiffView {
        let diff = DiffView::parse(&self.raw, most_lines);
        DiffView { is_cut: diff.is_cut || self.is_cut, ..diff }
    }

    pub fn text(&self) -> String {
        strip_control(&self.raw).trim_matches('\n').to_owned()
    }
}
