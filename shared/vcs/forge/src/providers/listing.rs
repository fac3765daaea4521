//! The API calls that list an owner's repositories.

use async_trait::async_trait;
use http::StatusCode;
use serde::de::DeserializeOwned;

use crate::http::RepoClient;
use crate::{ListedRepo, Result};

/// `api` is a client for the slug `OWNER/*`, so only its calls from the API's root are of use.
#[async_trait]
pub(crate) trait ListingApi {
    /// Every repository of `owner` that the credentials reach. A page that fails fails the whole.
    async fn list_repos(&self, api: &RepoClient, owner: &str) -> Result<Vec<ListedRepo>>;

    /// The repository that is at `slug`, or that was there last. Only its id and slug are certain.
    async fn find_repo(&self, api: &RepoClient, slug: &str) -> Result<Option<ListedRepo>>;
}

/// Reads `/repos/SLUG`, which redirects from a repository's former name.
pub(super) async fn read_repo<T: DeserializeOwned>(
    api: &RepoClient,
    slug: &str,
) -> Result<Option<T>> {
    let response = api.read_from_root(&format!("/repos/{slug}")).await?;
    if response.status == StatusCode::NOT_FOUND { Ok(None) } else { response.json().map(Some) }
}
