//! Which files a command may read or write. Landlock's rules and the mounts both follow from this.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::stand_ins::SubstituteFiles;
use super::{logins, secrets, toolchains};
use crate::environment::OsEnv;
use crate::{ConfineError, Confinement, Sandbox, SandboxLevel};

/// The sandbox has its own of these, or none.
const NEVER_WHOLE: &[&str] = &["/", "/dev", "/proc", "/tmp"];
/// As in the kernel.
pub(super) const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FsAccess {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Debug, Default)]
pub(super) struct FsPolicy {
    /// Real paths. Each decides for all beneath it, down to the next. The rest is hidden.
    pub layers: BTreeMap<PathBuf, FsAccess>,
    /// The links on the way to those, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// See [`Confinement::one_mount`].
    pub one_mount: Option<PathBuf>,
    pub stand_ins: SubstituteFiles,
    /// Hidden files that are left to Landlock. There may be thousands, and a mount for each is slow.
    pub uncovered: BTreeSet<PathBuf>,
    /// What the caller hid, which nothing opens again.
    hidden: Vec<PathBuf>,
}

impl FsPolicy {
    /// `scratch` is where files can be put that stand in for hidden settings.
    pub(super) fn new(
        sandbox: &Sandbox,
        confinement: &Confinement,
        own: &OsEnv,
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
        let mut view = Self { hidden, one_mount, ..Self::default() };
        // Shortest first, so that a link planted in one of them cannot stand for another.
        let mut write: Vec<_> = write.iter().collect();
        write.sort();
        write.into_iter().for_each(|path| view.open(path, FsAccess::Write));

        let home = own.get(OsStr::new("HOME")).map(|home| real(Path::new(home)));
        let secrets: Vec<_> = secrets::find(own).iter().map(|path| real(path)).collect();
        let toolchains::Toolchains { readable: mut usual, private } = toolchains::find(own);
        if sandbox.level < SandboxLevel::Full {
            usual.extend(logins::harmless_cargo_settings(own));
        }
        for path in usual {
            let real = real(&path);
            let holds_home = home.as_ref().is_some_and(|home| home.starts_with(&real));
            if (!holds_home || toolchains::is_system(&path))
                && !secrets.iter().chain(&view.hidden).any(|it| real.starts_with(it))
            {
                view.open(&path, FsAccess::Read);
            }
        }
        if let Some(home) = home {
            view.layers.entry(home).or_insert(FsAccess::Hidden);
        }
        for path in secrets.into_iter().chain(view.hidden.clone()) {
            view.layers.entry(path).or_insert(FsAccess::Hidden);
        }
        // The operator may open a folder that is also on `PATH`, and then means all of it.
        let opened: Vec<_> = read.iter().map(|path| real(path)).collect();
        view.uncovered.extend(private.others);
        view.uncovered.retain(|path| !opened.iter().any(|it| path.starts_with(it)));
        for path in view.uncovered.iter().cloned().chain(private.secrets) {
            view.layers.entry(path).or_insert(FsAccess::Hidden);
        }
        let settings = private.settings.into_iter().chain(logins::in_system_settings(own));
        let mut settings: Vec<_> = settings.map(|path| real(&path)).collect();
        settings.retain(|path| view.access(path) != FsAccess::Write && !opened.contains(path));
        view.layers.extend(settings.iter().map(|path| (path.clone(), FsAccess::Hidden)));
        view.stand_ins = SubstituteFiles::write(&settings, scratch)
            .map_err(|cause| ConfineError::Io { step: "write settings without logins", cause })?;
        read.iter().for_each(|path| view.open(path, FsAccess::Read));
        Ok(view)
    }

    /// The view of one command, with only the layers that exist now and change something.
    pub(super) fn with_reads<'a>(&self, reads: impl Iterator<Item = &'a PathBuf>) -> Self {
        let mut view = self.clone();
        reads.for_each(|path| view.open(path, FsAccess::Read));
        for (path, access) in std::mem::take(&mut view.layers) {
            let around = view.access(&path);
            if around != access && around != FsAccess::Write && path.exists() {
                view.layers.insert(path, access);
            }
        }
        view
    }

    pub(super) fn access(&self, path: &Path) -> FsAccess {
        path.ancestors().find_map(|it| self.layers.get(it).copied()).unwrap_or(FsAccess::Hidden)
    }

    /// Landlock can only allow. So a folder that holds something hidden is allowed piece by piece:
    /// `visit` gets each piece with `true`, and each folder that was taken apart with `false`.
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

    /// A path that leads through a writable folder is passed over: a command may have redirected it.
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

/// The real path, whose end need not exist, and each link that led there.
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
