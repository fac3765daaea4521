//! An agent's conversation within a job: the choice of engine, the budget, the record of each model
//! call, and the review of each action. It must not know what a role does with the answer.

mod budget;
mod conversation_start;
mod external_agent;
mod external_hooks;
mod hooks;
mod plan_inference;
mod rerun;
mod session;

pub use conversation_start::FEEDBACK_FILE;
pub use hooks::{run_agent, run_auditor_agent};
pub use plan_inference::open_checker;
pub use rerun::rerun;
pub use session::{
    AgentSession, ResolvedEngine, SavedSession, SessionStart, engine, required_engine, vetter,
};
