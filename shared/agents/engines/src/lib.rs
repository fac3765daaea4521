//! Runs an external agent, such as `claude` or `codex`, in place of the built-in agent.
//!
//! This crate owns each program's command line and output format, and the loopback server through
//! which the program calls its model and has its actions reviewed. It must not know about tasks,
//! settings or the event log: the caller enforces budgets and keeps records through `AgentHooks`.
//!
//! To add an external agent:
//! 1. Add a module to [`programs`] with an [`AgentProgram`] and a [`ProgramProfile`].
//! 2. Add a value to the `engine` setting, in the `settings` crate.
//! 3. Map that value to the profile in the `session` crate's `external_agent.rs`.

mod error;
mod loopback_server;
pub mod programs;
mod relay;
mod session;
mod session_file;
mod subscription;
#[cfg(test)]
mod tests;
mod transcript;

pub use error::EngineError;
pub use programs::{AgentProgram, CommandEngine, ModelProvider, ProgramProfile};
pub use session::{EngineEnv, EngineSession, ModelAccess};
pub use session_file::{SessionFile, SessionFolder};
pub use transcript::Transcript;
