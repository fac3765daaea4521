//! A job's temporary folder. It is locked while in use, so that a later hedgerow process can
//! recognise and remove the folders of one that was killed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const PREFIX: &str = "hedgerow-";
/// Created after the folder is locked. A folder without this file is never removed as abandoned.
const MARK: &str = "hedgerow-sandbox";

#[derive(Debug)]
pub(super) struct JobTempDir {
    folder: PathBuf,
    /// The part that commands write to.
    pub tmp: PathBuf,
    _lock: File,
}

impl JobTempDir {
    pub(super) fn new() -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let made = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir()?;
        let (folder, lock) = (made.path().canonicalize()?, File::open(&made)?);
        lock.lock()?;
        File::create(folder.join(MARK))?;
        let tmp = folder.join("tmp");
        fs::create_dir(&tmp)?;
        let _ = made.keep();
        Ok(Self { folder, tmp, _lock: lock })
    }

    /// For files that hedgerow writes and commands only read.
    pub(super) fn settings(&self) -> PathBuf {
        self.folder.join("settings")
    }
}

impl Drop for JobTempDir {
    fn drop(&mut self) {
        remove(&self.folder);
    }
}

pub(super) fn remove_abandoned(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
            && entry.path().join(MARK).exists()
            && let Ok(folder) = File::open(entry.path())
            && folder.try_lock().is_ok()
        {
            remove(&entry.path());
        }
    }
}

fn remove(top: &Path) {
    if fs::remove_dir_all(top).is_ok() {
        return;
    }
    // Some tools leave read-only folders, as Go does with its modules.
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(folders.map(|entry| entry.path()));
    }
    let _ = fs::remove_dir_all(top);
}
