//! Who may write to a project, and what the token may do there.

use http::StatusCode;
use serde::Deserialize;

use super::models::{GitLabUser, Project};
use super::project_path;
use crate::http::{RepoClient, url_encoded};
use crate::{ForgeAccess, ForgeError, Result};

/// The access level of the lowest role that may push.
pub(super) const DEVELOPER: u32 = 30;

#[derive(Deserialize)]
struct Member {
    access_level: u32,
    state: String,
    /// `awaiting` until an administrator approves the membership. The free edition leaves it out.
    membership_state: Option<String>,
}

#[derive(Deserialize)]
struct AccessToken {
    scopes: Vec<String>,
}

pub(super) async fn user_named(api: &RepoClient, login: &str) -> Result<Option<GitLabUser>> {
    let path = format!("/users?username={}", url_encoded(login));
    let users: Vec<GitLabUser> = api.read_from_root(&path).await?.json()?;
    Ok(users.into_iter().find(|user| user.username.eq_ignore_ascii_case(login)))
}

/// A role that comes from a parent group or an invited group counts.
pub(super) async fn is_developer(api: &RepoClient, slug: &str, user: &GitLabUser) -> Result<bool> {
    let path = format!("{}/members/all/{}", project_path(slug), user.id);
    let response = api.read_from_root(&path).await?;
    if response.status == StatusCode::NOT_FOUND {
        return Ok(false);
    }
    let Member { access_level, state, membership_state } = response.json()?;
    let is_active = state == "active" && membership_state.is_none_or(|state| state == "active");
    Ok(is_active && access_level >= DEVELOPER)
}

pub(super) async fn is_own_account_a_developer(api: &RepoClient, slug: &str) -> Result<bool> {
    is_developer(api, slug, &api.read_from_root("/user").await?.json()?).await
}

/// GitLab checks a request's fields before the permission, so an invalid write would show nothing.
/// This reads the project's settings, the token's scopes and the account's role instead.
pub(super) async fn require(api: &RepoClient, access: ForgeAccess) -> Result<()> {
    let (project, slug) = (api.get::<Project>("").await?, &api.slug);
    // An OAuth token is refused here, and its scopes stay unknown.
    let token = api.read_from_root("/personal_access_tokens/self").await?;
    let token = token.status.is_success().then(|| token.json::<AccessToken>()).transpose()?;
    Err(ForgeError::Denied(match access {
        _ if project.archived => format!("{slug} is archived, so nothing can be written to it"),
        _ if token.is_some_and(|it| !it.scopes.iter().any(|scope| scope == "api")) => {
            "GITLAB_TOKEN may not write: it needs the scope api".to_owned()
        }
        ForgeAccess::PullRequests if !project.merge_requests_enabled => {
            format!("{slug} has merge requests turned off")
        }
        ForgeAccess::Issues if !project.issues_enabled => format!("{slug} has issues turned off"),
        _ if is_own_account_a_developer(api, slug).await? => return Ok(()),
        _ => format!("the account of GITLAB_TOKEN needs the Developer role in {slug}"),
    }))
}
