//! The calls that Gitea takes in its own way.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Gitea, writers};
use crate::api::{Api, escaped};
use crate::hosted::Host;
use crate::hosted::wire::{Label, Posted, Pull, User};
use crate::{ForgeError, LineNote};

#[derive(Deserialize)]
struct ReviewComment {
    path: String,
    /// The line in the new file, or 0.
    position: u32,
    original_position: u32,
    body: String,
}

#[async_trait]
impl Host for Gitea {
    async fn login(&self, api: &Api) -> Result<String, ForgeError> {
        Ok(api.read_site("/user").await?.json::<User>()?.login)
    }

    /// The list has no filter by branch, and the lookup by branch gives just one, of any state.
    async fn pulls_from(
        &self,
        api: &Api,
        branch: &str,
        base: &str,
    ) -> Result<Vec<Pull>, ForgeError> {
        let mut pulls: Vec<Pull> = api.list("/pulls?state=open").await?;
        pulls.extend(api.find(&format!("/pulls/{}/{}", escaped(base), escaped(branch))).await?);
        Ok(pulls)
    }

    /// Gitea answers with all of them, whichever page is asked for.
    async fn comments(&self, api: &Api, number: u64) -> Result<Vec<Posted>, ForgeError> {
        api.get(&format!("/issues/{number}/comments")).await
    }

    fn label_key(&self, label: &Label) -> Value {
        label.id.into()
    }

    fn line_comment(&self, note: &LineNote) -> Value {
        json!({"path": note.path, "new_position": note.line, "body": note.body})
    }

    async fn review_notes(
        &self,
        api: &Api,
        number: u64,
        review: u64,
    ) -> Result<Vec<LineNote>, ForgeError> {
        let comments: Vec<ReviewComment> =
            api.get(&format!("/pulls/{number}/reviews/{review}/comments")).await?;
        let note = |ReviewComment { path, position, original_position, body }| LineNote {
            path,
            line: if position == 0 { original_position } else { position },
            body,
        };
        Ok(comments.into_iter().map(note).collect())
    }

    async fn withdraw_review(&self, api: &Api, number: u64, review: u64) -> Result<(), ForgeError> {
        api.delete(&format!("/pulls/{number}/reviews/{review}")).await
    }

    async fn can_write(&self, api: &Api, login: &str) -> Result<bool, ForgeError> {
        writers::can_write(api, login).await
    }
}
