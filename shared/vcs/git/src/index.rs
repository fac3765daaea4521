//! A private git index, for building trees without touching a workspace's own index.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::checkout_record::CheckoutRecord;
use crate::command::GitCommand;
use crate::{GitError, Mirror, Result, Tree, ids};

pub(crate) struct GitIndex {
    git: GitCommand,
    file: PathBuf,
    _scratch: TempDir,
}

impl GitIndex {
    pub(crate) fn empty(mirror: &Mirror) -> Result<Self> {
        let scratch = mirror.scratch()?;
        let file = scratch.path().join("index");
        Ok(Self { git: mirror.local().env("GIT_INDEX_FILE", &file), file, _scratch: scratch })
    }

    /// An index of only some entries: see [`CheckoutRecord::partial_index`].
    pub(crate) async fn partial(
        mirror: &Mirror,
        record: &CheckoutRecord,
        unknown: &[usize],
        known: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let index = Self::empty(mirror)?;
        let bytes = record.partial_index(unknown, known.into_iter());
        let bytes = bytes.map_err(GitError::at(&index.file))?;
        tokio::fs::write(&index.file, bytes).await.map_err(GitError::at(&index.file))?;
        Ok(index)
    }

    /// An index of `start`, a tree or a commit. It has no stat data, so git compares file contents.
    pub(crate) async fn of(mirror: &Mirror, start: &str) -> Result<Self> {
        let index = Self::empty(mirror)?;
        let (file, cache_key) = (index.file.clone(), format!("index of {start}"));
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

    pub(crate) async fn tree(&self) -> Result<Tree> {
        ids::parse(&self.command().git("write-tree").run().await?)
    }
}
