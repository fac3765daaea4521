//! Adds an export's events and blobs in one transaction, and pauses the jobs that they open.

mod stream;

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::BufRead;

use hedgerow_domain::{RepoId, Stream};
use serde::Serialize;
use uuid::Uuid;

use self::stream::{ImportMatch, ImportedStream};
use super::ArchiveError;
use super::connection::DedicatedConnection;
use super::cursors::{BlobRow, EventCursor};
use super::fold::Fold;
use super::format::{ExportLine, ExportReader};
use super::staging::{Batch, StagingTable};
use crate::database::sql;
use crate::history::{EventRow, timestamp};
use crate::jobs::halted;
use crate::{EventRecord, FORMAT, Store};

type Result<T> = std::result::Result<T, ArchiveError>;

const APPEND_POSTGRES: &str =
    "INSERT INTO events SELECT * FROM json_populate_recordset(NULL::events, $1::JSON)";
const APPEND_SQLITE: &str = "
    INSERT INTO events (stream, version, type, format, at_ms, actor, cause, command_key, data,
        previous_hash, hash)
    SELECT value ->> 'stream', value ->> 'version', value ->> 'type', value ->> 'format',
        value ->> 'at_ms', value ->> 'actor', value ->> 'cause', value ->> 'command_key',
        value ->> 'data', value ->> 'previous_hash', value ->> 'hash'
    FROM json_each($1)";
/// Restores a blob that was pruned here, but never replaces content with a pruned blob.
const ADD_BLOB: &str = "
    INSERT INTO blobs (hash, at_ms, content) VALUES ($1, $2, $3)
    ON CONFLICT (hash) DO UPDATE SET content = excluded.content
    WHERE length(blobs.content) < length(excluded.content)";

/// What an import added, skipped and paused.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct ImportReport {
    /// Events that were new to this log.
    pub events: u64,
    pub blobs: u64,
    /// Events that were here already.
    pub known_events: u64,
    /// Organisations, repositories and tasks on which no work starts until a person releases them.
    pub held: Vec<Stream>,
    /// `day:` and `fleet` streams that were skipped in favour of this log's own.
    pub left_out: Vec<Stream>,
}

struct Importer<'a> {
    connection: &'a mut DedicatedConnection,
    actor: &'a str,
    stage: StagingTable,
    appending: Batch,
    /// Whether this log has unpaused jobs. If so, another fleet's pause is not imported.
    is_live: bool,
    held_repos: BTreeSet<RepoId>,
    imported: ImportReport,
}

impl Store {
    /// Imports everything or nothing. The pauses are recorded under `actor`.
    pub async fn import(&self, input: impl BufRead, actor: &str) -> Result<ImportReport> {
        let reader = ExportReader::begin(input)?;
        let mut connection = DedicatedConnection::open(&self.database).await?;
        let outcome =
            async { Importer::begin(&mut connection, actor).await?.read(reader).await }.await;
        connection.close(outcome).await
    }
}

impl<'a> Importer<'a> {
    async fn begin(connection: &'a mut DedicatedConnection, actor: &'a str) -> Result<Self> {
        // The lock serialises imports, so that the second sees what the first added.
        let begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5min';
                     SELECT pg_advisory_xact_lock(hashtext('hedgerow import'))";
        connection.run(begin, "BEGIN IMMEDIATE").await?;
        let live = sql(concat!("SELECT stream FROM jobs WHERE NOT ", halted!(), " LIMIT 1"));
        let is_live = !connection.rows::<(String,)>(live).await?.is_empty();
        let stage = StagingTable::create(connection).await?;
        let (appending, held_repos, imported) = Default::default();
        Ok(Self { connection, actor, stage, appending, is_live, held_repos, imported })
    }

    async fn read(mut self, mut reader: ExportReader<impl BufRead>) -> Result<ImportReport> {
        let (mut line, mut counted) = (reader.next()?, (0, 0));
        // Detects a stream that appears twice. Keeping only a hash costs eight bytes per stream.
        let (mut seen, hasher) = (HashSet::new(), RandomState::new());
        loop {
            line = match line {
                ExportLine::Event(first) => {
                    let mut row = first.into_row();
                    if !seen.insert(hasher.hash_one(&row.stream)) {
                        return Err(reader.refusal("a stream's events are not consecutive"));
                    }
                    let incoming = ImportedStream::of(&row.stream);
                    let mut incoming = incoming.map_err(|cause| reader.refusal(cause))?;
                    let after = loop {
                        counted.0 += 1;
                        self.event(&mut incoming, row, &reader).await?;
                        match reader.next()? {
                            ExportLine::Event(next) if next.stream == incoming.name => {
                                row = next.into_row();
                            }
                            other => break other,
                        }
                    };
                    self.settle(incoming).await?;
                    after
                }
                ExportLine::Blob(blob) => {
                    counted.1 += 1;
                    self.blob(blob.into_row().map_err(|cause| reader.refusal(cause))?).await?;
                    reader.next()?
                }
                ExportLine::End { events, blobs } if (events, blobs) == counted => break,
                ExportLine::End { .. } => {
                    return Err(reader.refusal("the totals on this line do not match the file"));
                }
                ExportLine::HedgerowExport { .. } => {
                    return Err(reader.refusal("a second export begins"));
                }
            };
        }
        self.flush().await?;
        self.stage.install(self.connection).await?;
        self.connection.commit().await?;
        Ok(self.imported)
    }

    async fn event(
        &mut self,
        incoming: &mut ImportedStream,
        row: EventRow,
        reader: &ExportReader<impl BufRead>,
    ) -> Result<()> {
        incoming.take(&row).map_err(|cause| reader.refusal(cause))?;
        if incoming.is_left_out {
            return Ok(());
        }
        let stream = incoming.fold.stream.clone();
        match (incoming.compare(self.connection, &row).await?, &stream) {
            (ImportMatch::Known, _) => self.imported.known_events += 1,
            (ImportMatch::New, Stream::Fleet) if self.is_live => incoming.is_left_out = true,
            (ImportMatch::New, _) => {
                (incoming.has_new_events, self.imported.events) = (true, self.imported.events + 1);
                self.append(&row).await?;
            }
            (ImportMatch::Diverges(_), Stream::Day(_) | Stream::Fleet) => {
                incoming.is_left_out = true
            }
            (ImportMatch::Diverges(cause), _) => return Err(reader.refusal(cause)),
        }
        self.imported.left_out.extend(incoming.is_left_out.then_some(stream));
        Ok(())
    }

    async fn append(&mut self, row: &EventRow) -> Result<()> {
        if self.appending.push(row)? { self.flush().await } else { Ok(()) }
    }

    async fn flush(&mut self) -> Result<()> {
        let append = self.connection.pick(APPEND_POSTGRES, APPEND_SQLITE);
        Ok(self.appending.write(self.connection, append).await?)
    }

    async fn blob(&mut self, BlobRow { id, at_ms, content }: BlobRow) -> Result<()> {
        let add = sql(ADD_BLOB).text(id).integer(at_ms).bytes(content.unwrap_or_default());
        self.imported.blobs += self.connection.change(add).await?;
        Ok(())
    }

    /// Pauses and stages a stream that gained events. A repository's stream can gain events only if
    /// nobody has worked on it here since, so the whole repository is paused. A task that arrives
    /// without its repository's stream is paused alone, and so is an organisation's listing.
    async fn settle(&mut self, incoming: ImportedStream) -> Result<()> {
        let ImportedStream { fold, name, has_new_events: true, .. } = incoming else {
            return Ok(());
        };
        match (&fold.stream, fold.state.repo()) {
            (_, Some(repo)) if self.held_repos.contains(repo) => {}
            (Stream::Repo(repo) | Stream::Audit(repo), _) => {
                self.held_repos.insert(repo.clone());
                self.hold(Stream::Repo(repo.clone())).await?;
            }
            (other, _) if fold.is_unfinished() => self.hold(other.clone()).await?,
            _ => {}
        }
        Ok(self.stage.add(self.connection, &fold.finish(&name)?).await?)
    }

    /// The pause is recorded on a separate stream, so that a later, longer export can still extend
    /// the paused one.
    async fn hold(&mut self, held: Stream) -> Result<()> {
        let stream = Stream::Import(Box::new(held.clone()));
        let name = stream.to_string();
        let mut fold =
            Fold::read(self.connection, &mut EventCursor::of(&name), &name, |_| ()).await?;
        self.imported.held.push(held);
        if fold.state.halts_work() {
            return Ok(());
        }
        let now: Vec<(i64,)> = self.connection.rows(sql("SELECT now_ms FROM clock")).await?;
        let at = timestamp(now.first().map_or(0, |(now,)| *now));
        let record = EventRecord {
            version: fold.version + 1,
            event_type: "paused".to_owned(),
            at,
            actor: self.actor.to_owned(),
            cause: None,
            data: serde_json::json!({}),
            format: FORMAT,
        };
        let key = Uuid::new_v4().to_string();
        let row = EventRow::following(&fold.hash, &stream, &record, Some(&key));
        fold.add(&row);
        self.append(&row).await?;
        Ok(self.stage.add(self.connection, &fold.finish(&name)?).await?)
    }
}
