//! The agent's view of whoever runs it.

use async_trait::async_trait;
use hedgerow_model::{Message, ModelError, Reply};
use serde::{Deserialize, Serialize};

/// Counts turns and tokens, and keeps the record. The agent has no turn limit of its own.
#[async_trait]
pub trait Supervisor: Send + Sync {
    /// If the run is dropped before `after_call`, this estimate is what the call cost.
    async fn before_call(&self, estimated_tokens: u64) -> Result<(), Halt>;

    /// Follows every call, failed ones too.
    async fn after_call(&self, exchange: &Exchange) -> Result<(), Halt>;

    /// A tool is about to run. The description is one short line.
    fn acting(&self, _description: &str) {}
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
