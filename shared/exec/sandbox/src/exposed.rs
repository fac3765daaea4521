//! Looks at a file that commands may have replaced, with a link, a pipe or anything else.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// Whether `path` is a regular file, behind no link, that holds exactly `bytes`. It never waits.
pub fn file_equals(path: &Path, bytes: &[u8]) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let read = || {
        path.canonicalize().ok().filter(|real| real == path)?;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
        file.metadata().ok().filter(|found| found.is_file())?;
        let mut held = Vec::new();
        file.take(bytes.len() as u64 + 1).read_to_end(&mut held).ok().map(|_| held)
    };
    read().is_some_and(|held| held == bytes)
}
