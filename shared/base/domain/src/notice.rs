//! The message that carries an event between workers.

use serde::{Deserialize, Serialize};

use crate::{Role, Stream};

/// It may arrive twice, late or out of order, so a worker acts on the stream's state, not on this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventMessage {
    pub stream: Stream,
    pub version: i64,
    #[serde(rename = "type")]
    pub event_type: String,
    /// The role that has a job to do because of it.
    pub role: Option<Role>,
    pub data: serde_json::Value,
}

impl EventMessage {
    /// Says again that the job which event `version` opened is there to be claimed.
    pub fn job_due(stream: Stream, version: i64, role: Role) -> Self {
        let data = serde_json::Value::Object(serde_json::Map::new());
        Self { stream, version, event_type: "job_due".to_owned(), role: Some(role), data }
    }
}
