//! File locks, removal, and blocking file work.

use std::fs::{self, File, Metadata, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{GitError, Result};

const LOCK_POLL: Duration = Duration::from_millis(15);
/// Longer than any fetch may take, so waiting fails only if the lock's owner is frozen.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// When an inode last changed. Unlike the modification time, no command can set it.
pub fn changed_at(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}

pub(crate) async fn lock(path: &Path) -> Result<File> {
    lock_file(path, LOCK_TIMEOUT).await
}

/// Waits for a lock on a file or folder, which lasts until the result is dropped.
pub async fn lock_file(path: &Path, timeout: Duration) -> Result<File> {
    let file = if path.is_dir() {
        File::open(path)
    } else {
        File::options().create(true).append(true).open(path)
    };
    let file = file.map_err(GitError::at(path))?;
    let deadline = tokio::time::Instant::now() + timeout;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if tokio::time::Instant::now() < deadline => {
                tokio::time::sleep(LOCK_POLL).await;
            }
            Err(error) => return Err(GitError::at(path)(error.into())),
        }
    }
}

/// Runs `work` on the blocking thread pool, and names `path` in any error.
pub(crate) async fn blocking<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let owned = path.to_owned();
    let result = tokio::task::spawn_blocking(move || work(&owned)).await;
    result.unwrap_or_else(|error| Err(error.into())).map_err(GitError::at(path))
}

/// The paths in a folder; none if there is no such folder.
pub(crate) fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}

/// Removes whatever is at `path`, if anything, and follows no link.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock_folders(path)?;
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    }
}

/// Test suites and Go's module cache leave folders that their owner may not write to.
pub(crate) fn unlock_folders(root: &Path) -> io::Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let found = path.symlink_metadata()?;
        if found.is_dir() {
            fs::set_permissions(&path, Permissions::from_mode(found.permissions().mode() | 0o700))?;
            pending.extend(children(&path)?);
        }
    }
    Ok(())
}
