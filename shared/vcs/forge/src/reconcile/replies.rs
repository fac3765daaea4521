//! Posts each reply in its review thread exactly once.

use std::collections::HashSet;

use super::Reconciler;
use super::text::{marked, marker_key};
use crate::http::retry_transient;
use crate::providers::models::ApiReview;
use crate::providers::people::LineComment;
use crate::{DesiredComment, DesiredReply, ForgeError, ForgeItem, Result};

impl Reconciler {
    async fn line_comments(&self, number: u64, reviews: &[ApiReview]) -> Result<Vec<LineComment>> {
        self.provider.line_comments(&self.api, number, reviews).await
    }

    pub(super) async fn ensure_replies(&self, number: u64, desired: &[DesiredReply]) -> Result<()> {
        if desired.is_empty() {
            return Ok(());
        }
        let login = retry_transient(|| self.login()).await?;
        let reviews = retry_transient(|| self.reviews(number)).await?;
        let on_lines = retry_transient(|| self.line_comments(number, &reviews)).await?;
        let comments = retry_transient(|| self.comments(ForgeItem::Pull(number))).await?;
        for reply in desired {
            let Some(first) = on_lines.iter().find(|it| it.thread.to_string() == reply.thread)
            else {
                continue;
            };
            let plain = as_plain_comment(reply, first);
            let is_plain = comments
                .iter()
                .any(|it| it.user.is(login) && marker_key(&it.body) == Some(&plain.key));
            if is_plain || has_reply(&on_lines, login, reply) {
                continue;
            }
            match retry_transient(|| self.ensure_reply(number, reply, first)).await {
                Ok(()) => {}
                Err(error @ ForgeError::Unavailable { retry_after: Some(_), .. }) => {
                    return Err(error);
                }
                Err(error) => {
                    tracing::warn!(number, %error, "a reply was not placed in its thread");
                    self.ensure_comments(ForgeItem::Pull(number), &[plain]).await?;
                }
            }
        }
        retry_transient(|| self.delete_duplicate_replies(number)).await
    }

    async fn ensure_reply(
        &self,
        number: u64,
        reply: &DesiredReply,
        to: &LineComment,
    ) -> Result<()> {
        let (login, reviews) = (self.login().await?, self.reviews(number).await?);
        if has_reply(&self.line_comments(number, &reviews).await?, login, reply) {
            return Ok(());
        }
        let body = marked(&reply.key, &reply.body);
        self.provider.post_reply(&self.api, number, login, &reviews, to, &body).await
    }

    /// The forge cannot refuse a worker that lost its lease, so two may have replied.
    pub(super) async fn delete_duplicate_replies(&self, number: u64) -> Result<()> {
        let (login, reviews) = (self.login().await?, self.reviews(number).await?);
        let on_lines = self.line_comments(number, &reviews).await?;
        let mut seen = HashSet::new();
        for own in on_lines.iter().filter(|it| it.comment.user.is(login)) {
            if marker_key(&own.comment.body).is_some_and(|key| !seen.insert((own.thread, key))) {
                self.provider.delete_reply(&self.api, number, own, &on_lines).await?;
            }
        }
        Ok(())
    }
}

fn has_reply(on_lines: &[LineComment], login: &str, reply: &DesiredReply) -> bool {
    on_lines.iter().any(|LineComment { comment, thread, .. }| {
        thread.to_string() == reply.thread
            && comment.user.is(login)
            && marker_key(&comment.body) == Some(&reply.key)
    })
}

/// What is posted instead if the forge refuses the reply.
fn as_plain_comment(reply: &DesiredReply, to: &LineComment) -> DesiredComment {
    DesiredComment {
        key: format!("{}-thread-{}", reply.key, reply.thread),
        body: format!("On [this comment]({}): {}", to.comment.html_url, reply.body),
        on_lines: None,
    }
}
