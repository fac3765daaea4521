//! What is said to a forge, and what it says back, in terms that fit every forge.

use hedgerow_domain::CommitId;
use hedgerow_git::{Mirror, RemoteRefs};

/// A pull request as it should be. Its text must already be inert.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DesiredPullRequest {
    pub branch: String,
    pub base: String,
    /// Set once the pull request is known to exist.
    pub number: Option<u64>,
    /// The number to give it where the forge has no numbers of its own.
    pub serial: u64,
    pub title: String,
    pub body: String,
    /// Whether an existing title and body are replaced. Otherwise people's edits stay.
    pub rewrite: bool,
    pub draft: bool,
    /// Labels in neither list are left alone.
    pub labels: Vec<String>,
    pub unwanted_labels: Vec<String>,
    pub comments: Vec<DesiredComment>,
    /// Closes it, after posting the comments. None is opened just to be closed.
    pub closed: bool,
}

/// Posted once, however often it is wanted. If it is too long, its last line is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DesiredComment {
    /// Unique within the pull request: letters, digits and dashes.
    pub key: String,
    pub body: String,
    /// Findings to place on lines of this commit's diff as well.
    pub on_lines: Option<(CommitId, Vec<InlineComment>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlineComment {
    pub path: String,
    pub line: u32,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublishedPullRequest {
    pub number: u64,
    pub url: Option<String>,
    pub state: PullRequestState,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PullRequestState {
    Open,
    Merged,
    Closed { reason: String },
}

/// A branch whose fate is asked for, with a fresh view of its repository.
pub struct PullRequestRef<'a> {
    pub branch: &'a str,
    pub number: Option<u64>,
    /// The branch's head, or its last known content if the branch is gone.
    pub content: &'a CommitId,
    pub mirror: &'a Mirror,
    pub refs: &'a RemoteRefs,
}

#[derive(Clone, Debug)]
pub struct OpenPullRequest {
    pub number: u64,
    pub branch: String,
    pub base: String,
    pub body: String,
    pub draft: bool,
    pub author: String,
    pub author_can_write: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MaintainerRequest {
    /// The same each time that this comment or review is read.
    pub id: String,
    pub author: String,
    pub action: RequestedAction,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequestedAction {
    /// A `/hedgerow revise` comment, or a review that requests changes, with its line comments.
    Revise(String),
    Retry,
    Cancel,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCheck {
    pub name: String,
    /// Whatever the forge has on the failure, of a bounded size.
    pub text: String,
}
