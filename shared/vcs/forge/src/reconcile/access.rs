//! Finds out whether a kind of write is allowed, without making one.

use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::Reconciler;
use crate::http::retry_transient;
use crate::{ForgeAccess, ForgeError, Result};

#[derive(Deserialize)]
struct RepositoryFeatures {
    has_issues: bool,
}

impl Reconciler {
    /// Asks for something with no name. A forge checks the permission first, and then refuses that
    /// as invalid.
    pub(super) async fn try_write(&self, access: ForgeAccess) -> Result<()> {
        let (path, nameless) = match access {
            ForgeAccess::PullRequests => ("/pulls", json!({"title": "", "head": "", "base": ""})),
            ForgeAccess::Labels => ("/labels", json!({"name": ""})),
            ForgeAccess::Issues if !self.api.get::<RepositoryFeatures>("").await?.has_issues => {
                return Err(ForgeError::Denied(format!("{} has issues turned off", self.api.slug)));
            }
            ForgeAccess::Issues => ("/issues", json!({"title": ""})),
        };
        retry_transient(|| async {
            let response = self.api.post(path, &nameless).await?;
            match response.status {
                StatusCode::UNPROCESSABLE_ENTITY => Ok(()),
                _ => response.check(),
            }
        })
        .await
    }
}
