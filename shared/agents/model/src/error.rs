//! Why a call failed, sorted by what the caller should do about it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A failed call to a model. Each variant has a message for the user, which never contains a key.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelError {
    /// The same request may work later.
    #[error("{message}")]
    Outage {
        message: String,
        retry_after: Option<Duration>,
        /// The model may have started on the request, so tokens may have been spent.
        spent: bool,
    },
    /// Nothing will work until a person changes a key, an address or an account.
    #[error("{0}")]
    Denied(String),
    /// Nothing will work until a person changes the setting that the message names.
    #[error("{0}")]
    Misconfigured(String),
    /// The conversation is too long for the model.
    #[error("{0}")]
    Overflow(String),
    /// The server refuses this request, and would again.
    #[error("{0}")]
    Rejected(String),
}

impl ModelError {
    /// Whether the conversation is not at fault, so that its job waits and loses no turn.
    pub fn makes_job_wait(&self) -> bool {
        matches!(self, Self::Outage { .. } | Self::Denied(_) | Self::Misconfigured(_))
    }
}
