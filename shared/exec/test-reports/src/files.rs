//! Reads folders written by untrusted code. Symlinks and pipes are ignored, and work is bounded.

use std::collections::VecDeque;
use std::fs::{self, File, FileType};
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_TOTAL_BYTES: u64 = 256 << 20;
const MAX_ENTRIES_IN_FOLDER: usize = 100_000;
const MAX_FOLDERS: usize = 100_000;

/// Reads one command's reports, up to a limit on their total size.
pub struct ReportReader {
    bytes_left: u64,
}

impl ReportReader {
    pub fn new() -> Self {
        Self { bytes_left: MAX_TOTAL_BYTES }
    }

    /// `None` unless it is a regular file within the limits.
    pub fn text(&mut self, path: &Path) -> Option<String> {
        let (file, size) = open_regular(path)?;
        if size > MAX_FILE_BYTES {
            return None;
        }
        self.bytes_left = self.bytes_left.checked_sub(size)?;
        let mut bytes = Vec::new();
        file.take(size).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// The file and its size. `None` for a link, a pipe or a folder.
pub fn open_regular(path: &Path) -> Option<(File, u64)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let size = file.metadata().ok().filter(|it| it.is_file())?.len();
    Some((file, size))
}

pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

pub fn subfolders(folder: &Path) -> Vec<PathBuf> {
    entries(folder, FileType::is_dir)
}

pub fn regular_files(folder: &Path) -> Vec<PathBuf> {
    entries(folder, FileType::is_file)
}

fn entries(folder: &Path, is_wanted: fn(&FileType) -> bool) -> Vec<PathBuf> {
    let listing = is_folder(folder).then(|| fs::read_dir(folder).ok()).flatten();
    let mut paths: Vec<_> = (listing.into_iter().flatten().take(MAX_ENTRIES_IN_FOLDER).flatten())
        .filter(|it| it.file_type().is_ok_and(|it| is_wanted(&it)))
        .map(|it| it.path())
        .collect();
    paths.sort();
    paths
}

/// Visits `root` and the folders below it, nearest first. `visit` says whether to go deeper.
pub fn walk(root: &Path, max_depth: usize, mut visit: impl FnMut(&Path) -> bool) {
    let mut waiting = VecDeque::from_iter(is_folder(root).then(|| (root.to_owned(), 0)));
    let mut remaining = MAX_FOLDERS;
    while let Some((folder, depth)) = waiting.pop_front() {
        if visit(&folder) && depth < max_depth {
            for subfolder in subfolders(&folder).into_iter().take(remaining) {
                remaining -= 1;
                waiting.push_back((subfolder, depth + 1));
            }
        }
    }
}
