//! Deletes the caches of removed repositories, and the least recently used of the others while
//! they exceed their limit.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hedgerow_domain::RepoId;
use hedgerow_git::remove_all;
use serde::Serialize;

use super::survey::{CacheEntry, RepoCache, survey};
use super::{REPOS, folder_of, open_lock};
use crate::remove_abandoned_workspaces;

/// A folder first gets a name that starts with this, so that a job never finds half of one, and waits for no deletion.
const TRASH: &str = ".evicted";
/// A mirror that was used this recently is probably polled, and would be fetched again at once.
const MIRROR_GRACE: Duration = Duration::from_hours(1);

/// One pass over the caches in a data folder.
pub struct CacheCleaner {
    repos: PathBuf,
    removed: HashSet<PathBuf>,
    /// Held, so that only one process at a time moves folders.
    lock: File,
    home: PathBuf,
}

/// What a [`CacheCleaner`] did, or would do in a dry run.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct CacheReport {
    pub freed_bytes: u64,
    /// What the caches use afterwards.
    pub bytes: u64,
    pub max_bytes: u64,
    /// The removed repositories whose caches were deleted.
    pub removed_repos: u64,
    /// The removed repositories whose caches remain, because a job has not ended yet.
    pub removed_repos_in_use: u64,
    /// A sentence for each folder that could not be deleted.
    pub failures: Vec<String>,
}

impl CacheCleaner {
    /// `removed` are the repositories that are no longer maintained.
    pub fn open(home: &Path, removed: &[RepoId]) -> io::Result<Self> {
        let repos = home.join(REPOS);
        let removed = removed.iter().map(|repo| folder_of(home, repo)).collect();
        Ok(Self { lock: File::open(&repos)?, repos, removed, home: home.to_owned() })
    }

    /// Whether another process is cleaning, in which case [`Self::clean`] would wait for it.
    pub fn is_taken(&self) -> bool {
        self.lock.try_lock().is_err()
    }

    /// `limit` gets the caches' present size, and returns the most that they may use. This blocks.
    pub fn clean(
        self,
        limit: impl FnOnce(u64) -> u64,
        is_dry_run: bool,
    ) -> io::Result<CacheReport> {
        self.lock.lock()?;
        let mut report = CacheReport::default();
        if !is_dry_run {
            remove_abandoned_workspaces(&self.home);
            self.empty_trash(&mut report);
        }
        let mut caches = survey(&self.repos);
        let before = total(&caches);
        (report.bytes, report.max_bytes) = (before, limit(before));

        for cache in caches.extract_if(.., |cache| self.removed.contains(&cache.whole.dir)) {
            match self.evict(&cache.whole, is_dry_run, &mut report) {
                Some(true) => {
                    report.removed_repos += 1;
                    report.bytes -= cache.whole.bytes;
                }
                Some(false) => report.removed_repos_in_use += 1,
                None => {}
            }
        }
        // A slot frees less than its size if others link to its files, so measure again.
        while self.evict_oldest(&caches, is_dry_run, &mut report) && !is_dry_run {
            caches = survey(&self.repos);
            report.bytes = total(&caches);
        }
        if !is_dry_run {
            self.empty_trash(&mut report);
        }
        report.failures.sort();
        report.failures.dedup();
        report.freed_bytes = before.saturating_sub(report.bytes);
        Ok(report)
    }

    /// Returns whether anything was evicted.
    fn evict_oldest(
        &self,
        caches: &[RepoCache],
        is_dry_run: bool,
        report: &mut CacheReport,
    ) -> bool {
        let is_idle = |it: &CacheEntry| it.last_used.elapsed().is_ok_and(|age| age > MIRROR_GRACE);
        let mut entries = Vec::new();
        for RepoCache { whole, parts } in caches {
            entries.extend(parts.iter().map(|part| (part, part.bytes)));
            // The whole is as recent as any of its parts, so the stable sort leaves it behind them.
            let rest = whole.bytes - parts.iter().map(|part| part.bytes).sum::<u64>();
            entries.extend(is_idle(whole).then_some((whole, rest)));
        }
        entries.sort_by_key(|(entry, _)| entry.last_used);
        let mut has_evicted = false;
        for (entry, bytes) in entries {
            if report.bytes > report.max_bytes
                && self.evict(entry, is_dry_run, report) == Some(true)
            {
                (report.bytes, has_evicted) = (report.bytes.saturating_sub(bytes), true);
            }
        }
        has_evicted
    }

    /// `Some(false)` if a job is using the folder, and `None` after a failure, which is reported.
    fn evict(
        &self,
        entry: &CacheEntry,
        is_dry_run: bool,
        report: &mut CacheReport,
    ) -> Option<bool> {
        let moved = self.move_to_trash(entry, is_dry_run);
        moved.map_err(|error| report.failures.push(failure(&entry.dir, &error))).ok()
    }

    fn move_to_trash(&self, entry: &CacheEntry, is_dry_run: bool) -> io::Result<bool> {
        if is_dry_run && !entry.lock.exists() {
            return Ok(true);
        }
        let lock = open_lock(&entry.lock)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(false),
            locked => locked?,
        }
        if !is_dry_run {
            // The name is in `repos` itself, because a full disk may have no room for a new folder.
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
            fs::rename(&entry.dir, self.repos.join(format!("{TRASH}.{now}")))?;
        }
        Ok(true)
    }

    fn empty_trash(&self, report: &mut CacheReport) {
        for entry in fs::read_dir(&self.repos).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(TRASH.as_bytes())
                && let Err(error) = remove_all(&entry.path())
            {
                report.failures.push(failure(&entry.path(), &error));
            }
        }
    }
}

fn total(caches: &[RepoCache]) -> u64 {
    caches.iter().map(|cache| cache.whole.bytes).sum()
}

fn failure(folder: &Path, error: &io::Error) -> String {
    format!("cannot delete {}: {error}", folder.display())
}
