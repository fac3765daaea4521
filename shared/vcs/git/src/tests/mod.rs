//! Tests against real git, on repositories in a scratch folder.

mod as_git_does;
mod attributes;
mod changes;
mod fetching;
mod file_times;
mod lfs;
mod merging;
mod over_http;
mod pushing;
mod user_settings;
mod workspaces;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use hedgerow_domain::CommitId;
use hedgerow_sandbox::Runner;
use tempfile::TempDir;

use crate::*;

/// A person's checkout on `main`, and a mirror of it.
struct GitFixture {
    scratch: TempDir,
    repo: PathBuf,
    remote: Remote,
    mirror: Mirror,
}

impl GitFixture {
    /// `script` makes the files of the first commit.
    async fn new(script: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let repo = scratch.path().join("my repo");
        fs::create_dir(&repo).unwrap();
        sh(&repo, &format!("git init -qb main; {script}\nsave"));
        let mirror = Mirror::open(Runner::default(), scratch.path().join("mirror")).await.unwrap();
        Self { remote: remote_at(&repo), scratch, repo, mirror }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn sh(&self, script: &str) -> String {
        sh(&self.repo, script)
    }

    async fn tip(&self) -> CommitId {
        self.mirror.fetch(&self.remote).await.unwrap().tip
    }

    async fn head_of(&self, branch: &str) -> CommitId {
        self.mirror.fetch(&self.remote).await.unwrap().branches[branch].clone()
    }

    fn bare_copy(&self) -> Remote {
        self.sh("git clone -q --bare . ../bare.git");
        remote_at(&self.path("bare.git"))
    }

    async fn child_of(&self, parent: &CommitId, path: &str, contents: &str) -> CommitId {
        let edits = [TreeEdit::Write { path: path.into(), contents: contents.into() }];
        self.mirror.commit_files(parent, &edits, "Write", &CommitIdentity::default()).await.unwrap()
    }

    async fn workspace(&self) -> (Workspace, Tree) {
        let tip = self.tip().await;
        let (workspace, _) = self.checkout(&tip, &self.remote).await;
        (workspace, self.mirror.tree_of(&tip).await.unwrap())
    }

    async fn checkout(&self, commit: &CommitId, remote: &Remote) -> (Workspace, Vec<NotFetched>) {
        let (work, record) = (self.path("work"), self.path("record"));
        self.mirror.checkout_with_submodules(work, record, commit, remote).await.unwrap()
    }

    async fn changes(&self, from: &Tree, to: &Tree) -> Vec<String> {
        let paths = self.mirror.changed_paths(from, to).await.unwrap();
        paths.iter().map(|path| path.display().to_string()).collect()
    }

    /// A program that logs each call, to detect a hook or filter that must never run.
    fn tripwire(&self) -> String {
        let path = self.path("tripwire");
        let script = format!("#!/bin/sh\necho \"$0 $*\" >> '{}'\n", self.path("tripped").display());
        fs::write(&path, script).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.display().to_string()
    }

    /// Sets every hook, a filter and a file watcher in the repository at `dir`.
    fn set_traps(&self, dir: &Path) {
        let wire = self.tripwire();
        let script = format!(
            "mkdir -p .git/hooks
            for hook in pre-receive update post-receive post-update push-to-checkout post-merge \
                post-checkout reference-transaction post-index-change pre-push pre-commit; do
                ln -sf {wire} .git/hooks/$hook
            done
            for key in core.fsmonitor filter.trap.clean filter.trap.smudge diff.external; do
                git config $key {wire}
            done
            git config filter.trap.required true"
        );
        sh(dir, &script);
    }

    fn assert_no_trap_ran(&self) {
        assert_eq!(fs::read_to_string(self.path("tripped")).ok(), None);
    }
}

fn remote_at(path: &Path) -> Remote {
    Remote::new(path.to_str().unwrap())
}

/// Runs a script as a person would, and returns what it printed. `save` commits everything.
fn sh(dir: &Path, script: &str) -> String {
    let save = "save() { git add -A; git commit -q --allow-empty -m \"${1:-Change}\"; }";
    let output = Command::new("sh")
        .args(["-ec", &format!("{save}\n{script}")])
        .current_dir(dir)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_AUTHOR_NAME", "A"), ("GIT_COMMITTER_NAME", "A")])
        .env("EMAIL", "a@example.invalid")
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
