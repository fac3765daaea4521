//! Works out who may write, which no one call to Gitea tells.

use std::collections::HashMap;

use http::StatusCode;
use serde::Deserialize;

use crate::ForgeError;
use crate::api::{RepoClient, escaped};
use crate::hosted::wire::{ApiPermission, ApiUser, allows_writing, or_default};

#[derive(Deserialize)]
struct Team {
    id: u64,
    name: String,
    /// Over the whole repository. It is `none` for a team that is given its access unit by unit.
    permission: String,
    #[serde(default, deserialize_with = "or_default")]
    units_map: HashMap<String, String>,
}

impl Team {
    fn writes_by_unit(&self) -> bool {
        self.units_map.get("repo.code").is_some_and(|level| allows_writing(level))
            && !allows_writing(&self.permission)
    }
}

pub(super) async fn can_write(api: &RepoClient, login: &str) -> Result<bool, ForgeError> {
    let reply = api.read(&format!("/collaborators/{}/permission", escaped(login))).await?;
    let is_administrator = match reply.status {
        StatusCode::NOT_FOUND => return Ok(false),
        StatusCode::FORBIDDEN => false,
        // This leaves out what a team grants unit by unit, so only a yes is final.
        _ if reply.json::<ApiPermission>()?.can_write() => return Ok(true),
        _ => true,
    };
    // Those who can be assigned are the writers, and in an organization some readers too.
    if !api.get::<Vec<ApiUser>>("/assignees").await?.iter().any(|user| user.is(login)) {
        return Ok(false);
    }
    let teams = api.read("/teams").await?;
    if teams.status == StatusCode::METHOD_NOT_ALLOWED {
        // A person owns the repository.
        return Ok(!is_administrator);
    }
    let mut lacking = Vec::new();
    if !is_administrator {
        lacking.push("administrator access to it".to_owned());
    }
    for team in teams.json::<Vec<Team>>()?.iter().filter(|team| team.writes_by_unit()) {
        match is_member(api, team, login).await? {
            Some(true) => return Ok(true),
            Some(false) => {}
            None => lacking.push(format!("a place in the team {}", team.name)),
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

/// `None`: the team is hidden, as it is from all but its members and the organization's owners.
async fn is_member(api: &RepoClient, team: &Team, login: &str) -> Result<Option<bool>, ForgeError> {
    // Asked first, since a 404 for one member could also mean that the team is hidden.
    let members = api.read_site(&format!("/teams/{}/members?limit=1&page=1", team.id)).await?;
    match members.status {
        StatusCode::NOT_FOUND => return Ok(None),
        StatusCode::FORBIDDEN if !members.message().contains("scope") => return Ok(None),
        _ => members.check()?,
    }
    let member = api.read_site(&format!("/teams/{}/members/{}", team.id, escaped(login))).await?;
    match member.status {
        StatusCode::NOT_FOUND => Ok(Some(false)),
        _ => member.check().map(|()| Some(true)),
    }
}
