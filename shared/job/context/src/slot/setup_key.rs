//! Computes the key of a commit's cached setup.

use std::path::{Path, PathBuf};

use hedgerow_domain::{BlobId, CommitId};
use hedgerow_git::FileEntry;
use hedgerow_plan::{BuildUnit, ROOT, is_manifest};

use super::BuildSlot;
use crate::Result;

/// An editable install compiles these files once, so a change to them needs a new setup.
const NATIVE_EXTENSIONS: [&str; 8] = ["c", "cc", "cpp", "h", "hpp", "pyx", "pxd", "rs"];

impl BuildSlot<'_> {
    /// A hash of every input to the commit's setup.
    pub(super) async fn setup_key(&self, commit: &CommitId) -> Result<String> {
        let (mirror, mut units) = (&self.context.mirror, self.plan.units.clone());
        let mut packages = Vec::new();
        for folder in units.iter().filter_map(python_folder) {
            let manifests = ["pyproject.toml", "setup.py"].map(|name| folder.join(name));
            if !self.context.tracked_among(commit, &manifests).await?.is_empty() {
                packages.push(folder);
            }
        }
        units.iter_mut().for_each(|unit| unit.checks.retain(|check| !check.linters.is_empty()));
        let mut key = format!("{units:?} {:?} {:?}", self.host, self.context.settings.sandbox);
        let (name, folders) = (format!("setup inputs with {packages:?}"), packages.clone());
        let is_input = move |path: &Path| is_read(path, &folders) || is_listed(path, &folders);
        for FileEntry { path, object, .. } in mirror.files_where(commit, &name, is_input).await? {
            key += &match is_read(&path, &packages) {
                true => format!("\n{path:?} {object}"),
                false => format!("\n{path:?}"),
            };
        }
        Ok(BlobId::of(key.as_bytes()).as_str().to_owned())
    }
}

fn within<'a>(path: &'a Path, packages: &[PathBuf]) -> Option<&'a Path> {
    packages.iter().find_map(|folder| path.strip_prefix(folder).ok())
}

/// Whether setup depends on the file's content.
fn is_read(path: &Path, packages: &[PathBuf]) -> bool {
    let is_native =
        path.extension().is_some_and(|end| NATIVE_EXTENSIONS.iter().any(|it| end == *it));
    is_manifest(path) || is_native && within(path, packages).is_some()
}

/// An editable install lists the top-level packages.
fn is_listed(path: &Path, packages: &[PathBuf]) -> bool {
    within(path, packages).is_some_and(|it| it.ends_with("__init__.py") && it.iter().count() <= 3)
}

/// Where a Python package would be that the unit installs in order to test it.
fn python_folder(unit: &BuildUnit) -> Option<PathBuf> {
    let folder = if unit.dir == ROOT { PathBuf::new() } else { PathBuf::from(&unit.dir) };
    let tests = unit.checks.iter().any(|check| check.runs_tests() || check.hand_written);
    (unit.python.is_some() && tests).then_some(folder)
}
