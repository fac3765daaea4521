//! The scratch folder of a rerun or a trial, which is removed only once nothing can write to it.
//!
//! An interrupted rerun can leave file operations running on other threads, and commands that are
//! still being killed. Either could recreate a removed folder, so the removal comes last in `main`.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::logging::warn;

const PREFIX: &str = "rerun-";

/// The folder, and the lock that marks it as in use. A process creates at most one.
static FOLDER: OnceLock<(PathBuf, File)> = OnceLock::new();

/// Creates the folder, and removes any that killed processes left behind.
pub fn make(home: &Path) -> io::Result<PathBuf> {
    let _home_lock = remove_abandoned(home)?;
    let name = format!("{PREFIX}{}", uuid::Uuid::new_v4().simple());
    let folder = home.join(name);
    std::fs::create_dir(&folder)?;
    std::fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
    let in_use = File::open(&folder)?;
    in_use.lock()?;
    Ok(FOLDER.get_or_init(|| (folder, in_use)).0.clone())
}

/// Removes the folders of killed processes. Returns the data folder's lock, which keeps other
/// processes from seeing a new folder before that is locked.
pub fn remove_abandoned(home: &Path) -> io::Result<File> {
    let home_lock = File::open(home)?;
    home_lock.lock()?;
    for entry in home.read_dir()?.flatten() {
        if entry.file_name().to_str().is_some_and(is_scratch_name)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = hedgerow_git::remove_all(&entry.path());
        }
    }
    Ok(home_lock)
}

/// Requires a UUID, so that a folder that a person named is never removed.
fn is_scratch_name(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(|id| uuid::Uuid::try_parse(id).is_ok())
}

/// Removes the folder when it is dropped. It must be dropped after the runtime.
pub struct RerunFolderGuard;

impl Drop for RerunFolderGuard {
    fn drop(&mut self) {
        let Some((folder, _)) = FOLDER.get() else { return };
        hedgerow_sandbox::reap_all_commands();
        if let Err(error) = hedgerow_git::remove_all(folder) {
            warn(format!("cannot remove {}: {error}", folder.display()));
        }
        folder.parent().into_iter().for_each(hedgerow_context::remove_abandoned_workspaces);
    }
}
