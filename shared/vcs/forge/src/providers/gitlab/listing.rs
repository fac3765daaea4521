//! Lists the projects of a group and its subgroups, or of a user.

use async_trait::async_trait;
use http::StatusCode;

use super::access::{DEVELOPER, is_own_account_a_developer};
use super::models::Project;
use super::{GitLabProvider, project_path};
use crate::http::{RepoClient, url_encoded};
use crate::providers::listing::ListingApi;
use crate::{ListedRepo, Result};

#[async_trait]
impl ListingApi for GitLabProvider {
    async fn list_repos(&self, api: &RepoClient, owner: &str) -> Result<Vec<ListedRepo>> {
        let owner = url_encoded(owner);
        let group = api.read_from_root(&format!("/groups/{owner}?with_projects=false")).await?;
        let path = if group.status == StatusCode::NOT_FOUND {
            format!("/users/{owner}/projects?")
        } else {
            group.check()?;
            format!("/groups/{owner}/projects?include_subgroups=true&with_shared=false&")
        };
        let path = format!("{path}order_by=id&sort=asc");
        let all = api.list_from_root(&path, |page: Vec<Project>| page).await?;
        // The list does not give the account's role, but can be filtered by it.
        let path = format!("{path}&simple=true&min_access_level={DEVELOPER}");
        let own = api.list_from_root(&path, |page: Vec<Project>| page).await?;
        let own = std::collections::HashSet::<u64>::from_iter(own.iter().map(|it| it.id));
        Ok(all.into_iter().map(|project| listed(own.contains(&project.id), project)).collect())
    }

    async fn find_repo(&self, api: &RepoClient, slug: &str) -> Result<Option<ListedRepo>> {
        let response = api.read_from_root(&project_path(slug)).await?;
        if response.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let project: Project = response.json()?;
        let is_developer = is_own_account_a_developer(api, &project.path_with_namespace).await?;
        Ok(Some(listed(is_developer, project)))
    }
}

fn listed(is_developer: bool, project: Project) -> ListedRepo {
    ListedRepo {
        id: project.id,
        slug: project.path_with_namespace.to_lowercase(),
        topics: project.topics,
        is_fork: project.forked_from_project.is_some(),
        is_archived: project.archived || project.marked_for_deletion_on.is_some(),
        is_empty: project.empty_repo,
        is_writable: is_developer && project.merge_requests_enabled && !project.mirror,
    }
}
