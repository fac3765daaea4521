//! Git over HTTP, served by `git http-backend`.

use axum::http::request::Parts;
use axum::response::Response;

use super::site::Site;
use super::state::GitHubState;
use crate::forge::{Person, Reply, git};
use crate::loopback::lock;

/// Returns `None` if the request is not for git.
pub fn answer(site: &Site, parts: &Parts, body: &[u8]) -> Option<Response> {
    let [_, owner, name, rest] = parts.uri.path().splitn(4, '/').collect::<Vec<_>>()[..] else {
        return None;
    };
    let name = name.strip_suffix(".git")?;
    lock(&site.limiter).usage.git += 1;
    let Some(person) = git::password(parts).and_then(|token| site.owner_of(&token)) else {
        return Some(
            Reply::empty(401).with("www-authenticate", r#"Basic realm="GitHub""#).into_response(),
        );
    };
    let Some(state) = site.named(owner, name) else {
        return Some(Reply::empty(404).into_response());
    };
    // Locked throughout, so that no API call sees a push before its pull request is updated.
    let mut state = lock(&state);
    let is_push = parts.uri.to_string().ends_with("git-receive-pack");
    if is_push
        && person == Person::Hedgerow
        && state.withheld.iter().any(|name| name == "contents=write")
    {
        return Some(Reply::empty(403).into_response());
    }
    let response = run_backend(&state, person, parts, rest, body);
    if is_push && parts.method == "POST" {
        let login = state.login(person);
        state.etags.clear();
        state.sync_branches(login);
    }
    Some(response)
}

fn run_backend(
    state: &GitHubState,
    person: Person,
    parts: &Parts,
    path: &str,
    body: &[u8],
) -> Response {
    let mut backend = state.repository.http_backend(path, state.login(person), parts, body);
    if person == Person::Hedgerow && state.withheld.iter().any(|name| name == "workflows=write") {
        backend.env("WORKFLOWS_OF", format!("refs/heads/{}", state.default_branch));
    }
    let has_ruleset = state.rules.contains(&"pull_request");
    if state.protected || has_ruleset {
        let refusal = match has_ruleset {
            true => "GH013: Repository rule violations found",
            false => "GH006: Protected branch update failed",
        };
        backend
            .env("PROTECTED_REF", format!("refs/heads/{}", state.default_branch))
            .env("REFUSAL", refusal);
        if person == Person::Writer || state.options.bypass_protection {
            backend.env("MAY_BYPASS", "1");
        }
    }
    git::response_of(backend)
}
