//! The API calls in which hosted forges differ.

use async_trait::async_trait;

use super::calls::{CommentApi, IssueApi, JobApi, PullApi};
use super::ci_api::CiApi;
use super::listing::ListingApi;
use super::models::ApiPull;
use super::people::PeopleApi;
use crate::http::RepoClient;
use crate::{ChangeSignal, FingerprintRequest, Result};

/// What the reconciler needs from each forge. A method with a default is an optional feature.
#[async_trait]
pub(crate) trait ForgeApi:
    PullApi + CommentApi + IssueApi + JobApi + CiApi + ListingApi + PeopleApi + Send + Sync
{
    /// The account that hedgerow's writes appear under.
    async fn login(&self, api: &RepoClient) -> Result<String>;

    /// The branch's pull requests in any state. The result may include other branches' too.
    async fn pulls_from(&self, api: &RepoClient, branch: &str, base: &str) -> Result<Vec<ApiPull>>;

    /// Sets the native draft flag. Returns `false` if the forge has none.
    async fn set_draft(&self, _: &RepoClient, _: &ApiPull, _draft: bool) -> Result<bool> {
        Ok(false)
    }

    async fn can_write(&self, api: &RepoClient, login: &str) -> Result<bool>;

    fn change_signal(&self, _: &RepoClient) -> ChangeSignal {
        ChangeSignal::Unknown
    }

    async fn fingerprints(
        &self,
        _: &RepoClient,
        repos: &[FingerprintRequest],
    ) -> Result<Vec<Option<String>>> {
        Ok(vec![None; repos.len()])
    }
}
