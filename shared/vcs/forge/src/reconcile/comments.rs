//! Posts each comment, and its inline comments, exactly once.

use super::Reconciler;
use super::text::{MAX_TEXT_CHARS, marked, marker_key, shorten_to_fit};
use crate::http::retry_transient;
use crate::providers::calls::Findings;
use crate::providers::models::{ApiComment, ApiReview};
use crate::{DesiredComment, ForgeError, ForgeItem, InlineComment, Result};

impl Reconciler {
    pub(super) async fn comments(&self, item: ForgeItem) -> Result<Vec<ApiComment>> {
        self.provider.comments(&self.api, item).await
    }

    pub(super) async fn reviews(&self, number: u64) -> Result<Vec<ApiReview>> {
        self.provider.reviews(&self.api, number).await
    }

    pub(super) async fn ensure_comments(
        &self,
        item: ForgeItem,
        desired: &[DesiredComment],
    ) -> Result<()> {
        if desired.is_empty() {
            return Ok(());
        }
        let (number, login) = (item.number(), retry_transient(|| self.login()).await?);
        let mut posted = retry_transient(|| self.comments(item)).await?;
        for comment in desired {
            if copies(&posted, login, comment).is_empty() {
                // Inline comments go first. The main comment then marks them as done, so refused
                // ones are not tried again.
                if let Err(error) =
                    retry_transient(|| self.ensure_inline_comments(number, login, comment)).await
                {
                    if matches!(error, ForgeError::Unavailable { retry_after: Some(_), .. }) {
                        return Err(error);
                    }
                    tracing::warn!(number, %error, "findings were not placed on their lines");
                }
                posted = retry_transient(|| self.ensure_comment(item, login, comment)).await?;
            }
            // The forge cannot refuse a worker that lost its lease, so two may have posted.
            for duplicate in copies(&posted, login, comment).into_iter().skip(1) {
                retry_transient(|| self.provider.delete_comment(&self.api, item, duplicate))
                    .await?;
            }
        }
        Ok(())
    }

    /// Returns the comments as they are afterwards.
    async fn ensure_comment(
        &self,
        item: ForgeItem,
        login: &str,
        comment: &DesiredComment,
    ) -> Result<Vec<ApiComment>> {
        let posted = self.comments(item).await?;
        if !copies(&posted, login, comment).is_empty() {
            return Ok(posted);
        }
        self.provider.post_comment(&self.api, item, &marked(&comment.key, &comment.body)).await?;
        self.comments(item).await
    }

    async fn ensure_inline_comments(
        &self,
        number: u64,
        login: &str,
        comment: &DesiredComment,
    ) -> Result<()> {
        let Some((commit, notes)) =
            comment.on_lines.as_ref().filter(|(_, notes)| !notes.is_empty())
        else {
            return Ok(());
        };
        let fitted = notes.iter().map(|note| InlineComment {
            body: shorten_to_fit(&note.body, MAX_TEXT_CHARS),
            ..note.clone()
        });
        let findings = Findings { key: &comment.key, commit, notes: fitted.collect() };
        self.provider.ensure_findings(&self.api, number, login, &findings).await
    }
}

/// The ids of the posted copies of `comment`, earliest first. Anyone can write a marker, so the
/// author must match too.
fn copies(posted: &[ApiComment], login: &str, comment: &DesiredComment) -> Vec<u64> {
    let is_copy =
        |it: &&ApiComment| it.user.is(login) && marker_key(&it.body) == Some(&comment.key);
    let mut ids: Vec<_> = posted.iter().filter(is_copy).map(|posted| posted.id).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}
