//! Executes commands. They are decided in memory with no lock, and decided again if another writer
//! changes one of their streams before the commit.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hedgerow_domain::{Command, Event, EventMessage, Job, State, Stream};
use serde_json::Value;
use uuid::Uuid;

use crate::commit::{CommitOutcome, CommitSet, JobChange, StreamChange};
use crate::database::with_retries;
use crate::history::EventRow;
use crate::projection::{LoadedStream, StreamRow};
use crate::redact::redact_json;
use crate::{EventRecord, FORMAT, Lease, Result, Store, StoreError};

const MAX_CONFLICTS: u32 = 100;

/// Commands that take effect together or not at all. Executing the same request again has no
/// effect.
#[derive(Clone, Debug)]
pub struct AppendRequest {
    commands: Vec<Command>,
    actor: String,
    key: String,
    lease: Option<Lease>,
    tried: Arc<AtomicBool>,
}

impl AppendRequest {
    pub fn new(actor: &str, commands: impl IntoIterator<Item = Command>) -> Self {
        let (commands, key) = (commands.into_iter().collect(), Uuid::new_v4().to_string());
        Self { commands, actor: actor.to_owned(), key, lease: None, tried: Arc::default() }
    }

    /// A request on behalf of a job. It is refused if another worker has taken over the lease.
    pub fn under(lease: &Lease, commands: impl IntoIterator<Item = Command>) -> Self {
        Self { lease: Some(lease.clone()), ..Self::new(&lease.holder, commands) }
    }

    /// The lease's cached copy of the job's stream, if the first command is for that stream. It is
    /// used only on the first try, because only a read shows whether the request already took
    /// effect.
    fn take_cached(&self) -> Option<(Stream, LoadedStream)> {
        if self.tried.swap(true, Ordering::Relaxed) {
            return None;
        }
        let first = self.commands.first()?.stream();
        let lease = self.lease.as_ref().filter(|lease| lease.stream == first)?;
        Some((first, lease.take_cached()?))
    }
}

/// The result of a successful [`AppendRequest`].
#[derive(Debug)]
pub struct Appended {
    /// The new state of every stream that received a command.
    pub states: BTreeMap<Stream, State>,
    /// The new events. They are in the outbox, and the caller should publish them.
    pub messages: Vec<EventMessage>,
}

/// A stream with events that are not written yet.
struct PendingAppend {
    loaded: LoadedStream,
    version_before: i64,
    job_before: Option<Job>,
    rows: Vec<EventRow>,
    messages: Vec<EventMessage>,
}

type PendingAppends = BTreeMap<Stream, PendingAppend>;

impl Store {
    pub async fn execute(&self, request: &AppendRequest) -> Result<Appended> {
        // A commit whose response was lost may have succeeded. The request's key makes the retry
        // harmless.
        with_retries(|| self.execute_once(request)).await
    }

    async fn execute_once(&self, request: &AppendRequest) -> Result<Appended> {
        for conflicts in 0..MAX_CONFLICTS {
            let mut appends = match self.decide_from_cache(request).await {
                Some(appends) => appends,
                None => self.decide(request, PendingAppends::new()).await?,
            };
            let change = change(request, &mut appends)?;
            let outcome = match change.streams.is_empty() {
                true => CommitOutcome::Committed,
                false => self.committer.commit(change).await?,
            };
            match outcome {
                CommitOutcome::Committed => return Ok(appended(request, appends)),
                CommitOutcome::LeaseLost => return Err(StoreError::LeaseLost),
                CommitOutcome::StreamMoved => tokio::time::sleep(jitter(conflicts)).await,
            }
        }
        Err(StoreError::Unavailable("too many writers at once on one stream".to_owned()))
    }

    /// Decides from the lease's cached state, to save a read. Only a commit verifies that the cache
    /// is current, so a decision that writes nothing to that stream is discarded.
    async fn decide_from_cache(&self, request: &AppendRequest) -> Option<PendingAppends> {
        let (stream, loaded) = request.take_cached()?;
        let known = PendingAppends::from([(stream.clone(), PendingAppend::of(loaded))]);
        self.decide(request, known).await.ok().filter(|appends| !appends[&stream].rows.is_empty())
    }

    async fn decide(
        &self,
        request: &AppendRequest,
        mut appends: PendingAppends,
    ) -> Result<PendingAppends> {
        let cause =
            request.lease.as_ref().map(|lease| event_reference(&lease.stream, lease.opened_by));
        let mut pending: VecDeque<_> =
            request.commands.iter().map(|command| (command.clone(), cause.clone())).collect();
        let named = request.commands.iter().map(Command::stream);
        let unread = BTreeSet::from_iter(named.filter(|stream| !appends.contains_key(stream)));
        if unread.len() > 1 {
            let loaded = self.load_all(unread, &request.key).await?.into_iter();
            appends.extend(loaded.map(|(stream, loaded)| (stream, PendingAppend::of(loaded))));
        }
        while let Some((command, cause)) = pending.pop_front() {
            let stream = command.stream();
            let append = match appends.entry(stream.clone()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert(PendingAppend::of(self.load(&stream, Some(&request.key)).await?))
                }
            };
            if append.loaded.repeat {
                continue;
            }
            let mut events = append.loaded.state.decide(command)?;
            for event in &mut events {
                let record = self.record(&stream, append, event, request, cause.clone())?;
                append.add(&stream, record, &request.key);
            }
            let consequences = append.loaded.state.apply_events(&events, append.loaded.now);
            let cause = event_reference(&stream, append.loaded.version);
            pending.extend(consequences.into_iter().map(|next| (next, Some(cause.clone()))));
        }
        Ok(appends)
    }

    /// Builds the stored form of `event`. It also redacts `event` itself, so that the state matches
    /// what is stored.
    fn record(
        &self,
        stream: &Stream,
        append: &PendingAppend,
        event: &mut Event,
        request: &AppendRequest,
        cause: Option<String>,
    ) -> Result<EventRecord> {
        let mut data = serde_json::to_value(&*event)?;
        redact_json(&mut data, &self.redactor);
        let event_type = data.as_object_mut().and_then(|fields| fields.remove("type"));
        let record = EventRecord {
            version: append.loaded.version + 1,
            event_type: event_type.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
            at: append.loaded.now,
            actor: request.actor.clone(),
            cause,
            data,
            format: FORMAT,
        };
        *event = record.event(stream)?;
        Ok(record)
    }
}

impl PendingAppend {
    fn of(loaded: LoadedStream) -> Self {
        let (version_before, job_before) = (loaded.version, loaded.state.job());
        Self { loaded, version_before, job_before, rows: Vec::new(), messages: Vec::new() }
    }

    fn add(&mut self, stream: &Stream, record: EventRecord, key: &str) {
        let key = self.rows.is_empty().then_some(key);
        let row = EventRow::following(&self.loaded.hash, stream, &record, key);
        (self.loaded.version, self.loaded.hash) = (row.version, row.hash.clone());
        self.rows.push(row);
        let EventRecord { version, event_type, data, .. } = record;
        self.messages.push(EventMessage {
            stream: stream.clone(),
            version,
            event_type,
            role: None,
            data,
        });
    }
}

/// Takes the pending rows, and sets the role on each message that opens a job.
fn change(request: &AppendRequest, appends: &mut PendingAppends) -> Result<CommitSet> {
    let mut streams = Vec::new();
    for (stream, append) in appends {
        let Some(last) = append.messages.last_mut() else { continue };
        let LoadedStream { state, version, hash, now, .. } = &append.loaded;
        let job = match state.job() {
            job if job == append.job_before => JobChange::Keep,
            None => JobChange::Drop,
            Some(Job { role, .. }) => {
                last.role = Some(role);
                let by_holder = request.lease.as_ref().is_some_and(|lease| lease.stream == *stream);
                JobChange::Open { role: role.as_str(), by_holder }
            }
        };
        let row = StreamRow::of(stream, state, *version, hash, *now)?;
        let (expected, events) = (append.version_before, std::mem::take(&mut append.rows));
        streams.push(StreamChange { expected, row, events, job });
    }
    Ok(CommitSet { lease: request.lease.clone(), streams })
}

fn appended(request: &AppendRequest, appends: PendingAppends) -> Appended {
    let mut appended = Appended { states: BTreeMap::new(), messages: Vec::new() };
    for (stream, PendingAppend { loaded, mut messages, job_before, .. }) in appends {
        if let Some(lease) = request.lease.as_ref().filter(|lease| lease.stream == stream)
            && loaded.state.job() == job_before
        {
            lease.cache(loaded.clone());
        }
        appended.messages.append(&mut messages);
        appended.states.insert(stream, loaded.state);
    }
    appended
}

fn event_reference(stream: &Stream, version: i64) -> String {
    format!("{stream}@{version}")
}

fn jitter(conflicts: u32) -> Duration {
    let random = u32::from(Uuid::new_v4().as_bytes()[0]);
    Duration::from_micros(u64::from(random * 8 * conflicts.min(25)))
}
