//! Keeps hedgerow's one standing issue up to date.

use serde_json::json;

use super::Reconciler;
use super::text::{self, marked, marker_key};
use crate::Result;
use crate::providers::people::ApiIssue;

const KEY: &str = "standing-issue";

impl Reconciler {
    /// It reads before each write, so it can be repeated.
    pub(super) async fn ensure_standing_issue(&self, title: &str, body: &str) -> Result<()> {
        let body = marked(KEY, body);
        let mut open = self.standing_issues("open").await?;
        if open.is_empty() && self.standing_issues("closed").await?.is_empty() {
            let fields = json!({"title": text::title(title, false), "body": body});
            self.api.post("/issues", &fields).await?.check()?;
            open = self.standing_issues("open").await?;
        }
        let Some((first, duplicates)) = open.split_first() else { return Ok(()) };
        for duplicate in duplicates {
            let path = format!("/issues/{}", duplicate.number);
            self.api.patch(&path, &json!({"state": "closed"})).await?;
        }
        if first.body.trim().lines().eq(body.trim().lines()) {
            return Ok(());
        }
        self.api.patch(&format!("/issues/{}", first.number), &json!({"body": body})).await
    }

    /// Oldest first.
    async fn standing_issues(&self, state: &str) -> Result<Vec<ApiIssue>> {
        let login = self.login().await?;
        let path = format!("/issues?state={state}&{}", self.provider.issues_by_query(login));
        let mut issues: Vec<ApiIssue> = self.api.list(&path).await?;
        issues.retain(|issue| issue.user.is(login) && marker_key(&issue.body) == Some(KEY));
        issues.sort_by_key(|issue| issue.number);
        issues.dedup_by_key(|issue| issue.number);
        Ok(issues)
    }
}
