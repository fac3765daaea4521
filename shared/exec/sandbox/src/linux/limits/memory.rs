//! The limit on a job's memory. Only memory that the kernel cannot reclaim counts.

use std::path::{Path, PathBuf};

use super::disk::SpaceCounter;
use super::processes::ProcessStat;

#[derive(Debug)]
pub(super) struct MemoryLimit {
    pub limit: u64,
    /// The job's folders that are on tmpfs, as `/tmp` often is.
    folders: Vec<PathBuf>,
    /// Whether each command has a `/dev/shm` to itself.
    own_shm: bool,
}

impl MemoryLimit {
    pub(super) fn new(limit: u64, folders: &[PathBuf], own_shm: bool) -> Self {
        let folders = folders.iter().filter(|folder| is_in_memory(folder)).cloned().collect();
        Self { limit, folders, own_shm }
    }

    pub(super) fn is_exceeded_by(&self, commands: &[Vec<ProcessStat>]) -> bool {
        let processes = || commands.iter().flatten();
        let shm_of = |command: &Vec<ProcessStat>| {
            command.iter().find_map(|process| used_bytes(&process.dir.join("root/dev/shm")))
        };
        let shm: u64 = commands.iter().filter(|_| self.own_shm).filter_map(shm_of).sum();
        let mut files = SpaceCounter::default();
        for (path, file) in processes().flat_map(ProcessStat::deleted_files) {
            let is_counted =
                || self.own_shm && path.read_link().is_ok_and(|name| name.starts_with("/dev/shm"));
            if is_in_memory(&path) && !is_counted() {
                files.add(&file);
            }
        }
        // This overestimates, but is cheap and nearly always below the limit.
        let resident: u64 = processes().map(|process| process.resident_bytes).sum();
        let around: u64 = self.folders.iter().filter_map(|folder| used_bytes(folder)).sum();
        if resident + shm + files.bytes + around <= self.limit {
            return false;
        }
        self.folders.iter().for_each(|folder| files.add_folder(folder));
        let is_over = || {
            let (private, shared) =
                processes().map(shares).fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
            // Shared pages may belong to the tmpfs files, so the two are not added.
            private + shared.max(shm + files.bytes) > self.limit
        };
        // Measure twice: until `exec`, a `vfork` child reports its parent's memory as its own.
        is_over() && {
            std::thread::sleep(super::TICK / 2);
            is_over()
        }
    }
}

/// A process's anonymous and shared memory, with each page divided among those that map it.
fn shares(process: &ProcessStat) -> (u64, u64) {
    let read = |name| std::fs::read(process.dir.join(name)).ok();
    // A process can make `smaps_rollup` unreadable. `status` counts shared pages in full.
    let text = read("smaps_rollup").or_else(|| read("status")).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let bytes = |names: [&str; 2]| {
        let value = text.lines().find_map(|line| names.iter().find_map(|it| line.strip_prefix(it)));
        value.and_then(|it| it.split_whitespace().next()?.parse().ok()).unwrap_or(0_u64) * 1024
    };
    (bytes(["Pss_Anon:", "RssAnon:"]), bytes(["Pss_Shmem:", "RssShmem:"]))
}

pub(super) fn is_in_memory(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|it| i128::from(it.f_type) == libc::TMPFS_MAGIC.into())
}

/// The bytes used on the whole file system that contains `path`.
fn used_bytes(path: &Path) -> Option<u64> {
    let system = rustix::fs::statvfs(path).ok()?;
    Some(system.f_blocks.saturating_sub(system.f_bfree) * system.f_frsize)
}
