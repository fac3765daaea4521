//! A program's view of whoever runs it.

use std::path::PathBuf;

use async_trait::async_trait;
use hedgerow_formats::shorten;
use hedgerow_model::{ModelError, TokenUsage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Of each side of a call, in the record.
const MAX_RECORDED_CHARS: usize = 256_000;

/// Is asked one thing at a time. Any error stops the program at once.
#[async_trait]
pub trait ExternalAgentHooks: Send {
    type Stop: From<EngineError> + Send;

    async fn before_call(&mut self, model: &str, estimate: u64) -> Result<(), Self::Stop>;

    /// Follows every call, failed ones too. With no `before_call`, it is a run that called no model.
    async fn after_call(&mut self, call: &ExternalCall) -> Result<(), Self::Stop>;

    async fn vet(&mut self, tool_use: ToolUse) -> Result<ToolDecision, Self::Stop>;
}

/// What is kept of one call to a model, or of a run that made none.
#[derive(Debug, Serialize)]
pub struct ExternalCall {
    pub program: &'static str,
    /// What the model had not been told before.
    pub told: Value,
    pub answer: Value,
    pub error: Option<ModelError>,
    /// To charge.
    pub usage: TokenUsage,
}

impl ExternalCall {
    pub(crate) fn new(
        program: &'static str,
        told: Value,
        answer: Value,
        usage: TokenUsage,
    ) -> Self {
        Self { program, told: bounded(told), answer: bounded(answer), error: None, usage }
    }
}

fn bounded(value: Value) -> Value {
    let text = value.to_string();
    if text.len() > MAX_RECORDED_CHARS { shorten(&text, MAX_RECORDED_CHARS).into() } else { value }
}

/// An action that has not run yet.
#[derive(Debug, Deserialize)]
pub struct ToolUse {
    #[serde(rename = "tool_name")]
    pub tool: String,
    #[serde(rename = "tool_input")]
    pub arguments: Value,
    /// Where the program's shell is.
    #[serde(rename = "cwd")]
    pub folder: PathBuf,
}

pub struct ToolDecision {
    pub approved: bool,
    /// For the model to hear.
    pub feedback: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// Nothing will work until the operator installs the program, or names another.
    #[error("{0}")]
    Missing(String),
    /// The program ran, and did not do its work.
    #[error("{0}")]
    Failed(String),
    /// A fault of this machine.
    #[error("{0}")]
    Io(String),
    #[error(transparent)]
    Model(#[from] ModelError),
}
