//! The values that [`Forge`](crate::Forge) takes and returns, the same for every forge.

use hedgerow_domain::CommitId;
use hedgerow_formats::SlashCommand;
use hedgerow_git::{Mirror, RemoteRefs};
use jiff::Timestamp;

use crate::ReviewThread;

/// A pull request as it should be. Its text must already be escaped for the forge.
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
    /// Whether hedgerow's part of an existing title and body is updated. People's edits stay.
    pub rewrite: bool,
    pub draft: bool,
    /// Labels in neither list are left alone.
    pub labels: Vec<String>,
    pub unwanted_labels: Vec<String>,
    pub comments: Vec<DesiredComment>,
    pub replies: Vec<DesiredReply>,
    /// Each `LOGIN` or `ORGANIZATION/TEAM` is asked for a review once, when it is not a draft.
    pub reviewers: Vec<String>,
    /// Closes it after posting the comments. If none exists, none is opened.
    pub closed: bool,
    /// Left out, with a warning, if the credentials may not set commit statuses.
    pub status: Option<DesiredStatus>,
}

/// hedgerow's own status on a commit, named `hedgerow/evidence`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DesiredStatus {
    pub commit: CommitId,
    pub is_success: bool,
    /// Plain text, which is shortened to fit.
    pub description: String,
}

/// A comment that is posted once, however often it is published. Shortening keeps its last line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DesiredComment {
    /// Unique within the pull request: letters, digits and dashes.
    pub key: String,
    pub body: String,
    /// Inline comments to post with it, on this commit's diff.
    pub on_lines: Option<(CommitId, Vec<InlineComment>)>,
}

/// A reply that is posted once in its thread. It is left out if the thread was deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DesiredReply {
    /// Unique within the thread: letters, digits and dashes.
    pub key: String,
    /// A [`ReviewThread`]'s id.
    pub thread: String,
    pub body: String,
}

/// A review comment on one line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlineComment {
    pub path: String,
    pub line: u32,
    pub body: String,
}

/// A pull request as the forge has it after publishing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublishedPullRequest {
    pub number: u64,
    pub url: Option<String>,
    pub state: PullRequestState,
}

/// Whether a pull request is open, was merged, or was closed without a merge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PullRequestState {
    Open,
    Merged,
    Closed { reason: String },
}

/// Identifies the pull request whose state is wanted, with a fresh fetch of its repository.
pub struct PullRequestRef<'a> {
    pub branch: &'a str,
    pub number: Option<u64>,
    /// The branch's head, or its last known content if the branch is gone.
    pub content: &'a CommitId,
    pub mirror: &'a Mirror,
    pub refs: &'a RemoteRefs,
}

/// An open pull request, as listed by [`Forge::open_pulls`](crate::Forge::open_pulls).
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

/// Anyone's open pull request, as listed by
/// [`Forge::proposed_branches`](crate::Forge::proposed_branches). The text is raw.
#[derive(Clone, Debug)]
pub struct ProposedBranch {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: String,
    /// Whether the forge says that the author is an app, and not a person's account.
    pub is_by_app: bool,
    pub branch: String,
    pub commit: CommitId,
    pub base: String,
    pub is_fork: bool,
    pub is_draft: bool,
    pub updated_at: Timestamp,
}

/// A pull request in any state, as listed by [`Forge::recent_pulls`](crate::Forge::recent_pulls).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecentPullRequest {
    pub number: u64,
    pub state: PullRequestState,
    pub closed_at: Option<Timestamp>,
    pub updated_at: Timestamp,
    pub labels: Vec<String>,
}

/// A comment or a review on a pull request, from someone with write access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MaintainerRequest {
    /// The same each time that this comment or review is read.
    pub id: String,
    pub author: String,
    /// A mention, a request for changes and a comment on a line are each a `Revise`. `None` for a
    /// plain comment, which asks for nothing.
    pub action: Option<SlashCommand>,
    /// All that was said outside a thread. It may be empty.
    pub text: String,
    pub threads: Vec<ReviewThread>,
    pub at: Timestamp,
    /// The keys of hedgerow's comments that were posted before it, which its author could have read.
    pub follows: Vec<String>,
}
