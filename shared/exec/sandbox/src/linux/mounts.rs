//! A private root file system for one command, containing only what its [`FsPolicy`] allows.
//!
//! hedgerow plans the mounts, and the forked child makes them. The child detaches the machine's
//! root first, so a symlink planted by a command cannot lead out of the new root.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY, MS_NODEV, MS_NOEXEC, MS_NOSUID};
use rustix::fs::{CWD, FileType, Mode, mkdir, mknodat, symlink};
use rustix::process::{chdir, getpid};

use super::fs_policy::{FsAccess, FsPolicy};
use super::landlock_rules::DEVICES;
use super::namespaces::set;
use crate::{Sandbox, sys};

pub(super) const TMP: &str = "/tmp";
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
const READ_ONLY: u64 = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV;
const FOLDER_MODE: Mode = Mode::from_raw_mode(0o755);

enum MountStep {
    Folder,
    File,
    Link {
        target: CString,
    },
    /// An empty tmpfs over a hidden folder.
    Cover,
    /// The child makes `copy` while `source` is still visible.
    Bind {
        source: CString,
        attributes: u64,
        copy: Option<OwnedFd>,
    },
}

pub(super) struct Mounts {
    /// The folder on which the new root is mounted. Any folder works.
    mount_point: CString,
    fresh_proc: bool,
    pid_max: Option<String>,
    steps: Vec<(CString, MountStep)>,
    folders: BTreeSet<PathBuf>,
}

impl Mounts {
    pub(super) fn plan(sandbox: &Sandbox, policy: &FsPolicy, temporary: &Path) -> io::Result<Self> {
        let mut plan = Self {
            mount_point: c_path(temporary)?,
            fresh_proc: sandbox.fresh_proc,
            pid_max: sandbox.caps_process_ids().then(|| sandbox.processes.to_string()),
            steps: Vec::new(),
            folders: BTreeSet::new(),
        };
        for device in DEVICES.iter().map(Path::new).filter(|device| device.exists()) {
            plan.bind(device, device, MOUNT_ATTR_RDONLY)?;
        }
        for (link, target) in DEVICE_LINKS {
            plan.place(Path::new(link), MountStep::Link { target: c_path(Path::new(target))? })?;
        }
        // Mount `/tmp` last, because earlier commands control its contents.
        let layers = policy.layers.iter();
        let (in_tmp, others): (Vec<_>, _) = layers.partition(|(path, _)| path.starts_with(TMP));
        let mut is_mounted = false;
        for (path, access) in others {
            // Not done in `/tmp`, where Landlock would let a command write to the shared folder.
            let shared = policy.one_mount.as_ref().filter(|folder| path.starts_with(folder));
            if let Some(folder) = shared {
                if !std::mem::replace(&mut is_mounted, true) {
                    plan.bind(folder, folder, MOUNT_ATTR_NODEV)?;
                }
                if *access == FsAccess::Write {
                    continue;
                }
            }
            match access {
                FsAccess::Write => plan.bind(path, path, MOUNT_ATTR_NODEV)?,
                FsAccess::Read => plan.bind(path, path, READ_ONLY)?,
                FsAccess::Hidden if path.is_dir() => plan.place(path, MountStep::Cover)?,
                FsAccess::Hidden => match policy.substitutes.files.get(path) {
                    Some(substitute) => plan.bind(substitute, path, READ_ONLY)?,
                    None if policy.uncovered.contains(path) => {}
                    // A device on a `nodev` mount cannot be opened.
                    None => plan.bind(Path::new("/dev/null"), path, READ_ONLY)?,
                },
            }
        }
        plan.bind(temporary, Path::new(TMP), MOUNT_ATTR_NODEV)?;
        for (path, access) in in_tmp {
            // In `/tmp` a running command could move a cover away, so hidden paths are not mounted.
            let mut pieces = Vec::new();
            policy.pieces(path, &mut |piece, whole| pieces.push((piece.to_owned(), whole)));
            let attributes = if *access == FsAccess::Write { MOUNT_ATTR_NODEV } else { READ_ONLY };
            for (piece, whole) in pieces {
                if whole { plan.bind(&piece, &piece, attributes) } else { plan.links_in(&piece) }?;
            }
        }
        for (link, target) in &policy.links {
            plan.place(link, MountStep::Link { target: c_path(target)? })?;
        }
        Ok(plan)
    }

    fn bind(&mut self, source: &Path, at: &Path, attributes: u64) -> io::Result<()> {
        self.place(at, if source.is_dir() { MountStep::Folder } else { MountStep::File })?;
        self.place(at, MountStep::Bind { source: c_path(source)?, attributes, copy: None })
    }

    fn links_in(&mut self, folder: &Path) -> io::Result<()> {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            if let Ok(target) = entry.path().read_link() {
                self.place(&entry.path(), MountStep::Link { target: c_path(&target)? })?;
            }
        }
        Ok(())
    }

    fn place(&mut self, at: &Path, step: MountStep) -> io::Result<()> {
        if let Some(parent) = at.parent()
            && self.folders.insert(parent.to_owned())
        {
            self.place(parent, MountStep::Folder)?;
        }
        self.steps.push((c_path(at)?, step));
        Ok(())
    }

    /// Moves PID 1 of a new PID namespace into a root that has only `/proc` and `/dev`.
    pub(super) fn enter_empty_root(&mut self) -> io::Result<()> {
        sys::unshare(libc::CLONE_NEWNS)?;
        sys::mount(c"none", c"/", libc::MS_REC | libc::MS_PRIVATE, c"")?;
        for (_, step) in &mut self.steps {
            if let MountStep::Bind { source, attributes, copy } = step {
                *copy = Some(sys::copy_mounts(source, *attributes)?);
            }
        }
        sys::mount(c"tmpfs", &self.mount_point, MS_NOSUID | MS_NODEV, c"mode=755")?;
        chdir(&self.mount_point)?;
        for folder in [c"proc", c"dev", c"dev/shm", c"dev/pts"] {
            mkdir(folder, FOLDER_MODE)?;
        }
        if self.fresh_proc {
            // `hidepid` hides the supervisor, whose command line is hedgerow's.
            sys::mount(c"proc", c"proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, c"hidepid=ptraceable")?;
        } else {
            // Landlock denies access to other processes' environment, memory and files.
            sys::attach_mounts(&sys::copy_mounts(c"/proc", 0)?, c"proc")?;
        }
        sys::mount(c"tmpfs", c"dev/shm", MS_NOSUID | MS_NODEV, c"size=25%")?;
        sys::mount(c"devpts", c"dev/pts", MS_NOSUID | MS_NOEXEC, c"ptmxmode=666")?;
        if let Some(pid_max) = self.pid_max.as_ref().filter(|_| getpid().is_init()) {
            set(c"proc/sys/kernel/pid_max", pid_max)?;
        }
        sys::pivot_here()?;
        Ok(chdir(c"/")?)
    }

    pub(super) fn fill_root(&self) -> io::Result<()> {
        for (at, step) in &self.steps {
            // Errors are ignored: the mount point often exists, and if not, the mount itself fails.
            match step {
                MountStep::Folder => drop(mkdir(at, FOLDER_MODE)),
                MountStep::File => drop(mknodat(CWD, at, FileType::RegularFile, Mode::empty(), 0)),
                MountStep::Link { target } => drop(symlink(target, at)),
                MountStep::Cover => sys::mount(c"tmpfs", at, MS_NOSUID | MS_NODEV, c"mode=755")?,
                MountStep::Bind { copy, .. } => {
                    sys::attach_mounts(copy.as_ref().ok_or(io::ErrorKind::NotFound)?, at)?;
                }
            }
        }
        Ok(())
    }
}

pub(super) fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
