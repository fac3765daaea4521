//! Clears a used workspace of all that a new checkout would not hold.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::disk;
use crate::files::{SUBMODULE, TreeEntry};

/// Removes what `wanted` does not name, and what was touched since `stamp` was written. Touched is
/// told by the inode's time of change, which no command can set. No link is followed.
///
/// A file that was changed and put back goes too: a build cache may have seen it in between.
pub(crate) fn sweep(
    top: &Path,
    wanted: &BTreeMap<PathBuf, TreeEntry>,
    stamp: &Metadata,
) -> io::Result<()> {
    let is_touched = |found: &Metadata| changed_at(found) >= changed_at(stamp);
    // Writing in a folder sets both of its times. Moving it, or changing its mode, sets only one.
    let is_ordinary_folder = |found: &Metadata| {
        let was_moved =
            is_touched(found) && changed_at(found) != (found.mtime(), found.mtime_nsec());
        found.is_dir() && found.mode() & 0o700 == 0o700 && !was_moved
    };
    let holds_wanted = |folder: &Path| {
        let mut later = wanted.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        later.next().is_some_and(|(path, _)| path.starts_with(folder))
    };
    if !is_ordinary_folder(&top.symlink_metadata()?) {
        return Err(io::Error::other("the workspace's folder was changed"));
    }
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        for child in fs::read_dir(top.join(&folder))? {
            let child = child?;
            let (path, found) = (folder.join(child.file_name()), child.metadata()?);
            let is_wanted_file = wanted.get(&path).is_some_and(|entry| entry.mode != SUBMODULE);
            if is_ordinary_folder(&found) && holds_wanted(&path) {
                pending.push(path);
            } else if found.is_dir() || !is_wanted_file || is_touched(&found) {
                disk::remove(&child.path())?;
            }
        }
    }
    Ok(())
}

fn changed_at(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}
