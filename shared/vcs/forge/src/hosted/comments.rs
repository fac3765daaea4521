//! Posts each comment, and its notes on lines, once.

use serde_json::json;

use super::Reconciler;
use super::wire::{ApiComment, ApiReview, ApiUser};
use crate::api::retry_transient;
use crate::text::{MAX_TEXT_CHARS, fitted, key_of, marked};
use crate::{DesiredComment, ForgeError, InlineComment};

impl Reconciler {
    pub(super) async fn comments(&self, number: u64) -> Result<Vec<ApiComment>, ForgeError> {
        self.host.comments(&self.api, number).await
    }

    pub(super) async fn reviews(&self, number: u64) -> Result<Vec<ApiReview>, ForgeError> {
        self.api.list(&format!("/pulls/{number}/reviews")).await
    }

    pub(super) async fn ensure_comments(
        &self,
        number: u64,
        wanted: &[DesiredComment],
    ) -> Result<(), ForgeError> {
        if wanted.is_empty() {
            return Ok(());
        }
        let login = retry_transient(|| self.login()).await?;
        let mut posted = retry_transient(|| self.comments(number)).await?;
        for comment in wanted {
            if copies(&posted, login, comment).is_empty() {
                // The notes go first, so that the comment shows them to be settled, and refused
                // ones are not offered again.
                if let Err(error) =
                    retry_transient(|| self.ensure_notes(number, login, comment)).await
                {
                    if matches!(error, ForgeError::Unavailable { retry_after: Some(_), .. }) {
                        return Err(error);
                    }
                    tracing::warn!(number, %error, "findings were not placed on their lines");
                }
                posted = retry_transient(|| self.ensure_comment(number, login, comment)).await?;
            }
            // The forge cannot refuse a worker that lost its lease, so two may have posted.
            for duplicate in copies(&posted, login, comment).into_iter().skip(1) {
                let path = format!("/issues/comments/{duplicate}");
                retry_transient(|| self.api.delete(&path)).await?;
            }
        }
        Ok(())
    }

    /// Returns the comments as they are afterwards.
    async fn ensure_comment(
        &self,
        number: u64,
        login: &str,
        comment: &DesiredComment,
    ) -> Result<Vec<ApiComment>, ForgeError> {
        let posted = self.comments(number).await?;
        if !copies(&posted, login, comment).is_empty() {
            return Ok(posted);
        }
        let fields = json!({"body": marked(&comment.key, &comment.body)});
        self.api.post(&format!("/issues/{number}/comments"), &fields).await?.check()?;
        self.comments(number).await
    }

    async fn ensure_notes(
        &self,
        number: u64,
        login: &str,
        comment: &DesiredComment,
    ) -> Result<(), ForgeError> {
        let Some((commit, notes)) =
            comment.on_lines.as_ref().filter(|(_, notes)| !notes.is_empty())
        else {
            return Ok(());
        };
        let reviews = self.reviews(number).await?;
        if reviews.iter().any(|review| is_copy(&review.user, &review.body, login, comment)) {
            return Ok(());
        }
        // A person on this account is writing one. GitHub would refuse, and Gitea publish theirs.
        if reviews.iter().any(|review| review.is_pending() && review.user.is(login)) {
            return Err(ForgeError::Rejected(format!(
                "{login} has a review that is not submitted"
            )));
        }
        let placed = notes.iter().map(|note| {
            let body = fitted(&note.body, MAX_TEXT_CHARS);
            self.host.line_comment(&InlineComment {
                body,
                path: note.path.clone(),
                line: note.line,
            })
        });
        let fields = json!({
            "commit_id": commit.as_str(),
            // The only kind that the author of a pull request may give.
            "event": "COMMENT",
            "body": marked(&comment.key, "Findings on these lines. The full review is in the comment below."),
            "comments": placed.collect::<Vec<_>>(),
        });
        let posted = self.api.post(&format!("/pulls/{number}/reviews"), &fields).await?.check();
        if posted.is_err() {
            // Gitea leaves half a review pending, and would submit it along with the next.
            for left in self.reviews(number).await? {
                if left.is_pending() && left.user.is(login) {
                    let path = format!("/pulls/{number}/reviews/{}", left.id);
                    retry_transient(|| self.api.delete(&path)).await?;
                }
            }
        }
        posted
    }
}

/// Anyone can write a marker, so the author counts too.
fn is_copy(author: &ApiUser, body: &str, login: &str, comment: &DesiredComment) -> bool {
    author.is(login) && key_of(body) == Some(&comment.key)
}

/// Their ids, earliest first.
fn copies(posted: &[ApiComment], login: &str, comment: &DesiredComment) -> Vec<u64> {
    let own = posted.iter().filter(|posted| is_copy(&posted.user, &posted.body, login, comment));
    let mut ids: Vec<_> = own.map(|posted| posted.id).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}
