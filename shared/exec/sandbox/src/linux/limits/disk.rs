//! The limit on a job's disk usage.
//!
//! Walking a build folder is slow, while reading a file system's free space is fast. So the folders
//! are walked only once free space has dropped enough that the job could be over its limit.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::memory::is_in_memory;
use super::processes::ProcessStat;

/// By default a job may grow by three quarters of the free space, or by this much if it fits.
const DEFAULT_GROWTH_BYTES: u64 = 16 << 30;
/// The space to keep free, so that a runaway job is stopped before the disk is full.
const RESERVE_BYTES: u64 = 512 << 20;
/// A job may always grow by this much. If the disk fills first, that is not the job's fault.
const MIN_GROWTH_BYTES: u64 = 1 << 30;
/// Other programs may free space as fast as the job uses it. So a walk is also due after this long,
/// or after 200 times the duration of the last walk.
const MIN_PAUSE: Duration = Duration::from_secs(30);
/// An empty file still uses up an inode.
const MIN_FILE_BYTES: u64 = 512;

#[derive(Debug)]
pub(super) struct DiskLimit {
    folders: Vec<PathBuf>,
    /// One folder on each file system.
    systems: Vec<PathBuf>,
    /// The default is fixed at the first walk.
    limit: Option<u64>,
    free_at_first: u64,
    free: u64,
    /// How much further free space may drop before the next walk.
    allowance: u64,
    next_walk: Instant,
    /// A job that is over its limit may still run commands that add nothing, such as `rm`.
    used_before: u64,
}

impl DiskLimit {
    pub(super) fn new(limit: Option<u64>, folders: Vec<PathBuf>) -> Self {
        let systems = folders.iter().filter_map(|it| Some((it.metadata().ok()?.dev(), it.clone())));
        let systems: Vec<_> = HashMap::<_, _>::from_iter(systems).into_values().collect();
        let free = free_bytes(&systems);
        Self {
            folders,
            systems,
            limit,
            free_at_first: free,
            free,
            allowance: limit.unwrap_or(default_limit(0, free).min(DEFAULT_GROWTH_BYTES)) / 8,
            next_walk: Instant::now() + MIN_PAUSE,
            used_before: 0,
        }
    }

    pub(super) fn walk_is_due(&mut self) -> bool {
        let before = std::mem::replace(&mut self.free, free_bytes(&self.systems));
        self.allowance = self.allowance.saturating_sub(before.saturating_sub(self.free));
        self.allowance == 0 || self.next_walk <= Instant::now()
    }

    /// Walks the folders, and returns the limit if the job has grown past it.
    pub(super) fn exceeded_limit(&mut self, commands: &[Vec<ProcessStat>]) -> Option<u64> {
        let (started, mut files) = (Instant::now(), SpaceCounter::default());
        self.free = free_bytes(&self.systems);
        self.folders.iter().for_each(|folder| files.add_folder(folder));
        for (path, file) in commands.iter().flatten().flat_map(ProcessStat::deleted_files) {
            if !is_in_memory(&path) {
                files.add(&file);
            }
        }
        // Assume that an unreadable folder accounts for the whole drop in free space.
        let unseen =
            if files.is_partial { self.free_at_first.saturating_sub(self.free) } else { 0 };
        let used = files.bytes.max(unseen);
        let limit = *self.limit.get_or_insert(default_limit(files.bytes, self.free));
        self.allowance = limit.saturating_sub(used).max(limit / 64);
        self.next_walk = Instant::now() + MIN_PAUSE.max(started.elapsed() * 200);
        (used > limit.max(std::mem::replace(&mut self.used_before, used))).then_some(limit)
    }
}

fn default_limit(used: u64, free: u64) -> u64 {
    let fitting = free.saturating_sub(RESERVE_BYTES).clamp(MIN_GROWTH_BYTES, DEFAULT_GROWTH_BYTES);
    used + fitting.max(free / 4 * 3)
}

fn free_bytes(systems: &[PathBuf]) -> u64 {
    let systems = systems.iter().filter_map(|folder| rustix::fs::statvfs(folder).ok());
    systems.map(|it| it.f_bavail.saturating_mul(it.f_frsize)).fold(0, u64::saturating_add)
}

/// Adds up the space that files use, counting hard links once.
#[derive(Default)]
pub(super) struct SpaceCounter {
    pub bytes: u64,
    is_partial: bool,
    seen: HashSet<(u64, u64)>,
}

impl SpaceCounter {
    pub(super) fn add(&mut self, file: &Metadata) {
        if file.nlink() == 1 || self.seen.insert((file.dev(), file.ino())) {
            self.bytes += MIN_FILE_BYTES.max(file.blocks() * 512);
        }
    }

    pub(super) fn add_folder(&mut self, top: &Path) {
        let mut pending = vec![top.to_owned()];
        while let Some(folder) = pending.pop() {
            let entries = self.unless_gone(fs::read_dir(folder));
            for entry in entries.into_iter().flatten().flatten() {
                let Some(file) = self.unless_gone(entry.metadata()) else { continue };
                self.add(&file);
                pending.extend(file.is_dir().then(|| entry.path()));
            }
        }
    }

    fn unless_gone<T>(&mut self, result: std::io::Result<T>) -> Option<T> {
        result.map_err(|it| self.is_partial |= !matches!(it.kind(), NotFound | NotADirectory)).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_leaves_free_space_and_never_blames_a_job_for_a_full_disk() {
        const GIB: u64 = 1 << 30;
        assert_eq!(default_limit(0, 400 * GIB), 300 * GIB);
        assert_eq!(default_limit(0, 10 * GIB), 10 * GIB - RESERVE_BYTES);
        assert_eq!(default_limit(60 * GIB, GIB / 2), 61 * GIB);
    }

    #[test]
    fn folders_are_walked_only_when_enough_space_has_gone() {
        let folder = tempfile::tempdir().unwrap();
        let mut disk = DiskLimit::new(Some(1 << 50), vec![folder.path().to_owned()]);
        assert!(!disk.walk_is_due());
        disk.free += 1 << 48;
        assert!(disk.walk_is_due());
        assert_eq!(disk.exceeded_limit(&[]), None);
        // After a walk, the whole distance to the limit may be used before the next one.
        disk.free += 1 << 48;
        assert!(!disk.walk_is_due());
    }
}
