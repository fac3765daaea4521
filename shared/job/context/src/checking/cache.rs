//! Caches each check's result on each tree, where no command can write. I/O errors are ignored,
//! because a miss only means that the check runs again.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use hedgerow_domain::{BlobId, CommitId};
use hedgerow_git::Tree;
use hedgerow_plan::BuildUnit;
use hedgerow_project::CheckResult;

use crate::BuildSlot;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const PASS_LIFETIME: Duration = DAY.saturating_mul(7);
/// A failure's cause may be outside the tree, such as a program that is missing.
const FAILURE_LIFETIME: Duration = DAY;
/// The machine may only have been busy.
const TIMEOUT_LIFETIME: Duration = Duration::from_hours(1);
const SETUP_FAILURE_LIFETIME: Duration = Duration::from_secs(10 * 60);

pub(super) struct CheckCache {
    folder: PathBuf,
    /// A hash of the unit, and of everything else that affects how it runs.
    hash: String,
}

impl CheckCache {
    pub(super) fn of(slot: &BuildSlot<'_>, unit: &BuildUnit) -> Self {
        let settings = &slot.context.settings;
        let around = (&settings.services, &settings.sandbox, settings.limits.command_timeout);
        let hash = BlobId::of(format!("{unit:?} {around:?} {:?}", slot.host).as_bytes());
        Self {
            folder: (*slot.context.builds).as_ref().join("results"),
            hash: hash.as_str()[..24].to_owned(),
        }
    }

    pub(super) fn get(&self, tree: &Tree, check: usize) -> Option<CheckResult> {
        let (result, age) = self.read(&format!("{tree}-{check}"))?;
        let lifetime = match result.passed {
            true => PASS_LIFETIME,
            false if result.timed_out() => TIMEOUT_LIFETIME,
            false => FAILURE_LIFETIME,
        };
        (age < lifetime).then_some(result)
    }

    /// `None` removes the entry.
    pub(super) fn put(&self, tree: &Tree, check: usize, result: Option<&CheckResult>) {
        let name = format!("{tree}-{check}");
        match result.and_then(|result| serde_json::to_vec(result).ok()) {
            Some(json) => self.write(&name, &json),
            None => drop(fs::remove_file(self.file(&name))),
        }
        self.remove_setup_failure(tree);
    }

    pub(super) fn remove_setup_failure(&self, tree: &Tree) {
        let _ = fs::remove_file(self.file(&format!("{tree}-setup")));
    }

    pub(super) fn setup_failure(&self, tree: &Tree) -> Option<CheckResult> {
        let (failure, age) = self.read(&format!("{tree}-setup"))?;
        (age < SETUP_FAILURE_LIFETIME).then_some(failure)
    }

    pub(super) fn put_setup_failure(&self, tree: &Tree, failure: &CheckResult) {
        if self.setup_failure(tree).is_none() {
            self.write(&format!("{tree}-setup"), &serde_json::to_vec(failure).unwrap_or_default());
        }
    }

    /// The commit on which this unit's baseline was last taken.
    pub(super) fn last_base(&self) -> Option<CommitId> {
        fs::read_to_string(self.file("base")).ok()?.parse().ok()
    }

    /// Records the commit of a new baseline, and removes expired results.
    pub(super) fn put_base(&self, commit: &CommitId) {
        if self.last_base().as_ref() == Some(commit) {
            return;
        }
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if age_of(&entry.path()).is_some_and(|age| age > PASS_LIFETIME) {
                let _ = fs::remove_file(entry.path());
            }
        }
        self.write("base", commit.as_str().as_bytes());
    }

    fn read(&self, name: &str) -> Option<(CheckResult, Duration)> {
        let file = self.file(name);
        Some((serde_json::from_slice(&fs::read(&file).ok()?).ok()?, age_of(&file)?))
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        let _ = fs::create_dir_all(&self.folder).and_then(|()| fs::write(self.file(name), bytes));
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{}-{name}", self.hash))
    }
}

fn age_of(file: &std::path::Path) -> Option<Duration> {
    Some(file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}
