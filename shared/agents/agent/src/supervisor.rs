//! The agent's view of whoever runs it.

use async_trait::async_trait;
use hedgerow_model::{Message, Model, ModelError, Reply};
use serde::{Deserialize, Serialize};

use crate::ActionVerdict;

/// Counts turns and tokens, and keeps the record. The agent has no turn limit of its own.
#[async_trait]
pub trait AgentHooks: Send + Sync {
    /// If the run is dropped before `after_call`, this estimate is what the call cost.
    async fn before_call(&self, estimated_tokens: u64) -> Result<(), Halt>;

    /// Follows every call, failed ones too.
    async fn after_call(&self, exchange: &Exchange) -> Result<(), Halt>;

    /// A tool is about to run. The description is one short line.
    fn before_tool(&self, _description: &str) {}

    /// An agent's action has been vetted, and has not run. The agent has no limit on blocks.
    async fn after_review(&self, _vetting: &ActionVerdict) -> Result<(), Halt> {
        Ok(())
    }

    /// As `before_call`, for the action reviewer, whose calls cost tokens but are not turns.
    async fn before_review_call(&self, _estimated_tokens: u64) -> Result<(), Halt> {
        Ok(())
    }

    /// Each of the reviewer's exchanges is a whole conversation.
    async fn after_review_call(&self, _exchange: &Exchange) -> Result<(), Halt> {
        Ok(())
    }
}

/// Ends the run. The supervisor keeps its own reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Halt;

/// One call to the model. In order, a conversation's exchanges hold all that the model saw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub model: String,
    /// Set when the conversation starts, or starts again after compaction. `added` is then the
    /// whole of it.
    pub system: Option<String>,
    /// What followed the previous exchange's reply.
    pub added: Vec<Message>,
    pub reply: Result<Reply, ModelError>,
    /// To charge: none for a refused call, an estimate for one that broke off.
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
        Self { model: model.name().into(), system, added, reply, tokens }
    }
}
