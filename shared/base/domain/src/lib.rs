//! The state machines of every stream in the log: what a command means, which events it produces,
//! what it counts against a limit, and which job comes next.
//!
//! This crate must not use I/O, a clock or randomness, so that any history replays exactly.
//! [`State`] is the entry point. The steps to add an event are in `task/event.rs`.

mod audit;
mod build;
mod consequences;
mod conversation;
mod day;
mod evidence;
mod fleet;
mod hosts;
mod ids;
mod job;
mod limits;
mod membership;
mod message;
mod organisation;
#[cfg(test)]
mod reference;
mod repo;
mod state_machine;
mod streak;
mod task;

pub use audit::{
    Audit, AuditCommand, AuditEvent, AuditOutcome, AuditReport, AuditSearch, LeftFinding,
    OpenProposal, Proposal,
};
pub use build::{BaselineSummary, BuildRecord, InferredPlan};
pub use conversation::{AgentRole, ConversationStart};
pub use day::{Day, DayCommand, DayEvent, Spend, Spender, dollars};
pub use evidence::*;
pub use fleet::{Fleet, FleetCommand, FleetEvent};
pub use hedgerow_formats::{Priority, UnknownPriority};
pub use hosts::RequestedHosts;
pub use ids::{BlobId, CommitId, InvalidCommitId, RepoId, Stream, TaskId, UnknownStream};
pub use job::{AttemptFailure, Job, JobKind, JobNumber, Role, UnknownRole, WaitCause};
pub use limits::Limits;
pub use membership::{LeftOutReason, MembershipCommand, PendingRemoval, RepoMembership};
pub use message::EventMessage;
pub use organisation::{Organisation, OrganisationCommand, OrganisationEvent, RepoFilter};
pub use repo::{Lesson, Repo, RepoCommand, RepoEvent, SlotRequest, SyncError};
pub use state_machine::{Command, Event, Refusal, State};
pub use streak::{FailureStreak, TaskFailure};
pub use task::*;

/// A field that was added after a release is left out while it has its default, so that what that
/// release stored keeps its form.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A count with its noun, such as "1 turn" or "2 turns".
pub fn plural<N: std::fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    let ending = if count == N::from(1) { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
