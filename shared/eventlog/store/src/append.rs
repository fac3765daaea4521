//! Executes commands. Deciding happens in memory, with no lock held, and is done again if a stream
//! has moved by the time of the commit.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hedgerow_domain::{Command, Event, EventMessage, Job, State, Stream};
use serde_json::Value;
use uuid::Uuid;

use crate::commit::{CommitOutcome, CommitSet, JobChange, StreamChange};
use crate::database::patiently;
use crate::history::EventRow;
use crate::projection::{LoadedStream, StreamRow};
use crate::scrub::scrub;
use crate::{EventRecord, FORMAT, Lease, Result, Store, StoreError};

const MOST_CONFLICTS: u32 = 100;

/// Commands that take effect together or not at all, and only once however often they are sent.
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

    /// On behalf of a job. It is refused if the lease has passed to someone else.
    pub fn under(lease: &Lease, commands: impl IntoIterator<Item = Command>) -> Self {
        Self { lease: Some(lease.clone()), ..Self::new(&lease.holder, commands) }
    }

    /// The job's own stream as its holder last saw it, if that is where the request begins.
    /// For the first try alone: only a read shows whether the request has already taken effect.
    fn recall(&self) -> Option<(Stream, LoadedStream)> {
        if self.tried.swap(true, Ordering::Relaxed) {
            return None;
        }
        let first = self.commands.first()?.stream();
        let lease = self.lease.as_ref().filter(|lease| lease.stream == first)?;
        Some((first, lease.recall()?))
    }
}

#[derive(Debug)]
pub struct Appended {
    /// Every stream that was addressed, as it now stands.
    pub states: BTreeMap<Stream, State>,
    /// In the outbox, and ready to be published.
    pub messages: Vec<EventMessage>,
}

/// A stream with events that are not written yet.
struct PendingAppend {
    loaded: LoadedStream,
    version_before: i64,
    job_before: Option<Job>,
    rows: Vec<EventRow>,
    notices: Vec<EventMessage>,
}

type PendingAppends = BTreeMap<Stream, PendingAppend>;

impl Store {
    pub async fn execute(&self, request: &AppendRequest) -> Result<Appended> {
        // A commit whose answer was lost may have happened. The request's key makes that harmless.
        patiently(|| self.execute_once(request)).await
    }

    async fn execute_once(&self, request: &AppendRequest) -> Result<Appended> {
        for conflicts in 0..MOST_CONFLICTS {
            let mut drafts = match self.decide_from_memory(request).await {
                Some(drafts) => drafts,
                None => self.decide(request, PendingAppends::new()).await?,
            };
            let change = change(request, &mut drafts)?;
            let outcome = match change.streams.is_empty() {
                true => CommitOutcome::Committed,
                false => self.committer.commit(change).await?,
            };
            match outcome {
                CommitOutcome::Committed => return Ok(appended(request, drafts)),
                CommitOutcome::LeaseLost => return Err(StoreError::LeaseLost),
                CommitOutcome::StreamMoved => tokio::time::sleep(jitter(conflicts)).await,
            }
        }
        Err(StoreError::Unavailable("too many writers at once on one stream".to_owned()))
    }

    /// Saves a read. Only a commit shows that the memory was true, so a decision that writes
    /// nothing to the stream doesn't count.
    async fn decide_from_memory(&self, request: &AppendRequest) -> Option<PendingAppends> {
        let (stream, loaded) = request.recall()?;
        let known = PendingAppends::from([(stream.clone(), PendingAppend::of(loaded))]);
        self.decide(request, known).await.ok().filter(|drafts| !drafts[&stream].rows.is_empty())
    }

    async fn decide(
        &self,
        request: &AppendRequest,
        mut drafts: PendingAppends,
    ) -> Result<PendingAppends> {
        let cause = request.lease.as_ref().map(|lease| cite(&lease.stream, lease.opened_by));
        let mut pending: VecDeque<_> =
            request.commands.iter().map(|command| (command.clone(), cause.clone())).collect();
        while let Some((command, cause)) = pending.pop_front() {
            let stream = command.stream();
            let draft = match drafts.entry(stream.clone()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert(PendingAppend::of(self.load(&stream, Some(&request.key)).await?))
                }
            };
            if draft.loaded.repeat {
                continue;
            }
            let mut events = draft.loaded.state.decide(command)?;
            for event in &mut events {
                let record = self.record(&stream, draft, event, request, cause.clone())?;
                draft.add(&stream, record, &request.key);
            }
            let consequences = draft.loaded.state.apply_events(&events, draft.loaded.now);
            let cause = cite(&stream, draft.loaded.version);
            pending.extend(consequences.into_iter().map(|next| (next, Some(cause.clone()))));
        }
        Ok(drafts)
    }

    /// Scrubs the event too, as the state must be the fold of what is stored.
    fn record(
        &self,
        stream: &Stream,
        draft: &PendingAppend,
        event: &mut Event,
        request: &AppendRequest,
        cause: Option<String>,
    ) -> Result<EventRecord> {
        let mut data = serde_json::to_value(&*event)?;
        scrub(&mut data, &self.redactor);
        let event_type = data.as_object_mut().and_then(|fields| fields.remove("type"));
        let record = EventRecord {
            version: draft.loaded.version + 1,
            event_type: event_type.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
            at: draft.loaded.now,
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
        Self { loaded, version_before, job_before, rows: Vec::new(), notices: Vec::new() }
    }

    fn add(&mut self, stream: &Stream, record: EventRecord, key: &str) {
        let key = self.rows.is_empty().then_some(key);
        let row = EventRow::following(&self.loaded.hash, stream, &record, key);
        (self.loaded.version, self.loaded.hash) = (row.version, row.hash.clone());
        self.rows.push(row);
        let EventRecord { version, event_type, data, .. } = record;
        self.notices.push(EventMessage {
            stream: stream.clone(),
            version,
            event_type,
            role: None,
            data,
        });
    }
}

/// Takes the drafts' rows, and addresses the notices that open a job.
fn change(request: &AppendRequest, drafts: &mut PendingAppends) -> Result<CommitSet> {
    let mut streams = Vec::new();
    for (stream, draft) in drafts {
        let Some(last) = draft.notices.last_mut() else { continue };
        let LoadedStream { state, version, hash, now, .. } = &draft.loaded;
        let job = match state.job() {
            job if job == draft.job_before => JobChange::Keep,
            None => JobChange::Drop,
            Some(Job { role, .. }) => {
                last.role = Some(role);
                let by_holder = request.lease.as_ref().is_some_and(|lease| lease.stream == *stream);
                JobChange::Open { role: role.as_str(), by_holder }
            }
        };
        let row = StreamRow::of(stream, state, *version, hash, *now)?;
        let (expected, events) = (draft.version_before, std::mem::take(&mut draft.rows));
        streams.push(StreamChange { expected, row, events, job });
    }
    Ok(CommitSet { lease: request.lease.clone(), streams })
}

fn appended(request: &AppendRequest, drafts: PendingAppends) -> Appended {
    let mut appended = Appended { states: BTreeMap::new(), messages: Vec::new() };
    for (stream, PendingAppend { loaded, mut notices, job_before, .. }) in drafts {
        if let Some(lease) = request.lease.as_ref().filter(|lease| lease.stream == stream)
            && loaded.state.job() == job_before
        {
            lease.remember(loaded.clone());
        }
        appended.messages.append(&mut notices);
        appended.states.insert(stream, loaded.state);
    }
    appended
}

fn cite(stream: &Stream, version: i64) -> String {
    format!("{stream}@{version}")
}

fn jitter(conflicts: u32) -> Duration {
    let random = u32::from(Uuid::new_v4().as_bytes()[0]);
    Duration::from_micros(u64::from(random * 8 * conflicts.min(25)))
}
