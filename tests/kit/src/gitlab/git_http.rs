//! Git over HTTP, with GitLab's rules for who may push.

use axum::http::request::Parts;
use axum::response::Response;

use super::state::{DEVELOPER, GitLabState, HEDGEROW, MAINTAINER, PROJECT_PATH};
use crate::forge::{Reply, git};

pub fn answer(state: &mut GitLabState, parts: &Parts, body: &[u8]) -> Response {
    let Some(by) = git::password(parts).and_then(|token| state.owner_of(&token)) else {
        return Reply::empty(401)
            .with("www-authenticate", r#"Basic realm="GitLab""#)
            .into_response();
    };
    let place = parts.uri.path()[1..].split_once(".git/");
    let Some((_, rest)) = place.filter(|(project, _)| project.eq_ignore_ascii_case(PROJECT_PATH))
    else {
        return Reply::empty(404).into_response();
    };
    let is_push = parts.uri.to_string().ends_with("git-receive-pack");
    if is_push && (state.level_of(by) < DEVELOPER || by == HEDGEROW && state.is_token_read_only) {
        return Reply::empty(403).into_response();
    }
    let mut backend = state.repository.http_backend(rest, by.name, parts, body);
    if state.is_protected && state.level_of(by) < MAINTAINER {
        backend.env("PROTECTED_REF", format!("refs/heads/{}", state.default_branch));
    }
    let response = git::response_of(backend);
    if is_push && parts.method == "POST" {
        state.sync_branches(by);
    }
    response
}
