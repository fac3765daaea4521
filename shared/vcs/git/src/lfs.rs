//! Replaces Git LFS pointers with their content.
//!
//! The content comes from the remote itself. A `.lfsconfig` could name any host, so none is read.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use hedgerow_domain::CommitId;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::attributes::lfs_paths;
use crate::command::{GitCommand, path_from};
use crate::index::GitIndex;
use crate::submodules::is_plain_folder;
use crate::{Mirror, NotFetched, Remote, Result, Tree, disk};

/// The limit for one commit. Every workspace gets a copy.
const MAX_LFS_BYTES: u64 = 4 << 30;
const MAX_REASON_CHARS: usize = 300;
/// These override the user's own settings, which are meant for their checkouts.
const FETCH_SETTINGS: &[&str] = &[
    "lfs.storage=lfs",
    "lfs.fetchinclude=",
    "lfs.fetchexclude=",
    "lfs.fetchrecentalways=false",
    "lfs.transfer.maxretries=2",
];

#[derive(Clone)]
pub(crate) struct LfsPointer {
    sha256: String,
    size: u64,
}

impl LfsPointer {
    pub(crate) const MAX_BYTES: u64 = 1024;

    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?.strip_prefix("version https://")?;
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key));
        let sha256 = value("oid sha256:")?.to_owned();
        let is_hash = sha256.len() == 64 && sha256.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then_some(Self { sha256, size: value("size ")?.parse().ok()? })
    }

    pub(crate) fn matches_file(&self, file: &Path) -> io::Result<bool> {
        if !file.metadata().is_ok_and(|found| found.is_file() && found.len() == self.size) {
            return Ok(false);
        }
        let mut hash = Sha256::new();
        io::copy(&mut File::open(file)?, &mut hash)?;
        Ok(format!("{:x}", hash.finalize()) == self.sha256)
    }

    /// Where git-lfs keeps the content.
    pub(crate) fn path_in(&self, git_dir: &Path) -> PathBuf {
        let hash = &self.sha256;
        git_dir.join("lfs/objects").join(&hash[..2]).join(&hash[2..4]).join(hash)
    }
}

pub(crate) type LfsFiles = Vec<(PathBuf, LfsPointer)>;

impl Mirror {
    pub(crate) async fn lfs_files(&self, tree: &Tree) -> Result<LfsFiles> {
        if !self.attributes(tree.as_str()).await?.use_lfs() {
            return Ok(Vec::new());
        }
        let mut small = self.entries(tree.as_str(), Path::new("")).await?;
        small.retain(|_, entry| entry.is_file() && entry.size <= LfsPointer::MAX_BYTES);
        let index = GitIndex::of(self, tree.as_str()).await?;
        let paths: Vec<_> = small.keys().cloned().collect();
        let paths = lfs_paths(index.command().git("check-attr --cached"), &paths).await?;
        let (paths, objects): (Vec<_>, Vec<_>) = paths
            .into_iter()
            .filter_map(|path| small.remove(&path).map(|entry| (path, entry.object)))
            .unzip();
        let files = paths.into_iter().zip(self.read_objects(&objects).await?);
        Ok(files.filter_map(|(path, bytes)| Some((path, LfsPointer::parse(&bytes)?))).collect())
    }

    /// Fetches the commit's LFS content into the mirror. Returns the files that are still missing.
    pub(crate) async fn fetch_lfs(
        &self,
        remote: &Remote,
        commit: &CommitId,
    ) -> Result<Vec<NotFetched>> {
        let mut files = self.lfs_files(&self.tree_of(commit).await?).await?;
        let total = files.iter().fold(0, |sum: u64, (_, pointer)| sum.saturating_add(pointer.size));
        let is_missing =
            |(_, pointer): &(_, LfsPointer)| !pointer.path_in(&self.git_dir()).exists();
        files.retain(is_missing);
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let cause = match remote.local_path() {
            _ if total > MAX_LFS_BYTES => {
                format!("the commit's LFS files are over the limit of {} GiB", MAX_LFS_BYTES >> 30)
            }
            Some(repository) => {
                self.copy_lfs(&repository, files.clone()).await?;
                format!("{remote} does not have its content; run `git lfs fetch` there")
            }
            None => self.download_lfs(remote, commit).await?,
        };
        let reason = format!("it is only a Git LFS pointer, because {cause}");
        let missing = files.into_iter().filter(is_missing);
        Ok(missing.map(|(path, _)| NotFetched { path, reason: reason.clone() }).collect())
    }

    async fn copy_lfs(&self, repository: &Path, files: LfsFiles) -> Result<()> {
        let query = GitCommand::as_user(&self.runner, repository).short_lived();
        let printed = query.git("rev-parse --path-format=absolute --git-common-dir").run().await?;
        let source = path_from(printed.strip_suffix(b"\n").unwrap_or(&printed));
        disk::blocking(&self.git_dir(), move |git_dir| {
            for (_, pointer) in files {
                let (from, to) = (pointer.path_in(&source), pointer.path_in(git_dir));
                if pointer.matches_file(&from)? {
                    fs::create_dir_all(to.parent().unwrap_or(git_dir))?;
                    replace(&to, &from, &from)?;
                }
            }
            Ok(())
        })
        .await
    }

    /// Returns the cause to give for any file that is still missing.
    async fn download_lfs(&self, remote: &Remote, commit: &CommitId) -> Result<String> {
        let fetch = remote.connect(self.network()).settings(FETCH_SETTINGS).git("lfs fetch");
        let output = remote.address(fetch).arg(commit.as_str()).output().await?;
        let message = remote.message(&output);
        if message.contains("'lfs' is not a git command") {
            return Ok("git-lfs is not installed".to_owned());
        }
        let is_progress = |line: &str| line.starts_with("fetch:") || line.starts_with("Fetching ");
        let mut lines = message.lines().filter(|line| !is_progress(line));
        let line = lines.find(|line| !line.trim().is_empty()).unwrap_or_default();
        let line: String = line.chars().take(MAX_REASON_CHARS).collect();
        Ok(format!("`git lfs fetch` did not get it from {remote} ({}): {line}", output.exit))
    }

    /// Replaces each pointer in `dir` whose content the mirror has. Returns those paths.
    pub(crate) async fn fill_lfs(&self, dir: &Path, tree: &Tree) -> Result<Vec<PathBuf>> {
        let (files, git_dir) = (self.lfs_files(tree).await?, self.git_dir());
        self.in_checkout(dir, move |dir| {
            let mut filled = Vec::new();
            for (path, pointer) in files {
                let (content, file) = (pointer.path_in(&git_dir), dir.join(&path));
                let is_inside = path.parent().is_some_and(|folder| is_plain_folder(dir, folder))
                    && file.symlink_metadata().is_ok_and(|found| found.is_file());
                if is_inside && content.exists() {
                    replace(&file, &content, &file)?;
                    filled.push(path);
                }
            }
            Ok(filled)
        })
        .await
    }
}

/// Replaces `path` by a rename, so that no reader sees a partial file and no link is followed.
fn replace(path: &Path, content: &Path, mode_of: &Path) -> io::Result<()> {
    let mut new = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    io::copy(&mut File::open(content)?, new.as_file_mut())?;
    new.as_file().set_permissions(mode_of.metadata()?.permissions())?;
    new.persist(path)?;
    Ok(())
}
