//! Gitea and Forgejo, which share an API.

use std::collections::HashMap;

use async_trait::async_trait;
use hedgerow_settings::Environment;
use http::{HeaderMap, Method, StatusCode};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::github_like::{self, GitHubLike};
use super::models::{
    ApiComment, ApiLabel, ApiPermission, ApiPull, ApiUser, allows_writing, or_default,
};
use super::{ForgeApi, ForgeFactory, ForgeProvider, webhook};
use crate::http::{ApiAuth, ApiEndpoint, ApiProfile, RepoClient, plain_client, url_encoded};
use crate::{ForgeError, InlineComment, RepoAddress, Result, reconcile};

const PROFILE: ApiProfile = ApiProfile {
    name: "Gitea",
    url_variable: "GITEA_URL",
    token_variable: "GITEA_TOKEN",
    git_user: github_like::GIT_USER,
    repo_path: github_like::repo_path,
    page_size: ("limit", 50),
    permission,
    connect: plain_client,
};

pub(crate) struct GiteaProvider;

impl ForgeProvider for GiteaProvider {
    fn id(&self) -> &'static str {
        "gitea"
    }

    fn web_url(&self, environment: &Environment) -> Option<Url> {
        environment.gitea.url.clone()
    }

    fn factory(&self, environment: &Environment) -> Result<ForgeFactory, &'static str> {
        let (web, token) = match (&environment.gitea.url, environment.gitea.token.clone()) {
            (Some(web), Some(token)) => (web, token),
            (Some(_), None) => return Err("GITEA_TOKEN"),
            (None, Some(_)) => return Err("GITEA_URL"),
            (None, None) => return Err("GITEA_URL and GITEA_TOKEN"),
        };
        let root = format!("{}/api/v1", web.as_str().trim_end_matches('/'));
        let endpoint =
            ApiEndpoint::new(&PROFILE, web, &root, ApiAuth::Token(token), environment.redactor());
        Ok(reconcile::factory(endpoint, &Self))
    }

    fn is_signed(&self, secret: &SecretString, headers: &HeaderMap, body: &[u8]) -> bool {
        let signatures =
            [webhook::HUB_SIGNATURE, ("x-gitea-signature", ""), ("x-forgejo-signature", "")];
        webhook::is_signed(&signatures, secret, headers, body)
    }

    fn repo_to_poll(&self, headers: &HeaderMap, body: &[u8]) -> Option<RepoAddress> {
        webhook::repo_to_poll(self.id(), &["x-gitea-event", "x-forgejo-event"], headers, body)
    }
}

fn permission(method: &Method, path: &str) -> String {
    let scope = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["user" | "users", ..] => return "the scope read:user".to_owned(),
        ["teams", ..] => return "the scope read:organization".to_owned(),
        ["repos", _, _, "issues" | "labels", ..] => "issue",
        _ => "repository",
    };
    let access = if method == Method::GET { "read" } else { "write" };
    format!("the scope {access}:{scope}, and {access} access to the repository")
}

#[async_trait]
impl ForgeApi for GiteaProvider {
    async fn login(&self, api: &RepoClient) -> Result<String> {
        Ok(api.read_from_root("/user").await?.json::<ApiUser>()?.login)
    }

    /// Gitea's list has no branch filter, and its lookup by branch returns only one, in any state.
    async fn pulls_from(&self, api: &RepoClient, branch: &str, base: &str) -> Result<Vec<ApiPull>> {
        let mut pulls: Vec<ApiPull> = api.list("/pulls?state=open").await?;
        pulls.extend(
            api.find(&format!("/pulls/{}/{}", url_encoded(base), url_encoded(branch))).await?,
        );
        Ok(pulls)
    }

    async fn can_write(&self, api: &RepoClient, login: &str) -> Result<bool> {
        can_write(api, login).await
    }
}

#[async_trait]
impl GitHubLike for GiteaProvider {
    /// Gitea ignores pagination here, and returns every comment.
    async fn issue_comments(&self, api: &RepoClient, number: u64) -> Result<Vec<ApiComment>> {
        api.get(&format!("/issues/{number}/comments")).await
    }

    fn label_key(&self, label: &ApiLabel) -> Value {
        label.id.into()
    }

    fn inline_comment_json(&self, note: &InlineComment) -> Value {
        json!({"path": note.path, "new_position": note.line, "body": note.body})
    }

    async fn withdraw_review(&self, api: &RepoClient, number: u64, review: u64) -> Result<()> {
        api.delete(&format!("/pulls/{number}/reviews/{review}")).await
    }
}

#[derive(Deserialize)]
struct GiteaTeam {
    id: u64,
    name: String,
    /// For the whole repository. It is `none` for a team whose access is granted per unit.
    permission: String,
    #[serde(default, deserialize_with = "or_default")]
    units_map: HashMap<String, String>,
}

impl GiteaTeam {
    fn writes_by_unit(&self) -> bool {
        self.units_map.get("repo.code").is_some_and(|level| allows_writing(level))
            && !allows_writing(&self.permission)
    }
}

/// Whether `login` has write access. No single Gitea endpoint answers this.
async fn can_write(api: &RepoClient, login: &str) -> Result<bool> {
    let response = api.read(&format!("/collaborators/{}/permission", url_encoded(login))).await?;
    let is_administrator = match response.status {
        StatusCode::NOT_FOUND => return Ok(false),
        StatusCode::FORBIDDEN => false,
        // This omits access that a team grants per unit, so only a yes is final.
        _ if response.json::<ApiPermission>()?.can_write() => return Ok(true),
        _ => true,
    };
    // The assignees are the writers, and in an organization some readers too.
    if !api.get::<Vec<ApiUser>>("/assignees").await?.iter().any(|user| user.is(login)) {
        return Ok(false);
    }
    let teams = api.read("/teams").await?;
    if teams.status == StatusCode::METHOD_NOT_ALLOWED {
        // A user owns the repository, so it has no teams.
        return Ok(!is_administrator);
    }
    let mut lacking = Vec::new();
    if !is_administrator {
        lacking.push("administrator access to it".to_owned());
    }
    for team in teams.json::<Vec<GiteaTeam>>()?.iter().filter(|team| team.writes_by_unit()) {
        match is_member(api, team, login).await? {
            Some(true) => return Ok(true),
            Some(false) => {}
            None => lacking.push(format!("membership of the team {}", team.name)),
        }
    }
    if lacking.is_empty() {
        return Ok(false);
    }
    Err(ForgeError::Denied(format!(
        "Gitea does not tell hedgerow whether {login} may write to {}: the account of GITEA_TOKEN \
         needs {}, or else to be an owner of the organization",
        api.slug,
        lacking.join(" and ")
    )))
}

/// `None` if the team is hidden. Only its members and the organization's owners can see it.
async fn is_member(api: &RepoClient, team: &GiteaTeam, login: &str) -> Result<Option<bool>> {
    // Asked first, since a 404 for one member could also mean that the team is hidden.
    let members = api.read_from_root(&format!("/teams/{}/members?limit=1&page=1", team.id)).await?;
    match members.status {
        StatusCode::NOT_FOUND => return Ok(None),
        StatusCode::FORBIDDEN if !members.message().contains("scope") => return Ok(None),
        _ => members.check()?,
    }
    let member =
        api.read_from_root(&format!("/teams/{}/members/{}", team.id, url_encoded(login))).await?;
    match member.status {
        StatusCode::NOT_FOUND => Ok(Some(false)),
        _ => member.check().map(|()| Some(true)),
    }
}
