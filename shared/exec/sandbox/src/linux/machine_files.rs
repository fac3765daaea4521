//! The machine's toolchains and secrets, which are the same for every sandbox.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::fs_policy::{ResolvedPath, real, resolve};
use super::private_files::PrivateFiles;
use super::{credentials, secret_paths, toolchains};
use crate::environment::OsEnv;

/// Every path in it is canonical.
#[derive(Debug)]
pub(crate) struct MachineFiles {
    pub(super) home: Option<PathBuf>,
    pub(super) secrets: Vec<PathBuf>,
    /// The system's folders and the toolchains.
    pub(super) readable: Vec<ResolvedPath>,
    pub(super) readable_without_mounts: Vec<ResolvedPath>,
    /// What to hide within them.
    pub(super) private: PrivateFiles,
}

impl MachineFiles {
    /// `host_env` is hedgerow's environment, which locates the toolchains and the user's home.
    pub(crate) fn find(host_env: &OsEnv) -> Self {
        let home = host_env.get(OsStr::new("HOME")).map(|home| real(Path::new(home)));
        let secrets: Vec<_> = secret_paths::find(host_env).iter().map(|path| real(path)).collect();
        let toolchains::Toolchains { readable, mut private } = toolchains::find(host_env);
        let unless_private = |path: &PathBuf| {
            let (real, links) = resolve(path);
            let contains_home = home.as_ref().is_some_and(|home| home.starts_with(&real));
            let is_secret = secrets.iter().any(|it| real.starts_with(it));
            ((!contains_home || toolchains::is_system(path)) && !is_secret).then_some((real, links))
        };
        let readable = readable.iter().filter_map(unless_private).collect();
        let for_cargo = credentials::harmless_cargo_settings(host_env);
        let readable_without_mounts = for_cargo.iter().filter_map(unless_private).collect();
        private.settings.extend(credentials::in_system_settings(host_env));
        private.settings.iter_mut().for_each(|path| *path = real(path));
        Self { home, secrets, readable, readable_without_mounts, private }
    }
}
