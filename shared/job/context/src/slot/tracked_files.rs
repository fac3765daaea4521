//! Lists a commit's files, and computes the key of its cached setup.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use hedgerow_domain::{BlobId, CommitId};
use hedgerow_git::FileEntry;
use hedgerow_plan::{BuildUnit, ROOT, is_manifest};

use super::BuildSlot;
use crate::Result;

/// A job keeps asking about the default branch and its latest candidate commits.
const MAX_CACHED: usize = 4;
/// An editable install compiles these files once, so a change to them needs a new setup.
const NATIVE_EXTENSIONS: [&str; 8] = ["c", "cc", "cpp", "h", "hpp", "pyx", "pxd", "rs"];

/// The files that a commit tracks.
pub struct TrackedFiles {
    pub tracked: BTreeSet<PathBuf>,
    /// A hash of every input to the commit's setup.
    pub(super) key: String,
}

impl BuildSlot<'_> {
    pub async fn tracked_files(&self, commit: &CommitId) -> Result<Arc<TrackedFiles>> {
        let kept = || self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, listing)) = kept().iter().find(|(known, _)| known == commit) {
            return Ok(listing.clone());
        }
        let files = self.context.mirror.list_files(commit, "").await?;
        let key = self.key(&files);
        let listing =
            Arc::new(TrackedFiles { key, tracked: files.into_iter().map(|it| it.path).collect() });
        let mut kept = kept();
        kept.truncate(MAX_CACHED - 1);
        kept.insert(0, (commit.clone(), listing.clone()));
        Ok(listing)
    }

    fn key(&self, files: &[FileEntry]) -> String {
        let mut units = self.plan.units.clone();
        let packages: Vec<_> =
            units.iter().filter_map(|unit| python_package(unit, files)).collect();
        units.iter_mut().for_each(|unit| unit.checks.retain(|check| !check.linters.is_empty()));
        let mut key = format!("{units:?} {:?} {:?}", self.host, self.context.settings.sandbox);
        for FileEntry { path, object, .. } in files {
            let inside = packages.iter().find_map(|folder| path.strip_prefix(folder).ok());
            let is_native =
                path.extension().is_some_and(|end| NATIVE_EXTENSIONS.iter().any(|it| end == *it));
            if is_manifest(path) || inside.is_some() && is_native {
                key += &format!("\n{path:?} {object}");
            } else if inside.is_some_and(|it| it.ends_with("__init__.py") && it.iter().count() <= 3)
            {
                // An editable install lists the top-level packages.
                key += &format!("\n{path:?}");
            }
        }
        BlobId::of(key.as_bytes()).as_str().to_owned()
    }
}

/// The folder of the Python package that a unit may install in order to test it.
fn python_package(unit: &BuildUnit, files: &[FileEntry]) -> Option<PathBuf> {
    let folder = if unit.dir == ROOT { PathBuf::new() } else { PathBuf::from(&unit.dir) };
    let manifests = ["pyproject.toml", "setup.py"].map(|name| folder.join(name));
    let tests = unit.checks.iter().any(|check| check.runs_tests() || check.hand_written);
    (unit.python.is_some() && tests && files.iter().any(|file| manifests.contains(&file.path)))
        .then_some(folder)
}
