//! Runs git with a fixed author, and without the user's or the system's configuration, and
//! serves it over HTTP.

use std::path::Path;
use std::process::Command;

use axum::body::Body;
use axum::http::request::Parts;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::header;

pub(crate) fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_TERMINAL_PROMPT", "0");
    git.args(["-c", "user.name=Writer", "-c", "user.email=writer@example.invalid"]);
    git
}

/// Runs git in `folder`, and returns its trimmed output. Panics if it fails.
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let output = command(folder).args(arguments).output().expect("git is installed");
    assert!(output.status.success(), "git {arguments:?} failed: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

pub(crate) fn current_branch(folder: &Path) -> String {
    git(folder, &["symbolic-ref", "--short", "HEAD"])
}

pub(crate) fn push_branches(folder: &Path, to: &str) {
    if !git(folder, &["branch"]).is_empty() {
        git(folder, &["push", "--quiet", "--all", to]);
    }
}

/// The password that git signed in with.
pub(crate) fn password(parts: &Parts) -> Option<String> {
    let pair =
        BASE64_STANDARD.decode(header(parts, "authorization").strip_prefix("Basic ")?).ok()?;
    Some(String::from_utf8(pair).ok()?.split_once(':')?.1.to_owned())
}

/// Runs `git http-backend`.
pub(crate) fn response_of(mut backend: Command) -> Response {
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
