//! Lists an owner's repositories on Gitea.

use async_trait::async_trait;
use serde::Deserialize;

use super::gitea::GiteaProvider;
use super::listing::{ListingApi, read_repo};
use super::models::or_default;
use crate::http::RepoClient;
use crate::{ListedRepo, Result};

#[derive(Deserialize)]
struct GiteaOwner {
    id: u64,
}

#[derive(Deserialize)]
struct GiteaSearchPage {
    data: Vec<GiteaRepo>,
}

#[derive(Deserialize)]
struct GiteaRepo {
    id: u64,
    full_name: String,
    fork: bool,
    archived: bool,
    empty: bool,
    mirror: bool,
    has_pull_requests: bool,
    permissions: GiteaPermissions,
    #[serde(default, deserialize_with = "or_default")]
    topics: Vec<String>,
}

#[derive(Deserialize)]
struct GiteaPermissions {
    push: bool,
}

impl From<GiteaRepo> for ListedRepo {
    fn from(repo: GiteaRepo) -> Self {
        Self {
            id: repo.id,
            slug: repo.full_name.to_lowercase(),
            topics: repo.topics,
            is_fork: repo.fork,
            is_archived: repo.archived,
            is_empty: repo.empty,
            is_writable: repo.permissions.push && repo.has_pull_requests && !repo.mirror,
        }
    }
}

#[async_trait]
impl ListingApi for GiteaProvider {
    /// The search serves users and organizations alike, and needs no scope for organizations.
    async fn list_repos(&self, api: &RepoClient, owner: &str) -> Result<Vec<ListedRepo>> {
        let GiteaOwner { id } = api.read_from_root(&format!("/users/{owner}")).await?.json()?;
        let search = format!("/repos/search?uid={id}&exclusive=true&sort=id&order=asc");
        let found = api.list_from_root(&search, |page: GiteaSearchPage| page.data).await?;
        Ok(found.into_iter().map(ListedRepo::from).collect())
    }

    async fn find_repo(&self, api: &RepoClient, slug: &str) -> Result<Option<ListedRepo>> {
        Ok(read_repo::<GiteaRepo>(api, slug).await?.map(ListedRepo::from))
    }
}
