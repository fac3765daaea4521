//! Reads events and blobs in order, in constant memory.

use std::collections::VecDeque;

use hedgerow_domain::BlobId;

use super::connection::DedicatedConnection;
use crate::Result;
use crate::database::sql;
use crate::history::EventRow;

const EVENTS_AT_ONCE: i64 = 2000;
const BLOB_BYTES_AT_ONCE: i64 = 4 << 20;

macro_rules! events_where {
    ($condition:literal) => {
        concat!(
            "SELECT stream, version, type, format, at_ms, actor, cause, command_key, data,
                 previous_hash, hash
             FROM events WHERE ",
            $condition,
            " ORDER BY stream, version LIMIT $3"
        )
    };
}

type Text = String;
type Columns = (Text, i64, Text, i64, i64, Text, Option<Text>, Option<Text>, Text, Text, Text);

pub(super) struct EventCursor {
    query: &'static str,
    /// Where the next page begins, if there may be one.
    after: Option<(String, i64)>,
    page: VecDeque<EventRow>,
}

impl EventCursor {
    pub(super) fn all() -> Self {
        Self::new(events_where!("(stream, version) > ($1, $2)"), "")
    }

    pub(super) fn of(stream: &str) -> Self {
        Self::new(events_where!("stream = $1 AND version > $2"), stream)
    }

    fn new(query: &'static str, stream: &str) -> Self {
        Self { query, after: Some((stream.to_owned(), i64::MIN)), page: VecDeque::new() }
    }

    /// The stream of the next event.
    pub(super) async fn stream(
        &mut self,
        connection: &mut DedicatedConnection,
    ) -> Result<Option<String>> {
        self.fill(connection).await?;
        Ok(self.page.front().map(|row| row.stream.clone()))
    }

    /// `None` at the end of `stream`.
    pub(super) async fn next(
        &mut self,
        connection: &mut DedicatedConnection,
        stream: &str,
    ) -> Result<Option<EventRow>> {
        self.fill(connection).await?;
        Ok(self.page.pop_front_if(|row| row.stream == stream))
    }

    async fn fill(&mut self, connection: &mut DedicatedConnection) -> Result<()> {
        let Some((stream, version)) = self.after.take_if(|_| self.page.is_empty()) else {
            return Ok(());
        };
        let query = sql(self.query).text(stream).integer(version).integer(EVENTS_AT_ONCE);
        self.page.extend(connection.rows(query).await?.into_iter().map(event_row));
        let last = self.page.get(EVENTS_AT_ONCE as usize - 1);
        self.after = last.map(|row| (row.stream.clone(), row.version));
        Ok(())
    }
}

fn event_row(row: Columns) -> EventRow {
    EventRow {
        stream: row.0,
        version: row.1,
        event_type: row.2,
        format: row.3,
        at_ms: row.4,
        actor: row.5,
        cause: row.6,
        command_key: row.7,
        data: row.8,
        previous_hash: row.9,
        hash: row.10,
    }
}

pub(super) struct BlobRow {
    pub id: BlobId,
    pub at_ms: i64,
    /// `None` if it was pruned.
    pub content: Option<Vec<u8>>,
}

impl BlobRow {
    fn new((hash, at_ms, content): (String, i64, Vec<u8>)) -> Self {
        let id = BlobId::new(hash);
        Self { content: crate::blobs::unless_pruned(&id, content), id, at_ms }
    }

    pub(super) async fn read(
        connection: &mut DedicatedConnection,
        id: &BlobId,
    ) -> Result<Option<Self>> {
        let query = sql("SELECT hash, at_ms, content FROM blobs WHERE hash = $1").text(id);
        Ok(connection.rows(query).await?.pop().map(Self::new))
    }
}

#[derive(Default)]
pub(super) struct BlobCursor {
    after: String,
    sizes: VecDeque<(String, i64)>,
}

impl BlobCursor {
    /// The next few megabytes of blobs. Empty at the end.
    pub(super) async fn page(
        &mut self,
        connection: &mut DedicatedConnection,
    ) -> Result<Vec<BlobRow>> {
        if self.sizes.is_empty() {
            let sizes = sql("SELECT hash, CAST(length(content) AS BIGINT) FROM blobs
                             WHERE hash > $1 ORDER BY hash LIMIT 1000");
            self.sizes = connection.rows(sizes.text(&self.after)).await?.into();
        }
        let page = sql("SELECT hash, at_ms, content FROM blobs
                        WHERE hash > $1 AND hash <= $2 ORDER BY hash")
        .text(&self.after);
        let mut bytes = 0;
        while let Some((hash, size)) = self.sizes.pop_front_if(|_| bytes < BLOB_BYTES_AT_ONCE) {
            (self.after, bytes) = (hash, bytes + size);
        }
        Ok(connection.rows(page.text(&self.after)).await?.into_iter().map(BlobRow::new).collect())
    }
}

/// The patches that a checkpoint or a recorded turn refers to. Any other blob that one refers to is
/// also named by an event.
pub(super) fn patches_within(content: &[u8]) -> Vec<BlobId> {
    #[derive(serde::Deserialize)]
    struct Holder {
        patch: Option<BlobId>,
        scene: Option<Box<Holder>>,
    }
    let holder = content.starts_with(b"{").then(|| serde_json::from_slice(content).ok());
    let Some(Holder { patch, scene }) = holder.flatten() else { return Vec::new() };
    patch.into_iter().chain(scene.and_then(|scene| scene.patch)).collect()
}
