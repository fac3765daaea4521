//! A file tree for one command, in which nothing exists but what its view allows.
//!
//! The tree is planned in hedgerow and built in the forked child. The machine's own root is let go
//! before anything is placed, so no link that a command has planted can lead out of the new one.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY, MS_NODEV, MS_NOEXEC, MS_NOSUID};
use rustix::fs::{CWD, FileType, Mode, mkdir, mknodat, symlink};
use rustix::process::{chdir, getpid};

use super::namespaces::set;
use super::rules::DEVICES;
use super::view::{FsAccess, FsPolicy};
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
    /// An empty folder over a hidden one.
    Cover,
    /// `copy` is made in the child, while `source` can still be seen.
    Bind {
        source: CString,
        attributes: u64,
        copy: Option<OwnedFd>,
    },
}

pub(super) struct Mounts {
    /// Any folder will do to build the root on.
    ground: CString,
    fresh_proc: bool,
    pid_max: Option<String>,
    steps: Vec<(CString, MountStep)>,
    folders: BTreeSet<PathBuf>,
}

impl Mounts {
    pub(super) fn plan(sandbox: &Sandbox, view: &FsPolicy, temporary: &Path) -> io::Result<Self> {
        let mut plan = Self {
            ground: c_path(temporary)?,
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
        // `/tmp` comes last, because earlier commands had a say in what is there.
        let layers = view.layers.iter();
        let (in_tmp, others): (Vec<_>, _) = layers.partition(|(path, _)| path.starts_with(TMP));
        let mut is_mounted = false;
        for (path, access) in others {
            // Never in `/tmp`, where Landlock would let a command write to the folder itself.
            let shared = view.one_mount.as_ref().filter(|folder| path.starts_with(folder));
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
                FsAccess::Hidden => match view.stand_ins.files.get(path) {
                    Some(stand_in) => plan.bind(stand_in, path, READ_ONLY)?,
                    None if view.uncovered.contains(path) => {}
                    // A device that its mount forbids cannot be opened at all.
                    None => plan.bind(Path::new("/dev/null"), path, READ_ONLY)?,
                },
            }
        }
        plan.bind(temporary, Path::new(TMP), MOUNT_ATTR_NODEV)?;
        for (path, access) in in_tmp {
            // A running command could move a cover aside here, so what is hidden is left out.
            let mut pieces = Vec::new();
            view.pieces(path, &mut |piece, whole| pieces.push((piece.to_owned(), whole)));
            let attributes = if *access == FsAccess::Write { MOUNT_ATTR_NODEV } else { READ_ONLY };
            for (piece, whole) in pieces {
                if whole { plan.bind(&piece, &piece, attributes) } else { plan.links_in(&piece) }?;
            }
        }
        for (link, target) in &view.links {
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

    /// For the first process of a new PID namespace. Leaves it in a root with only the file
    /// systems that are the command's own.
    pub(super) fn enter_empty_root(&mut self) -> io::Result<()> {
        sys::unshare(libc::CLONE_NEWNS)?;
        sys::mount(c"none", c"/", libc::MS_REC | libc::MS_PRIVATE, c"")?;
        for (_, step) in &mut self.steps {
            if let MountStep::Bind { source, attributes, copy } = step {
                *copy = Some(sys::copy_mounts(source, *attributes)?);
            }
        }
        sys::mount(c"tmpfs", &self.ground, MS_NOSUID | MS_NODEV, c"mode=755")?;
        chdir(&self.ground)?;
        for folder in [c"proc", c"dev", c"dev/shm", c"dev/pts"] {
            mkdir(folder, FOLDER_MODE)?;
        }
        if self.fresh_proc {
            // `hidepid` leaves out the supervisor, whose command line is hedgerow's.
            sys::mount(c"proc", c"proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, c"hidepid=ptraceable")?;
        } else {
            // Landlock keeps a command from the environment, memory and files of other processes.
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
            // Often the place is already there. If it cannot be made, the mount on it fails.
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
