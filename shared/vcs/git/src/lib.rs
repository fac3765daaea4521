//! Mirrors, workspaces and pushes. Objects and refs are read in this process, with gix. The git
//! program (2.39 or later) does the rest: the network, merges, patches and signatures.
//!
//! Everything goes through a [`Mirror`], a bare cache of one repository. It never runs a hook,
//! filter or setting that a repository or a model could have written, and never touches a user's
//! uncommitted work. This crate must not know about tasks, pull requests or forges.

mod attributes;
mod base_branch;
mod branch_commits;
mod changes;
mod checkout;
mod checkout_record;
mod churn;
mod command;
mod commit;
mod commit_facts;
mod delete_branch;
mod diff;
mod disk;
mod dropped_heads;
mod edit;
mod error;
mod fast_forward;
mod fetch;
mod file_search;
mod files;
mod folder_scan;
mod habits;
mod history;
mod ids;
mod index;
mod lfs;
mod mirror;
mod named_change;
mod object_cache;
mod objects;
mod past;
mod pull_head;
mod push;
mod push_access;
mod ref_files;
mod ref_listing;
mod remote;
mod replay;
mod snapshot;
mod submodules;
#[cfg(test)]
mod tests;
mod trees;
mod user_checkout;
mod workspace;
mod workspace_git_dir;

pub use base_branch::CiCheckout;
pub use branch_commits::BranchCommit;
pub use changes::{Blob, FileChange, OversizedChange};
pub use checkout::NotFetched;
pub use commit::CommitIdentity;
pub use diff::{Diff, FileDiff, FileStatus, PatchLine, patch_lines};
pub use disk::{changed_at, lock_file, remove as remove_all};
pub use edit::TreeEdit;
use error::Result;
pub use error::{GitError, PushError};
pub use fetch::RemoteRefs;
pub use files::FileEntry;
pub use habits::LoggedCommit;
pub use history::MergeResult;
pub use ids::{ObjectId, Tree};
pub use mirror::{Mirror, OLDEST_GIT};
pub use named_change::{ChangeSpec, NamedChange};
pub use past::{PastCommit, folders_of};
pub use remote::{GitCredentials, Remote};
pub use replay::{ReplayedBranch, ReplayedCommit};
pub use workspace::Workspace;
