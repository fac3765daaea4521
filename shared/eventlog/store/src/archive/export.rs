//! Exports one task or the whole log, from a consistent snapshot.

use std::collections::BTreeSet;
use std::io::Write;

use hedgerow_domain::{BlobId, Stream, TaskId};
use serde::Serialize;

use super::ArchiveError;
use super::connection::DedicatedConnection;
use super::cursors::{BlobCursor, BlobRow, EventCursor, patches_within};
use super::format::{BlobLine, EventLine, ExportLine, ExportWriter};
use crate::history::EventRow;
use crate::{Store, StoreError};

type Result<T> = std::result::Result<T, ArchiveError>;

/// How much an export wrote.
#[derive(Debug, Default, Serialize)]
pub struct ExportReport {
    pub events: u64,
    pub blobs: u64,
}

struct Export<W> {
    connection: DedicatedConnection,
    writer: ExportWriter<W>,
    written: ExportReport,
}

impl Store {
    pub async fn export(&self, task: Option<&TaskId>, output: impl Write) -> Result<ExportReport> {
        let connection = DedicatedConnection::snapshot(&self.database).await?;
        let mut export = Export {
            connection,
            writer: ExportWriter::begin(output)?,
            written: ExportReport::default(),
        };
        match task {
            Some(id) => export.task(&Stream::Task(id.clone())).await?,
            None => export.everything().await?,
        }
        let ExportReport { events, blobs } = export.written;
        export.writer.write(&ExportLine::End { events, blobs })?;
        export.connection.close(Ok(export.written)).await
    }
}

impl<W: Write> Export<W> {
    async fn everything(&mut self) -> Result<()> {
        let mut events = EventCursor::all();
        while let Some(name) = events.stream(&mut self.connection).await? {
            // Skip `import:` streams: their pauses apply only to this log.
            let is_own = matches!(Stream::try_from(name.clone()), Ok(Stream::Import(_)));
            while let Some(row) = events.next(&mut self.connection, &name).await? {
                if !is_own {
                    self.event(row)?;
                }
            }
        }
        let mut blobs = BlobCursor::default();
        loop {
            let page = blobs.page(&mut self.connection).await?;
            if page.is_empty() {
                return Ok(());
            }
            page.into_iter().try_for_each(|blob| self.blob(blob))?;
        }
    }

    async fn task(&mut self, stream: &Stream) -> Result<()> {
        let name = stream.to_string();
        let (mut events, mut named) = (EventCursor::of(&name), Vec::<BlobId>::new());
        while let Some(row) = events.next(&mut self.connection, &name).await? {
            named.extend(row.event(stream)?.blobs().into_iter().cloned());
            self.event(row)?;
        }
        let mut seen = BTreeSet::new();
        while let Some(id) = named.pop() {
            if seen.insert(id.clone())
                && let Some(blob) = BlobRow::read(&mut self.connection, &id).await?
            {
                named.extend(blob.content.as_deref().map(patches_within).unwrap_or_default());
                self.blob(blob)?;
            }
        }
        Ok(())
    }

    fn event(&mut self, row: EventRow) -> Result<()> {
        // Report damage now, rather than when the export is needed.
        let altered = format!("event {} of {} was altered", row.version, row.stream);
        let line = (row.hash == row.digest()).then(|| EventLine::of(row).ok()).flatten();
        let line = line.ok_or_else(|| damaged(&altered))?;
        self.written.events += 1;
        Ok(self.writer.write(&ExportLine::Event(line))?)
    }

    fn blob(&mut self, blob: BlobRow) -> Result<()> {
        if blob.content.as_ref().is_some_and(|content| BlobId::of(content) != blob.id) {
            return Err(damaged(&format!("blob {} was altered", blob.id)).into());
        }
        self.written.blobs += 1;
        Ok(self.writer.write(&ExportLine::Blob(BlobLine::of(blob)))?)
    }
}

fn damaged(what: &str) -> StoreError {
    StoreError::Failed(format!("{what}; `hedgerow verify` checks the rest"))
}
