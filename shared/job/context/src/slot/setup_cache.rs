//! Caches the output of the default branch's setup, where no command can reach it. Restoring it
//! undoes whatever an agent or a check has done, and copies only the files that they touched.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hedgerow_project::CheckResult;
use hedgerow_proxy::EgressRecord;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::disk::{self, ChangeTime, changed_at};
use super::shared_downloads::SharedDownloads;
use super::slot_dir::SlotDir;

/// After this, everything is installed again, to update unpinned dependencies and shrink the
/// caches.
pub(super) const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// After this, a download that failed is tried again.
const INCOMPLETE_LIFETIME: Duration = Duration::from_secs(60 * 60);
const RECORD: &str = "saved.json";
const CACHE: &str = "saved/cache";
const OUTPUTS: &str = "saved/left";
/// Keeps setup's output while the checkout is rewritten, so that it need not be copied again.
const STAGING: &str = "waiting";
/// Written whenever the cache and the job's files are identical.
const STAMP: &str = "stamp";

#[derive(Clone)]
pub(super) struct SetupCache {
    slot_dir: SlotDir,
    pub(super) record: Option<SetupRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SetupRecord {
    /// A hash of every input to the setup.
    pub key: String,
    /// The names of the units whose setup succeeded.
    pub units: Vec<String>,
    /// The units that missed a download that only some checks need, with the time and the failure.
    pub incomplete: BTreeMap<String, (Timestamp, CheckResult)>,
    /// The paths in the checkout that setup made.
    #[serde(rename = "left")]
    pub setup_outputs: Vec<PathBuf>,
    /// The tracked files that setup wrote. They are not cached, so a commit that lacks one runs
    /// setup.
    pub rewritten: Vec<PathBuf>,
    pub began: Timestamp,
    /// Where setup ran. Tools and environments contain absolute paths, so they work nowhere else.
    pub place: PathBuf,
    /// Required: a record without it is from a setup that could read the registry credentials, and
    /// must not be used.
    pub learned: EgressRecord,
}

impl SetupCache {
    pub(super) fn open(slot_dir: &SlotDir) -> io::Result<Self> {
        let text = fs::read(slot_dir.dir().join(RECORD)).unwrap_or_default();
        let record = serde_json::from_slice::<SetupRecord>(&text)
            .ok()
            .filter(|record| record.place == slot_dir.live() && age(record.began) < LIFETIME);
        let mut setup_cache = Self { slot_dir: slot_dir.clone(), record };
        setup_cache.forget_incomplete(|_, when| age(when) >= INCOMPLETE_LIFETIME)?;
        if setup_cache.record.is_none() {
            disk::remove(&setup_cache.path(RECORD))?;
            [CACHE, OUTPUTS, STAGING]
                .iter()
                .try_for_each(|name| disk::empty(&setup_cache.path(name)))?;
        }
        Ok(setup_cache)
    }

    /// Drops incomplete units from the cache. `is_due` gets each one's name and the time that its
    /// download failed.
    pub(super) fn forget_incomplete(
        &mut self,
        is_due: impl Fn(&str, Timestamp) -> bool,
    ) -> io::Result<()> {
        let file = self.path(RECORD);
        let Some(record) = &mut self.record else { return Ok(()) };
        let due = record.incomplete.extract_if(.., |name, (when, _)| is_due(name, *when));
        let due: Vec<_> = due.map(|(name, _)| name).collect();
        record.units.retain(|name| !due.contains(name));
        if due.is_empty() { Ok(()) } else { fs::write(file, serde_json::to_vec(record)?) }
    }

    pub(super) fn setup_outputs(&self) -> Vec<PathBuf> {
        self.record.as_ref().map(|record| record.setup_outputs.clone()).unwrap_or_default()
    }

    /// Moves `paths` out of the checkout until [`Self::restore`].
    pub(super) fn take_out(&self, paths: &[PathBuf]) -> io::Result<()> {
        disk::move_all(&self.slot_dir.folders().checkout, &self.path(STAGING), paths)
    }

    /// Adds what the repository's other slots have downloaded, for the next [`Self::restore`].
    /// Returns when the oldest of their setups began.
    pub(super) fn take_shared_downloads(&self) -> io::Result<Option<Timestamp>> {
        SharedDownloads::lock(self.slot_dir.builds())?.link_into(&self.path(CACHE))
    }

    /// Restores the build cache, and puts the cached `paths` into the checkout.
    pub(super) fn restore(&self, paths: &[PathBuf], environments: bool) -> io::Result<()> {
        let (folders, since) = (self.slot_dir.folders(), self.last_synced());
        let is_untouched = |_: &_, live: &_| changed_at(live) < since;
        let without = (!environments).then(|| folders.environments());
        disk::synchronise(&self.path(CACHE), &folders.cache, without.as_deref(), &is_untouched)?;
        disk::synchronise(&self.path(OUTPUTS), &self.path(STAGING), None, &is_untouched)?;
        self.stamp()?;
        disk::move_all(&self.path(STAGING), &folders.checkout, paths)?;
        [&folders.tmp, &folders.reports].into_iter().try_for_each(|folder| disk::empty(folder))?;
        fs::create_dir_all(folders.cache.join("home"))
    }

    /// Call this only when nothing but the default branch's setup has run since the last restore.
    pub(super) fn save(&self, record: &SetupRecord) -> io::Result<()> {
        let (folders, since) = (self.slot_dir.folders(), self.last_synced());
        let is_untouched = |live: &_, _: &_| changed_at(live) < since;
        disk::remove(&self.path(RECORD))?;
        disk::empty(&self.path(STAGING))?;
        self.take_out(&record.setup_outputs)?;
        disk::synchronise(&folders.cache, &self.path(CACHE), None, &is_untouched)?;
        disk::synchronise(&self.path(STAGING), &self.path(OUTPUTS), None, &is_untouched)?;
        self.stamp()?;
        disk::move_all(&self.path(STAGING), &folders.checkout, &record.setup_outputs)?;
        fs::write(self.path(RECORD), serde_json::to_vec(record)?)
    }

    /// Offers the saved downloads to the repository's other slots.
    pub(super) fn share_downloads(&self, record: &SetupRecord) -> io::Result<()> {
        SharedDownloads::lock(self.slot_dir.builds())?.add(&self.path(CACHE), record.began)
    }

    /// Whether a saved path is Cargo's target folder. Cargo itself knows what in it is out of date.
    pub(super) fn is_compiler_cache(&self, path: &Path) -> bool {
        is_compiler_cache(&self.path(OUTPUTS).join(path))
    }

    pub(super) fn last_synced(&self) -> ChangeTime {
        self.path(STAMP).metadata().map(|stamp| changed_at(&stamp)).unwrap_or_default()
    }

    fn stamp(&self) -> io::Result<()> {
        disk::remove(&self.path(STAMP)).and_then(|()| fs::write(self.path(STAMP), ""))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.slot_dir.dir().join(name)
    }
}

pub(super) fn age(time: Timestamp) -> Duration {
    Timestamp::now().duration_since(time).unsigned_abs()
}

pub(super) fn is_compiler_cache(folder: &Path) -> bool {
    folder.join(".rustc_info.json").symlink_metadata().is_ok()
}

/// Removes the binaries at the top of each Cargo profile, which Cargo restores at no cost.
/// Otherwise a test could run a binary that the commit does not build.
pub(super) fn unlink_programs(target: &Path) -> io::Result<()> {
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    for profile in ["debug", "release"].map(|name| target.join(name)) {
        if is_folder(target) && is_folder(&profile) {
            for entry in fs::read_dir(profile)? {
                let entry = entry?;
                if entry.file_type()?.is_file() {
                    fs::remove_file(entry.path())?;
                }
            }
        }
    }
    Ok(())
}
