//! A private git index, for building trees without touching a workspace's own index.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::command::GitCommand;
use crate::files::TreeEntry;
use crate::{GitError, Mirror, Result, Tree, ids};

pub(crate) struct GitIndex {
    git: GitCommand,
    file: PathBuf,
    _scratch: Option<TempDir>,
}

impl GitIndex {
    pub(crate) fn empty(mirror: &Mirror) -> Result<Self> {
        let scratch = mirror.scratch()?;
        let index = Self::from_file(mirror, scratch.path().join("index"));
        Ok(Self { _scratch: Some(scratch), ..index })
    }

    /// Uses `file` as the index, with any content that it already has.
    pub(crate) fn from_file(mirror: &Mirror, file: PathBuf) -> Self {
        Self { git: mirror.local().env("GIT_INDEX_FILE", &file), file, _scratch: None }
    }

    /// An index of `start`, a tree or a commit. It has no stat data, so git compares file contents.
    pub(crate) async fn of(mirror: &Mirror, start: &str) -> Result<Self> {
        let index = Self::empty(mirror)?;
        let (file, cache_key) = (index.file(), format!("index of {start}"));
        if let Some(bytes) = mirror.cache.get(cache_key.as_bytes()) {
            tokio::fs::write(&file, bytes).await.map_err(GitError::at(&file))?;
        } else {
            index.command().git("read-tree").arg(start).run().await?;
            let bytes = tokio::fs::read(&file).await.map_err(GitError::at(&file))?;
            mirror.cache.insert(cache_key.as_bytes(), &bytes);
        }
        Ok(index)
    }

    /// Uses `dir` as the work tree. `GIT_DIR` is set too, so git ignores the `.git` in `dir`.
    pub(crate) fn with_work_tree(self, dir: &Path) -> Self {
        Self { git: self.git.dir(dir).env("GIT_WORK_TREE", dir), ..self }
    }

    pub(crate) fn command(&self) -> GitCommand {
        self.git.clone()
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.file.clone()
    }

    /// Sets each path, in order; `None` removes it.
    pub(crate) async fn set(&self, changes: &[(PathBuf, Option<TreeEntry>)]) -> Result<()> {
        let mut input = Vec::new();
        for (path, entry) in changes {
            let header = match entry {
                Some(TreeEntry { mode, object, .. }) => format!("{mode} {object}\t"),
                None => format!("0 {:040}\t", 0),
            };
            input.extend([header.as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat());
        }
        self.command().git("update-index -z --index-info").stdin(input).run().await.map(drop)
    }

    pub(crate) async fn tree(&self) -> Result<Tree> {
        ids::parse(&self.command().git("write-tree").run().await?)
    }
}
