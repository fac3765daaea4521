//! The values that a task's commands, events and state have in common.

use serde::{Deserialize, Serialize};

use crate::{BlobId, CommitId, RepoId};

/// What never changes about a task.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskKey {
    pub repo: RepoId,
    /// Unique in its repository, for good.
    pub name: String,
    /// Of the task file. Empty for an audit's task that needs no approval, which has none.
    pub path: String,
    pub origin: TaskOrigin,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TaskOrigin {
    Backlog,
    Audit(AuditFindings),
    /// Someone else opened the pull request.
    Adopted {
        by: String,
        brings_file: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AuditFindings {
    pub detector: String,
    pub fingerprints: Vec<String>,
    pub details: BlobId,
    /// The linter has a safe fix for each.
    pub fixable: bool,
    /// The task gets a file, which is approved in a pull request of its own.
    pub needs_approval: bool,
}

/// A maintainer knows the linters by name, but not `builtin`.
pub fn detector_display_name(name: &str) -> &str {
    if name == "builtin" { "hedgerow's built-in detector" } else { name }
}

/// A task file, pinned.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskSpec {
    pub title: String,
    pub text: BlobId,
    pub steps: Vec<String>,
    pub files: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ParsedTask {
    Valid(TaskSpec),
    Invalid(String),
}

/// Why a queued task may not start yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum QueueReason {
    NoSlot { open_prs: u32 },
    FileInUse { file: String, by: String },
}

/// A branch's tip. The patch lets a worker that never fetched the commit rebuild its content.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BranchHead {
    pub commit: CommitId,
    pub base: CommitId,
    pub patch: BlobId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeAuthor {
    Linter,
    Model,
    /// A merge of the default branch that needed no edit.
    Git,
}

/// A commit of the gardener's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    pub head: BranchHead,
    pub author: ChangeAuthor,
    pub summary: String,
    /// The commands that passed on this commit, and what they printed.
    pub checks: Vec<String>,
    pub check_output: BlobId,
    /// Sentences on how many tests ran, and on what was left out of the checks or of the commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Review {
    pub commit: CommitId,
    pub passed: bool,
    pub summary: String,
    pub text: BlobId,
    /// The model that read the change, if one did.
    pub model: Option<String>,
}

/// The verdict on one action that the gardener proposed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ActionReviewRecord {
    pub action: String,
    /// It only looks, so it is no alternative to one that was blocked.
    pub is_read: bool,
    pub approved: bool,
    pub by_model: bool,
    /// Security warnings first.
    pub concerns: Vec<String>,
    /// What the agent was told, if anything.
    pub feedback: Option<BlobId>,
}

impl ActionReviewRecord {
    pub(super) fn refusal(&self) -> String {
        let why =
            self.concerns.first().map_or("no reason was given", |why| why.trim_end_matches('.'));
        format!("Blocked: {} ({why}).", self.action)
    }
}

/// Work on a pull request that someone or something other than the reviewer calls for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChangeRequest {
    pub source: ChangeRequestSource,
    pub summary: String,
    pub text: BlobId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ChangeRequestSource {
    Person {
        name: String,
    },
    Ci,
    Conflict,
    /// A part of the change did not apply to a default branch that was rewritten.
    Rewrite,
}

/// The branch holds commits that the default branch once had, and has no longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BaseRewrite {
    Seen,
    /// By a person's retry: it was no accident.
    Confirmed,
    /// The branch could not be replaced.
    GivenUp,
}

/// A branch's own commits, made again on the default branch as it now is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BranchReplay {
    pub head: BranchHead,
    /// The gardener's commits, each with the one that replaces it.
    pub commits: Vec<(CommitId, CommitId)>,
    /// What did not apply, and has to be made again.
    pub redo: Option<ChangeRequest>,
    /// Says which of people's commits did not apply.
    pub lost: Option<String>,
}

/// A turn in the task's story that gets a comment on its pull request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CommentSource {
    Review { review: Review, round: u32, step: u32, retries: u32 },
    Rework { rework: ChangeRequest },
    Escalation { reason: String },
    Ending { reason: String },
    Replayed { from: CommitId, to: CommitId },
}

/// The pull request as it was last published.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: Option<String>,
    pub draft: bool,
    pub labels: Vec<String>,
    pub body: BlobId,
    /// One for each of the task's notes, in order.
    pub comments: Vec<BlobId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    Closed,
    Cancelled,
    /// The finding is gone, or another pull request does the task.
    Obsolete,
    FileGone,
}
