//! The calls that Gitea takes in its own way.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GiteaProvider, writers};
use crate::api::{RepoClient, escaped};
use crate::hosted::ForgeApi;
use crate::hosted::wire::{ApiComment, ApiLabel, ApiPull, ApiUser};
use crate::{ForgeError, InlineComment};

#[derive(Deserialize)]
struct GiteaReviewComment {
    path: String,
    /// The line in the new file, or 0.
    position: u32,
    original_position: u32,
    body: String,
}

#[async_trait]
impl ForgeApi for GiteaProvider {
    async fn login(&self, api: &RepoClient) -> Result<String, ForgeError> {
        Ok(api.read_site("/user").await?.json::<ApiUser>()?.login)
    }

    /// The list has no filter by branch, and the lookup by branch gives just one, of any state.
    async fn pulls_from(
        &self,
        api: &RepoClient,
        branch: &str,
        base: &str,
    ) -> Result<Vec<ApiPull>, ForgeError> {
        let mut pulls: Vec<ApiPull> = api.list("/pulls?state=open").await?;
        pulls.extend(api.find(&format!("/pulls/{}/{}", escaped(base), escaped(branch))).await?);
        Ok(pulls)
    }

    /// Gitea answers with all of them, whichever page is asked for.
    async fn comments(&self, api: &RepoClient, number: u64) -> Result<Vec<ApiComment>, ForgeError> {
        api.get(&format!("/issues/{number}/comments")).await
    }

    fn label_key(&self, label: &ApiLabel) -> Value {
        label.id.into()
    }

    fn line_comment(&self, note: &InlineComment) -> Value {
        json!({"path": note.path, "new_position": note.line, "body": note.body})
    }

    async fn review_notes(
        &self,
        api: &RepoClient,
        number: u64,
        review: u64,
    ) -> Result<Vec<InlineComment>, ForgeError> {
        let comments: Vec<GiteaReviewComment> =
            api.get(&format!("/pulls/{number}/reviews/{review}/comments")).await?;
        let note = |GiteaReviewComment { path, position, original_position, body }| InlineComment {
            path,
            line: if position == 0 { original_position } else { position },
            body,
        };
        Ok(comments.into_iter().map(note).collect())
    }

    async fn withdraw_review(
        &self,
        api: &RepoClient,
        number: u64,
        review: u64,
    ) -> Result<(), ForgeError> {
        api.delete(&format!("/pulls/{number}/reviews/{review}")).await
    }

    async fn can_write(&self, api: &RepoClient, login: &str) -> Result<bool, ForgeError> {
        writers::can_write(api, login).await
    }
}
