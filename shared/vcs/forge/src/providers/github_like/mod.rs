//! The [`calls`](super::calls) of every API that is shaped like GitHub's. A forge that implements
//! [`GitHubLike`] gets them all.

mod comments;
mod issues;
mod jobs;
mod pulls;

use async_trait::async_trait;
use serde_json::Value;

use super::models::{ApiComment, ApiLabel, ApiPull, ApiReview};
use super::people::LineComment;
use crate::http::RepoClient;
use crate::{InlineComment, Result};

pub(super) const GIT_USER: &str = "x-access-token";

pub(super) fn repo_path(slug: &str) -> String {
    format!("/repos/{slug}")
}

/// Where such APIs still differ about pull requests.
#[async_trait]
pub(crate) trait GitHubLike: GitHubLikePeople {
    /// Opens a native draft. `None` if the forge has no drafts, and nothing was opened.
    async fn open_draft(&self, _: &RepoClient, _fields: &Value) -> Result<Option<ApiPull>> {
        Ok(None)
    }

    /// Every comment on an issue or a pull request, except those in reviews.
    async fn issue_comments(&self, api: &RepoClient, number: u64) -> Result<Vec<ApiComment>>;

    /// The value that identifies a label in requests.
    fn label_key(&self, label: &ApiLabel) -> Value;

    /// The JSON for one inline comment in a new review.
    fn inline_comment_json(&self, note: &InlineComment) -> Value;

    /// Removes as much of one of hedgerow's own reviews as the forge allows.
    async fn withdraw_review(&self, api: &RepoClient, number: u64, review: u64) -> Result<()>;
}

/// Where they differ about lists and review threads.
#[async_trait]
pub(crate) trait GitHubLikePeople: Send + Sync {
    /// The query that lists one page of pull requests, the most recently updated first.
    fn recent_pulls_query(&self) -> &'static str;

    /// The query that lists the issues that `login` opened.
    fn issues_by_query(&self, login: &str) -> String;

    /// The comments on lines, oldest first. Those of unsubmitted reviews may be among them.
    async fn review_comments(
        &self,
        api: &RepoClient,
        number: u64,
        reviews: &[ApiReview],
    ) -> Result<Vec<LineComment>>;

    /// Replies to the first comment of a thread. The reply is in a review of its own.
    async fn reply(
        &self,
        api: &RepoClient,
        number: u64,
        to: &LineComment,
        body: &str,
    ) -> Result<()>;
}
