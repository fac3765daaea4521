//! Executes commands. Deciding happens in memory, with no lock held; one transaction then writes
//! the events, projections, jobs and outbox, provided that no stream has moved meanwhile.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use hedgerow_domain::{Command, Event, Job, Notice, State, Stream};
use serde_json::Value;
use uuid::Uuid;

use crate::database::{Statement, patiently, sql};
use crate::projection::{self, Loaded};
use crate::scrub::scrub;
use crate::{FORMAT, Lease, Record, Result, Store, StoreError, jobs, outbox};

const MOST_CONFLICTS: u32 = 100;

/// Commands that take effect together or not at all, and only once however often they are sent.
#[derive(Clone, Debug)]
pub struct Request {
    commands: Vec<Command>,
    actor: String,
    key: String,
    lease: Option<Lease>,
}

impl Request {
    pub fn new(actor: &str, commands: impl IntoIterator<Item = Command>) -> Self {
        let (commands, key) = (commands.into_iter().collect(), Uuid::new_v4().to_string());
        Self { commands, actor: actor.to_owned(), key, lease: None }
    }

    /// On behalf of a job. It is refused if the lease has passed to someone else.
    pub fn under(lease: &Lease, commands: impl IntoIterator<Item = Command>) -> Self {
        Self { lease: Some(lease.clone()), ..Self::new(&lease.holder, commands) }
    }
}

#[derive(Debug)]
pub struct Appended {
    /// Every stream that was addressed, as it now stands.
    pub states: BTreeMap<Stream, State>,
    /// In the outbox, and ready to be published.
    pub notices: Vec<Notice>,
}

/// A stream with events that are not written yet.
struct Draft {
    loaded: Loaded,
    version_before: i64,
    job_before: Option<Job>,
    inserts: Vec<Statement>,
    notices: Vec<Notice>,
}

/// What it means when a statement of the transaction changes no row.
enum Guard {
    StreamMoved,
    LeaseLost,
}

impl Store {
    pub async fn execute(&self, request: &Request) -> Result<Appended> {
        // A commit whose answer was lost may have happened. The request's key makes that harmless.
        patiently(|| self.execute_once(request)).await
    }

    async fn execute_once(&self, request: &Request) -> Result<Appended> {
        for conflicts in 0..MOST_CONFLICTS {
            let drafts = self.decide(request).await?;
            let (statements, appended) = transaction(request, drafts)?;
            if statements.is_empty() {
                return Ok(appended);
            }
            match self.database.atomically(statements).await? {
                None => return Ok(appended),
                Some(Guard::LeaseLost) => return Err(StoreError::LeaseLost),
                Some(Guard::StreamMoved) => tokio::time::sleep(jitter(conflicts)).await,
            }
        }
        Err(StoreError::Unavailable("too many writers at once on one stream".to_owned()))
    }

    async fn decide(&self, request: &Request) -> Result<BTreeMap<Stream, Draft>> {
        let cause = request.lease.as_ref().map(|lease| cite(&lease.stream, lease.opened_by));
        let mut pending: VecDeque<_> =
            request.commands.iter().map(|command| (command.clone(), cause.clone())).collect();
        let mut drafts = BTreeMap::new();
        while let Some((command, cause)) = pending.pop_front() {
            let stream = command.stream();
            let draft = match drafts.entry(stream.clone()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert(Draft::of(self.load(&stream, Some(&request.key)).await?))
                }
            };
            if draft.loaded.repeat {
                continue;
            }
            let before = draft.loaded.state.clone();
            let decided = draft.loaded.state.execute(command, draft.loaded.now)?;
            // The state must be the fold of what is stored, which is the scrubbed events.
            draft.loaded.state = before;
            for event in &decided.events {
                let record = self.record(draft, event, request, cause.clone())?;
                draft.add(&stream, record, &request.key)?;
            }
            let cause = cite(&stream, draft.loaded.version);
            pending
                .extend(decided.consequences.into_iter().map(|next| (next, Some(cause.clone()))));
        }
        Ok(drafts)
    }

    fn record(
        &self,
        draft: &Draft,
        event: &Event,
        request: &Request,
        cause: Option<String>,
    ) -> Result<Record> {
        let mut data = serde_json::to_value(event)?;
        scrub(&mut data, &self.redactor);
        let event_type = data.as_object_mut().and_then(|fields| fields.remove("type"));
        Ok(Record {
            version: draft.loaded.version + 1,
            event_type: event_type.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
            at: draft.loaded.now,
            actor: request.actor.clone(),
            cause,
            data,
            format: FORMAT,
        })
    }
}

impl Draft {
    fn of(loaded: Loaded) -> Self {
        let (version_before, job_before) = (loaded.version, loaded.state.job());
        Self { loaded, version_before, job_before, inserts: Vec::new(), notices: Vec::new() }
    }

    fn add(&mut self, stream: &Stream, record: Record, key: &str) -> Result<()> {
        self.loaded.state.evolve(&record.event(stream)?, record.at);
        let data = record.data.to_string();
        let hash = record.hash(stream, &data, &self.loaded.hash);
        let insert = sql("INSERT INTO events (stream, version, type, format, at_ms, actor, cause,
                              command_key, data, previous_hash, hash)
                          VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)")
        .text(stream)
        .integer(record.version)
        .text(&record.event_type)
        .integer(record.format)
        .integer(record.at.as_millisecond())
        .text(&record.actor)
        .optional_text(record.cause.as_ref())
        .optional_text(self.inserts.is_empty().then_some(key))
        .text(data)
        .text(&self.loaded.hash)
        .text(&hash);
        self.inserts.push(insert);
        (self.loaded.version, self.loaded.hash) = (record.version, hash);
        let Record { version, event_type, data, .. } = record;
        self.notices.push(Notice { stream: stream.clone(), version, event_type, role: None, data });
        Ok(())
    }
}

fn transaction(
    request: &Request,
    drafts: BTreeMap<Stream, Draft>,
) -> Result<(Vec<(Guard, Statement)>, Appended)> {
    // Streams are locked first and in order, so that two transactions never wait for each other.
    let (mut locks, mut writes) = (Vec::new(), Vec::new());
    let mut appended = Appended { states: BTreeMap::new(), notices: Vec::new() };
    for (stream, mut draft) in drafts {
        let Loaded { state, version, now, .. } = &draft.loaded;
        if let Some(last) = draft.notices.last_mut() {
            locks.push(projection::save(&stream, &draft.loaded, draft.version_before)?);
            writes.append(&mut draft.inserts);
            if state.job() != draft.job_before {
                last.role = state.job().map(|job| job.role);
                let by_holder = request.lease.as_ref().is_some_and(|lease| lease.stream == stream);
                writes.push(jobs::replace(&stream, state, *version, *now, by_holder));
            }
            writes.extend(draft.notices.iter().map(|notice| outbox::add(notice, *now)));
        }
        appended.notices.append(&mut draft.notices);
        appended.states.insert(stream, draft.loaded.state);
    }
    let fence = request.lease.as_ref().filter(|_| !locks.is_empty()).map(jobs::fence);
    let unless_moved = |statement| (Guard::StreamMoved, statement);
    let statements = (locks.into_iter().map(unless_moved))
        .chain(fence.map(|statement| (Guard::LeaseLost, statement)))
        .chain(writes.into_iter().map(unless_moved));
    Ok((statements.collect(), appended))
}

fn cite(stream: &Stream, version: i64) -> String {
    format!("{stream}@{version}")
}

fn jitter(conflicts: u32) -> Duration {
    let random = u32::from(Uuid::new_v4().as_bytes()[0]);
    Duration::from_micros(u64::from(random * 8 * conflicts.min(25)))
}
