//! Ignores duplicates across packages: sharing that code needs a new dependency or a wider API.

use std::collections::HashSet;
use std::path::Path;

use hedgerow_detectors::Finding;
use hedgerow_git::FileEntry;

const MANIFESTS: [&str; 5] = ["Cargo.toml", "package.json", "go.mod", "pyproject.toml", "setup.py"];

/// Sets the weight to zero for each duplicate whose original is in another package.
pub(crate) fn ignore_copies_across_packages(files: &[FileEntry], findings: &mut [Finding]) {
    let manifests = files.iter().filter(|it| MANIFESTS.iter().any(|name| it.path.ends_with(name)));
    let roots: HashSet<_> = manifests.filter_map(|file| file.path.parent()).collect();
    let package_of = |path: &str| Path::new(path).ancestors().find_map(|it| roots.get(it));
    for copy in findings {
        if copy.original.as_ref().is_some_and(|it| package_of(&it.0) != package_of(&copy.path)) {
            copy.weight = 0;
        }
    }
}
