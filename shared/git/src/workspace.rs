//! A folder of files that untrusted commands work on, and the trees read back from it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::call::{fields, path_from, path_list};
use crate::index::Index;
use crate::{GitError, Mirror, Tree, disk};

/// Files are byte for byte what git stores: no line end is converted, and Git LFS files are their
/// pointers.
///
/// The folder's `.git` is for the commands that run there, and borrows the mirror's objects.
/// Nothing here reads it.
#[derive(Clone, Debug)]
pub struct Workspace {
    mirror: Mirror,
    dir: PathBuf,
    tracked: Arc<Mutex<Tree>>,
}

impl Workspace {
    pub(crate) fn holding(mirror: &Mirror, dir: PathBuf, tree: Tree) -> Self {
        Self { mirror: mirror.clone(), dir, tracked: Arc::new(Mutex::new(tree)) }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The tracked files as they are now, and the new, unignored files that `keep_new` accepts by
    /// their path from the root. Submodules and nested repositories are not looked into.
    ///
    /// Tracked means in the commit checked out, or in the tree last restored. A snapshot changes
    /// nothing, so the next one asks about the same new files again.
    pub async fn snapshot(&self, keep_new: impl Fn(&Path) -> bool) -> Result<Tree, GitError> {
        // The index knows no times, so contents are compared and no command can hide a change.
        let tracked = self.tracked();
        let index = Index::of(&self.mirror, tracked.as_str()).await?.over(&self.dir);
        let status =
            "status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=all";
        let (changed, gone) = self.sort_changes(&index.call().git(status).run().await?, keep_new);
        if changed.is_empty() && gone.is_empty() {
            return Ok(tracked);
        }
        if !gone.is_empty() {
            let remove = index.call().git("update-index --force-remove -z --stdin");
            remove.stdin(path_list(&gone)).run().await?;
        }
        if !changed.is_empty() {
            if self.may_have_attributes(&changed) {
                refuse_lfs(&index, &changed).await?;
            }
            let add = index.call().git("update-index --add --replace -z --stdin");
            add.stdin(path_list(&changed)).run().await?;
        }
        index.tree().await
    }

    /// Makes the tracked and unignored files those of `tree`, whose files are then the tracked
    /// ones. Ignored files, and files that are right already, are not touched.
    pub async fn restore(&self, tree: &Tree) -> Result<(), GitError> {
        if self.reset(tree).await.is_err() {
            disk::blocking(&self.dir, disk::unlock_folders).await?;
            self.reset(tree).await?;
        }
        *self.tracked.lock().unwrap_or_else(PoisonError::into_inner) = tree.clone();
        Ok(())
    }

    /// As [`Self::restore`], but of the new files only those that `is_litter` accepts are deleted.
    pub async fn undo(
        &self,
        tree: &Tree,
        is_litter: impl Fn(&Path) -> bool,
    ) -> Result<(), GitError> {
        let index = self.fresh_index().await?;
        index.call().git("read-tree --reset -u").arg(tree.as_str()).run().await?;
        *self.tracked.lock().unwrap_or_else(PoisonError::into_inner) = tree.clone();
        let new = index.call().git("ls-files -z --others --exclude-standard").run().await?;
        let files = fields(&new).filter(|path| !path.ends_with(b"/")).map(path_from);
        let litter: Vec<_> = files.filter(|path| is_litter(path)).collect();
        for path in litter.into_iter().map(|path| self.dir.join(path)) {
            tokio::fs::remove_file(&path).await.map_err(|cause| GitError::Io { path, cause })?;
        }
        Ok(())
    }

    async fn reset(&self, tree: &Tree) -> Result<(), GitError> {
        let index = self.fresh_index().await?;
        index.call().git("read-tree --reset -u").arg(tree.as_str()).run().await?;
        index.call().git("clean -d --force --force --quiet").run().await.map(drop)
    }

    /// Compares every tracked file's content, so no command can hide a change by its timestamp.
    async fn fresh_index(&self) -> Result<Index, GitError> {
        let index = Index::of(&self.mirror, self.tracked().as_str()).await?.over(&self.dir);
        index.call().git("update-index -q --ignore-submodules --refresh").run().await?;
        Ok(index)
    }

    /// The commit checked out, or the tree last restored.
    pub fn tracked(&self) -> Tree {
        self.tracked.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// From `status`: the paths that hold a changed or new file or link, and those that no longer
    /// hold one.
    fn sort_changes(
        &self,
        printed: &[u8],
        keep_new: impl Fn(&Path) -> bool,
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut changed, mut gone) = (Vec::new(), Vec::new());
        let is_file = |path: &Path| {
            self.dir.join(path).symlink_metadata().is_ok_and(|it| it.is_file() || it.is_symlink())
        };
        for row in fields(printed) {
            let [_staged, status, _, name @ ..] = row else { continue };
            let path = path_from(name);
            match status {
                b' ' => {}
                // A nested repository is listed as a folder.
                b'?' if name.ends_with(b"/") || !keep_new(&path) => {}
                b'?' => changed.push(path),
                _ if *status != b'D' && is_file(&path) => changed.push(path),
                _ => gone.push(path),
            }
        }
        (changed, gone)
    }

    fn may_have_attributes(&self, paths: &[PathBuf]) -> bool {
        let mut folders = paths.iter().flat_map(|path| path.ancestors().skip(1));
        folders
            .any(|folder| self.dir.join(folder).join(".gitattributes").symlink_metadata().is_ok())
    }
}

async fn refuse_lfs(index: &Index, paths: &[PathBuf]) -> Result<(), GitError> {
    let check = index.call().git("check-attr -z --stdin filter");
    let printed = check.stdin(path_list(paths)).run().await?;
    let printed: Vec<_> = printed.split(|byte| *byte == 0).collect();
    match printed.chunks_exact(3).find(|answer| answer[2] == b"lfs") {
        Some(answer) => Err(GitError::LfsChanged { path: path_from(answer[0]) }),
        None => Ok(()),
    }
}
