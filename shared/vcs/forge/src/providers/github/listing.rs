//! Lists an owner's repositories on GitHub.

use async_trait::async_trait;
use http::StatusCode;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::GitHubProvider;
use crate::http::{ApiAuth, RepoClient, owner_of};
use crate::providers::listing::{ListingApi, read_repo};
use crate::{ListedRepo, Result};

/// A new repository then joins the last page, and moves no other between pages.
const OLDEST_FIRST: &str = "sort=created&direction=asc";

#[derive(Deserialize)]
struct GitHubOwner {
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct InstallationPage {
    repositories: Vec<GitHubRepo>,
}

#[derive(Deserialize)]
struct GitHubRepo {
    id: u64,
    full_name: String,
    fork: bool,
    #[serde(default)]
    archived: bool,
    #[serde(default)]
    disabled: bool,
    #[serde(default)]
    size: u64,
    pushed_at: Option<String>,
    #[serde(default)]
    topics: Vec<String>,
    permissions: Option<GitHubPermissions>,
}

#[derive(Deserialize)]
struct GitHubPermissions {
    #[serde(default)]
    push: bool,
}

impl GitHubRepo {
    /// An App's access is its installation's, which a repository's `permissions` do not show.
    fn listed(self, app_may_write: Option<bool>) -> ListedRepo {
        let may_push = self.permissions.is_some_and(|permissions| permissions.push);
        ListedRepo {
            id: self.id,
            slug: self.full_name.to_lowercase(),
            topics: self.topics,
            is_fork: self.fork,
            is_archived: self.archived,
            is_empty: self.size == 0,
            is_writable: app_may_write.unwrap_or(may_push) && !self.disabled,
        }
    }
}

#[async_trait]
impl ListingApi for GitHubProvider {
    async fn list_repos(&self, api: &RepoClient, owner: &str) -> Result<Vec<ListedRepo>> {
        let (found, app_may_write) = match &api.endpoint.auth {
            ApiAuth::App(app) => {
                let repos_of = |page: InstallationPage| page.repositories;
                let found = api.list_from_root("/installation/repositories", repos_of).await?;
                (found, Some(app.may_write(api).await?))
            }
            ApiAuth::Token(_) => {
                let GitHubOwner { kind } =
                    api.read_from_root(&format!("/users/{owner}")).await?.json()?;
                // A user's own list has only public repositories, so the token's list is read.
                let path = match kind.as_str() {
                    "Organization" => format!("/orgs/{owner}/repos?type=all&{OLDEST_FIRST}"),
                    _ => format!("/user/repos?affiliation=owner,collaborator&{OLDEST_FIRST}"),
                };
                (api.list_from_root(&path, |page: Vec<GitHubRepo>| page).await?, None)
            }
        };
        let (mut repos, with_branches) = (Vec::new(), &api.endpoint.with_branches);
        for found in found {
            let key = (found.id, found.pushed_at.clone());
            let mut repo = found.listed(app_may_write);
            if owner_of(&repo.slug) != owner {
                continue;
            }
            // The size is in kilobytes and is updated late, so 0 is only a hint.
            if repo.is_empty
                && repo.is_writable
                && !repo.is_archived
                && (with_branches.contains_key(&key) || has_branches(api, &repo.slug).await?)
            {
                with_branches.insert(key, ());
                repo.is_empty = false;
            }
            repos.push(repo);
        }
        Ok(repos)
    }

    async fn find_repo(&self, api: &RepoClient, slug: &str) -> Result<Option<ListedRepo>> {
        Ok(read_repo::<GitHubRepo>(api, slug).await?.map(|repo| repo.listed(None)))
    }
}

/// One repository whose content is hidden must not fail the listing of the others.
async fn has_branches(api: &RepoClient, slug: &str) -> Result<bool> {
    let response = api.read_from_root(&format!("/repos/{slug}/branches?per_page=1")).await?;
    if [StatusCode::NOT_FOUND, StatusCode::FORBIDDEN].contains(&response.status) {
        return Ok(false);
    }
    Ok(!response.json::<Vec<IgnoredAny>>()?.is_empty())
}
