//! A job's processes, as `/proc` shows them. Any of them may end while it is being read.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) struct ProcessStat {
    pub id: u32,
    pub parent: u32,
    pub threads: u64,
    /// Counts shared and file-backed pages in full.
    pub resident_bytes: u64,
    /// Its folder in `/proc`.
    pub dir: PathBuf,
}

impl ProcessStat {
    pub(super) fn read(id: u32) -> Option<Self> {
        let process = Self::read_in(id, Path::new("/proc").join(id.to_string()))?;
        if process.resident_bytes > 0 || process.threads < 2 {
            return Some(process);
        }
        // After the main thread exits, only the other threads report the memory.
        let threads = fs::read_dir(process.dir.join("task")).ok()?.flatten();
        let mut threads = threads.filter_map(|thread| Self::read_in(id, thread.path()));
        threads.find(|thread| thread.resident_bytes > 0).or(Some(process))
    }

    fn read_in(id: u32, dir: PathBuf) -> Option<Self> {
        let stat = fs::read(dir.join("stat")).ok()?;
        // The program's name is in parentheses, and may contain any bytes.
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let fields: Vec<_> = after_name.split_whitespace().collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let resident_bytes = number(21)? * crate::sys::page_bytes();
        Some(Self { id, parent: number(1)? as u32, threads: number(17)?, resident_bytes, dir })
    }

    /// The deleted files that the process has open, each with its path under `/proc`.
    pub(super) fn deleted_files(&self) -> impl Iterator<Item = (PathBuf, Metadata)> {
        let open = fs::read_dir(self.dir.join("fd")).into_iter().flatten().flatten();
        open.filter_map(|entry| Some((entry.path(), entry.path().metadata().ok()?)))
            .filter(|(_, file)| file.is_file() && file.nlink() == 0)
    }
}

/// For each of `roots`, its descendants that are at least `depth` generations below it.
pub(super) fn below(roots: &[u32], depth: usize) -> Vec<Vec<ProcessStat>> {
    if roots.is_empty() {
        return Vec::new();
    }
    let mut children = HashMap::<_, Vec<_>>::new();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for process in ids.filter_map(ProcessStat::read) {
        children.entry(process.parent).or_default().push(process);
    }
    let descendants = |root: &u32| {
        let (mut found, mut pending) = (Vec::new(), vec![(*root, 1)]);
        while let Some((parent, generation)) = pending.pop() {
            for child in children.remove(&parent).unwrap_or_default() {
                pending.push((child.id, generation + 1));
                found.extend((generation >= depth).then_some(child));
            }
        }
        found
    };
    roots.iter().map(descendants).collect()
}
