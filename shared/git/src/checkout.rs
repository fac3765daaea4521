//! Writes a commit's files into a folder, with a `.git` for the commands that run there.

use std::fs;
use std::path::{Path, PathBuf};

use crate::index::Index;
use crate::listing::packed;
use crate::mirror::NO_CONVERSION;
use crate::sweep::sweep;
use crate::{Commit, GitError, Mirror, Tree, Workspace, disk};

const THROWAWAY_CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n[gc]\n\tauto = 0\n";

impl Mirror {
    /// Makes `dir` hold exactly `commit`, newly written. Whatever was there is deleted.
    /// Submodules are empty folders: see [`Self::checkout_with_submodules`].
    pub(crate) async fn checkout(
        &self,
        dir: impl AsRef<Path>,
        commit: &Commit,
    ) -> Result<Workspace, GitError> {
        let record = Index::empty(self)?;
        self.checkout_over(dir.as_ref(), &record.file(), commit).await
    }

    /// As [`Self::checkout`], but a file that is right, and untouched since the last checkout with
    /// this `record`, stays. So does its time, by which build tools know that they have seen it.
    ///
    /// `record` is trusted, so it must lie out of reach of the commands that run in `dir`.
    pub(crate) async fn checkout_over(
        &self,
        dir: &Path,
        record: &Path,
        commit: &Commit,
    ) -> Result<Workspace, GitError> {
        let absolute = |path| std::path::absolute(path).map_err(GitError::at(path));
        let (dir, record) = (absolute(dir)?, absolute(record)?);
        if self.dir.starts_with(&dir) {
            return Err(GitError::Invalid(format!(
                "cannot check out into {dir:?}: it holds the mirror"
            )));
        }
        let tree = self.tree_of(commit).await?;
        if self.update_files(&dir, &record, commit, &tree).await.is_err() {
            let record_files = [record.clone(), record.with_added_extension("lock")];
            disk::blocking(&dir, move |dir| {
                record_files.iter().try_for_each(|file| disk::remove(file))?;
                disk::remove(dir).and_then(|()| fs::create_dir_all(dir))
            })
            .await?;
            self.write_files(&dir, &record, &tree).await?;
        }
        self.write_throwaway(&dir, commit, record).await?;
        Ok(Workspace::holding(self, dir, tree))
    }

    async fn update_files(
        &self,
        dir: &Path,
        record: &Path,
        commit: &Commit,
        tree: &Tree,
    ) -> Result<(), GitError> {
        let last_checkout = record.metadata().map_err(GitError::at(record))?;
        let wanted = self.entries(commit.as_str(), Path::new("")).await?;
        disk::blocking(dir, move |dir| sweep(dir, &wanted, &last_checkout)).await?;
        self.write_files(dir, record, tree).await
    }

    async fn write_files(&self, dir: &Path, record: &Path, tree: &Tree) -> Result<(), GitError> {
        let index = Index::kept_in(self, record.to_owned()).over(dir);
        index.call().git("read-tree --reset -u").arg(tree.as_str()).run().await.map(drop)
    }

    async fn write_throwaway(
        &self,
        dir: &Path,
        commit: &Commit,
        index: PathBuf,
    ) -> Result<(), GitError> {
        // Build tools work out a project's version from its tags.
        let refs = self.held().await.unwrap_or_default();
        let tags = packed(refs.iter().filter(|(name, _)| name.starts_with("refs/tags/")));
        let (mirror, head) = (self.git_dir(), format!("{commit}\n"));
        disk::blocking(&dir.join(".git"), move |git_dir| {
            for folder in ["objects/info", "refs/heads", "refs/tags", "info"] {
                fs::create_dir_all(git_dir.join(folder))?;
            }
            let objects = mirror.join("objects");
            fs::write(
                git_dir.join("objects/info/alternates"),
                objects.as_os_str().as_encoded_bytes(),
            )?;
            fs::write(git_dir.join("HEAD"), head)?;
            fs::write(git_dir.join("config"), THROWAWAY_CONFIG)?;
            fs::write(git_dir.join("info/attributes"), format!("{NO_CONVERSION}* -filter\n"))?;
            fs::write(git_dir.join("packed-refs"), tags)?;
            fs::copy(index, git_dir.join("index"))?;
            if mirror.join("shallow").exists() {
                fs::copy(mirror.join("shallow"), git_dir.join("shallow"))?;
            }
            Ok(())
        })
        .await
    }
}
