//! The folder `repos` in the data folder, which contains only what can be fetched or built again.
//!
//! ```text
//! repos/NAME-HASH/in-use.lock     every job locks it, shared, while it has the repository open
//!                 git/            the mirror
//!                 benches/0/      a build slot, locked through `0.lock`; `checkouts` is alike
//!                 downloads/      what the slots share, locked through `downloads.lock`
//!                 prove/          the same again, for `hedgerow prove`
//! ```
//!
//! A lock file's modification time says when its folder was last used. A folder is deleted only by
//! the holder of its exclusive lock, so processes that share a data folder need nothing else.

mod eviction;
mod survey;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io;
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use hedgerow_domain::{BlobId, RepoId};
use hedgerow_git::GitError;

pub use self::eviction::{CacheCleaner, CacheReport};
use crate::Result;

pub(crate) const BUILD_SLOTS: &str = "benches";
pub(crate) const READ_ONLY_SLOTS: &str = "checkouts";
pub(crate) const DOWNLOADS: &str = "downloads";
pub(crate) const PROVE: &str = "prove";
const REPOS: &str = "repos";
const IN_USE: &str = "in-use.lock";
const HASH_DIGITS: usize = 12;

/// A folder in a repository's cache. That cache is not deleted while this exists.
pub(crate) struct CacheFolder {
    path: PathBuf,
    lock: File,
}

impl CacheFolder {
    /// `home` is the data folder.
    pub(crate) async fn open(home: &Path, repo: &RepoId, inner: Option<&str>) -> Result<Arc<Self>> {
        let top = folder_of(home, repo);
        let (path, place) = (inner.map_or(top.clone(), |name| top.join(name)), top.clone());
        let locked = tokio::task::spawn_blocking(move || lock_shared(&top)).await;
        match locked.unwrap_or_else(|error| Err(error.into())) {
            Ok(lock) => Ok(Arc::new(Self { path, lock })),
            Err(cause) => Err(GitError::Io { path: place, cause }.into()),
        }
    }
}

impl Deref for CacheFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for CacheFolder {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Drop for CacheFolder {
    fn drop(&mut self) {
        mark_used(&self.lock);
    }
}

fn folder_of(home: &Path, repo: &RepoId) -> PathBuf {
    let name = hedgerow_formats::task_name(repo.as_str());
    let hash = BlobId::of(repo.as_str().as_bytes());
    home.join(REPOS).join(format!("{name}-{}", &hash.as_str()[..HASH_DIGITS]))
}

/// Starts again if the folder is evicted before the lock is granted.
fn lock_shared(folder: &Path) -> io::Result<File> {
    let path = folder.join(IN_USE);
    loop {
        fs::create_dir_all(folder)?;
        let lock = match open_lock(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => continue,
            opened => opened?,
        };
        lock.lock_shared()?;
        let inode = lock.metadata()?.ino();
        if path.metadata().is_ok_and(|found| found.ino() == inode) {
            mark_used(&lock);
            return Ok(lock);
        }
    }
}

/// Leaves the file's time as it is.
pub(crate) fn open_lock(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

/// A failure only makes the folder look older than it is.
pub(crate) fn mark_used(lock: &File) {
    let _ = lock.set_modified(SystemTime::now());
}
