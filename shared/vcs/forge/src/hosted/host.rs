//! The calls in which forges differ. One with a default is for a feature that not all of them have.

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use serde_json::Value;

use super::wire::{ApiComment, ApiLabel, ApiPull};
use crate::api::RepoClient;
use crate::{FailedCheck, ForgeError, InlineComment};

#[async_trait]
pub(crate) trait ForgeApi: Send + Sync {
    /// The account that hedgerow's writes appear under.
    async fn login(&self, api: &RepoClient) -> Result<String, ForgeError>;

    /// The branch's pull requests in any state. Others may be among them.
    async fn pulls_from(
        &self,
        api: &RepoClient,
        branch: &str,
        base: &str,
    ) -> Result<Vec<ApiPull>, ForgeError>;

    /// Opens it with the forge's own draft flag. `None`: there is no such flag, and nothing was opened.
    async fn open_draft(
        &self,
        _: &RepoClient,
        _fields: &Value,
    ) -> Result<Option<ApiPull>, ForgeError> {
        Ok(None)
    }

    /// Makes the forge's own draft flag as given. `false`: there is no such flag.
    async fn set_draft(
        &self,
        _: &RepoClient,
        _: &ApiPull,
        _draft: bool,
    ) -> Result<bool, ForgeError> {
        Ok(false)
    }

    /// All of them, but for those of reviews.
    async fn comments(&self, api: &RepoClient, number: u64) -> Result<Vec<ApiComment>, ForgeError>;

    /// How requests name a label.
    fn label_key(&self, label: &ApiLabel) -> Value;

    /// A line comment within a new review.
    fn line_comment(&self, note: &InlineComment) -> Value;

    /// A line of 0 stands for the whole file.
    async fn review_notes(
        &self,
        api: &RepoClient,
        number: u64,
        review: u64,
    ) -> Result<Vec<InlineComment>, ForgeError>;

    /// Removes as much of one of hedgerow's own reviews as the forge allows.
    async fn withdraw_review(
        &self,
        api: &RepoClient,
        number: u64,
        review: u64,
    ) -> Result<(), ForgeError>;

    async fn can_write(&self, api: &RepoClient, login: &str) -> Result<bool, ForgeError>;

    /// Failures that are not commit statuses.
    async fn failed_runs(
        &self,
        _: &RepoClient,
        _: &CommitId,
    ) -> Result<Vec<FailedCheck>, ForgeError> {
        Ok(Vec::new())
    }

    /// Rules that the branch's own `protected` does not show.
    async fn has_rules(&self, _: &RepoClient, _branch: &str) -> Result<bool, ForgeError> {
        Ok(false)
    }
}
