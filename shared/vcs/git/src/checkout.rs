//! Writes a commit's files into a folder, as a clone would.

use std::fs;
use std::path::{Path, PathBuf};

use hedgerow_domain::CommitId;

use crate::index::GitIndex;
use crate::sweep::sweep;
use crate::workspace_git::WorkspaceRefs;
use crate::{GitError, Mirror, Remote, Tree, Workspace, disk};

/// A submodule whose folder was left empty, or an LFS file that was left as its pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotFetched {
    /// From the workspace's root.
    pub path: PathBuf,
    /// A clause that can follow "PATH was not fetched: ".
    pub reason: String,
}

impl Mirror {
    /// Makes `dir` hold exactly `commit`, with its LFS files and its submodules at any depth.
    /// Both are taken from `remote`'s own host, or from what a local checkout holds. A repository
    /// could name any address or folder, so the others are returned, with those that fail to fetch.
    ///
    /// With the same `record`, a file out of reach of the commands that run in `dir`, the next
    /// checkout writes only what differs. `record` with `.attributes` added is written too.
    pub async fn checkout_with_submodules(
        &self,
        dir: impl AsRef<Path>,
        record: impl AsRef<Path>,
        commit: &CommitId,
        remote: &Remote,
    ) -> Result<(Workspace, Vec<NotFetched>), GitError> {
        let mut missing = self.fetch_lfs(remote, commit).await?;
        let refs = self.workspace_refs(commit).await?;
        let workspace = self.checkout_over(dir.as_ref(), record.as_ref(), commit, refs).await?;
        missing.extend(self.fill_submodules(workspace.dir(), commit, remote).await?);
        Ok((workspace, missing))
    }

    /// Makes `dir` hold exactly `commit`, newly written, with no refs and with empty submodules.
    /// Whatever was there is deleted.
    pub(crate) async fn checkout(
        &self,
        dir: impl AsRef<Path>,
        commit: &CommitId,
    ) -> Result<Workspace, GitError> {
        let record = GitIndex::empty(self)?;
        self.checkout_over(dir.as_ref(), &record.file(), commit, WorkspaceRefs::default()).await
    }

    /// A file that is right, and untouched since the last checkout with this `record`, stays. So
    /// does its time, by which build tools know that they have seen it.
    ///
    /// `record` is trusted, so it must lie out of reach of the commands that run in `dir`.
    pub(crate) async fn checkout_over(
        &self,
        dir: &Path,
        record: &Path,
        commit: &CommitId,
        refs: WorkspaceRefs,
    ) -> Result<Workspace, GitError> {
        let absolute = |path| std::path::absolute(path).map_err(GitError::at(path));
        let (dir, record) = (absolute(dir)?, absolute(record)?);
        if self.dir.starts_with(&dir) {
            return Err(GitError::Invalid(format!(
                "cannot check out into {dir:?}: it holds the mirror"
            )));
        }
        let tree = self.tree_of(commit).await?;
        // Git does not write a file again when only its attributes have changed.
        let attributes = self.attributes(tree.as_str()).await?.listing;
        let last_attributes = record.with_added_extension("attributes");
        let is_reusable = tokio::fs::read(&last_attributes).await.is_ok_and(|it| it == attributes);
        if !is_reusable || self.update_files(&dir, &record, &tree).await.is_err() {
            let record_files = [record.clone(), record.with_added_extension("lock")];
            disk::blocking(&dir, move |dir| {
                record_files.iter().try_for_each(|file| disk::remove(file))?;
                disk::remove(dir).and_then(|()| fs::create_dir_all(dir))?;
                fs::write(last_attributes, attributes)
            })
            .await?;
            self.write_files(&dir, &record, &tree).await?;
        }
        let lfs = self.fill_lfs(&dir, &tree).await?;
        self.write_workspace_git(&dir, &record, commit, refs, lfs).await?;
        Ok(Workspace::holding(self, dir, tree))
    }

    async fn update_files(&self, dir: &Path, record: &Path, tree: &Tree) -> Result<(), GitError> {
        let last_checkout = record.metadata().map_err(GitError::at(record))?;
        let wanted = self.entries(tree.as_str(), Path::new("")).await?;
        disk::blocking(dir, move |dir| sweep(dir, &wanted, &last_checkout)).await?;
        self.write_files(dir, record, tree).await
    }

    async fn write_files(&self, dir: &Path, record: &Path, tree: &Tree) -> Result<(), GitError> {
        let index = GitIndex::kept_in(self, record.to_owned()).over(dir);
        index.call().git("read-tree --reset -u").arg(tree.as_str()).run().await.map(drop)
    }
}
