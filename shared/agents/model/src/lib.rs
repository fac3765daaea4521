//! Clients for Anthropic Messages, OpenAI Chat Completions and OpenAI Responses.
//!
//! This crate owns the providers' wire formats and the meaning of their errors. It retries a call
//! for a short time only, and must not know about tasks, budgets or what tools do.
//!
//! To add a provider's API:
//! 1. Add a module to `wire/` with an `encode` function and a `Decoder`, and a `Protocol` variant.
//! 2. In `endpoint.rs`, map its name prefix, variables and default URL. Set its key in `client.rs`.
//! 3. For external agents, add its path to `relay.rs` and its allow-list to `request_filter.rs`.

mod body;
mod client;
mod conversation;
mod endpoint;
mod error;
mod masking;
mod options;
mod provider_error;
mod quirks;
mod relay;
mod request_filter;
mod retry;
mod sse;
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
pub use options::{KeyedValue, ModelOptions};
pub use relay::{AdmittedRequest, Relay, ResponseChunk};
pub use retry::CallRetries;
