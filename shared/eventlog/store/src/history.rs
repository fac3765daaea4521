//! Reads a stream's stored events, and replays them into a state.

use hedgerow_domain::{Event, State, Stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::database::sql;
use crate::{FORMAT, Result, Store, StoreError};

/// One stored event with its metadata. [`Self::event`] decodes its `data`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EventRecord {
    pub version: i64,
    #[serde(rename = "type")]
    pub event_type: String,
    pub at: Timestamp,
    pub actor: String,
    /// The event that led to this one, as `STREAM@VERSION`.
    pub cause: Option<String>,
    pub data: Value,
    #[serde(skip)]
    pub(crate) format: i64,
}

impl EventRecord {
    pub fn event(&self, stream: &Stream) -> Result<Event> {
        decode(stream, self.version, self.format, &self.event_type, self.data.clone())
    }

    #[cfg(test)]
    pub(crate) fn hash(&self, stream: &Stream, data: &str, previous: &str) -> String {
        let row = EventRow::following(previous, stream, self, None);
        EventRow { data: data.to_owned(), ..row }.digest()
    }
}

fn decode(
    stream: &Stream,
    version: i64,
    format: i64,
    event_type: &str,
    mut data: Value,
) -> Result<Event> {
    if format > FORMAT {
        return Err(StoreError::NewerFormat { format });
    }
    if let Some(fields) = data.as_object_mut() {
        fields.insert("type".to_owned(), event_type.into());
    }
    Event::from_json(stream, data).map_err(|error| StoreError::Unreadable {
        stream: stream.clone(),
        version,
        cause: error.to_string(),
    })
}

/// A row of the table `events`. Its fields and their order are also the export format.
#[derive(Serialize, Deserialize)]
pub(crate) struct EventRow<Data = String> {
    pub stream: String,
    pub version: i64,
    #[serde(rename = "type")]
    pub event_type: String,
    pub format: i64,
    pub at_ms: i64,
    pub actor: String,
    pub cause: Option<String>,
    pub command_key: Option<String>,
    pub data: Data,
    pub previous_hash: String,
    pub hash: String,
}

impl<Data> EventRow<Data> {
    pub(crate) fn with_data<New>(self, data: New) -> EventRow<New> {
        EventRow {
            stream: self.stream,
            version: self.version,
            event_type: self.event_type,
            format: self.format,
            at_ms: self.at_ms,
            actor: self.actor,
            cause: self.cause,
            command_key: self.command_key,
            data,
            previous_hash: self.previous_hash,
            hash: self.hash,
        }
    }
}

impl EventRow {
    pub(crate) fn following(
        previous_hash: &str,
        stream: &Stream,
        record: &EventRecord,
        command_key: Option<&str>,
    ) -> Self {
        let row = Self {
            stream: stream.to_string(),
            version: record.version,
            event_type: record.event_type.clone(),
            format: record.format,
            at_ms: record.at.as_millisecond(),
            actor: record.actor.clone(),
            cause: record.cause.clone(),
            command_key: command_key.map(str::to_owned),
            data: record.data.to_string(),
            previous_hash: previous_hash.to_owned(),
            hash: String::new(),
        };
        Self { hash: row.digest(), ..row }
    }

    /// The event's hash. Through `previous_hash`, it also covers every earlier event of the stream.
    pub(crate) fn digest(&self) -> String {
        let Self { stream, version, event_type, format, at_ms, actor, cause, data, .. } = self;
        let columns =
            (&self.previous_hash, stream, version, event_type, format, at_ms, actor, cause, data);
        hex::encode(Sha256::digest(serde_json::to_vec(&columns).unwrap_or_default()))
    }

    pub(crate) fn event(&self, stream: &Stream) -> Result<Event> {
        let data = serde_json::from_str(&self.data).unwrap_or_default();
        decode(stream, self.version, self.format, &self.event_type, data)
    }
}

pub(crate) fn timestamp(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or_default()
}

type Columns = (String, i64, String, i64, String, Option<String>, String, i64);

pub(crate) fn record(
    (stream, version, event_type, at, actor, cause, data, format): Columns,
) -> (String, EventRecord) {
    let data = serde_json::from_str(&data).unwrap_or(Value::String(data));
    (stream, EventRecord { version, event_type, at: timestamp(at), actor, cause, data, format })
}

impl Store {
    pub async fn history(&self, stream: &Stream) -> Result<Vec<EventRecord>> {
        self.history_after(stream, 0).await
    }

    pub async fn history_after(&self, stream: &Stream, version: i64) -> Result<Vec<EventRecord>> {
        let query = sql("SELECT stream, version, type, at_ms, actor, cause, data, format
                         FROM events WHERE stream = $1 AND version > $2 ORDER BY version");
        let rows = self.database.rows(query.text(stream).integer(version)).await?;
        Ok(rows.into_iter().map(|columns| record(columns).1).collect())
    }

    /// The state after event `version`, from the events alone.
    pub async fn replay(&self, stream: &Stream, version: i64) -> Result<State> {
        let mut state = State::initial(stream);
        for record in
            self.history(stream).await?.iter().take_while(|record| record.version <= version)
        {
            state.evolve(&record.event(stream)?, record.at);
        }
        Ok(state)
    }
}
