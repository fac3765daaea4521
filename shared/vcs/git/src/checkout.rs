//! Writes a commit's files into a folder, as a clone would.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hedgerow_domain::CommitId;

use crate::disk::changed_at;
use crate::files::{SUBMODULE, TreeEntry};
use crate::index::GitIndex;
use crate::workspace_git_dir::WorkspaceRefs;
use crate::{GitError, Mirror, Remote, Result, Tree, Workspace, disk};

/// A submodule whose folder was left empty, or an LFS file that was left as its pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotFetched {
    /// From the workspace's root.
    pub path: PathBuf,
    /// A clause that can follow "PATH was not fetched: ".
    pub reason: String,
}

impl Mirror {
    /// Checks out `commit` into `dir`, with its LFS files and nested submodules. These are fetched
    /// only from `remote`'s own host or local checkout, because a repository could name any address
    /// or folder. Returns the ones that were refused or failed to fetch.
    ///
    /// `index_file` lets the next checkout write only what differs. It must be out of reach of the
    /// commands that run in `dir`. A sibling file ending in `.attributes` is written too.
    pub async fn checkout_with_submodules(
        &self,
        dir: impl AsRef<Path>,
        index_file: impl AsRef<Path>,
        commit: &CommitId,
        remote: &Remote,
    ) -> Result<(Workspace, Vec<NotFetched>)> {
        let mut missing = self.fetch_lfs(remote, commit).await?;
        let refs = self.workspace_refs(commit).await?;
        let workspace = self.checkout_over(dir.as_ref(), index_file.as_ref(), commit, refs).await?;
        missing.extend(self.fill_submodules(workspace.dir(), commit, remote).await?);
        Ok((workspace, missing))
    }

    /// Replaces `dir` with a fresh checkout of `commit`, with no refs and empty submodules.
    pub(crate) async fn checkout(
        &self,
        dir: impl AsRef<Path>,
        commit: &CommitId,
    ) -> Result<Workspace> {
        let index_file = GitIndex::empty(self)?;
        self.checkout_over(dir.as_ref(), &index_file.file(), commit, WorkspaceRefs::default()).await
    }

    /// Keeps each file that is correct and untouched since the last checkout with this
    /// `index_file`. Its modification time is kept too, so build tools do not rebuild it.
    ///
    /// `index_file` is trusted, so it must be out of reach of the commands that run in `dir`.
    pub(crate) async fn checkout_over(
        &self,
        dir: &Path,
        index_file: &Path,
        commit: &CommitId,
        refs: WorkspaceRefs,
    ) -> Result<Workspace> {
        let absolute = |path| std::path::absolute(path).map_err(GitError::at(path));
        let (dir, index_file) = (absolute(dir)?, absolute(index_file)?);
        if self.dir.starts_with(&dir) {
            return Err(GitError::Invalid(format!(
                "cannot check out into {dir:?}: it contains the mirror"
            )));
        }
        let tree = self.tree_of(commit).await?;
        // Git does not write a file again when only its attributes have changed.
        let attributes = self.attributes(tree.as_str()).await?.listing;
        let last_attributes = index_file.with_added_extension("attributes");
        let is_reusable = tokio::fs::read(&last_attributes).await.is_ok_and(|it| it == attributes);
        if !is_reusable || self.update_files(&dir, &index_file, &tree).await.is_err() {
            let index_files = [index_file.clone(), index_file.with_added_extension("lock")];
            disk::blocking(&dir, move |dir| {
                index_files.iter().try_for_each(|file| disk::remove(file))?;
                disk::remove(dir).and_then(|()| fs::create_dir_all(dir))?;
                fs::write(last_attributes, attributes)
            })
            .await?;
            self.write_files(&dir, &index_file, &tree).await?;
        }
        let lfs = self.fill_lfs(&dir, &tree).await?;
        self.write_workspace_git(&dir, &index_file, commit, refs, lfs).await?;
        Ok(Workspace::new(self, dir, tree))
    }

    async fn update_files(&self, dir: &Path, index_file: &Path, tree: &Tree) -> Result<()> {
        let last_checkout = index_file.metadata().map_err(GitError::at(index_file))?;
        let wanted = self.entries(tree.as_str(), Path::new("")).await?;
        disk::blocking(dir, move |dir| remove_stale_files(dir, &wanted, &last_checkout)).await?;
        self.write_files(dir, index_file, tree).await
    }

    async fn write_files(&self, dir: &Path, index_file: &Path, tree: &Tree) -> Result<()> {
        let index = GitIndex::from_file(self, index_file.to_owned()).with_work_tree(dir);
        index.command().git("read-tree --reset -u").arg(tree.as_str()).run().await.map(drop)
    }
}

/// Removes every file that is not in `wanted`, or was touched since `stamp` was written. It
/// compares inode change times, which no command can set, and follows no link.
///
/// A file that was changed and restored is removed too: a build cache may have seen the change.
fn remove_stale_files(
    root: &Path,
    wanted: &BTreeMap<PathBuf, TreeEntry>,
    stamp: &Metadata,
) -> io::Result<()> {
    let is_touched = |found: &Metadata| changed_at(found) >= changed_at(stamp);
    // Writing in a folder updates its ctime and mtime. A move or a chmod updates only its ctime.
    let is_ordinary_folder = |found: &Metadata| {
        let was_moved =
            is_touched(found) && changed_at(found) != (found.mtime(), found.mtime_nsec());
        found.is_dir() && found.mode() & 0o700 == 0o700 && !was_moved
    };
    let contains_wanted = |folder: &Path| {
        let mut later = wanted.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        later.next().is_some_and(|(path, _)| path.starts_with(folder))
    };
    if !is_ordinary_folder(&root.symlink_metadata()?) {
        return Err(io::Error::other("the workspace's folder was changed"));
    }
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for child in fs::read_dir(root.join(&folder))? {
            let child = child?;
            let (path, found) = (folder.join(child.file_name()), child.metadata()?);
            let is_wanted_file = wanted.get(&path).is_some_and(|entry| entry.mode != SUBMODULE);
            if is_ordinary_folder(&found) && contains_wanted(&path) {
                pending.push(path);
            } else if found.is_dir() || !is_wanted_file || is_touched(&found) {
                disk::remove(&child.path())?;
            }
        }
    }
    Ok(())
}
