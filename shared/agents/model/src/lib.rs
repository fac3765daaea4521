//! Clients for Anthropic Messages, OpenAI Chat Completions and OpenAI Responses.
//!
//! This crate owns the providers' wire formats and the meaning of their errors. It never waits
//! out a failure, and knows nothing of tools, tasks or budgets.

mod body;
mod client;
mod complaint;
mod conversation;
mod dialect;
mod endpoint;
mod error;
mod events;
mod masking;
mod relay;
mod screening;
#[cfg(test)]
mod tests;
mod wire;

pub use client::Model;
pub use conversation::{
    CompletionRequest, Conversation, Message, Reply, StopReason, TokenUsage, ToolCall,
    ToolDefinition, ToolResult, Turn,
};
pub use endpoint::{ANTHROPIC_URL, Endpoints};
pub use error::ModelError;
pub use relay::{AdmittedRequest, Relay, ResponseChunk};
