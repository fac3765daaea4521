//! Runs an agent program, such as `claude` or `codex`, in place of the built-in agent.
//!
//! It owns each program's command line and output, and the loopback door through which a program
//! reaches its model and asks leave to act. It knows nothing of tasks, settings or the log:
//! budgets, records and rulings belong to its [`ExternalAgentHooks`].

mod door;
pub mod programs;
mod proxy;
mod session;
mod subscription;
#[cfg(test)]
mod tests;
mod transcript;
mod warden;

pub use programs::{AgentProgram, CommandEngine, ModelProvider, ProgramProfile};
pub use session::{EngineEnv, EngineSession, ModelAccess};
pub use transcript::Transcript;
pub use warden::{EngineError, ExternalAgentHooks, ExternalCall, ToolDecision, ToolUse};
