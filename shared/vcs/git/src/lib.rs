//! Mirrors, workspaces and pushes, through the git program (2.39 or later).
//!
//! Everything goes through a [`Mirror`], a bare cache of one repository. No hook, filter or
//! setting that a repository or a model could have written is ever run, and a person's uncommitted
//! work is never touched. This crate must not know of tasks, pull requests or forges.

mod attributes;
mod call;
mod changes;
mod checkout;
mod churn;
mod commit;
mod diff;
mod disk;
mod dropped;
mod edit;
mod error;
mod fast_forward;
mod fetch;
mod files;
mod history;
mod ids;
mod index;
mod lfs;
mod listing;
mod memo;
mod mirror;
mod push;
mod remote;
mod replay;
mod submodules;
mod sweep;
#[cfg(test)]
mod tests;
mod workspace;
mod workspace_git;

pub use changes::{Blob, FileChange, OversizedChange};
pub use checkout::NotFetched;
pub use commit::CommitIdentity;
pub use diff::{Diff, FileDiff, FileStatus};
pub use disk::remove as remove_all;
pub use edit::TreeEdit;
pub use error::{GitError, PushError};
pub use fetch::RemoteRefs;
pub use files::FileEntry;
pub use history::MergeResult;
pub use ids::{ObjectId, Tree};
pub use mirror::Mirror;
pub use remote::{GitCredentials, Remote};
pub use replay::{ReplayedBranch, ReplayedCommit};
pub use workspace::Workspace;
