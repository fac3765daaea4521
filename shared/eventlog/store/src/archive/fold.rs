//! Replays one stream's events to produce the same derived rows that appending them wrote.

use hedgerow_domain::{Event, Job, RepoId, Role, State, Stream};
use serde::Serialize;

use super::connection::DedicatedConnection;
use super::cursors::EventCursor;
use crate::history::{EventRow, timestamp};
use crate::projection::StreamRow;
use crate::{FORMAT, Result, StoreError};

/// The state of one stream while its events are replayed.
pub(super) struct Fold {
    pub stream: Stream,
    pub state: State,
    /// The version, hash and time of the last event.
    pub version: i64,
    pub hash: String,
    pub changed_ms: i64,
    pub events: u64,
    /// The error from the first event that could not be read. No later event is applied.
    pub fault: Option<StoreError>,
    created_ms: Option<i64>,
    job: Option<Job>,
    /// The version and time of the event that opened the job.
    opened: (i64, i64),
}

/// A stream's row, and its job if `role` is set.
#[derive(Serialize)]
pub(super) struct Folded {
    #[serde(flatten)]
    row: StreamRow,
    role: Option<Role>,
    opened_by: i64,
    opened_ms: i64,
    /// 1 if this version cannot read the stream. Its existing rows are then left unchanged.
    parked: i64,
}

impl Fold {
    /// A stream of an unknown kind is treated as unreadable, as one with a newer format is.
    pub(super) fn new(name: &str) -> Self {
        let (stream, fault) = match Stream::try_from(name.to_owned()) {
            Ok(stream) => (stream, None),
            Err(_) => (Stream::Fleet, Some(StoreError::NewerFormat { format: FORMAT + 1 })),
        };
        Self {
            state: State::initial(&stream),
            stream,
            version: 0,
            hash: String::new(),
            changed_ms: 0,
            events: 0,
            fault,
            created_ms: None,
            job: None,
            opened: (0, 0),
        }
    }

    /// Replays the stream `name`, which must be next in `events`.
    pub(super) async fn read(
        connection: &mut DedicatedConnection,
        events: &mut EventCursor,
        name: &str,
        mut visit: impl FnMut(&Event),
    ) -> Result<Self> {
        let mut fold = Self::new(name);
        while let Some(row) = events.next(connection, name).await? {
            fold.add(&row).iter().for_each(&mut visit);
        }
        Ok(fold)
    }

    /// Applies one event. Returns `None` for an unreadable event, and for every event after it.
    pub(super) fn add(&mut self, row: &EventRow) -> Option<Event> {
        if row.command_key.is_some() {
            self.end_request();
        }
        (self.version, self.changed_ms, self.events) = (row.version, row.at_ms, self.events + 1);
        self.hash.clone_from(&row.hash);
        self.created_ms.get_or_insert(row.at_ms);
        if self.fault.is_some() {
            return None;
        }
        let event = row.event(&self.stream).map_err(|error| self.fault = Some(error)).ok()?;
        self.state.evolve(&event, timestamp(row.at_ms));
        Some(event)
    }

    /// Records which event opened the current job: the last event of its request. Only a request's
    /// first event has a key, so a key marks the end of the previous request.
    fn end_request(&mut self) {
        if self.state.job() != self.job {
            (self.job, self.opened) = (self.state.job(), (self.version, self.changed_ms));
        }
    }

    pub(super) fn is_unfinished(&self) -> bool {
        self.state.job().is_some() || self.state.as_task().is_some_and(|task| !task.is_over())
    }

    pub(super) fn finish(mut self, name: &str) -> Result<Folded> {
        self.end_request();
        let at = timestamp(self.changed_ms);
        let mut row = StreamRow::of(&self.stream, &self.state, self.version, &self.hash, at)?;
        row.created_ms = self.created_ms.unwrap_or(row.created_ms);
        if let Some(fault) = &self.fault {
            // With an empty state, a reader replays the events and gets the same error.
            row.state.clear();
            if let StoreError::NewerFormat { format } = fault {
                row.format = *format;
            }
            if row.stream != name {
                (row.stream, row.kind) = (name.to_owned(), "unknown");
            }
            row.name.get_or_insert_with(|| name.trim_start_matches("task:").to_owned());
            row.repo.get_or_insert_with(|| RepoId::new(""));
        }
        let role = self.job.filter(|_| self.fault.is_none()).map(|job| job.role);
        let ((opened_by, opened_ms), parked) = (self.opened, i64::from(self.fault.is_some()));
        Ok(Folded { row, role, opened_by, opened_ms, parked })
    }
}
