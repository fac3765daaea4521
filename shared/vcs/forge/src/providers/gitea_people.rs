//! Gitea's calls about issues, review threads and accounts.

use std::collections::HashMap;

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::gitea::GiteaProvider;
use super::github_like::GitHubLikePeople;
use super::models::{ApiComment, ApiLabel, ApiReview, ApiUser, or_default};
use super::people::{ApiIssue, ApiName, Labelling, LineComment, PeopleApi};
use crate::http::{RepoClient, url_encoded};
use crate::{ForgeAccount, Result};

#[derive(Deserialize)]
struct GiteaProfile {
    full_name: String,
    email: String,
}

#[derive(Deserialize)]
struct GiteaUserSettings {
    hide_email: bool,
}

#[derive(Deserialize)]
struct GiteaEvent {
    #[serde(flatten)]
    comment: ApiComment,
    #[serde(rename = "type")]
    kind: String,
    label: Option<ApiName>,
    assignee: Option<ApiUser>,
    assignee_team: Option<ApiName>,
}

#[derive(Deserialize)]
struct GiteaCommit {
    author: Option<ApiUser>,
}

#[derive(Deserialize)]
struct GiteaLineComment {
    #[serde(flatten)]
    comment: ApiComment,
    pull_request_review_id: u64,
    path: String,
    /// The line in the new file, or 0.
    position: u32,
    original_position: u32,
    #[serde(default, deserialize_with = "or_default")]
    diff_hunk: String,
}

#[async_trait]
impl PeopleApi for GiteaProvider {
    async fn account(&self, api: &RepoClient, login: &str) -> Result<ForgeAccount> {
        let GiteaProfile { full_name, mut email } = api.read_from_root("/user").await?.json()?;
        // Gitea shows an account its own address, even if that is private.
        if api.read_from_root("/user/settings").await?.json::<GiteaUserSettings>()?.hide_email {
            email = format!("{}@noreply.{}", login.to_lowercase(), api.endpoint.host());
        }
        let name = if full_name.trim().is_empty() { login.to_owned() } else { full_name };
        Ok(ForgeAccount { login: login.to_owned(), name, email })
    }

    /// Gitea ignores a filter by a label that the repository lacks, such as its organization's.
    async fn labelled_issues(
        &self,
        api: &RepoClient,
        label: &str,
        recently: Timestamp,
    ) -> Result<Vec<ApiIssue>> {
        let labels: Vec<ApiLabel> = api.list("/labels").await?;
        let filter = match labels.iter().find(|known| known.is(label)) {
            Some(known) => format!("labels={}", url_encoded(&known.name)),
            None => format!("since={recently}"),
        };
        api.list(&format!("/issues?state=open&type=issues&{filter}")).await
    }

    async fn labelling(
        &self,
        api: &RepoClient,
        issue: &ApiIssue,
        label: &ApiLabel,
    ) -> Result<Option<Labelling>> {
        // The body is empty when a label is removed.
        let latest = events(api, issue.number, "label").await?.into_iter().rfind(|event| {
            event.comment.body == "1" && event.label.as_ref().is_some_and(|it| label.is(&it.name))
        });
        Ok(latest.map(|GiteaEvent { comment, .. }| Labelling {
            id: comment.id.to_string(),
            by: comment.user,
            at: comment.created_at,
        }))
    }

    /// The API does not say when the text was edited.
    async fn edited_at(&self, api: &RepoClient, issue: u64) -> Result<Option<Timestamp>> {
        Ok(events(api, issue, "change_title").await?.last().map(|it| it.comment.created_at))
    }

    async fn asked_reviewers(&self, api: &RepoClient, number: u64) -> Result<Vec<String>> {
        let name = |event: GiteaEvent| {
            event.assignee_team.map(|team| team.name).or(event.assignee.map(|user| user.login))
        };
        Ok(events(api, number, "review_request").await?.into_iter().filter_map(name).collect())
    }

    async fn commit_author(&self, api: &RepoClient, commit: &CommitId) -> Result<Option<String>> {
        let path = format!("/git/commits/{commit}?stat=false&files=false&verification=false");
        Ok(api.get::<GiteaCommit>(&path).await?.author.map(|user| user.login))
    }
}

#[async_trait]
impl GitHubLikePeople for GiteaProvider {
    fn recent_pulls_query(&self) -> &'static str {
        "sort=recentupdate&limit=50"
    }

    fn issues_by_query(&self, login: &str) -> String {
        format!("type=issues&created_by={}", url_encoded(login))
    }

    /// A thread is all the comments on one line, as under "Files changed".
    async fn review_comments(
        &self,
        api: &RepoClient,
        number: u64,
        reviews: &[ApiReview],
    ) -> Result<Vec<LineComment>> {
        let mut found: Vec<GiteaLineComment> = Vec::new();
        for review in reviews.iter().filter(|it| it.comments_count > 0 && !it.is_pending()) {
            let path = format!("/pulls/{number}/reviews/{}/comments", review.id);
            found.extend(api.find::<Vec<_>>(&path).await?.unwrap_or_default());
        }
        found.sort_by_key(|found| found.comment.id);
        let mut threads = HashMap::new();
        let placed = |found: GiteaLineComment| {
            let place = (found.path.clone(), found.position, found.original_position);
            LineComment {
                review: Some(found.pull_request_review_id),
                thread: *threads.entry(place).or_insert(found.comment.id),
                path: found.path,
                line: Some(found.position.max(found.original_position)).filter(|line| *line > 0),
                start_line: None,
                is_removed: found.position == 0,
                code: found.diff_hunk,
                comment: found.comment,
            }
        };
        Ok(found.into_iter().map(placed).collect())
    }

    /// The API has no replies, so this is a review with one comment on the same line.
    async fn reply(
        &self,
        api: &RepoClient,
        number: u64,
        to: &LineComment,
        body: &str,
    ) -> Result<()> {
        let side = if to.is_removed { "old_position" } else { "new_position" };
        let comment = json!({"path": to.path, side: to.line.unwrap_or(0), "body": body});
        let review = json!({"event": "COMMENT", "comments": [comment]});
        api.post(&format!("/pulls/{number}/reviews"), &review).await?.check()
    }
}

/// Read without pages: Gitea drops some events from each, so a short one may not be the last.
async fn events(api: &RepoClient, number: u64, kind: &str) -> Result<Vec<GiteaEvent>> {
    let events: Option<Vec<GiteaEvent>> = api.get(&format!("/issues/{number}/timeline")).await?;
    Ok(events.into_iter().flatten().filter(|event| event.kind == kind).collect())
}
