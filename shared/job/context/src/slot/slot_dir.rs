//! Locks a build slot's folder.
//!
//! A socket's path is limited to about a hundred bytes, and a file can be renamed only within one
//! mount. So that tests can do both in their temporary folder, the slot's files move to a short
//! path on the same file system while the job runs.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use hedgerow_domain::BlobId;
use hedgerow_project::ProjectFolders;

use super::disk;
use crate::SharedFolder;
use crate::caches::mark_used;

/// Not `/tmp`, which is often in memory, and which the sandbox replaces.
const SHORT_PARENT: &str = "/var/tmp";
const SHORT_PREFIX: &str = "hedgerow.";
const IDLE_FOLDER: &str = "files";

/// A locked slot folder. The lock lasts until the last clone is dropped, so it covers blocking work
/// that outlives a cancelled job.
#[derive(Clone)]
pub(super) struct SlotDir(Arc<LockedDir>);

struct LockedDir {
    dir: PathBuf,
    live: PathBuf,
    lock: File,
    _in_use: File,
    builds: SharedFolder,
}

impl SlotDir {
    /// `home` is hedgerow's own folder, the second choice for a short path.
    pub(super) fn take(builds: SharedFolder, pool: &str, home: &Path) -> io::Result<Self> {
        let (dir, lock) = free_folder(&(*builds).as_ref().join(pool))?;
        let idle = dir.join(IDLE_FOLDER);
        fs::create_dir_all(&idle)?;
        fs::set_permissions(&idle, Permissions::from_mode(0o700))?;
        let in_use = File::open(&idle)?;
        in_use.lock()?;

        // The name is stable, because environments contain absolute paths.
        let hash = BlobId::of(dir.as_os_str().as_encoded_bytes());
        let name = format!("{SHORT_PREFIX}{}", &hash.as_str()[..8]);
        let owner = in_use.metadata()?.uid();
        let parents = [Path::new(SHORT_PARENT), home].into_iter();
        let short = parents.filter_map(|parent| parent.canonicalize().ok()).find_map(|parent| {
            remove_abandoned(&parent, owner);
            fs::rename(&idle, parent.join(&name)).ok().map(|()| parent.join(&name))
        });
        let slot_dir = Self(Arc::new(LockedDir {
            live: short.unwrap_or(idle),
            dir,
            lock,
            _in_use: in_use,
            builds,
        }));

        let ProjectFolders { checkout, cache, tmp, reports, programs } = slot_dir.folders();
        [checkout, cache].iter().try_for_each(fs::create_dir_all)?;
        [tmp, reports, programs, slot_dir.agent_dir()].iter().try_for_each(|it| disk::empty(it))?;
        Ok(slot_dir)
    }

    /// For work that keeps the lock only while it runs.
    pub(super) fn weak_lock(&self) -> Weak<dyn Send + Sync> {
        let lock: Weak<LockedDir> = Arc::downgrade(&self.0);
        lock
    }

    /// For hedgerow's own records, out of every command's reach.
    pub(super) fn dir(&self) -> &Path {
        &self.0.dir
    }

    /// The folder that contains all the repository's slots.
    pub(super) fn builds(&self) -> &Path {
        (*self.0.builds).as_ref()
    }

    /// The folder that contains everything that commands can access.
    pub(super) fn live(&self) -> &Path {
        &self.0.live
    }

    pub(super) fn folders(&self) -> ProjectFolders {
        ProjectFolders::within(self.live())
    }

    pub(super) fn agent_dir(&self) -> PathBuf {
        self.live().join("agent")
    }
}

impl Drop for LockedDir {
    fn drop(&mut self) {
        if fs::rename(&self.live, self.dir.join(IDLE_FOLDER)).is_err() {
            // The slot has been deleted. If this fails too, the next job removes what is left.
            let _ = disk::remove(&self.live);
        }
        mark_used(&self.lock);
    }
}

/// The lowest number is taken first, as its cache is the most likely to be warm.
fn free_folder(slots: &Path) -> io::Result<(PathBuf, File)> {
    fs::create_dir_all(slots)?;
    let mut number = 0_u32;
    loop {
        let lock = File::create(slots.join(format!("{number}.lock")))?;
        match lock.try_lock() {
            Ok(()) => return Ok((slots.canonicalize()?.join(number.to_string()), lock)),
            Err(TryLockError::WouldBlock) => number += 1,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// Removes the workspaces of killed jobs from every short path. `home` is hedgerow's data folder.
pub fn remove_abandoned_workspaces(home: &Path) {
    if let Ok(own) = home.join("repos").metadata() {
        [Path::new(SHORT_PARENT), home].iter().for_each(|it| remove_abandoned(it, own.uid()));
    }
}

/// Removes the files of jobs whose process was killed. Everything of value in them is also cached.
fn remove_abandoned(parent: &Path, owner: u32) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let hash = name.to_str().and_then(|name| name.strip_prefix(SHORT_PREFIX));
        let is_ours = hash.is_some_and(|it| it.len() == 8 && u32::from_str_radix(it, 16).is_ok())
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == owner);
        // Another process may have removed it meanwhile, and a new job taken the name.
        let inode = |found: io::Result<fs::Metadata>| found.ok().map(|found| found.ino());
        if is_ours
            && let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
            && inode(folder.metadata()) == inode(entry.path().symlink_metadata())
        {
            let _ = disk::remove(&entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_has_a_short_path_while_it_is_held_and_keeps_its_files() {
        let home = tempfile::tempdir().unwrap();
        let slots = Arc::new(home.path().join("long-".repeat(30)));
        let first = SlotDir::take(slots.clone(), "pool", home.path()).unwrap();
        let (live, beside) =
            (first.live().to_owned(), SlotDir::take(slots.clone(), "pool", home.path()).unwrap());
        assert!(live.as_os_str().len() < 50 && live != beside.live(), "{live:?}");
        fs::write(first.folders().cache.join("kept"), "").unwrap();
        drop(first);
        assert!(!live.exists());
        let again = SlotDir::take(slots.clone(), "pool", home.path()).unwrap();
        assert!(again.live() == live && live.join("cache/kept").exists());
    }

    #[test]
    fn only_a_killed_jobs_files_are_cleared_away() {
        let parent = tempfile::tempdir().unwrap();
        let names = ["hedgerow.0000000a", "hedgerow.0000000b", "hedgerow.db"];
        let folders = names.map(|name| parent.path().join(name));
        folders.iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let in_use = File::open(&folders[1]).unwrap();
        in_use.lock().unwrap();
        remove_abandoned(parent.path(), in_use.metadata().unwrap().uid());
        assert_eq!(folders.map(|folder| folder.exists()), [false, true, true]);
    }
}
