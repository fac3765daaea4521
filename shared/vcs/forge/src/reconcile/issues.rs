//! Finds the issues that writers started, and reads an issue's discussion.

use std::collections::BTreeMap;

use hedgerow_formats::SlashCommand;
use jiff::Timestamp;

use super::Reconciler;
use super::authors::Authors;
use crate::providers::models::ApiComment;
use crate::providers::people::{ApiIssue, Labelling};
use crate::{AuthorRole, ForgeError, ForgeItem, IssueDiscussion, IssueStart, Post, Result};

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
        let latest: BTreeMap<_, _> =
            starts.into_iter().map(|it| ((it.number, it.is_on_pull), it)).collect();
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
            if skip.contains(&number) || !self.can_be_started(&issue, authors).await {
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
        for (item, comment) in self.provider.recent_comments(&self.api, since).await? {
            let (number, is_on_pull) = (item.number(), matches!(item, ForgeItem::Pull(_)));
            let is_order = matches!(SlashCommand::of(&comment.body), Some(SlashCommand::Fix(_)));
            if !is_order || !is_on_pull && skip.contains(&number) {
                continue;
            }
            let Post { id, author, role, created_at, .. } =
                authors.post("comment", &comment).await?;
            if role != AuthorRole::Writer {
                continue;
            }
            let is_started = is_on_pull
                || match self.item(item).await? {
                    Some(issue) => self.can_be_started(&issue, authors).await,
                    None => false,
                };
            if is_started {
                starts.push(IssueStart { number, id, by: author, at: created_at, is_on_pull });
            }
        }
        Ok(starts)
    }

    async fn can_be_started(&self, issue: &ApiIssue, authors: &Authors<'_>) -> bool {
        let is_task = issue.is_open()
            && !issue.is_pull_request()
            && authors.own_key(&issue.user, &issue.body).is_none();
        if is_task && issue.is_confidential {
            let why = "it is confidential, and a merge request would show what it is about";
            self.warn_once(format!("issue {} is not started: {why}", issue.number)).await;
        }
        is_task && !issue.is_confidential
    }

    async fn item(&self, item: ForgeItem) -> Result<Option<ApiIssue>> {
        let found = self.provider.item(&self.api, item).await?;
        Ok(found.filter(|it| it.is_pull_request() == matches!(item, ForgeItem::Pull(_))))
    }

    pub(super) async fn read_discussion(&self, item: ForgeItem) -> Result<Option<IssueDiscussion>> {
        let issue = self.item(item).await?.filter(|issue| !issue.is_confidential);
        let Some(issue) = issue else { return Ok(None) };
        let mut authors = Authors::of(self).await?;
        let mut comments = Vec::new();
        for comment in self.comments(item).await? {
            comments.push(authors.post("comment", &comment).await?);
        }
        let is_open = issue.is_open();
        let ApiIssue { html_url: url, title, body, user, labels, kind, created_at, .. } = issue;
        let (id, html_url) = (item.number(), url.clone());
        let text = ApiComment { id, user, body, html_url, created_at, updated_at: None };
        let report = authors.post("issue", &text).await?;
        let labels = labels.into_iter().map(|it| it.name).chain(kind.map(|it| it.name)).collect();
        Ok(Some(IssueDiscussion { url, title, labels, is_open, report, comments }))
    }
}
