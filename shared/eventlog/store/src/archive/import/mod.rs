//! Adds an export's events and blobs in one transaction, and holds back the work that they call for.

mod arrival;

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::BufRead;

use hedgerow_domain::{RepoId, Stream};
use serde::Serialize;
use uuid::Uuid;

use self::arrival::{ImportMatch, ImportedStream};
use super::ArchiveError;
use super::fold::Fold;
use super::lines::{ExportLine, ExportReader};
use super::reading::{BlobRow, EventCursor};
use super::session::DedicatedConnection;
use super::stage::{Batch, StagingTable};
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
/// Brings back what was pruned here, but prunes nothing.
const ADD_BLOB: &str = "
    INSERT INTO blobs (hash, at_ms, content) VALUES ($1, $2, $3)
    ON CONFLICT (hash) DO UPDATE SET content = excluded.content
    WHERE length(blobs.content) < length(excluded.content)";

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct ImportReport {
    /// Those that were new.
    pub events: u64,
    pub blobs: u64,
    /// Events that were here already.
    pub known_events: u64,
    /// Repositories and tasks on which no work starts until a person releases them.
    pub held: Vec<Stream>,
    /// A day's spending, or the pause for everything, of which this log has its own account.
    pub left_out: Vec<Stream>,
}

struct Importer<'a> {
    session: &'a mut DedicatedConnection,
    actor: &'a str,
    stage: StagingTable,
    appending: Batch,
    /// Whether this log has work under way, which another fleet's pause must not stop.
    is_live: bool,
    held_repos: BTreeSet<RepoId>,
    imported: ImportReport,
}

impl Store {
    /// All of it or nothing. `actor` is who the holds are recorded under.
    pub async fn import(&self, input: impl BufRead, actor: &str) -> Result<ImportReport> {
        let reader = ExportReader::begin(input)?;
        let mut session = DedicatedConnection::open(&self.database).await?;
        let outcome =
            async { Importer::begin(&mut session, actor).await?.read(reader).await }.await;
        session.close(outcome).await
    }
}

impl<'a> Importer<'a> {
    async fn begin(session: &'a mut DedicatedConnection, actor: &'a str) -> Result<Self> {
        // The second of two imports at once then finds what the first has brought.
        let begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5min';
                     SELECT pg_advisory_xact_lock(hashtext('hedgerow import'))";
        session.run(begin, "BEGIN IMMEDIATE").await?;
        let live = sql(concat!("SELECT stream FROM jobs WHERE NOT ", halted!(), " LIMIT 1"));
        let is_live = !session.rows::<(String,)>(live).await?.is_empty();
        let stage = StagingTable::create(session).await?;
        let (appending, held_repos, imported) = Default::default();
        Ok(Self { session, actor, stage, appending, is_live, held_repos, imported })
    }

    async fn read(mut self, mut reader: ExportReader<impl BufRead>) -> Result<ImportReport> {
        let (mut line, mut counted) = (reader.next()?, (0, 0));
        // Eight bytes a stream, to notice one that comes twice.
        let (mut seen, hasher) = (HashSet::new(), RandomState::new());
        loop {
            line = match line {
                ExportLine::Event(first) => {
                    let mut row = first.into_row();
                    if !seen.insert(hasher.hash_one(&row.stream)) {
                        return Err(reader.refusal("a stream's events are not all in one place"));
                    }
                    let arrival = ImportedStream::of(&row.stream);
                    let mut arrival = arrival.map_err(|cause| reader.refusal(cause))?;
                    let after = loop {
                        counted.0 += 1;
                        self.event(&mut arrival, row, &reader).await?;
                        match reader.next()? {
                            ExportLine::Event(next) if next.stream == arrival.name => {
                                row = next.into_row();
                            }
                            other => break other,
                        }
                    };
                    self.settle(arrival).await?;
                    after
                }
                ExportLine::Blob(blob) => {
                    counted.1 += 1;
                    self.blob(blob.into_row().map_err(|cause| reader.refusal(cause))?).await?;
                    reader.next()?
                }
                ExportLine::End { events, blobs } if (events, blobs) == counted => break,
                ExportLine::End { .. } => {
                    return Err(reader.refusal("its totals are not the file's"));
                }
                ExportLine::HedgerowExport { .. } => {
                    return Err(reader.refusal("a second export begins"));
                }
            };
        }
        self.flush().await?;
        self.stage.install(self.session).await?;
        self.session.commit().await?;
        Ok(self.imported)
    }

    async fn event(
        &mut self,
        arrival: &mut ImportedStream,
        row: EventRow,
        reader: &ExportReader<impl BufRead>,
    ) -> Result<()> {
        arrival.take(&row).map_err(|cause| reader.refusal(cause))?;
        if arrival.is_left_out {
            return Ok(());
        }
        let stream = arrival.fold.stream.clone();
        match (arrival.compare(self.session, &row).await?, &stream) {
            (ImportMatch::Known, _) => self.imported.known_events += 1,
            (ImportMatch::New, Stream::Fleet) if self.is_live => arrival.is_left_out = true,
            (ImportMatch::New, _) => {
                (arrival.has_grown, self.imported.events) = (true, self.imported.events + 1);
                self.append(&row).await?;
            }
            (ImportMatch::Diverges(_), Stream::Day(_) | Stream::Fleet) => {
                arrival.is_left_out = true
            }
            (ImportMatch::Diverges(cause), _) => return Err(reader.refusal(cause)),
        }
        self.imported.left_out.extend(arrival.is_left_out.then_some(stream));
        Ok(())
    }

    async fn append(&mut self, row: &EventRow) -> Result<()> {
        if self.appending.push(row)? { self.flush().await } else { Ok(()) }
    }

    async fn flush(&mut self) -> Result<()> {
        let append = self.session.pick(APPEND_POSTGRES, APPEND_SQLITE);
        Ok(self.appending.write(self.session, append).await?)
    }

    async fn blob(&mut self, BlobRow { id, at_ms, content }: BlobRow) -> Result<()> {
        let add = sql(ADD_BLOB).text(id).integer(at_ms).bytes(content.unwrap_or_default());
        self.imported.blobs += self.session.change(add).await?;
        Ok(())
    }

    /// A repository's own history can only arrive where nobody has worked on it since, so it is held
    /// whole. A task that comes without that history is held alone.
    async fn settle(&mut self, arrival: ImportedStream) -> Result<()> {
        let ImportedStream { fold, name, has_grown: true, .. } = arrival else { return Ok(()) };
        match (&fold.stream, fold.state.repo()) {
            (_, Some(repo)) if self.held_repos.contains(repo) => {}
            (Stream::Repo(repo) | Stream::Audit(repo), _) => {
                self.held_repos.insert(repo.clone());
                self.hold(Stream::Repo(repo.clone())).await?;
            }
            (task, _) if fold.is_unfinished() => self.hold(task.clone()).await?,
            _ => {}
        }
        Ok(self.stage.add(self.session, &fold.finish(&name)?).await?)
    }

    /// The hold has a stream of its own, so that a longer export still extends the held one.
    async fn hold(&mut self, held: Stream) -> Result<()> {
        let stream = Stream::Import(Box::new(held.clone()));
        let name = stream.to_string();
        let mut fold = Fold::read(self.session, &mut EventCursor::of(&name), &name, |_| ()).await?;
        self.imported.held.push(held);
        if fold.state.halts_work() {
            return Ok(());
        }
        let now: Vec<(i64,)> = self.session.rows(sql("SELECT now_ms FROM clock")).await?;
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
        Ok(self.stage.add(self.session, &fold.finish(&name)?).await?)
    }
}
