//! The hooks through which a caller budgets and records the work of any agent.

use async_trait::async_trait;
use hedgerow_model::{Message, Model, ModelError, Reply, TokenUsage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ActionVerdict, AgentProgress, NearLimit};

/// Called around each model call and action, one at a time. Agents have no limits of their own on
/// turns, tokens or blocked actions: a hook ends the run by returning [`Halt`].
#[async_trait]
pub trait AgentHooks: Send + Sync {
    /// If the run is dropped before `after_call`, this estimate is what the call cost.
    async fn before_call(&self, estimated_tokens: u64) -> Result<(), Halt>;

    /// Asked before each call, so that the model can be warned.
    fn near_limit(&self, _estimated_tokens: u64) -> Option<NearLimit> {
        None
    }

    /// Comes just before `after_call`. With that call's exchange, it is enough to go on from.
    fn on_progress(&self, _progress: AgentProgress) {}

    /// Follows every call, including failed ones.
    async fn after_call(&self, exchange: &Exchange) -> Result<(), Halt>;

    /// A tool is about to run. The description is one short line.
    fn before_tool(&self, _description: &str) {}

    /// An action has been reviewed, and has not run yet.
    async fn after_review(&self, _verdict: &ActionVerdict) -> Result<(), Halt> {
        Ok(())
    }

    /// The action reviewer's replies to this same question, if an interrupted run paid for any.
    async fn earlier_reviews(&self, _question: &str) -> Vec<Reply> {
        Vec::new()
    }

    /// Like `before_call`, for the action reviewer, whose calls cost tokens but are not turns.
    async fn before_review_call(&self, _estimated_tokens: u64) -> Result<(), Halt> {
        Ok(())
    }

    /// Each of the reviewer's exchanges is a whole conversation.
    async fn after_review_call(&self, _exchange: &Exchange) -> Result<(), Halt> {
        Ok(())
    }

    /// Like `before_call`, for an external agent. A review may start before this call ends.
    async fn before_external_call(&self, _model: &str, _estimated_tokens: u64) -> Result<(), Halt> {
        Ok(())
    }

    /// Also called, with no `before_external_call`, for a run that called no model.
    async fn after_external_call(&self, _call: &ExternalCall) -> Result<(), Halt> {
        Ok(())
    }
}

/// Returned by a hook to end the run. The hooks keep the reason themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Halt;

/// The record of an external agent's call to a model, or of a run that made none.
#[derive(Debug, Serialize)]
pub struct ExternalCall {
    pub program: &'static str,
    /// The messages that were new in this request.
    #[serde(rename = "told")]
    pub sent: Value,
    pub answer: Value,
    pub error: Option<ModelError>,
    /// The tokens to charge.
    pub usage: TokenUsage,
}

impl ExternalCall {
    /// Truncates `sent` and `answer` if they are very long.
    pub fn new(program: &'static str, sent: Value, answer: Value, usage: TokenUsage) -> Self {
        const MAX_CHARS: usize = 256_000;
        let [sent, answer] = [sent, answer].map(|value| match value.to_string() {
            text if text.len() > MAX_CHARS => hedgerow_formats::shorten(&text, MAX_CHARS).into(),
            _ => value,
        });
        Self { program, sent, answer, error: None, usage }
    }
}

/// One call by the built-in agent. A conversation's exchanges contain all that the model saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub model: String,
    /// Set when the conversation starts, or starts again after compaction. `added` is then the
    /// whole of it.
    pub system: Option<String>,
    /// The names of the agent's tools. Set with `system`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// The messages added since the previous exchange's reply.
    pub added: Vec<Message>,
    pub reply: Result<Reply, ModelError>,
    /// The tokens to charge: none for a refused call, and an estimate for an interrupted one.
    pub tokens: u64,
}

impl Exchange {
    pub(crate) fn new(
        model: &Model,
        system: Option<String>,
        added: Vec<Message>,
        reply: Result<Reply, ModelError>,
        estimate: u64,
    ) -> Self {
        let tokens = match &reply {
            Ok(reply) => reply.usage.total(),
            Err(ModelError::Outage { spent: true, .. }) => estimate,
            Err(_) => 0,
        };
        Self { model: model.name().into(), system, tools: None, added, reply, tokens }
    }
}
