//! Runs git with a fixed author, and without the user's or the system's configuration.

use std::path::Path;
use std::process::Command;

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
