//! The values that a task's commands, events and state share.

use serde::{Deserialize, Serialize};

use super::{Question, TaskOrigin, ThreadRef, ThreadReply};
use crate::{BlobId, CommitId, Evidence, Grade, Priority, RepoId};

/// The facts about a task that never change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskKey {
    /// The repository that the task belongs to.
    pub repo: RepoId,
    /// The task's name. It is unique in its repository, and is never reused.
    pub name: String,
    /// The path of the task file. Empty for a task that has no file.
    pub path: String,
    /// Where the task came from.
    pub origin: TaskOrigin,
}

/// What a task asks for: the parsed content of one version of its file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskSpec {
    /// The task's title.
    pub title: String,
    /// The whole file, as normalised Markdown.
    pub text: BlobId,
    /// The steps that the file lists, if any.
    pub steps: Vec<String>,
    /// The files that it names, relative to the repository.
    pub files: Vec<String>,
    /// The part of `text` that people with write access wrote, if others wrote the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<BlobId>,
    /// The priority that the text gives the task.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub priority: Priority,
}

/// The result of parsing a task file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ParsedTask {
    /// The file's content.
    Valid(TaskSpec),
    /// Why the file cannot be used.
    Invalid(String),
}

/// Why a queued task may not start yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum QueueReason {
    /// The repository has reached its limit of open pull requests.
    NoSlot { open_prs: u32 },
    /// The open task named `by` names the same file.
    FileInUse { file: String, by: String },
    /// A task that is earlier in the queue names the same file.
    BehindOthers { file: String },
}

/// The tip of a branch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BranchHead {
    /// The commit at the tip.
    pub commit: CommitId,
    /// The commit of the default branch that the branch is based on.
    pub base: CommitId,
    /// The diff from `base` to `commit`. With it, a worker that never fetched the commit can
    /// rebuild its content.
    pub patch: BlobId,
}

/// What produced a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeAuthor {
    /// A linter's automatic fix.
    Linter,
    /// A model or an external agent.
    Model,
    /// A merge of the default branch that needed no edit.
    Git,
}

/// A commit that the gardener made and checked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    /// The branch's tip with this commit.
    pub head: BranchHead,
    /// What produced the commit.
    pub author: ChangeAuthor,
    /// A description of the change.
    pub summary: String,
    /// The commands that passed on this commit.
    pub checks: Vec<String>,
    /// What those commands printed.
    pub check_output: BlobId,
    /// Sentences on how many tests ran, and on what was left out of the checks or of the commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// The evidence, if the gardener gathered it for this very commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<EvidenceRecord>,
    /// A title for the whole change as it stands with this commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The gardener's words for this commit alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit_message: Option<String>,
    /// The gardener's replies in the threads that asked for this commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<ThreadReply>,
}

/// The evidence that was gathered for one commit.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EvidenceRecord {
    /// The commit that it is about.
    pub commit: CommitId,
    /// How much it shows.
    pub grade: Grade,
    /// The first failure or gap, or else what shows the change's purpose.
    pub headline: String,
    /// Whether it failed, and only on objections that a person can accept.
    pub can_be_allowed: bool,
    /// The head of the default branch with which the commit was merged and checked, if it had moved.
    pub merged_with: Option<CommitId>,
    /// Whether the checks fail on that merge.
    pub fails_when_merged: bool,
    /// All of the evidence, as JSON.
    pub details: BlobId,
}

impl EvidenceRecord {
    /// `details` is the blob of `evidence`.
    pub fn of(evidence: &Evidence, can_be_allowed: bool, details: BlobId) -> Self {
        let trial = evidence.facts.merge.result().filter(|trial| trial.conflicts.is_empty());
        Self {
            commit: evidence.facts.commit.clone(),
            grade: evidence.grade,
            headline: evidence.headline(),
            can_be_allowed,
            merged_with: trial.map(|trial| trial.tip.clone()),
            fails_when_merged: trial.is_some_and(|trial| !trial.failed.is_empty()),
            details,
        }
    }
}

/// The latest check of a ready change, merged with the default branch's head `tip`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum MergeCheck {
    Due { tip: CommitId },
    Done { tip: CommitId },
    Skipped { tip: CommitId, reason: String },
}

/// The reviewer's verdict on one commit.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Review {
    /// The commit that was reviewed.
    pub commit: CommitId,
    /// Whether the commit passed.
    pub passed: bool,
    /// The verdict's reason, in short.
    pub summary: String,
    /// The full review.
    pub text: BlobId,
    /// The model that read the change, if one did.
    pub model: Option<String>,
    /// The evidence behind the verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<EvidenceRecord>,
}

impl Review {
    pub(super) fn fails_when_merged(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.fails_when_merged)
    }
}

/// The verdict on one action that the gardener proposed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ActionReviewRecord {
    /// A description of the action.
    pub action: String,
    /// Whether the action only reads. Such an action does not count as the alternative to a blocked
    /// one.
    pub is_read: bool,
    /// Whether the action was allowed to run.
    pub approved: bool,
    /// Whether the verdict came from a model rather than from the rules alone.
    pub by_model: bool,
    /// The concerns that were raised, with security warnings first.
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

/// A request to change a pull request, from any source other than the reviewer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChangeRequest {
    /// Who or what asked for the change.
    pub source: ChangeRequestSource,
    /// The request, in short.
    pub summary: String,
    /// The full request, which the gardener is given.
    pub text: BlobId,
    /// The threads of review comments that are part of it. Each gets a reply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<ThreadRef>,
    /// Whether nothing was said outside those threads.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub in_threads_only: bool,
}

impl ChangeRequest {
    /// A request with no threads.
    pub fn new(source: ChangeRequestSource, summary: String, text: BlobId) -> Self {
        Self { source, summary, text, threads: Vec::new(), in_threads_only: false }
    }
}

/// Who or what asked for a change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ChangeRequestSource {
    /// A person with write access.
    Person { name: String },
    /// CI fails on the pull request.
    Ci,
    /// The branch conflicts with the default branch.
    Conflict,
    /// The branch merges with the default branch, but the checks fail on the result.
    FailingMerge,
    /// A part of the change did not apply to a default branch that was rewritten.
    Rewrite,
}

/// Set while a task's branch contains commits that were removed from the default branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BaseRewrite {
    /// A poll found the rewrite. It may be an accident that will be undone.
    Seen,
    /// A person confirmed, by retrying the task, that the rewrite was intended.
    Confirmed,
    /// The branch could not be replaced.
    GivenUp,
}

/// A branch's own commits, applied again on top of a rewritten default branch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BranchReplay {
    /// The branch's new tip.
    pub head: BranchHead,
    /// Each of the gardener's commits, paired with the commit that replaces it.
    pub commits: Vec<(CommitId, CommitId)>,
    /// The part of the change that did not apply, and must be made again.
    pub redo: Option<ChangeRequest>,
    /// A message that lists people's commits that did not apply, if any.
    pub lost: Option<String>,
}

/// Something in a task's history that may get a comment on its pull request or issue.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CommentSource {
    Review { review: Review, round: u32, step: u32, retries: u32 },
    Rework { rework: ChangeRequest },
    Escalation { reason: String },
    Ending { reason: String },
    Replayed { from: CommitId, to: CommitId },
    Refusal { by: String, reason: String },
    Question { question: Question },
    Replies { commit: Option<CommitId>, text: Option<String>, replies: Vec<ThreadReply> },
    Help { by: String },
    Acknowledged { by: String, mutes_rule: bool },
}

/// A task's pull request, as it was last published.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PullRequest {
    /// Its number on the forge.
    pub number: u64,
    /// Its web address, if the forge has one.
    pub url: Option<String>,
    /// Whether it is a draft.
    pub draft: bool,
    /// The labels that hedgerow set.
    pub labels: Vec<String>,
    /// Its description.
    pub body: BlobId,
    /// hedgerow's comments on it, in order.
    pub comments: Vec<BlobId>,
}

/// How a task ended without a merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    /// A person closed the pull request, or declined the proposal.
    Closed,
    /// A person cancelled the task.
    Cancelled,
    /// The finding is gone, or another pull request does the task.
    Obsolete,
    /// The task file was removed from the default branch.
    FileGone,
    /// A run of a recurring task found nothing to change.
    NothingToDo,
    /// The repair of a fork's pull request was posted there as a patch.
    PatchPosted,
}
