//! Owns every decision: what a command means, what it counts, and which job comes next.
//! It knows no I/O, clock or randomness, so any history can be replayed exactly.

mod audit;
mod build;
mod consequences;
mod day;
mod fleet;
mod hosts;
mod ids;
mod job;
mod limits;
mod machine;
mod notice;
mod repo;
mod scene;
mod streak;
mod task;

pub use audit::{
    Audit, AuditCommand, AuditEvent, AuditOutcome, AuditReport, OpenProposal, Proposal,
};
pub use build::{BaselineSummary, BuildRecord, InferredPlan};
pub use day::{Day, DayCommand, DayEvent, Spend, Spender, dollars};
pub use fleet::{Fleet, FleetCommand, FleetEvent};
pub use hosts::RequestedHosts;
pub use ids::{BlobId, CommitId, InvalidCommitId, RepoId, Stream, TaskId, UnknownStream};
pub use job::{AttemptFailure, Job, JobKind, JobNumber, Role, UnknownRole, WaitCause};
pub use limits::Limits;
pub use machine::{Command, Event, Refusal, State};
pub use notice::EventMessage;
pub use repo::{Lesson, Repo, RepoCommand, RepoEvent, SlotRequest, SyncError};
pub use scene::{AgentRole, ConversationStart};
pub use streak::{FailureStreak, TaskFailure};
pub use task::*;

/// "1 turn", "2 turns".
pub fn plural<N: std::fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    let ending = if count == N::from(1) { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
