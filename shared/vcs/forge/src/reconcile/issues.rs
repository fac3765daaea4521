//! Finds the issues that writers started, and reads an issue's discussion.

use std::collections::BTreeMap;

use hedgerow_formats::SlashCommand;
use http::StatusCode;
use jiff::Timestamp;

use super::Reconciler;
use super::authors::Authors;
use crate::providers::models::ApiComment;
use crate::providers::people::{ApiIssue, Labelling};
use crate::{AuthorRole, ForgeError, IssueDiscussion, IssueStart, Post, Result};

/// For how long a `/hedgerow fix` is found.
const COMMAND_DAYS: i64 = 14;
const SECONDS_PER_DAY: i64 = 86_400;

impl Reconciler {
    pub(super) async fn find_starts(&self, label: &str, skip: &[u64]) -> Result<Vec<IssueStart>> {
        match self.read_starts(label, skip).await {
            Err(ForgeError::Denied(cause) | ForgeError::Rejected(cause)) => {
                self.warn_once(format!("issues are not read: {cause}")).await;
                Ok(Vec::new())
            }
            result => result,
        }
    }

    async fn read_starts(&self, label: &str, skip: &[u64]) -> Result<Vec<IssueStart>> {
        // From midnight, so that the URLs stay the same and GitHub answers "not modified".
        let day = Timestamp::now().as_second() / SECONDS_PER_DAY - COMMAND_DAYS;
        let since = Timestamp::from_second(day * SECONDS_PER_DAY).unwrap_or_default();
        let mut authors = Authors::of(self).await?;
        let mut starts = self.starts_by_label(label, since, skip, &mut authors).await?;
        starts.extend(self.starts_by_command(since, skip, &mut authors).await?);
        starts.sort_by_key(|start| start.at);
        let latest: BTreeMap<_, _> = starts.into_iter().map(|it| (it.number, it)).collect();
        Ok(latest.into_values().collect())
    }

    /// A template or a triager can apply the label too, so it matters who last did.
    async fn starts_by_label(
        &self,
        label: &str,
        since: Timestamp,
        skip: &[u64],
        authors: &mut Authors<'_>,
    ) -> Result<Vec<IssueStart>> {
        let mut starts = Vec::new();
        for issue in self.provider.labelled_issues(&self.api, label, since).await? {
            let number = issue.number;
            let Some(label) = issue.labels.iter().find(|it| it.is(label)) else { continue };
            if skip.contains(&number) || !can_be_started(&issue, authors) {
                continue;
            }
            if let Some(Labelling { id, by, at }) =
                self.provider.labelling(&self.api, &issue, label).await?
                && authors.is_known_writer(&by).await?
            {
                starts.push(IssueStart {
                    number,
                    id: format!("label-{id}"),
                    by: by.login,
                    at,
                    is_on_pull: false,
                });
            }
        }
        Ok(starts)
    }

    async fn starts_by_command(
        &self,
        since: Timestamp,
        skip: &[u64],
        authors: &mut Authors<'_>,
    ) -> Result<Vec<IssueStart>> {
        let mut starts = Vec::new();
        let comments: Vec<ApiComment> =
            self.api.list(&format!("/issues/comments?since={since}")).await?;
        for comment in comments {
            let Some((number, is_on_pull)) = place_of(&comment.html_url) else { continue };
            let is_order = matches!(SlashCommand::of(&comment.body), Some(SlashCommand::Fix(_)));
            if !is_order || skip.contains(&number) {
                continue;
            }
            let Post { id, author, role, created_at, .. } =
                authors.post("comment", &comment).await?;
            if role == AuthorRole::Writer
                && (is_on_pull
                    || self
                        .issue(number)
                        .await?
                        .is_some_and(|issue| can_be_started(&issue, authors)))
            {
                starts.push(IssueStart { number, id, by: author, at: created_at, is_on_pull });
            }
        }
        Ok(starts)
    }

    async fn issue(&self, number: u64) -> Result<Option<ApiIssue>> {
        Ok(self.issue_or_pull(number).await?.filter(|issue| !issue.is_pull_request()))
    }

    pub(super) async fn issue_or_pull(&self, number: u64) -> Result<Option<ApiIssue>> {
        let response = self.api.read(&format!("/issues/{number}")).await?;
        if matches!(response.status, StatusCode::NOT_FOUND | StatusCode::GONE) {
            return Ok(None);
        }
        let issue: ApiIssue = response.json()?;
        // GitHub redirects to an issue that was moved, which has a new number.
        Ok(Some(issue).filter(|issue| issue.number == number))
    }

    pub(super) async fn read_discussion(&self, number: u64) -> Result<Option<IssueDiscussion>> {
        let Some(issue) = self.issue_or_pull(number).await? else { return Ok(None) };
        let mut authors = Authors::of(self).await?;
        let mut comments = Vec::new();
        for comment in self.comments(number).await? {
            comments.push(authors.post("comment", &comment).await?);
        }
        let is_open = issue.is_open();
        let ApiIssue { html_url: url, title, body, user, labels, kind, created_at, .. } = issue;
        let html_url = url.clone();
        let text = ApiComment { id: number, user, body, html_url, created_at, updated_at: None };
        let report = authors.post("issue", &text).await?;
        let labels = labels.into_iter().map(|it| it.name).chain(kind.map(|it| it.name)).collect();
        Ok(Some(IssueDiscussion { url, title, labels, is_open, report, comments }))
    }
}

fn can_be_started(issue: &ApiIssue, authors: &Authors<'_>) -> bool {
    issue.is_open()
        && !issue.is_pull_request()
        && authors.own_key(&issue.user, &issue.body).is_none()
}

/// The number of the comment's issue or pull request, and whether it is a pull request.
fn place_of(comment_url: &str) -> Option<(u64, bool)> {
    let (rest, number) = comment_url.split('#').next()?.rsplit_once('/')?;
    Some((number.parse().ok()?, !rest.ends_with("/issues")))
}
