//! Validates one stream of an export, and compares its events with those in this log.

use std::collections::HashSet;

use hedgerow_domain::Stream;
use jiff::Timestamp;
use serde_json::Value;

use crate::Result;
use crate::archive::connection::DedicatedConnection;
use crate::archive::cursors::EventCursor;
use crate::archive::fold::Fold;
use crate::archive::verify::HashChain;
use crate::history::{EventRow, timestamp};

/// Fields with file names, which the log stores unchanged and which may contain control characters.
const VERBATIM: [&str; 4] = ["path", "file", "files", "repo"];

pub(super) struct ImportedStream {
    pub name: String,
    pub fold: Fold,
    pub has_new_events: bool,
    pub is_left_out: bool,
    chain: HashChain,
    keys: HashSet<String>,
    ours: EventCursor,
}

pub(super) enum ImportMatch {
    Known,
    New,
    Diverges(String),
}

impl ImportedStream {
    pub(super) fn of(name: &str) -> std::result::Result<Self, String> {
        match Stream::try_from(name.to_owned()) {
            Ok(stream) if !matches!(stream, Stream::Import(_)) && stream.to_string() == name => {}
            _ => return Err(format!("`{name}` is not a stream that can be imported")),
        }
        Ok(Self {
            name: name.to_owned(),
            fold: Fold::new(name),
            has_new_events: false,
            is_left_out: false,
            chain: HashChain::default(),
            keys: HashSet::new(),
            ours: EventCursor::of(name),
        })
    }

    /// Validates and applies the next event. The error says why the event is invalid.
    pub(super) fn take(&mut self, row: &EventRow) -> std::result::Result<(), String> {
        self.chain.follow(row).map_err(|fault| fault.to_string())?;
        self.fold.add(row);
        if let Some(fault) = &self.fold.fault {
            return Err(fault.to_string().trim_end_matches('.').to_owned());
        }
        let is_its_own = match &self.fold.stream {
            Stream::Task(id) => self.fold.state.as_task().is_some_and(|task| task.id == *id),
            _ => true,
        };
        let texts = [Some(&row.actor), row.cause.as_ref(), row.command_key.as_ref()];
        let flaw = if !is_its_own {
            "does not create that task"
        } else if Timestamp::from_millisecond(row.at_ms).is_err() {
            "has an impossible time"
        } else if row.command_key.as_ref().is_some_and(|key| !self.keys.insert(key.clone())) {
            "repeats an earlier event's key"
        } else if texts.into_iter().flatten().chain([&row.stream]).any(|text| has_controls(text))
            || serde_json::from_str(&row.data).is_ok_and(|data| json_has_controls(&data))
        {
            "contains control characters"
        } else {
            return Ok(());
        };
        Err(format!("event {} of {} {flaw}", row.version, row.stream))
    }

    pub(super) async fn compare(
        &mut self,
        connection: &mut DedicatedConnection,
        row: &EventRow,
    ) -> Result<ImportMatch> {
        let ours = match self.ours.next(connection, &self.name).await? {
            None => return Ok(ImportMatch::New),
            Some(ours) if ours.hash == row.hash => return Ok(ImportMatch::Known),
            Some(ours) => ours,
        };
        let tell = |row: &EventRow| {
            format!("`{}` by {} at {}", row.event_type, row.actor, timestamp(row.at_ms))
        };
        let (subject, advice) = match self.fold.state.as_task() {
            Some(task) => (format!("the task {}", task.name()), ""),
            None => (self.name.clone(), ", or export its tasks one at a time"),
        };
        Ok(ImportMatch::Diverges(format!(
            "{subject} has another history here: its event {} is {}, but the export's is {}. \
             Import into an empty log{advice}",
            row.version,
            tell(&ours),
            tell(row)
        )))
    }
}

fn has_controls(text: &str) -> bool {
    text.chars().any(|letter| letter.is_control() && !matches!(letter, '\n' | '\t'))
}

/// Whether any string contains a control character. Appending removes them, and the code that
/// prints events relies on that.
fn json_has_controls(value: &Value) -> bool {
    match value {
        Value::String(text) => has_controls(text),
        Value::Array(items) => items.iter().any(json_has_controls),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, field)| !VERBATIM.contains(&key.as_str()) && json_has_controls(field)),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
