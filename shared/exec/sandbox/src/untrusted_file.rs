//! Reads a file that an untrusted command may have replaced with a symlink or a pipe.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// Whether `path` is a regular file, reached by no symlink, with exactly these bytes. Never blocks.
pub fn file_equals(path: &Path, bytes: &[u8]) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let read = || {
        path.canonicalize().ok().filter(|real| real == path)?;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
        file.metadata().ok().filter(|found| found.is_file())?;
        let mut content = Vec::new();
        file.take(bytes.len() as u64 + 1).read_to_end(&mut content).ok().map(|_| content)
    };
    read().is_some_and(|content| content == bytes)
}

/// The content of the regular file at `relative` in `root`, unless a symlink leads to it or it has
/// more than `max_bytes`. Never blocks.
pub fn read_beneath(root: &Path, relative: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut opened = rustix::fs::open(root, flags, Mode::empty()).ok()?;
    for name in relative {
        opened = rustix::fs::openat(&opened, name, flags, Mode::empty()).ok()?;
    }
    let (file, mut content) = (File::from(opened), Vec::new());
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= max_bytes)?;
    file.take(max_bytes).read_to_end(&mut content).ok().map(|_| content)
}
