//! An agent's conversation within a job: the choice of engine, the budget, the record of each model
//! call, and the review of each action. It also reruns recorded conversations, and asks a model for
//! a missing build plan. It must not know what a role does with an agent's answer.

mod budget;
mod bug_search;
mod checkpoint;
mod checkpoint_writer;
mod conversation_start;
mod cost;
mod dependency_choice;
mod dependency_tool;
mod engine_probe;
mod external_agent;
mod hooks;
mod plan_inference;
mod rerun;
mod role_tools;
mod session;
mod task_context;
mod workspace_tools;

pub use bug_search::{BugSearchAgent, BugSearchStop};
pub use checkpoint::{SavedSession, SavedWork};
pub use checkpoint_writer::WorkSaver;
pub use conversation_start::FEEDBACK_FILE;
pub use dependency_tool::{ChangedDependencies, DependencyTool};
pub use engine_probe::{EngineProbe, probe_engine};
pub use hooks::run_auditor_agent;
pub use plan_inference::open_checker;
pub use rerun::rerun;
pub use role_tools::{copy_of_head, vetter};
pub use session::{AgentSession, ResolvedEngine, SessionStart, engine, required_engine};
pub use task_context::{clarifications, file_for_prompt, peoples_files, task_block};
