//! Which files a command may read or write. Landlock's rules and the mounts both follow from this.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::MachineFiles;
use super::substitutes::SubstituteFiles;
use crate::{ConfineError, Confinement, Sandbox, SandboxLevel};

/// These are never shared as a whole: the sandbox has its own, or none.
const NEVER_WHOLE: &[&str] = &["/", "/dev", "/proc", "/tmp"];
/// The kernel's limit on symlinks in one path.
pub(super) const MAX_LINKS: usize = 40;

/// A canonical path, which need not exist, and the symlinks that were followed to it.
pub(super) type ResolvedPath = (PathBuf, Vec<(PathBuf, PathBuf)>);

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
        machine: &MachineFiles,
        scratch: &Path,
    ) -> Result<Self, ConfineError> {
        let Confinement { write, read, hidden, .. } = confinement;
        let hidden: Vec<_> = hidden.iter().map(|path| real(path)).collect();
        let one_mount = confinement.one_mount.as_deref().map(real);
        let mut policy = Self { hidden, one_mount, ..Self::default() };
        // Parents first, so that a symlink planted in one folder cannot redirect another.
        let mut write: Vec<_> = write.iter().collect();
        write.sort();
        write.into_iter().for_each(|path| policy.open(resolve(path), FsAccess::Write));

        let MachineFiles { home, secrets, readable, readable_without_mounts, private } = machine;
        let more = readable_without_mounts.iter().filter(|_| sandbox.level < SandboxLevel::Full);
        for path in readable.iter().chain(more) {
            if !policy.hidden.iter().any(|it| path.0.starts_with(it)) {
                policy.open(path.clone(), FsAccess::Read);
            }
        }
        for path in home.iter().chain(secrets).cloned().chain(policy.hidden.clone()) {
            policy.layers.entry(path).or_insert(FsAccess::Hidden);
        }
        // A folder that the operator made readable is readable in full, even if it is on `PATH`.
        let opened: Vec<_> = read.iter().map(|path| real(path)).collect();
        policy.uncovered.extend(private.others.iter().cloned());
        policy.uncovered.retain(|path| !opened.iter().any(|it| path.starts_with(it)));
        for path in policy.uncovered.iter().cloned().chain(private.secrets.iter().cloned()) {
            policy.layers.entry(path).or_insert(FsAccess::Hidden);
        }
        let mut settings = private.settings.clone();
        settings.retain(|path| policy.access(path) != FsAccess::Write && !opened.contains(path));
        policy.layers.extend(settings.iter().map(|path| (path.clone(), FsAccess::Hidden)));
        policy.substitutes = SubstituteFiles::write(&settings, scratch).map_err(|cause| {
            ConfineError::Io { step: "write settings without credentials", cause }
        })?;
        read.iter().for_each(|path| policy.open(resolve(path), FsAccess::Read));
        Ok(policy)
    }

    /// The policy for one command, without layers that are redundant or whose paths do not exist.
    pub(super) fn with_reads<'a>(&self, reads: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut policy = self.clone();
        reads.for_each(|path| policy.open(resolve(path), FsAccess::Read));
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
    fn open(&mut self, (real, links): ResolvedPath, access: FsAccess) {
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

/// Refuses a confinement that no policy could enforce.
pub(crate) fn check_confinement(confinement: &Confinement) -> Result<(), ConfineError> {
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
    Ok(())
}

fn is_too_wide(real: &Path) -> bool {
    NEVER_WHOLE.iter().any(|wide| real == Path::new(wide))
}

pub(super) fn real(path: &Path) -> PathBuf {
    resolve(path).0
}

pub(super) fn resolve(path: &Path) -> ResolvedPath {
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
