//! GitHub's calls about issues, review threads and accounts.

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::GitHubProvider;
use super::api::graphql;
use crate::http::{RepoClient, url_encoded};
use crate::providers::github_like::GitHubLikePeople;
use crate::providers::models::{ApiComment, ApiLabel, ApiReview, ApiUser};
use crate::providers::people::{ApiIssue, Labelling, LineComment, PeopleApi};
use crate::{ForgeAccount, Result};

#[derive(Deserialize)]
struct GitHubProfile {
    id: u64,
    name: Option<String>,
}

#[derive(Deserialize)]
struct GitHubLineComment {
    #[serde(flatten)]
    comment: ApiComment,
    pull_request_review_id: Option<u64>,
    in_reply_to_id: Option<u64>,
    path: String,
    /// `None` once the line has changed.
    line: Option<u32>,
    start_line: Option<u32>,
    original_line: Option<u32>,
    original_start_line: Option<u32>,
    side: Option<String>,
    subject_type: Option<String>,
    diff_hunk: String,
}

#[async_trait]
impl PeopleApi for GitHubProvider {
    async fn account(&self, api: &RepoClient, login: &str) -> Result<ForgeAccount> {
        let path = format!("/users/{}", url_encoded(login));
        let GitHubProfile { id, name } = api.read_from_root(&path).await?.json()?;
        let email = format!("{id}+{login}@users.noreply.{}", api.endpoint.host());
        let name = name.filter(|name| !name.trim().is_empty()).unwrap_or_else(|| login.to_owned());
        Ok(ForgeAccount { login: login.to_owned(), name, email })
    }

    async fn labelled_issues(
        &self,
        api: &RepoClient,
        label: &str,
        _: Timestamp,
    ) -> Result<Vec<ApiIssue>> {
        api.list(&format!("/issues?state=open&labels={}", url_encoded(label))).await
    }

    /// GraphQL has no conditional requests, so the answer is kept until the issue is updated.
    async fn labelling(
        &self,
        api: &RepoClient,
        issue: &ApiIssue,
        label: &ApiLabel,
    ) -> Result<Option<Labelling>> {
        let key = (issue.html_url.clone(), issue.updated_at, label.id);
        if let Some(known) = api.endpoint.labellings.get(&key) {
            return Ok(Some(known));
        }
        let fields = "issue(number: $key) { timelineItems(last: 100, itemTypes: [LABELED_EVENT]) { \
            nodes { __typename ... on LabeledEvent { \
            id createdAt actor { __typename login } label { name } } } } }";
        let found = query(api, "Int", issue.number.into(), fields).await?;
        let is_it = |event: &&Value| event["label"]["name"].as_str().is_some_and(|it| label.is(it));
        let latest = events(&found["issue"]).iter().rfind(is_it).and_then(|event| {
            let actor = &event["actor"];
            let person = actor["login"].as_str().filter(|_| actor["__typename"] == "User");
            let by = person.map(ApiUser::person).unwrap_or_default();
            Some(Labelling {
                id: event["id"].as_str()?.to_owned(),
                by,
                at: time(&event["createdAt"])?,
            })
        });
        Ok(latest.inspect(|latest| api.endpoint.labellings.insert(key, latest.clone())))
    }

    async fn edited_at(&self, api: &RepoClient, issue: u64) -> Result<Option<Timestamp>> {
        let fields = "issue(number: $key) { lastEditedAt \
            timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) { \
            nodes { __typename ... on RenamedTitleEvent { createdAt } } } }";
        let issue = &query(api, "Int", issue.into(), fields).await?["issue"];
        let renamed = events(issue).last().and_then(|event| time(&event["createdAt"]));
        Ok(renamed.max(time(&issue["lastEditedAt"])))
    }

    async fn asked_reviewers(&self, api: &RepoClient, number: u64) -> Result<Vec<String>> {
        let fields = "pullRequest(number: $key) { \
            timelineItems(last: 100, itemTypes: [REVIEW_REQUESTED_EVENT]) { \
            nodes { __typename ... on ReviewRequestedEvent { requestedReviewer { \
            __typename ... on User { login } ... on Team { slug } } } } } }";
        let found = query(api, "Int", number.into(), fields).await?;
        let asked = events(&found["pullRequest"]).iter().map(|event| &event["requestedReviewer"]);
        let names = asked.filter_map(|it| it["login"].as_str().or(it["slug"].as_str()));
        Ok(names.map(str::to_owned).collect())
    }

    async fn commit_author(&self, api: &RepoClient, commit: &CommitId) -> Result<Option<String>> {
        let fields = "object(oid: $key) { __typename ... on Commit { author { user { login } } } }";
        let found = query(api, "GitObjectID", commit.as_str().into(), fields).await?;
        Ok(found["object"]["author"]["user"]["login"].as_str().map(str::to_owned))
    }
}

#[async_trait]
impl GitHubLikePeople for GitHubProvider {
    fn recent_pulls_query(&self) -> &'static str {
        "sort=updated&direction=desc&per_page=50"
    }

    fn issues_by_query(&self, login: &str) -> String {
        format!("creator={}", url_encoded(login))
    }

    async fn review_comments(
        &self,
        api: &RepoClient,
        number: u64,
        _: &[ApiReview],
    ) -> Result<Vec<LineComment>> {
        let mut found: Vec<GitHubLineComment> =
            api.list(&format!("/pulls/{number}/comments")).await?;
        found.sort_by_key(|found| found.comment.id);
        let placed = |found: GitHubLineComment| {
            let (line, start_line) = match found.line {
                _ if found.subject_type.as_deref() == Some("file") => (None, None),
                Some(line) => (Some(line), found.start_line),
                None => (found.original_line, found.original_start_line),
            };
            LineComment {
                review: found.pull_request_review_id,
                thread: found.in_reply_to_id.unwrap_or(found.comment.id),
                path: found.path,
                line,
                start_line,
                is_removed: found.side.as_deref() == Some("LEFT"),
                code: found.diff_hunk,
                comment: found.comment,
            }
        };
        Ok(found.into_iter().map(placed).collect())
    }

    async fn reply(
        &self,
        api: &RepoClient,
        number: u64,
        to: &LineComment,
        body: &str,
    ) -> Result<()> {
        let path = format!("/pulls/{number}/comments/{}/replies", to.comment.id);
        api.post(&path, &json!({"body": body})).await?.check()
    }
}

/// Reads `fields` of the repository, in which `$key` has the type `key_type`.
async fn query(api: &RepoClient, key_type: &str, key: Value, fields: &str) -> Result<Value> {
    let query = format!(
        "query($owner: String!, $name: String!, $key: {key_type}!) \
         {{ repository(owner: $owner, name: $name) {{ {fields} }} }}"
    );
    let (owner, name) = api.slug.split_once('/').unwrap_or_default();
    let variables = json!({"owner": owner, "name": name, "key": key});
    let reply: Value =
        graphql(api, json!({"query": query, "variables": variables})).await?.json()?;
    Ok(reply["data"]["repository"].clone())
}

fn events(issue: &Value) -> &[Value] {
    issue["timelineItems"]["nodes"].as_array().map_or(&[], Vec::as_slice)
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
