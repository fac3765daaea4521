//! Runs git with a fixed author, and without the user's or the system's configuration, and
//! serves it over HTTP.

use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use axum::body::Body;
use axum::http::request::Parts;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Merge, header};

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

/// Merges `commit` into a branch of a bare repository. Panics on a conflict.
pub(crate) fn merge_into(git_dir: &Path, branch: &str, commit: &str, style: Merge, message: &str) {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let run = |arguments: &[&str]| git(folder.path(), arguments);
    run(&["clone", "--shared", "--branch", branch, &git_dir.to_string_lossy(), "."]);
    match style {
        Merge::Commit => run(&["merge", "--no-ff", "-m", message, commit]),
        Merge::Squash => {
            run(&["merge", "--squash", commit]);
            run(&["commit", "--allow-empty", "-m", message])
        }
        Merge::Rebase => run(&["rebase", "--force-rebase", branch, commit]),
    };
    run(&["push", "origin", &format!("HEAD:refs/heads/{branch}")]);
}

pub(crate) fn install_pre_receive(git_dir: &Path, script: &str) {
    let hook = git_dir.join("hooks/pre-receive");
    std::fs::create_dir_all(git_dir.join("hooks")).expect("a folder for hooks");
    std::fs::write(&hook, script).expect("a writable hook");
    std::fs::set_permissions(hook, PermissionsExt::from_mode(0o755)).expect("an executable hook");
}

/// The password that git signed in with.
pub(crate) fn password(parts: &Parts) -> Option<String> {
    let pair =
        BASE64_STANDARD.decode(header(parts, "authorization").strip_prefix("Basic ")?).ok()?;
    Some(String::from_utf8(pair).ok()?.split_once(':')?.1.to_owned())
}

/// `git http-backend`, set up to answer this request for `path`, which is below `root`.
pub(crate) fn http_backend(
    root: &Path,
    path: &str,
    user: &str,
    parts: &Parts,
    body: &[u8],
) -> Command {
    let mut input = tempfile::tempfile().expect("a scratch file");
    input.write_all(body).and_then(|()| input.rewind()).expect("the request is written");
    let mut backend = command(root);
    backend.args(["-c", "uploadpack.allowReachableSHA1InWant=true", "-c", "receive.autogc=false"]);
    backend.arg("http-backend").stdin(input);
    backend.env("GIT_PROJECT_ROOT", root).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("PATH_INFO", path),
        ("REQUEST_METHOD", parts.method.as_str()),
        ("QUERY_STRING", parts.uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header(parts, "content-type")),
        ("CONTENT_LENGTH", &body.len().to_string()),
        ("HTTP_CONTENT_ENCODING", header(parts, "content-encoding")),
        ("GIT_PROTOCOL", header(parts, "git-protocol")),
        ("REMOTE_USER", user),
    ]);
    backend
}

/// Runs an [`http_backend`].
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
