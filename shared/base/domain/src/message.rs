//! The message that carries an event between workers.

use serde::{Deserialize, Serialize};

use crate::{Role, Stream};

/// An event as it is published on the bus. It may arrive twice, late or out of order, so a worker
/// acts on the stream's state and treats the message only as a hint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventMessage {
    pub stream: Stream,
    pub version: i64,
    #[serde(rename = "type")]
    pub event_type: String,
    /// The role for which this event opened a job, if any.
    pub role: Option<Role>,
    pub data: serde_json::Value,
}

impl EventMessage {
    /// A reminder that the job opened by event `version` is still unclaimed.
    pub fn job_due(stream: Stream, version: i64, role: Role) -> Self {
        let data = serde_json::Value::Object(serde_json::Map::new());
        Self { stream, version, event_type: "job_due".to_owned(), role: Some(role), data }
    }
}
