//! The usual locations of secrets, which are hidden even inside a readable folder.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::environment::OsEnv;

const IN_HOME: &str = ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .pgpass \
    .npmrc .pypirc .pip .condarc .claude.json .claude/.credentials.json .codex/auth.json \
    .config/gh .config/gcloud .config/git .config/pip .config/uv .config/hedgerow \
    .local/share/keyrings .cargo/credentials .cargo/credentials.toml";
/// These are world-readable, but often contain passwords.
const IN_SYSTEM: &[&str] = &[
    "/etc/environment",
    "/etc/hedgerow",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/netrc",
];
const SYSTEM_SETTINGS: &[&str] = &["/etc", "/usr/local/etc"];
const SETTINGS_DEPTH: usize = 4;

pub(super) fn find(host_env: &OsEnv) -> Vec<PathBuf> {
    let mut found: Vec<_> = IN_SYSTEM.iter().map(PathBuf::from).collect();
    for (variable, names) in [("HOME", IN_HOME), ("CARGO_HOME", "credentials credentials.toml")] {
        if let Some(folder) = host_env.get(OsStr::new(variable)).map(Path::new) {
            found.extend(names.split_whitespace().map(|name| folder.join(name)));
        }
    }
    for folder in SYSTEM_SETTINGS {
        private_files(Path::new(folder), SETTINGS_DEPTH, &mut found);
    }
    found
}

/// Finds files that are not world-readable. If hedgerow runs as root, it owns them, so dropping
/// capabilities does not protect them.
pub(super) fn private_files(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    // Symlinks have no mode of their own, and `file_type` detects them without a system call.
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
        let Ok(metadata) = entry.metadata() else { continue };
        if metadata.permissions().mode() & 0o004 == 0 {
            found.push(entry.path());
        } else if metadata.is_dir() && depth > 1 {
            private_files(&entry.path(), depth - 1, found);
        }
    }
}
