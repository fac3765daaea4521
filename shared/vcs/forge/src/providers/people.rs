//! The calls about issues, review threads and accounts in which hosted forges differ.

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use jiff::Timestamp;
use serde::Deserialize;

use super::models::{ApiComment, ApiLabel, ApiReview, ApiUser, or_default};
use crate::http::RepoClient;
use crate::{ForgeAccount, Result};

/// The part of [`ForgeApi`](super::ForgeApi) that is about what people say and do.
#[async_trait]
pub(crate) trait PeopleApi: Send + Sync {
    async fn account(&self, api: &RepoClient, login: &str) -> Result<ForgeAccount>;

    /// The open issues with this label. Pull requests and other issues may be among them.
    async fn labelled_issues(
        &self,
        api: &RepoClient,
        label: &str,
        recently: Timestamp,
    ) -> Result<Vec<ApiIssue>>;

    /// The last time that the label was applied.
    async fn labelling(
        &self,
        api: &RepoClient,
        issue: &ApiIssue,
        label: &ApiLabel,
    ) -> Result<Option<Labelling>>;

    /// When the issue's title or text was last edited, as far as the forge tells.
    async fn edited_at(&self, api: &RepoClient, issue: u64) -> Result<Option<Timestamp>>;

    /// Every user and team that was ever asked to review the pull request.
    async fn asked_reviewers(&self, api: &RepoClient, number: u64) -> Result<Vec<String>>;

    async fn commit_author(&self, api: &RepoClient, commit: &CommitId) -> Result<Option<String>>;
}

#[derive(Deserialize)]
pub(crate) struct ApiIssue {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(deserialize_with = "or_default")]
    pub user: ApiUser,
    #[serde(deserialize_with = "or_default")]
    pub labels: Vec<ApiLabel>,
    /// Only GitHub has it.
    #[serde(rename = "type")]
    pub kind: Option<ApiName>,
    /// Only GitLab has it.
    #[serde(skip)]
    pub is_confidential: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub(super) state: String,
    pub(super) pull_request: Option<serde::de::IgnoredAny>,
}

impl ApiIssue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }
}

#[derive(Deserialize)]
pub(crate) struct ApiName {
    pub name: String,
}

#[derive(Clone)]
pub(crate) struct Labelling {
    pub id: String,
    pub by: ApiUser,
    pub at: Timestamp,
}

pub(crate) struct LineComment {
    pub comment: ApiComment,
    pub review: Option<u64>,
    /// The id of its thread's first comment.
    pub thread: u64,
    pub path: String,
    pub line: Option<u32>,
    pub start_line: Option<u32>,
    /// Whether `line` is in the old file.
    pub is_removed: bool,
    pub code: String,
}

impl LineComment {
    /// Whether it was submitted with the review. Gitea adds anyone's later replies to it.
    pub fn is_part_of(&self, review: &ApiReview) -> bool {
        self.review == Some(review.id)
            && self.comment.user.is(&review.user.login)
            && review.updated_at.is_none_or(|submitted| self.comment.created_at <= submitted)
    }
}
