//! Issues, whose routes also serve pull requests.

use async_trait::async_trait;
use http::StatusCode;
use jiff::Timestamp;
use serde_json::json;

use super::GitHubLike;
use crate::http::RepoClient;
use crate::providers::calls::IssueApi;
use crate::providers::models::ApiComment;
use crate::providers::people::ApiIssue;
use crate::{ForgeItem, Result};

#[async_trait]
impl<T: GitHubLike> IssueApi for T {
    async fn item(&self, api: &RepoClient, item: ForgeItem) -> Result<Option<ApiIssue>> {
        let response = api.read(&format!("/issues/{}", item.number())).await?;
        if matches!(response.status, StatusCode::NOT_FOUND | StatusCode::GONE) {
            return Ok(None);
        }
        let issue: ApiIssue = response.json()?;
        // GitHub redirects to an issue that was moved, which has a new number.
        Ok(Some(issue).filter(|issue| issue.number == item.number()))
    }

    async fn issues_by(&self, api: &RepoClient, login: &str, open: bool) -> Result<Vec<ApiIssue>> {
        let state = if open { "open" } else { "closed" };
        api.list(&format!("/issues?state={state}&{}", self.issues_by_query(login))).await
    }

    async fn open_issue(&self, api: &RepoClient, title: &str, body: &str) -> Result<()> {
        api.post("/issues", &json!({"title": title, "body": body})).await?.check()
    }

    async fn recent_comments(
        &self,
        api: &RepoClient,
        since: Timestamp,
    ) -> Result<Vec<(ForgeItem, ApiComment)>> {
        let comments: Vec<ApiComment> =
            api.list(&format!("/issues/comments?since={since}")).await?;
        Ok(comments.into_iter().filter_map(|it| Some((item_of(&it.html_url)?, it))).collect())
    }
}

fn item_of(comment_url: &str) -> Option<ForgeItem> {
    let (rest, number) = comment_url.split('#').next()?.rsplit_once('/')?;
    let kind = if rest.ends_with("/issues") { ForgeItem::Issue } else { ForgeItem::Pull };
    Some(kind(number.parse().ok()?))
}
