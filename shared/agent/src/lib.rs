//! The built-in coding agent: a conversation with a model, the tools it may call, and the review
//! of each call.
//!
//! It knows nothing of tasks, the log or git. Limits on turns and tokens, and all waiting, belong
//! to its [`Supervisor`].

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

pub use agent::{Agent, AgentError, Finished};
pub use hedgerow_vetting::{Action, Rules};
pub use rerun::{Caller, Difference, RecordedAction, Recording, Rerun, rerun};
pub use review::{ActionReview, Decider, Strictness, Vetter, Vetting};
pub use supervisor::{Exchange, Halt, Supervisor};
pub use tools::{Shell, Tools};
pub use work::Snapshot;
