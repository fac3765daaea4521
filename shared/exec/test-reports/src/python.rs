//! The hook for pytest and unittest, and where it goes.

use std::path::{Path, PathBuf};

use crate::files;

/// The names and contents of the files to put in each virtual environment's `site-packages`.
pub const PYTHON_HOOK_FILES: &[(&str, &str)] = &[
    ("_hedgerow_test_reports.pth", include_str!("../scripts/python/_hedgerow_test_reports.pth")),
    ("_hedgerow_test_reports.py", include_str!("../scripts/python/_hedgerow_test_reports.py")),
];

/// Enough for hatch's `.local/share/hatch/env/virtual/PROJECT/HASH/NAME`.
const MAX_DEPTH: usize = 8;

/// The `site-packages` folders of the virtual environments in or just below these folders.
pub fn site_packages(folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in folders {
        files::walk(folder, MAX_DEPTH, |folder| {
            if !folder.join("pyvenv.cfg").symlink_metadata().is_ok_and(|it| it.is_file()) {
                return !["node_modules", ".git"].iter().any(|it| folder.ends_with(it));
            }
            found.extend(of_environment(folder));
            false
        });
    }
    found.sort();
    found.dedup();
    found
}

fn of_environment(root: &Path) -> impl Iterator<Item = PathBuf> {
    let versions = files::subfolders(&root.join("lib"));
    versions.into_iter().map(|it| it.join("site-packages")).filter(|it| files::is_folder(it))
}
