//! Git over HTTP, served by `git http-backend`.

use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Mutex;

use axum::body::Body;
use axum::http::request::Parts;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::serve::header;
use super::state::{GitHubState, is_this_repository};
use crate::forge::{Person, Reply, git};
use crate::loopback::lock;

pub const REPOSITORY: &str = "repository.git";

pub fn install_protection(git_dir: &Path) {
    let hook = git_dir.join("hooks/pre-receive");
    std::fs::create_dir_all(git_dir.join("hooks")).expect("a folder for hooks");
    std::fs::write(&hook, include_str!("protect.sh")).expect("a writable hook");
    std::fs::set_permissions(hook, PermissionsExt::from_mode(0o755)).expect("an executable hook");
}

/// Returns `None` if the request is not for git.
pub fn answer(state: &Mutex<GitHubState>, parts: &Parts, body: &[u8]) -> Option<Response> {
    let [_, owner, name, rest] = parts.uri.path().splitn(4, '/').collect::<Vec<_>>()[..] else {
        return None;
    };
    let name = name.strip_suffix(".git")?;
    // Locked throughout, so that no API call sees a push before its pull request is updated.
    let mut state = lock(state);
    let Some(person) = password(parts).and_then(|token| state.owner_of(&token)) else {
        return Some(
            Reply::empty(401).with("www-authenticate", r#"Basic realm="GitHub""#).into_response(),
        );
    };
    let is_push = parts.uri.to_string().ends_with("git-receive-pack");
    if !is_this_repository(owner, name) {
        return Some(Reply::empty(404).into_response());
    }
    if is_push
        && person == Person::Hedgerow
        && state.withheld.iter().any(|name| name == "contents=write")
    {
        return Some(Reply::empty(403).into_response());
    }
    let response = run_backend(&state, person, parts, rest, body);
    if is_push && parts.method == "POST" {
        let login = state.login(person);
        state.sync_branches(login);
    }
    Some(response)
}

fn password(parts: &Parts) -> Option<String> {
    let pair =
        BASE64_STANDARD.decode(header(parts, "authorization").strip_prefix("Basic ")?).ok()?;
    Some(String::from_utf8(pair).ok()?.split_once(':')?.1.to_owned())
}

fn run_backend(
    state: &GitHubState,
    person: Person,
    parts: &Parts,
    path: &str,
    body: &[u8],
) -> Response {
    let mut input = tempfile::tempfile().expect("a scratch file");
    input.write_all(body).and_then(|()| input.rewind()).expect("the request is written");
    let mut backend = git::command(state.folder.path());
    backend.args(["-c", "uploadpack.allowReachableSHA1InWant=true", "-c", "receive.autogc=false"]);
    backend.arg("http-backend").stdin(input);
    backend.env("GIT_PROJECT_ROOT", state.folder.path()).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("PATH_INFO", &format!("/{REPOSITORY}/{path}")),
        ("REQUEST_METHOD", parts.method.as_str()),
        ("QUERY_STRING", parts.uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header(parts, "content-type")),
        ("CONTENT_LENGTH", &body.len().to_string()),
        ("HTTP_CONTENT_ENCODING", header(parts, "content-encoding")),
        ("GIT_PROTOCOL", header(parts, "git-protocol")),
        ("REMOTE_USER", state.login(person)),
    ]);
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
    let mut output = backend.output().expect("git is installed").stdout;
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("git sends headers");
    let content = output.split_off(end + 4);
    let mut response = Response::builder();
    for (name, value) in
        String::from_utf8_lossy(&output).lines().filter_map(|line| line.split_once(": "))
    {
        response = if name == "Status" {
            response.status(&value[..3])
        } else {
            response.header(name, value)
        };
    }
    response.body(Body::from(content)).expect("git's headers are valid")
}
