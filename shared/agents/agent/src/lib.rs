//! The built-in coding agent: a conversation with a model, the tools it may call, and the review of
//! each call.
//!
//! It must not know about tasks, the event log or git. The caller enforces limits on turns and
//! tokens through [`AgentHooks`], and waits out outages itself.

mod agent;
mod answer;
mod compact;
mod hooks;
mod limit_warning;
mod loop_detector;
mod notes;
mod progress;
mod rerun;
mod review;
#[cfg(test)]
mod tests;
mod tools;
mod turn_runner;

pub use agent::{Agent, AgentError, AgentStop};
pub use answer::{AgentAnswer, NumberedReply};
pub use hedgerow_action_rules::{Action, Rules};
pub use hooks::{AgentHooks, Exchange, ExternalCall, Halt};
pub use limit_warning::NearLimit;
pub use progress::AgentProgress;
pub use rerun::{RecordedAction, Recording, RerunDifference, RerunHooks, RerunOutcome, rerun};
pub use review::{ActionReview, ActionVerdict, DecidedBy, Strictness, Vetter};
pub use tools::{
    DependencyAction, DependencyCall, FolderGuidance, ShellConfig, TestReply, TestRunner, ToolNeed,
    Tools,
};
pub use turn_runner::AgentSnapshot;
