//! Verifies each stream's hash chain, and each blob's content against its hash.

use hedgerow_domain::{BlobId, Stream};
use serde::Serialize;

use super::connection::DedicatedConnection;
use super::cursors::{BlobCursor, EventCursor};
use crate::database::sql;
use crate::history::EventRow;
use crate::{Result, Store};

const MAX_FAULTS: usize = 100;
const NAMES_AT_ONCE: usize = 1000;

/// Streams whose row does not match their last event.
const MISMATCHED_ENDS: &str = "
    SELECT stream, version,
        (SELECT coalesce(max(version), 0) FROM events WHERE events.stream = streams.stream)
    FROM streams WHERE NOT EXISTS (
        SELECT 1 FROM events WHERE events.stream = streams.stream
            AND events.version = streams.version AND events.hash = streams.hash)
    ORDER BY stream LIMIT $1";

/// An event or blob that was altered or is missing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "fault", rename_all = "snake_case")]
pub enum IntegrityFault {
    #[error("event {version} of {stream} was altered")]
    Altered { stream: String, version: i64 },
    #[error("event {version} of {stream} is missing")]
    Missing { stream: String, version: i64 },
    #[error("blob {hash} was altered")]
    BlobAltered { hash: BlobId },
    #[error("blob {hash} is missing, which event {version} of {stream} names")]
    BlobMissing { hash: BlobId, stream: String, version: i64 },
}

/// What a verification read, and the faults that it found.
#[derive(Debug, Default, Serialize)]
pub struct VerifyReport {
    pub events: u64,
    pub streams: u64,
    pub blobs: u64,
    pub pruned_blobs: u64,
    /// The first fault of each stream, up to 100 in all.
    pub faults: Vec<IntegrityFault>,
}

/// Checks one stream's hashes, event by event.
#[derive(Default)]
pub(super) struct HashChain {
    version: i64,
    hash: String,
}

impl HashChain {
    pub(super) fn follow(&mut self, row: &EventRow) -> std::result::Result<(), IntegrityFault> {
        let altered = |version| IntegrityFault::Altered { stream: row.stream.clone(), version };
        if row.version > self.version + 1 {
            return Err(IntegrityFault::Missing {
                stream: row.stream.clone(),
                version: self.version + 1,
            });
        }
        if row.version <= self.version || row.hash != row.digest() {
            return Err(altered(row.version));
        }
        // This event's own hash is correct, so the previous event must have been rehashed.
        if row.previous_hash != self.hash {
            return Err(altered(self.version.max(1)));
        }
        self.version = row.version;
        self.hash.clone_from(&row.hash);
        Ok(())
    }
}

/// Blob references, each with the stream and version of its event.
type BlobRefs = Vec<(BlobId, String, i64)>;

impl Store {
    pub async fn verify(&self) -> Result<VerifyReport> {
        let (mut connection, mut verified) =
            (DedicatedConnection::snapshot(&self.database).await?, VerifyReport::default());
        verified.check_events(&mut connection).await?;
        verified.check_ends(&mut connection).await?;
        verified.check_blobs(&mut connection).await?;
        connection.close(Ok(verified)).await
    }
}

impl VerifyReport {
    fn note(&mut self, fault: IntegrityFault) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(fault);
        }
    }

    async fn check_events(&mut self, connection: &mut DedicatedConnection) -> Result<()> {
        let (mut events, mut named) = (EventCursor::all(), BlobRefs::new());
        while let Some(name) = events.stream(connection).await? {
            let (stream, mut chain) =
                (Stream::try_from(name.clone()).ok(), Some(HashChain::default()));
            self.streams += 1;
            while let Some(row) = events.next(connection, &name).await? {
                self.events += 1;
                if let Some(Err(fault)) = chain.as_mut().map(|chain| chain.follow(&row)) {
                    self.note(fault);
                    chain = None;
                }
                let sound = stream.as_ref().filter(|_| chain.is_some());
                if let Some(Ok(event)) = sound.map(|stream| row.event(stream)) {
                    let blobs = event.blobs().into_iter();
                    named.extend(blobs.map(|id| (id.clone(), name.clone(), row.version)));
                }
                if named.len() >= NAMES_AT_ONCE {
                    self.check_blob_refs(connection, std::mem::take(&mut named)).await?;
                }
            }
        }
        self.check_blob_refs(connection, named).await
    }

    async fn check_blob_refs(
        &mut self,
        connection: &mut DedicatedConnection,
        named: BlobRefs,
    ) -> Result<()> {
        let absent = connection.pick(
            "SELECT DISTINCT value FROM json_array_elements_text($1::JSON)
             WHERE (SELECT 1 FROM blobs WHERE hash = value) IS NULL",
            "SELECT DISTINCT value FROM json_each($1)
             WHERE (SELECT 1 FROM blobs WHERE hash = value) IS NULL",
        );
        let ids = serde_json::to_string(&named.iter().map(|(id, ..)| id).collect::<Vec<_>>())?;
        for (hash,) in connection.rows::<(String,)>(sql(absent).text(ids)).await? {
            if let Some((hash, stream, version)) = named.iter().find(|it| it.0.as_str() == hash) {
                let (hash, stream) = (hash.clone(), stream.clone());
                self.note(IntegrityFault::BlobMissing { hash, stream, version: *version });
            }
        }
        Ok(())
    }

    /// A hash chain cannot reveal that its last events were removed or rewritten, so compare its
    /// end with the projection.
    async fn check_ends(&mut self, connection: &mut DedicatedConnection) -> Result<()> {
        let query = sql(MISMATCHED_ENDS).integer(MAX_FAULTS as i64);
        for (stream, projected, last) in connection.rows::<(String, i64, i64)>(query).await? {
            let is_known = self.faults.iter().any(|fault| {
                matches!(fault, IntegrityFault::Altered { stream: known, .. }
                    | IntegrityFault::Missing { stream: known, .. } if *known == stream)
            });
            match (is_known, projected > last) {
                (true, _) => {}
                (_, true) => self.note(IntegrityFault::Missing { stream, version: last + 1 }),
                (_, false) => self.note(IntegrityFault::Altered { stream, version: projected }),
            }
        }
        Ok(())
    }

    async fn check_blobs(&mut self, connection: &mut DedicatedConnection) -> Result<()> {
        let mut blobs = BlobCursor::default();
        loop {
            let page = blobs.page(connection).await?;
            if page.is_empty() {
                return Ok(());
            }
            for blob in page {
                match blob.content {
                    None => self.pruned_blobs += 1,
                    Some(content) if BlobId::of(&content) == blob.id => self.blobs += 1,
                    Some(_) => self.note(IntegrityFault::BlobAltered { hash: blob.id }),
                }
            }
        }
    }
}
