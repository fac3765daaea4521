//! The bare git repository behind a stand-in's project.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use axum::http::request::Parts;
use tempfile::TempDir;

use super::{Merge, git, header};

const NAME: &str = "repository.git";

/// A bare repository in a scratch folder, with a pre-receive hook.
pub(crate) struct BareRepository {
    folder: TempDir,
    hook: &'static str,
}

impl BareRepository {
    /// Has the branches of the repository in `source`.
    pub fn create(source: &Path, default_branch: &str, hook: &'static str) -> Self {
        let new = Self { folder: TempDir::new().expect("a scratch folder"), hook };
        git(new.folder.path(), &["init", "--bare", "--template=", "-b", default_branch, NAME]);
        git::push_branches(source, &new.dir().to_string_lossy());
        new.with_hook()
    }

    /// Has the same refs, and borrows the objects of this one, which must outlive it.
    pub fn copy(&self) -> Self {
        let new = Self { folder: TempDir::new().expect("a scratch folder"), hook: self.hook };
        let source = self.dir().display().to_string();
        git(new.folder.path(), &["clone", "--mirror", "--shared", "--template=", &source, NAME]);
        new.with_hook()
    }

    fn with_hook(self) -> Self {
        let hook = self.dir().join("hooks/pre-receive");
        std::fs::create_dir_all(self.dir().join("hooks")).expect("a folder for hooks");
        std::fs::write(&hook, self.hook).expect("a writable hook");
        std::fs::set_permissions(hook, PermissionsExt::from_mode(0o755))
            .expect("an executable hook");
        self
    }

    pub fn dir(&self) -> PathBuf {
        self.folder.path().join(NAME)
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.dir(), arguments)
    }

    /// Each branch, with its commit.
    pub fn branches(&self) -> BTreeMap<String, String> {
        let listing =
            self.git(&["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"]);
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        pairs.map(|(name, commit)| (name.to_owned(), commit.to_owned())).collect()
    }

    /// Merges `commit` into a branch. Panics on a conflict.
    pub fn merge(&self, branch: &str, commit: &str, style: Merge, message: &str) {
        let target = format!("refs/heads/{branch}");
        let parents: &[&str] = match style {
            Merge::Commit => &["-p", &target, "-p", commit],
            Merge::Squash => &["-p", &target],
            Merge::Rebase => return self.rebase(branch, commit),
        };
        let tree = self.git(&["merge-tree", "--write-tree", &target, commit]);
        let merged = self.git(&[&["commit-tree", "-m", message, &tree], parents].concat());
        self.git(&["update-ref", &target, &merged]);
    }

    fn rebase(&self, branch: &str, commit: &str) {
        let folder = TempDir::new().expect("a scratch folder");
        let run = |arguments: &[&str]| git(folder.path(), arguments);
        run(&["clone", "--shared", "--branch", branch, &self.dir().to_string_lossy(), "."]);
        run(&["rebase", "--force-rebase", branch, commit]);
        run(&["push", "origin", &format!("HEAD:refs/heads/{branch}")]);
    }

    /// `git http-backend`, set up to answer this request for `path`, such as `info/refs`.
    pub fn http_backend(&self, path: &str, user: &str, parts: &Parts, body: &[u8]) -> Command {
        let mut input = tempfile::tempfile().expect("a scratch file");
        input.write_all(body).and_then(|()| input.rewind()).expect("the request is written");
        let mut backend = git::command(self.folder.path());
        backend.args(["-c", "uploadpack.allowReachableSHA1InWant=true"]);
        backend.args(["-c", "receive.autogc=false", "http-backend"]).stdin(input);
        backend.env("GIT_PROJECT_ROOT", self.folder.path()).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("PATH_INFO", &format!("/{NAME}/{path}")),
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
}
