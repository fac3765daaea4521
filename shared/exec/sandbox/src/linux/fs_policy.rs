//! Which files a command may read or write. Landlock's rules and the mounts both follow from this.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::substitutes::SubstituteFiles;
use super::{credentials, secret_paths, toolchains};
use crate::environment::OsEnv;
use crate::{ConfineError, Confinement, Sandbox, SandboxLevel};

/// These are never shared as a whole: the sandbox has its own, or none.
const NEVER_WHOLE: &[&str] = &["/", "/dev", "/proc", "/tmp"];
/// The kernel's limit on symlinks in one path.
pub(super) const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FsAccess {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Debug, Default)]
pub(super) struct FsPolicy {
    /// Access by canonical path. The nearest ancestor applies, and a path with none is hidden.
    pub layers: BTreeMap<PathBuf, FsAccess>,
    /// The symlinks that lead to those paths, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// See [`Confinement::one_mount`].
    pub one_mount: Option<PathBuf>,
    pub substitutes: SubstituteFiles,
    /// Hidden files that only Landlock protects: there may be too many to cover with mounts.
    pub uncovered: BTreeSet<PathBuf>,
    /// The paths that the caller hid. Nothing makes them readable again.
    hidden: Vec<PathBuf>,
}

impl FsPolicy {
    /// `scratch` is the folder for the substitutes of hidden settings.
    pub(super) fn new(
        sandbox: &Sandbox,
        confinement: &Confinement,
        host_env: &OsEnv,
        scratch: &Path,
    ) -> Result<Self, ConfineError> {
        let Confinement { write, read, hidden, .. } = confinement;
        if let Some(missing) = write.iter().find(|path| !path.is_dir()) {
            return Err(ConfineError::NoFolder(missing.clone()));
        }
        if let Some(wide) = write.iter().chain(read).find(|path| is_too_wide(&real(path))) {
            return Err(ConfineError::TooWide(wide.clone()));
        }
        let hidden: Vec<_> = hidden.iter().map(|path| real(path)).collect();
        for write in write.iter().map(|path| real(path)) {
            if let Some(hidden) = hidden.iter().find(|path| path.starts_with(&write)).cloned() {
                return Err(ConfineError::HiddenInWritable { hidden, write });
            }
        }

        let one_mount = confinement.one_mount.as_deref().map(real);
        let mut policy = Self { hidden, one_mount, ..Self::default() };
        // Parents first, so that a symlink planted in one folder cannot redirect another.
        let mut write: Vec<_> = write.iter().collect();
        write.sort();
        write.into_iter().for_each(|path| policy.open(path, FsAccess::Write));

        let home = host_env.get(OsStr::new("HOME")).map(|home| real(Path::new(home)));
        let secrets: Vec<_> = secret_paths::find(host_env).iter().map(|path| real(path)).collect();
        let toolchains::Toolchains { readable: mut usual, private } = toolchains::find(host_env);
        if sandbox.level < SandboxLevel::Full {
            usual.extend(credentials::harmless_cargo_settings(host_env));
        }
        for path in usual {
            let real = real(&path);
            let contains_home = home.as_ref().is_some_and(|home| home.starts_with(&real));
            if (!contains_home || toolchains::is_system(&path))
                && !secrets.iter().chain(&policy.hidden).any(|it| real.starts_with(it))
            {
                policy.open(&path, FsAccess::Read);
            }
        }
        if let Some(home) = home {
            policy.layers.entry(home).or_insert(FsAccess::Hidden);
        }
        for path in secrets.into_iter().chain(policy.hidden.clone()) {
            policy.layers.entry(path).or_insert(FsAccess::Hidden);
        }
        // A folder that the operator made readable is readable in full, even if it is on `PATH`.
        let opened: Vec<_> = read.iter().map(|path| real(path)).collect();
        policy.uncovered.extend(private.others);
        policy.uncovered.retain(|path| !opened.iter().any(|it| path.starts_with(it)));
        for path in policy.uncovered.iter().cloned().chain(private.secrets) {
            policy.layers.entry(path).or_insert(FsAccess::Hidden);
        }
        let settings =
            private.settings.into_iter().chain(credentials::in_system_settings(host_env));
        let mut settings: Vec<_> = settings.map(|path| real(&path)).collect();
        settings.retain(|path| policy.access(path) != FsAccess::Write && !opened.contains(path));
        policy.layers.extend(settings.iter().map(|path| (path.clone(), FsAccess::Hidden)));
        policy.substitutes = SubstituteFiles::write(&settings, scratch).map_err(|cause| {
            ConfineError::Io { step: "write settings without credentials", cause }
        })?;
        read.iter().for_each(|path| policy.open(path, FsAccess::Read));
        Ok(policy)
    }

    /// The policy for one command, without layers that are redundant or whose paths do not exist.
    pub(super) fn with_reads<'a>(&self, reads: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut policy = self.clone();
        reads.for_each(|path| policy.open(path, FsAccess::Read));
        for (path, access) in std::mem::take(&mut policy.layers) {
            let around = policy.access(&path);
            if around != access && around != FsAccess::Write && path.exists() {
                policy.layers.insert(path, access);
            }
        }
        policy
    }

    pub(super) fn access(&self, path: &Path) -> FsAccess {
        path.ancestors().find_map(|it| self.layers.get(it).copied()).unwrap_or(FsAccess::Hidden)
    }

    /// Landlock cannot deny, so a folder that contains a hidden path is allowed entry by entry.
    /// `visit` gets `true` for a path to allow whole, and `false` for a folder that was split.
    pub(super) fn pieces(&self, path: &Path, visit: &mut impl FnMut(&Path, bool)) {
        let beneath = self.layers.range(path.to_owned()..);
        let mut beneath = beneath.take_while(|(layer, _)| layer.starts_with(path));
        match beneath.find(|(_, access)| **access == FsAccess::Hidden) {
            None => visit(path, true),
            Some((hidden, _)) if hidden == path => {}
            Some(_) => {
                visit(path, false);
                for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
                    if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                        self.pieces(&entry.path(), visit);
                    }
                }
            }
        }
    }

    /// Ignores a path that leads through a writable folder: a command may have redirected it.
    fn open(&mut self, path: &Path, access: FsAccess) {
        let (real, links) = resolve(path);
        if self.access(&real) != FsAccess::Write
            && links.iter().all(|(link, _)| self.access(link) != FsAccess::Write)
            && !self.hidden.contains(&real)
            && !is_too_wide(&real)
        {
            self.layers.insert(real, access);
            self.links.extend(links);
        }
    }
}

fn is_too_wide(real: &Path) -> bool {
    NEVER_WHOLE.iter().any(|wide| real == Path::new(wide))
}

fn real(path: &Path) -> PathBuf {
    resolve(path).0
}

/// The canonical path, which need not exist, and the symlinks that were followed.
fn resolve(path: &Path) -> (PathBuf, Vec<(PathBuf, PathBuf)>) {
    fn walk(path: &Path, real: &mut PathBuf, links: &mut Vec<(PathBuf, PathBuf)>) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                _ => {
                    real.push(component);
                    if let Some(target) = real.read_link().ok().filter(|_| links.len() < MAX_LINKS)
                    {
                        links.push((real.clone(), target.clone()));
                        real.pop();
                        walk(&target, real, links);
                    }
                }
            }
        }
    }
    let (mut real, mut links) = (PathBuf::new(), Vec::new());
    walk(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()), &mut real, &mut links);
    (real, links)
}
