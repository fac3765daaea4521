//! Lists the parts of the caches, with their sizes. It takes no lock and follows no link, and skips
//! whatever a job removes meanwhile.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{BUILD_SLOTS, DOWNLOADS, HASH_DIGITS, IN_USE, PROVE, READ_ONLY_SLOTS};

/// The slots' sizes at the last survey, so that an idle repository's are not measured again.
const SIZES: &str = "sizes.json";
const BLOCK_BYTES: u64 = 512;

/// Each part with its last use, and then their sizes.
type MeasuredSizes = (Vec<(PathBuf, SystemTime)>, Vec<u64>);

/// One repository's folder.
pub(super) struct RepoCache {
    /// Its size includes the parts.
    pub whole: CacheEntry,
    /// Its slots, and then their downloads.
    pub parts: Vec<CacheEntry>,
}

/// A folder that can be evicted.
pub(super) struct CacheEntry {
    pub dir: PathBuf,
    pub lock: PathBuf,
    pub last_used: SystemTime,
    pub bytes: u64,
}

impl CacheEntry {
    fn new(dir: PathBuf, lock: PathBuf) -> Self {
        let last_used = lock.metadata().and_then(|found| found.modified());
        Self { dir, lock, last_used: last_used.unwrap_or(SystemTime::UNIX_EPOCH), bytes: 0 }
    }

    fn with_lock_beside(dir: PathBuf) -> Self {
        let lock = dir.with_extension("lock");
        Self::new(dir, lock)
    }
}

/// A folder counts only if both its name and its files are hedgerow's, so that nothing that a person
/// put here is lost.
pub(super) fn survey(repos: &Path) -> Vec<RepoCache> {
    let first_slot = format!("{BUILD_SLOTS}/0.lock");
    let marks = [IN_USE, "git/HEAD", &format!("{PROVE}/git/HEAD"), &first_slot];
    let is_own = |dir: &PathBuf| {
        let name = dir.file_name().and_then(|name| name.to_str()?.rsplit_once('-'));
        name.is_some_and(|(_, hash)| {
            hash.len() == HASH_DIGITS && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
        }) && marks.iter().any(|mark| dir.join(mark).is_file())
    };
    folders_in(repos).into_iter().filter(is_own).map(RepoCache::of).collect()
}

impl RepoCache {
    fn of(dir: PathBuf) -> Self {
        let mut parts = parts_of(&dir);
        if is_folder(&dir.join(PROVE)) {
            parts.extend(parts_of(&dir.join(PROVE)));
        }
        measure(&mut parts, &dir.join(SIZES));
        let rest = disk_usage(&dir, |path| parts.iter().any(|part| part.dir == path));
        let bytes = rest + parts.iter().map(|part| part.bytes).sum::<u64>();
        let lock = dir.join(IN_USE);
        let whole = CacheEntry::new(dir, lock);
        let last_used = parts.iter().map(|part| part.last_used).fold(whole.last_used, Ord::max);
        Self { whole: CacheEntry { bytes, last_used, ..whole }, parts }
    }
}

fn parts_of(builds: &Path) -> Vec<CacheEntry> {
    let pools = [BUILD_SLOTS, READ_ONLY_SLOTS].map(|pool| builds.join(pool));
    let slots = pools.iter().filter(|pool| is_folder(pool)).flat_map(|pool| folders_in(pool));
    let mut parts = Vec::from_iter(slots.map(CacheEntry::with_lock_beside));
    if is_folder(&builds.join(DOWNLOADS)) {
        let downloads = CacheEntry::with_lock_beside(builds.join(DOWNLOADS));
        // The slots link to these files, so evicting them earlier would free little.
        let last_used = parts.iter().map(|slot| slot.last_used).fold(downloads.last_used, Ord::max);
        parts.push(CacheEntry { last_used, ..downloads });
    }
    parts
}

/// The parts share files, so a change to one changes the others' sizes too.
fn measure(parts: &mut [CacheEntry], record: &Path) {
    if parts.is_empty() {
        return;
    }
    let uses = Vec::from_iter(parts.iter().map(|part| (part.dir.clone(), part.last_used)));
    let known: Option<MeasuredSizes> =
        fs::read(record).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let sizes = match known {
        Some((known, sizes)) if known == uses => sizes,
        _ => {
            let sizes = Vec::from_iter(parts.iter().map(|part| disk_usage(&part.dir, |_| false)));
            // Without the record, the next survey only takes longer.
            let _ = serde_json::to_vec(&(uses, &sizes)).map(|json| fs::write(record, json));
            sizes
        }
    };
    parts.iter_mut().zip(sizes).for_each(|(part, bytes)| part.bytes = bytes);
}

/// A file with several names is divided between them.
fn disk_usage(top: &Path, is_skipped: impl Fn(&Path) -> bool) -> u64 {
    let size = |found: &Metadata| {
        found.blocks() * BLOCK_BYTES / if found.is_dir() { 1 } else { found.nlink().max(1) }
    };
    let mut bytes = top.symlink_metadata().map_or(0, |found| size(&found));
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            if found.is_dir() {
                if is_skipped(&entry.path()) {
                    continue;
                }
                pending.push(entry.path());
            }
            bytes += size(&found);
        }
    }
    bytes
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

fn folders_in(parent: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders = Vec::from_iter(paths.filter(|path| is_folder(path)));
    folders.sort();
    folders
}
