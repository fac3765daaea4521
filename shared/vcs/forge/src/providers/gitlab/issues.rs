//! Issues, what was done to them, and accounts.

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use hedgerow_formats::{escape_quick_actions, pattern};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::models::{GitLabUser, Note, labels_named};
use super::{GitLabProvider, item_path, merge_requests, notes, threads};
use crate::http::{RepoClient, url_encoded};
use crate::providers::calls::IssueApi;
use crate::providers::models::{ApiComment, ApiLabel, or_default};
use crate::providers::people::{ApiIssue, ApiName, Labelling, PeopleApi};
use crate::{ForgeAccount, ForgeItem, Result};

/// An issue, or the same fields of a merge request.
#[derive(Deserialize)]
struct Issuable {
    iid: u64,
    web_url: String,
    title: String,
    #[serde(default, deserialize_with = "or_default")]
    description: String,
    #[serde(deserialize_with = "or_default")]
    author: GitLabUser,
    labels: Vec<String>,
    state: String,
    #[serde(default, deserialize_with = "or_default")]
    confidential: bool,
    created_at: Timestamp,
    updated_at: Timestamp,
    source_branch: Option<IgnoredAny>,
}

impl From<Issuable> for ApiIssue {
    fn from(issue: Issuable) -> Self {
        let is_open = matches!(issue.state.as_str(), "opened" | "locked");
        Self {
            number: issue.iid,
            html_url: issue.web_url,
            title: issue.title,
            body: issue.description,
            user: issue.author.into(),
            labels: labels_named(issue.labels),
            kind: None,
            is_confidential: issue.confidential,
            created_at: issue.created_at,
            updated_at: issue.updated_at,
            state: if is_open { "open" } else { "closed" }.to_owned(),
            pull_request: issue.source_branch,
        }
    }
}

#[derive(Deserialize)]
struct ProjectEvent {
    note: Option<Note>,
}

#[derive(Deserialize)]
struct LabelEvent {
    id: u64,
    #[serde(deserialize_with = "or_default")]
    user: GitLabUser,
    /// `None` once the label is deleted.
    label: Option<ApiName>,
    action: String,
    created_at: Timestamp,
}

#[derive(Deserialize)]
struct OwnProfile {
    id: u64,
    name: String,
    commit_email: Option<String>,
}

#[derive(Deserialize)]
struct CommitAuthor {
    author_email: String,
}

#[async_trait]
impl IssueApi for GitLabProvider {
    async fn item(&self, api: &RepoClient, item: ForgeItem) -> Result<Option<ApiIssue>> {
        Ok(api.find::<Issuable>(&item_path(item)).await?.map(ApiIssue::from))
    }

    async fn issues_by(&self, api: &RepoClient, login: &str, open: bool) -> Result<Vec<ApiIssue>> {
        let state = if open { "opened" } else { "closed" };
        list(api, &format!("state={state}&author_username={}", url_encoded(login))).await
    }

    async fn open_issue(&self, api: &RepoClient, title: &str, body: &str) -> Result<()> {
        let fields = json!({"title": title, "description": escape_quick_actions(body)});
        api.post("/issues", &fields).await?.check()
    }

    /// Only the project's events have the notes of all its issues and merge requests in one list.
    async fn recent_comments(
        &self,
        api: &RepoClient,
        since: Timestamp,
    ) -> Result<Vec<(ForgeItem, ApiComment)>> {
        // The day that `after` names is left out.
        let after = (since - SignedDuration::from_hours(24)).strftime("%F").to_string();
        let path = format!("/events?action=commented&after={after}&sort=asc");
        let notes = api.list::<ProjectEvent>(&path).await?.into_iter().filter_map(|it| it.note);
        let placed = notes.filter(Note::is_plain_comment).filter_map(|note| {
            let item = match note.noteable_type.as_str() {
                "Issue" => ForgeItem::Issue(note.noteable_iid?),
                "MergeRequest" => ForgeItem::Pull(note.noteable_iid?),
                _ => return None,
            };
            Some((item, note.to_comment(api, item)))
        });
        Ok(placed.collect())
    }
}

#[async_trait]
impl PeopleApi for GitLabProvider {
    async fn account(&self, api: &RepoClient, login: &str) -> Result<ForgeAccount> {
        let OwnProfile { id, name, commit_email } = api.read_from_root("/user").await?.json()?;
        let private = || format!("{id}-{login}@users.noreply.{}", api.endpoint.host());
        let email = commit_email.filter(|email| email.contains('@')).unwrap_or_else(private);
        // GitLab masks the name of an access token's account from some readers.
        let name = if name.trim_matches([' ', '*']).is_empty() { login.to_owned() } else { name };
        Ok(ForgeAccount { login: login.to_owned(), name, email })
    }

    /// The filter needs a label's exact spelling, and a project and its groups may have several.
    async fn labelled_issues(
        &self,
        api: &RepoClient,
        label: &str,
        _: Timestamp,
    ) -> Result<Vec<ApiIssue>> {
        let labels: Vec<ApiLabel> =
            api.list(&format!("/labels?search={}", url_encoded(label.trim()))).await?;
        let mut issues = Vec::new();
        for known in labels.iter().filter(|known| known.is(label)) {
            let query = format!("state=opened&labels={}", url_encoded(&known.name));
            issues.extend(list(api, &query).await?);
        }
        Ok(issues)
    }

    async fn labelling(
        &self,
        api: &RepoClient,
        issue: &ApiIssue,
        label: &ApiLabel,
    ) -> Result<Option<Labelling>> {
        let mut events: Vec<LabelEvent> =
            api.list(&format!("/issues/{}/resource_label_events", issue.number)).await?;
        events.retain(|it| {
            it.action == "add" && it.label.as_ref().is_some_and(|it| label.is(&it.name))
        });
        Ok(events.into_iter().max_by_key(|event| event.id).map(|event| Labelling {
            id: event.id.to_string(),
            by: event.user.into(),
            at: event.created_at,
        }))
    }

    async fn edited_at(&self, api: &RepoClient, issue: u64) -> Result<Option<Timestamp>> {
        let edit = pattern!(r"^(?:<p>)?changed (?:the description|title from)");
        let notes = notes::all(api, ForgeItem::Issue(issue)).await?.into_iter();
        Ok(notes.filter(|it| it.system && edit.is_match(&it.body)).map(|it| it.created_at).max())
    }

    async fn asked_reviewers(&self, api: &RepoClient, number: u64) -> Result<Vec<String>> {
        let notes = notes::all(api, ForgeItem::Pull(number)).await?;
        let earlier = notes.iter().flat_map(threads::asked_to_review).map(str::to_owned);
        // The note that records a request is written in the background.
        let present = merge_requests::read(api, number).await?.reviewers;
        Ok(earlier.chain(present.into_iter().map(|user| user.username)).collect())
    }

    /// GitLab finds an account only by its public email address, or its private one for commits.
    async fn commit_author(&self, api: &RepoClient, commit: &CommitId) -> Result<Option<String>> {
        let CommitAuthor { author_email } =
            api.get(&format!("/repository/commits/{commit}?stats=false")).await?;
        if let Some(private) =
            pattern!(r"^[0-9]+-(.+)@users\.noreply\.(.+)$").captures(&author_email)
        {
            return Ok((private[2] == api.endpoint.host()).then(|| private[1].to_owned()));
        }
        if !author_email.contains('@') {
            return Ok(None);
        }
        let path = format!("/users?search={}", url_encoded(&author_email));
        let users: Vec<GitLabUser> = api.read_from_root(&path).await?.json()?;
        Ok(<[_; 1]>::try_from(users).ok().map(|[user]| user.username))
    }
}

async fn list(api: &RepoClient, query: &str) -> Result<Vec<ApiIssue>> {
    let found: Vec<Issuable> = api.list(&format!("/issues?{query}")).await?;
    Ok(found.into_iter().map(ApiIssue::from).collect())
}
