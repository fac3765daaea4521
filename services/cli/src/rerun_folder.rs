//! A rerun's scratch folder, which goes only once nothing can write to it any more.
//!
//! A rerun that is interrupted leaves file work on other threads, and commands that are being
//! killed. Either could make a folder anew behind a removal, so the removal comes last in `main`.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::logging::tell;

const PREFIX: &str = "rerun-";

/// With the lock that shows it to be in use. A process makes one at most.
static FOLDER: OnceLock<(PathBuf, File)> = OnceLock::new();

/// Also removes those that killed processes have left.
pub fn make(home: &Path) -> io::Result<PathBuf> {
    // So that no other process finds the new folder before it is locked.
    let turn = File::open(home)?;
    turn.lock()?;
    for entry in home.read_dir()?.flatten() {
        if entry.file_name().to_str().is_some_and(is_scratch_name)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = hedgerow_git::remove_all(&entry.path());
        }
    }
    let name = format!("{PREFIX}{}", uuid::Uuid::new_v4().simple());
    let folder = home.join(name);
    std::fs::create_dir(&folder)?;
    std::fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
    let in_use = File::open(&folder)?;
    in_use.lock()?;
    Ok(FOLDER.get_or_init(|| (folder, in_use)).0.clone())
}

/// No name that a person would give a folder of their own.
fn is_scratch_name(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(|id| uuid::Uuid::try_parse(id).is_ok())
}

/// Removes the folder when it is dropped, which must be after the runtime is.
pub struct RerunFolderGuard;

impl Drop for RerunFolderGuard {
    fn drop(&mut self) {
        let Some((folder, _)) = FOLDER.get() else { return };
        hedgerow_sandbox::reap_all_commands();
        if let Err(error) = hedgerow_git::remove_all(folder) {
            tell(format!("warning: cannot remove {}: {error}", folder.display()));
        }
        folder.parent().into_iter().for_each(hedgerow_context::remove_abandoned_workspaces);
    }
}
