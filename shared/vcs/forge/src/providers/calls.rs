//! The API calls that [`github_like`](super::github_like) makes alike for GitHub and Gitea, and that
//! a forge of another shape makes in its own way.

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use jiff::Timestamp;

use super::models::{ApiComment, ApiLabel, ApiPull, ApiReview, CommitStatus};
use super::people::{ApiIssue, LineComment};
use crate::ci::CiJob;
use crate::http::{ApiResponse, RepoClient};
use crate::reconcile::text::DraftMarks;
use crate::{DesiredStatus, ForgeAccess, ForgeItem, InlineComment, Result};

pub(crate) struct NewPull<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    /// With no mark of a draft.
    pub title: String,
    pub body: String,
    pub is_draft: bool,
}

/// What to change about an issue or a pull request.
#[derive(Default, PartialEq)]
pub(crate) struct ItemEdit {
    pub title: Option<String>,
    pub body: Option<String>,
    pub closes: bool,
}

/// The findings that go with one of hedgerow's comments.
pub(crate) struct Findings<'a> {
    /// The comment's key.
    pub key: &'a str,
    pub commit: &'a CommitId,
    pub notes: Vec<InlineComment>,
}

/// Everything that was said on one pull request.
pub(crate) struct Conversation {
    pub comments: Vec<ApiComment>,
    pub reviews: Vec<ApiReview>,
    pub on_lines: Vec<LineComment>,
}

/// Pull requests and their labels.
#[async_trait]
pub(crate) trait PullApi: Send + Sync {
    fn draft_marks(&self) -> DraftMarks;

    /// `text` as the forge will store it, with nothing left that the forge would run as a command.
    fn inert(&self, text: &str) -> String {
        text.to_owned()
    }

    async fn pull(&self, api: &RepoClient, number: u64) -> Result<ApiPull>;

    async fn open_pulls(&self, api: &RepoClient) -> Result<Vec<ApiPull>>;

    /// One page of pull requests in any state, the most recently updated first.
    async fn recent_pulls(&self, api: &RepoClient) -> Result<Vec<ApiPull>>;

    async fn open_pull(&self, api: &RepoClient, new: &NewPull<'_>) -> Result<ApiPull>;

    async fn edit(&self, api: &RepoClient, item: ForgeItem, edit: &ItemEdit) -> Result<()>;

    /// `color` is six hex digits.
    async fn create_label(&self, api: &RepoClient, name: &str, color: &str) -> Result<ApiResponse>;

    /// Adding a label that is there changes nothing.
    async fn add_labels(&self, api: &RepoClient, number: u64, labels: &[ApiLabel]) -> Result<()>;

    async fn remove_label(&self, api: &RepoClient, number: u64, label: &ApiLabel) -> Result<()>;

    /// `name` is a `LOGIN` or an `ORGANIZATION/TEAM`.
    async fn request_review(&self, api: &RepoClient, number: u64, name: &str) -> Result<()>;

    /// Is denied if this kind of write would be. It changes nothing.
    async fn try_write(&self, api: &RepoClient, access: ForgeAccess) -> Result<()>;
}

/// Comments, reviews and their threads.
#[async_trait]
pub(crate) trait CommentApi: Send + Sync {
    /// Every comment, except those on lines and in reviews.
    async fn comments(&self, api: &RepoClient, item: ForgeItem) -> Result<Vec<ApiComment>>;

    async fn post_comment(&self, api: &RepoClient, item: ForgeItem, body: &str) -> Result<()>;

    async fn delete_comment(&self, api: &RepoClient, item: ForgeItem, id: u64) -> Result<()>;

    async fn reviews(&self, api: &RepoClient, number: u64) -> Result<Vec<ApiReview>>;

    /// The comments on lines that everyone can see, oldest first.
    async fn line_comments(
        &self,
        api: &RepoClient,
        number: u64,
        reviews: &[ApiReview],
    ) -> Result<Vec<LineComment>>;

    /// What people's requests are read from.
    async fn conversation(&self, api: &RepoClient, number: u64) -> Result<Conversation> {
        let comments = self.comments(api, ForgeItem::Pull(number)).await?;
        let reviews = self.reviews(api, number).await?;
        let on_lines = self.line_comments(api, number, &reviews).await?;
        Ok(Conversation { comments, reviews, on_lines })
    }

    /// Posts the findings that `login` has not posted yet.
    async fn ensure_findings(
        &self,
        api: &RepoClient,
        number: u64,
        login: &str,
        findings: &Findings<'_>,
    ) -> Result<()>;

    async fn delete_duplicate_findings(
        &self,
        api: &RepoClient,
        number: u64,
        login: &str,
    ) -> Result<()>;

    /// Replies as `login` in the thread that begins with `to`.
    async fn post_reply(
        &self,
        api: &RepoClient,
        number: u64,
        login: &str,
        reviews: &[ApiReview],
        to: &LineComment,
        body: &str,
    ) -> Result<()>;

    /// Deletes one of `all`, unless others would go with it.
    async fn delete_reply(
        &self,
        api: &RepoClient,
        number: u64,
        reply: &LineComment,
        all: &[LineComment],
    ) -> Result<()>;
}

/// Issues.
#[async_trait]
pub(crate) trait IssueApi: Send + Sync {
    /// `None` if it was deleted. Where the two kinds share their numbers, it may be of the other.
    async fn item(&self, api: &RepoClient, item: ForgeItem) -> Result<Option<ApiIssue>>;

    /// The issues that `login` opened. Other issues may be among them.
    async fn issues_by(&self, api: &RepoClient, login: &str, open: bool) -> Result<Vec<ApiIssue>>;

    async fn open_issue(&self, api: &RepoClient, title: &str, body: &str) -> Result<()>;

    /// The comments on all issues and pull requests since a midnight, except those on lines.
    async fn recent_comments(
        &self,
        api: &RepoClient,
        since: Timestamp,
    ) -> Result<Vec<(ForgeItem, ApiComment)>>;
}

/// Commit statuses, and the logs and reruns of CI's jobs.
#[async_trait]
pub(crate) trait JobApi: Send + Sync {
    /// The latest status of each name.
    async fn statuses(&self, api: &RepoClient, commit: &CommitId) -> Result<Vec<CommitStatus>>;

    /// Sets hedgerow's status for a commit of this pull request, unless it is set.
    async fn ensure_status(
        &self,
        api: &RepoClient,
        number: u64,
        status: &DesiredStatus,
    ) -> Result<()>;

    /// Without the runner's timestamps, in which a secret of several lines would not be recognised.
    async fn job_log(&self, api: &RepoClient, job: &CiJob) -> Result<String>;

    /// Reruns the job unless it has been rerun before. Returns whether it is running again.
    async fn ensure_rerun(&self, api: &RepoClient, job: &CiJob) -> Result<bool>;
}
