//! Reads, posts and deletes notes.

use async_trait::async_trait;
use hedgerow_formats::escape_quick_actions;
use serde_json::{Value, json};

use super::models::Note;
use super::threads::{self, discussions};
use super::{GitLabProvider, diffs, item_path, merge_requests};
use crate::http::{RepoClient, retry_transient};
use crate::providers::calls::{CommentApi, Conversation, Findings};
use crate::providers::models::{ApiComment, ApiReview};
use crate::providers::people::LineComment;
use crate::reconcile::text::{duplicate_posts, marked, marker_key};
use crate::{ForgeError, ForgeItem, Result};

#[async_trait]
impl CommentApi for GitLabProvider {
    async fn comments(&self, api: &RepoClient, item: ForgeItem) -> Result<Vec<ApiComment>> {
        let notes = all(api, item).await?.into_iter().filter(Note::is_plain_comment);
        Ok(notes.map(|note| note.to_comment(api, item)).collect())
    }

    async fn post_comment(&self, api: &RepoClient, item: ForgeItem, body: &str) -> Result<()> {
        post(api, &format!("{}/notes", item_path(item)), body, None).await
    }

    async fn delete_comment(&self, api: &RepoClient, item: ForgeItem, id: u64) -> Result<()> {
        api.delete(&format!("{}/notes/{id}", item_path(item))).await
    }

    async fn reviews(&self, api: &RepoClient, number: u64) -> Result<Vec<ApiReview>> {
        Ok(threads::conversation(api, number, &discussions(api, number).await?).reviews)
    }

    async fn line_comments(
        &self,
        api: &RepoClient,
        number: u64,
        _: &[ApiReview],
    ) -> Result<Vec<LineComment>> {
        Ok(threads::conversation(api, number, &discussions(api, number).await?).on_lines)
    }

    /// A thread that was resolved asks for nothing.
    async fn conversation(&self, api: &RepoClient, number: u64) -> Result<Conversation> {
        let all = discussions(api, number).await?;
        let mut said = threads::conversation(api, number, &all);
        let resolved =
            Vec::from_iter(all.iter().filter(|it| it.is_resolved()).map(|it| it.thread()));
        said.on_lines.retain(|placed| !resolved.contains(&Some(placed.thread)));
        threads::add_code(api, &all, &mut said.on_lines).await?;
        Ok(said)
    }

    /// Each finding starts a thread, and has a marker of its own.
    async fn ensure_findings(
        &self,
        api: &RepoClient,
        number: u64,
        login: &str,
        findings: &Findings<'_>,
    ) -> Result<()> {
        let refs = merge_requests::read(api, number).await?.diff_refs;
        let Some(refs) = refs.filter(|refs| refs.head_sha == findings.commit.as_str()) else {
            return Err(ForgeError::unavailable(format!(
                "the diff of merge request {number} is not of {} yet, or any more",
                findings.commit.short()
            )));
        };
        let files = diffs::read(api, &refs).await?;
        let path = format!("/merge_requests/{number}/discussions");
        for (index, finding) in (1..).zip(&findings.notes) {
            let Some(file) = files.iter().find(|it| it.new_path == finding.path) else { continue };
            let Some(line) = file.find(|it| it.new == Some(finding.line)) else { continue };
            let mut position = json!({
                "position_type": "text",
                "base_sha": refs.base_sha, "start_sha": refs.start_sha, "head_sha": refs.head_sha,
                "old_path": file.old_path, "new_path": file.new_path, "new_line": finding.line,
            });
            // An unchanged line needs both of its numbers.
            if let Some(old) = line.old {
                position["old_line"] = old.into();
            }
            let key = format!("{}-finding-{index}", findings.key);
            retry_transient(|| async {
                let is_it = |it: &LineComment| {
                    it.comment.user.is(login) && marker_key(&it.comment.body) == Some(&key)
                };
                if self.line_comments(api, number, &[]).await?.iter().any(is_it) {
                    return Ok(());
                }
                post(api, &path, &marked(&key, &finding.body), Some(&position)).await
            })
            .await?;
        }
        self.delete_duplicate_findings(api, number, login).await
    }

    async fn delete_duplicate_findings(
        &self,
        api: &RepoClient,
        number: u64,
        login: &str,
    ) -> Result<()> {
        let on_lines = self.line_comments(api, number, &[]).await?;
        let firsts = on_lines.iter().filter(|it| it.comment.id == it.thread).map(|it| &it.comment);
        for id in duplicate_posts(login, firsts.map(|it| (it.id, &it.user, &*it.body))) {
            // A person's reply would lose what it answers.
            if on_lines.iter().filter(|it| it.thread == id).count() == 1 {
                self.delete_comment(api, ForgeItem::Pull(number), id).await?;
            }
        }
        Ok(())
    }

    async fn post_reply(
        &self,
        api: &RepoClient,
        number: u64,
        _: &str,
        _: &[ApiReview],
        to: &LineComment,
        body: &str,
    ) -> Result<()> {
        let all = discussions(api, number).await?;
        let Some(thread) = all.iter().find(|it| it.thread() == Some(to.thread)) else {
            return Ok(());
        };
        let path = format!("/merge_requests/{number}/discussions/{}/notes", thread.id);
        post(api, &path, body, None).await
    }

    async fn delete_reply(
        &self,
        api: &RepoClient,
        number: u64,
        reply: &LineComment,
        _: &[LineComment],
    ) -> Result<()> {
        self.delete_comment(api, ForgeItem::Pull(number), reply.comment.id).await
    }
}

/// Oldest first, with the system's notes.
pub(super) async fn all(api: &RepoClient, item: ForgeItem) -> Result<Vec<Note>> {
    api.list(&format!("{}/notes?order_by=created_at&sort=asc", item_path(item))).await
}

async fn post(api: &RepoClient, path: &str, body: &str, position: Option<&Value>) -> Result<()> {
    let mut fields = json!({"body": escape_quick_actions(body)});
    if let Some(position) = position {
        fields["position"] = position.clone();
    }
    api.post(path, &fields).await?.check()
}
