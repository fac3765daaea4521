//! The built-in coding agent: a conversation with a model, the tools it may call, and the review
//! of each call.
//!
//! It knows nothing of tasks, the log or git. Limits on turns and tokens, and all waiting, belong
//! to its [`AgentHooks`].

mod agent;
mod compact;
mod rerun;
mod review;
mod stuck;
mod supervisor;
#[cfg(test)]
mod tests;
mod tools;
mod work;

pub use agent::{Agent, AgentAnswer, AgentError};
pub use hedgerow_action_rules::{Action, Rules};
pub use rerun::{RecordedAction, Recording, RerunDifference, RerunHooks, RerunOutcome, rerun};
pub use review::{ActionReview, ActionVerdict, DecidedBy, Strictness, Vetter};
pub use supervisor::{AgentHooks, Exchange, Halt};
pub use tools::{ShellConfig, Tools};
pub use work::AgentSnapshot;
