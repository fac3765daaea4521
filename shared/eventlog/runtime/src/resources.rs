//! Checks that the machine has the disk space and memory that a job needs. A shortage's message
//! does not change while it lasts, so it is logged once.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use rustix::fs::{StatVfsMountFlags, statvfs};

use crate::memory;

const MIN_FREE_INODES: u64 = 1000;
/// A disk with less free space than this counts as full.
const FULL: MinFree = MinFree { bytes: 1 << 20, is_exact: false };
const FULL_INODES: u64 = 8;

/// The minimum free disk space or memory at which a worker claims jobs.
#[derive(Clone, Copy, Debug, Default)]
pub struct MinFree {
    pub bytes: u64,
    /// If false, a tenth of the total is also enough, so that a small disk or container can be
    /// used.
    pub is_exact: bool,
}

impl MinFree {
    fn of(self, total: u64) -> u64 {
        if self.is_exact { self.bytes } else { self.bytes.min(total / 10) }
    }
}

/// The free disk space and memory that a worker needs. The default requires none.
#[derive(Clone, Debug, Default)]
pub struct RequiredResources {
    /// The folders that jobs write to.
    pub folders: Vec<(PathBuf, MinFree)>,
    pub memory: MinFree,
}

impl RequiredResources {
    pub fn shortage(&self) -> Option<String> {
        self.low_disk().or_else(|| self.low_memory())
    }

    pub(crate) fn low_disk(&self) -> Option<String> {
        self.disks().find_map(|(disk, min_free)| {
            let (place, least) = (disk.folder.display(), min_free.of(disk.bytes.total));
            if disk.bytes.free < least {
                let least = ByteSize(least);
                return Some(format!(
                    "the disk that holds {place} has less than {least} free (fleet.min_free_disk)"
                ));
            }
            let least = MIN_FREE_INODES.min(disk.inodes.total / 10);
            (min_free.bytes > 0 && disk.inodes.free < least)
                .then(|| format!("the disk that holds {place} has fewer than {least} free inodes"))
        })
    }

    pub(crate) fn full_disk(&self) -> Option<String> {
        let (disk, _) = self.disks().find(|(FileSystemSpace { bytes, inodes, .. }, _)| {
            bytes.free < FULL.of(bytes.total) || inodes.free < FULL_INODES.min(inodes.total)
        })?;
        Some(format!("the disk that holds {} is full", disk.folder.display()))
    }

    pub(crate) fn low_memory(&self) -> Option<String> {
        let limits = (self.memory.bytes > 0).then(|| memory::limits(Path::new("/")))?;
        let short = limits.into_iter().find(|it| it.available < self.memory.of(it.total))?;
        let least = ByteSize(self.memory.of(short.total));
        let whose = short
            .cgroup
            .map_or("the machine".to_owned(), |folder| format!("the cgroup {}", folder.display()));
        Some(format!("{whose} has less than {least} of memory available (fleet.min_free_memory)"))
    }

    fn disks(&self) -> impl Iterator<Item = (FileSystemSpace<'_>, MinFree)> {
        self.folders
            .iter()
            .filter_map(|(folder, min_free)| Some((FileSystemSpace::under(folder)?, *min_free)))
    }
}

struct FileSystemSpace<'a> {
    folder: &'a Path,
    bytes: Capacity,
    inodes: Capacity,
}

/// A file system that sets no limit gives a total of zero.
struct Capacity {
    free: u64,
    total: u64,
}

impl<'a> FileSystemSpace<'a> {
    /// `None` if the file system is read-only, or its size is unknown.
    fn under(folder: &'a Path) -> Option<Self> {
        let found = statvfs(folder).ok()?;
        let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
        (found.f_blocks > 0 && !found.f_flag.contains(StatVfsMountFlags::RDONLY)).then(|| Self {
            folder,
            bytes: Capacity { free: bytes(found.f_bavail), total: bytes(found.f_blocks) },
            inodes: Capacity { free: found.f_favail, total: found.f_files },
        })
    }
}
