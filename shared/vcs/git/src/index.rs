//! A private index, in which a tree is put together.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::call::GitCommand;
use crate::files::TreeEntry;
use crate::{GitError, Mirror, Tree, ids};

pub(crate) struct GitIndex {
    git: GitCommand,
    file: PathBuf,
    _scratch: Option<TempDir>,
}

impl GitIndex {
    pub(crate) fn empty(mirror: &Mirror) -> Result<Self, GitError> {
        let scratch = mirror.scratch()?;
        let index = Self::kept_in(mirror, scratch.path().join("index"));
        Ok(Self { _scratch: Some(scratch), ..index })
    }

    /// Holds what it held when `file` was last used, if ever.
    pub(crate) fn kept_in(mirror: &Mirror, file: PathBuf) -> Self {
        Self { git: mirror.local().env("GIT_INDEX_FILE", &file), file, _scratch: None }
    }

    /// Holds `start`, a tree or a commit, and knows no file's size or time.
    pub(crate) async fn of(mirror: &Mirror, start: &str) -> Result<Self, GitError> {
        let index = Self::empty(mirror)?;
        let (file, question) = (index.file(), format!("index of {start}"));
        if let Some(bytes) = mirror.memo.get(question.as_bytes()) {
            tokio::fs::write(&file, bytes).await.map_err(GitError::at(&file))?;
        } else {
            index.call().git("read-tree").arg(start).run().await?;
            let bytes = tokio::fs::read(&file).await.map_err(GitError::at(&file))?;
            mirror.memo.insert(question.as_bytes(), &bytes);
        }
        Ok(index)
    }

    /// Sets the index against the files in `dir`. With both folders named, git does not look at
    /// the `.git` there.
    pub(crate) fn over(self, dir: &Path) -> Self {
        Self { git: self.git.dir(dir).env("GIT_WORK_TREE", dir), ..self }
    }

    pub(crate) fn call(&self) -> GitCommand {
        self.git.clone()
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.file.clone()
    }

    /// Sets each path, in order; `None` removes it.
    pub(crate) async fn set(
        &self,
        changes: &[(PathBuf, Option<TreeEntry>)],
    ) -> Result<(), GitError> {
        let mut input = Vec::new();
        for (path, entry) in changes {
            let about = match entry {
                Some(TreeEntry { mode, object, .. }) => format!("{mode} {object}\t"),
                None => format!("0 {:040}\t", 0),
            };
            input.extend([about.as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat());
        }
        self.call().git("update-index -z --index-info").stdin(input).run().await.map(drop)
    }

    pub(crate) async fn tree(&self) -> Result<Tree, GitError> {
        ids::parse(&self.call().git("write-tree").run().await?)
    }
}
