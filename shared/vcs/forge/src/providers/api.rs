//! The API calls in which hosted forges differ.

use async_trait::async_trait;
use serde_json::Value;

use super::ci_api::CiApi;
use super::models::{ApiComment, ApiLabel, ApiPull};
use super::people::PeopleApi;
use crate::http::RepoClient;
use crate::{InlineComment, Result};

/// What the reconciler needs from each forge. A method with a default is an optional feature.
#[async_trait]
pub(crate) trait ForgeApi: CiApi + PeopleApi + Send + Sync {
    /// The account that hedgerow's writes appear under.
    async fn login(&self, api: &RepoClient) -> Result<String>;

    /// The branch's pull requests in any state. The result may include other branches' too.
    async fn pulls_from(&self, api: &RepoClient, branch: &str, base: &str) -> Result<Vec<ApiPull>>;

    /// Opens a native draft. `None` if the forge has no drafts, and nothing was opened.
    async fn open_draft(&self, _: &RepoClient, _fields: &Value) -> Result<Option<ApiPull>> {
        Ok(None)
    }

    /// Sets the native draft flag. Returns `false` if the forge has none.
    async fn set_draft(&self, _: &RepoClient, _: &ApiPull, _draft: bool) -> Result<bool> {
        Ok(false)
    }

    /// Every comment on the pull request, except those in reviews.
    async fn comments(&self, api: &RepoClient, number: u64) -> Result<Vec<ApiComment>>;

    /// The value that identifies a label in requests.
    fn label_key(&self, label: &ApiLabel) -> Value;

    /// The JSON for one inline comment in a new review.
    fn inline_comment_json(&self, note: &InlineComment) -> Value;

    /// Removes as much of one of hedgerow's own reviews as the forge allows.
    async fn withdraw_review(&self, api: &RepoClient, number: u64, review: u64) -> Result<()>;

    async fn can_write(&self, api: &RepoClient, login: &str) -> Result<bool>;
}
