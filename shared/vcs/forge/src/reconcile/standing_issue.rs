//! Keeps hedgerow's one standing issue up to date.

use super::Reconciler;
use super::text::{marked, marker_key};
use crate::providers::calls::ItemEdit;
use crate::providers::people::ApiIssue;
use crate::{ForgeItem, Result};

const KEY: &str = "standing-issue";

impl Reconciler {
    /// It reads before each write, so it can be repeated.
    pub(super) async fn ensure_standing_issue(&self, title: &str, body: &str) -> Result<()> {
        let body = self.provider.inert(&marked(KEY, body));
        let mut open = self.standing_issues(true).await?;
        if open.is_empty() && self.standing_issues(false).await?.is_empty() {
            let title = self.provider.draft_marks().title(title, false);
            self.provider.open_issue(&self.api, &title, &body).await?;
            open = self.standing_issues(true).await?;
        }
        let Some((first, duplicates)) = open.split_first() else { return Ok(()) };
        for duplicate in duplicates {
            let closing = ItemEdit { closes: true, ..ItemEdit::default() };
            self.provider.edit(&self.api, ForgeItem::Issue(duplicate.number), &closing).await?;
        }
        if first.body.trim().lines().eq(body.trim().lines()) {
            return Ok(());
        }
        let edit = ItemEdit { body: Some(body), ..ItemEdit::default() };
        self.provider.edit(&self.api, ForgeItem::Issue(first.number), &edit).await
    }

    /// Oldest first.
    async fn standing_issues(&self, open: bool) -> Result<Vec<ApiIssue>> {
        let login = self.login().await?;
        let mut issues = self.provider.issues_by(&self.api, login, open).await?;
        issues.retain(|issue| issue.user.is(login) && marker_key(&issue.body) == Some(KEY));
        issues.sort_by_key(|issue| issue.number);
        issues.dedup_by_key(|issue| issue.number);
        Ok(issues)
    }
}
