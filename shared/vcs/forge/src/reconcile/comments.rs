//! Posts each comment, and its inline comments, exactly once.

use serde_json::json;

use super::Reconciler;
use super::text::{MAX_TEXT_CHARS, marked, marker_key, shorten_to_fit};
use crate::http::retry_transient;
use crate::providers::models::{ApiComment, ApiReview, ApiUser};
use crate::{DesiredComment, ForgeError, InlineComment, Result};

impl Reconciler {
    pub(super) async fn comments(&self, number: u64) -> Result<Vec<ApiComment>> {
        self.provider.comments(&self.api, number).await
    }

    pub(super) async fn reviews(&self, number: u64) -> Result<Vec<ApiReview>> {
        self.api.list(&format!("/pulls/{number}/reviews")).await
    }

    pub(super) async fn ensure_comments(
        &self,
        number: u64,
        desired: &[DesiredComment],
    ) -> Result<()> {
        if desired.is_empty() {
            return Ok(());
        }
        let login = retry_transient(|| self.login()).await?;
        let mut posted = retry_transient(|| self.comments(number)).await?;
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
    ) -> Result<Vec<ApiComment>> {
        let posted = self.comments(number).await?;
        if !copies(&posted, login, comment).is_empty() {
            return Ok(posted);
        }
        let fields = json!({"body": marked(&comment.key, &comment.body)});
        self.api.post(&format!("/issues/{number}/comments"), &fields).await?.check()?;
        self.comments(number).await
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
        let reviews = self.reviews(number).await?;
        if reviews.iter().any(|review| is_copy(&review.user, &review.body, login, comment)) {
            return Ok(());
        }
        let placed = notes.iter().map(|note| {
            let body = shorten_to_fit(&note.body, MAX_TEXT_CHARS);
            self.provider.inline_comment_json(&InlineComment {
                body,
                path: note.path.clone(),
                line: note.line,
            })
        });
        let fields = json!({
            "commit_id": commit.as_str(),
            // The only kind of review that a pull request's own author may submit.
            "event": "COMMENT",
            "body": marked(&comment.key, "Findings on these lines. The full review is in the comment below."),
            "comments": placed.collect::<Vec<_>>(),
        });
        let path = format!("/pulls/{number}/reviews");
        let post = async { self.api.post(&path, &fields).await?.check() };
        self.submit_review(number, login, &reviews, post).await
    }

    /// Runs `post`, which submits a review, so that no unsubmitted review is sent or left behind.
    pub(super) async fn submit_review(
        &self,
        number: u64,
        login: &str,
        reviews: &[ApiReview],
        post: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        // A person who shares the account has a pending review. GitHub would refuse ours, and Gitea
        // would publish theirs.
        if reviews.iter().any(|review| review.is_pending() && review.user.is(login)) {
            return Err(ForgeError::Rejected(format!(
                "{login} has a review that is not submitted"
            )));
        }
        let posted = post.await;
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

/// Anyone can write a marker, so the author must match too.
fn is_copy(author: &ApiUser, body: &str, login: &str, comment: &DesiredComment) -> bool {
    author.is(login) && marker_key(body) == Some(&comment.key)
}

/// The ids of the posted copies of `comment`, earliest first.
fn copies(posted: &[ApiComment], login: &str, comment: &DesiredComment) -> Vec<u64> {
    let own = posted.iter().filter(|posted| is_copy(&posted.user, &posted.body, login, comment));
    let mut ids: Vec<_> = own.map(|posted| posted.id).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}
