//! The built-in coding agent: a conversation with a model, and the tools it may call.
//!
//! It knows nothing of tasks, the log or git. Limits on turns and tokens, and all waiting, belong
//! to its [`Supervisor`].

mod agent;
mod compact;
mod stuck;
mod supervisor;
#[cfg(test)]
mod tests;
mod tools;

pub use agent::{Agent, AgentError, Finished, Snapshot};
pub use supervisor::{Exchange, Halt, Supervisor};
pub use tools::{Shell, Tools};
