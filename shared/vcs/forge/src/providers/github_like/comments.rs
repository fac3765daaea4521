//! Comments, reviews and their threads.

use async_trait::async_trait;
use serde_json::json;

use super::GitHubLike;
use crate::http::{RepoClient, retry_transient};
use crate::providers::calls::{CommentApi, Findings};
use crate::providers::models::{ApiComment, ApiReview};
use crate::providers::people::LineComment;
use crate::reconcile::text::{duplicate_posts, marked, marker_key};
use crate::{ForgeError, ForgeItem, Result};

#[async_trait]
impl<T: GitHubLike> CommentApi for T {
    async fn comments(&self, api: &RepoClient, item: ForgeItem) -> Result<Vec<ApiComment>> {
        self.issue_comments(api, item.number()).await
    }

    async fn post_comment(&self, api: &RepoClient, item: ForgeItem, body: &str) -> Result<()> {
        let path = format!("/issues/{}/comments", item.number());
        api.post(&path, &json!({"body": body})).await?.check()
    }

    async fn delete_comment(&self, api: &RepoClient, _: ForgeItem, id: u64) -> Result<()> {
        api.delete(&format!("/issues/comments/{id}")).await
    }

    async fn reviews(&self, api: &RepoClient, number: u64) -> Result<Vec<ApiReview>> {
        reviews_of(api, number).await
    }

    async fn line_comments(
        &self,
        api: &RepoClient,
        number: u64,
        reviews: &[ApiReview],
    ) -> Result<Vec<LineComment>> {
        let mut comments = self.review_comments(api, number, reviews).await?;
        // A review that is missing from `reviews` is newer. The next read has it whole.
        let is_submitted = |id| reviews.iter().any(|it| it.id == id && !it.is_pending());
        comments.retain(|comment| comment.review.is_none_or(is_submitted));
        Ok(comments)
    }

    async fn ensure_findings(
        &self,
        api: &RepoClient,
        number: u64,
        login: &str,
        findings: &Findings<'_>,
    ) -> Result<()> {
        let reviews = reviews_of(api, number).await?;
        if reviews.iter().any(|it| it.user.is(login) && marker_key(&it.body) == Some(findings.key))
        {
            return Ok(());
        }
        let placed = findings.notes.iter().map(|note| self.inline_comment_json(note));
        let text = "Findings on these lines. The full review is in the comment below.";
        let fields = json!({
            "commit_id": findings.commit.as_str(),
            // The only kind of review that a pull request's own author may submit.
            "event": "COMMENT",
            "body": marked(findings.key, text),
            "comments": placed.collect::<Vec<_>>(),
        });
        let path = format!("/pulls/{number}/reviews");
        let post = async { api.post(&path, &fields).await?.check() };
        submit_review(api, number, login, &reviews, post).await
    }

    async fn delete_duplicate_findings(
        &self,
        api: &RepoClient,
        number: u64,
        login: &str,
    ) -> Result<()> {
        let reviews = reviews_of(api, number).await?;
        for id in duplicate_posts(login, reviews.iter().map(|it| (it.id, &it.user, &*it.body))) {
            self.withdraw_review(api, number, id).await?;
        }
        Ok(())
    }

    async fn post_reply(
        &self,
        api: &RepoClient,
        number: u64,
        login: &str,
        reviews: &[ApiReview],
        to: &LineComment,
        body: &str,
    ) -> Result<()> {
        submit_review(api, number, login, reviews, self.reply(api, number, to, body)).await
    }

    async fn delete_reply(
        &self,
        api: &RepoClient,
        number: u64,
        reply: &LineComment,
        all: &[LineComment],
    ) -> Result<()> {
        // On Gitea, other comments can join a reply's review, and would be deleted with it.
        let is_alone = all.iter().filter(|it| it.review == reply.review).count() == 1;
        match reply.review.filter(|_| is_alone) {
            Some(review) => self.withdraw_review(api, number, review).await,
            None => Ok(()),
        }
    }
}

async fn reviews_of(api: &RepoClient, number: u64) -> Result<Vec<ApiReview>> {
    api.list(&format!("/pulls/{number}/reviews")).await
}

/// Runs `post`, which submits a review, so that no unsubmitted review is sent or left behind.
async fn submit_review(
    api: &RepoClient,
    number: u64,
    login: &str,
    reviews: &[ApiReview],
    post: impl Future<Output = Result<()>>,
) -> Result<()> {
    // A person who shares the account has a pending review. GitHub would refuse ours, and Gitea
    // would publish theirs.
    if reviews.iter().any(|review| review.is_pending() && review.user.is(login)) {
        return Err(ForgeError::Rejected(format!("{login} has a review that is not submitted")));
    }
    let posted = post.await;
    if posted.is_err() {
        // Gitea leaves half a review pending, and would submit it along with the next.
        for left in reviews_of(api, number).await? {
            if left.is_pending() && left.user.is(login) {
                let path = format!("/pulls/{number}/reviews/{}", left.id);
                retry_transient(|| api.delete(&path)).await?;
            }
        }
    }
    posted
}
