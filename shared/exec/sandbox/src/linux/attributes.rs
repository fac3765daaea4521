//! Changes a file's mode, owner, times or extended attributes for a command, if the job may write
//! the file. This runs in the forked supervisor, without capabilities: see `sys` for the rules.

use std::ffi::{CStr, OsStr, c_int, c_long};
use std::fmt;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, seccomp_notif};
use rustix::fs::{CWD, FileType, Mode, OFlags, fstat, open, openat, readlinkat_raw};
use rustix::io::{Errno, pread};

use self::AttributeOp::{Mode as SetMode, Owner, Remove, Set, Times};
use self::FileArgs::{At, AtWithFlags, Descriptor, Link, Name};
use crate::sys::{self, BypassToken};

const PATH_BYTES: usize = libc::PATH_MAX as usize;
/// The kernel's limits for an extended attribute.
const NAME_BYTES: usize = 256;
const VALUE_BYTES: usize = 64 * 1024;

/// How a system call's first arguments identify the file.
#[derive(Clone, Copy)]
enum FileArgs {
    Name,
    /// A path whose last component is not followed if it is a symlink.
    Link,
    Descriptor,
    /// A folder's descriptor and a name.
    At,
    /// Like `At`, with flags in the argument at this position.
    AtWithFlags(usize),
}

#[derive(Clone, Copy)]
enum AttributeOp {
    Mode,
    Owner,
    /// The number of nanoseconds in the call's sub-second unit, or 0 if it takes whole seconds.
    Times(i64),
    Set,
    Remove,
}

/// Recent system calls have the same number on every architecture.
const FCHMODAT2: c_long = 452;
/// `setxattrat`, `removexattrat` and `file_setattr`. On `ENOSYS`, programs use older calls.
pub(super) const NEWER_CALLS: [c_long; 3] = [463, 466, 469];

const CALLS: &[(c_long, FileArgs, AttributeOp)] = &[
    (libc::SYS_fchmod, Descriptor, SetMode),
    (libc::SYS_fchmodat, At, SetMode),
    (FCHMODAT2, AtWithFlags(3), SetMode),
    (libc::SYS_fchown, Descriptor, Owner),
    (libc::SYS_fchownat, AtWithFlags(4), Owner),
    (libc::SYS_utimensat, AtWithFlags(3), Times(1)),
    (libc::SYS_setxattr, Name, Set),
    (libc::SYS_lsetxattr, Link, Set),
    (libc::SYS_fsetxattr, Descriptor, Set),
    (libc::SYS_removexattr, Name, Remove),
    (libc::SYS_lremovexattr, Link, Remove),
    (libc::SYS_fremovexattr, Descriptor, Remove),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Name, SetMode),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Name, Owner),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, Link, Owner),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utime, Name, Times(0)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utimes, Name, Times(1000)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_futimesat, At, Times(1000)),
];

pub(super) fn calls() -> impl Iterator<Item = c_long> {
    CALLS.iter().map(|(number, ..)| *number)
}

pub(super) fn change(
    call: &seccomp_notif,
    writable: &[PathBuf],
    token: BypassToken,
) -> io::Result<()> {
    let known = CALLS.iter().find(|(number, ..)| *number == c_long::from(call.data.nr));
    let (&(_, target, change), args) = (known.ok_or(Errno::NOSYS)?, call.data.args);
    let caller = CallingThread::new(call.pid)?;
    let (first, is_times) = (args[0] as c_int, matches!(change, Times(_)));
    let at = |flags| match args[1] {
        0 if is_times && first != AT_FDCWD => caller.descriptor(first),
        name => caller.find(first, name, flags),
    };
    let (file, rest) = match target {
        Name => (caller.find(AT_FDCWD, args[0], 0)?, &args[1..]),
        Link => (caller.find(AT_FDCWD, args[0], AT_SYMLINK_NOFOLLOW)?, &args[1..]),
        Descriptor => (caller.descriptor(first)?, &args[1..]),
        At => (at(0)?, &args[2..]),
        AtWithFlags(position) => (at(args[position] as c_int)?, &args[2..]),
    };
    // From here on the file is named by our descriptor, which the command cannot redirect.
    let mut buffer = [0; 64];
    let path = text(&mut buffer, format_args!("/proc/self/fd/{}", file.as_raw_fd()))?;
    if !may_change(&file, path, writable, is_times)? {
        return Err(Errno::PERM.into());
    }
    match change {
        SetMode => sys::set_mode(path, rest[0], token),
        Owner => sys::set_owner(path, rest[0], rest[1], token),
        Times(unit) => sys::set_times(path, caller.times(rest[0], unit)?.as_ref(), token),
        Set => {
            let (mut name, mut value) = ([0; NAME_BYTES], [0; VALUE_BYTES]);
            let value = value.get_mut(..rest[2] as usize).ok_or(Errno::TOOBIG)?;
            caller.read(rest[1], value)?;
            sys::set_attribute(path, caller.string(rest[0], &mut name)?, value, rest[3], token)
        }
        Remove => sys::remove_attribute(path, caller.string(rest[0], &mut [0; NAME_BYTES])?, token),
    }
}

fn may_change(file: &OwnedFd, path: &CStr, writable: &[PathBuf], times: bool) -> io::Result<bool> {
    let mut buffer = [0_u8; PATH_BYTES];
    let length = readlinkat_raw(CWD, path, &mut buffer[..])?;
    let (real, about) = (Path::new(OsStr::from_bytes(&buffer[..length])), fstat(file)?);
    // Pipes and memfd files have no path.
    let has_no_name = real.is_relative() || about.st_nlink == 0;
    // `touch /dev/null` is common, and does no harm.
    let is_device = FileType::from_raw_mode(about.st_mode) == FileType::CharacterDevice;
    Ok(has_no_name || times && is_device || writable.iter().any(|it| real.starts_with(it)))
}

/// The thread that made the system call.
struct CallingThread {
    id: u32,
    memory: OwnedFd,
}

impl CallingThread {
    fn new(id: u32) -> io::Result<Self> {
        let mut buffer = [0; 64];
        let path = text(&mut buffer, format_args!("/proc/{id}/mem"))?;
        Ok(Self { id, memory: open(path, OFlags::RDONLY, Mode::empty())? })
    }

    fn descriptor(&self, number: c_int) -> io::Result<OwnedFd> {
        let (id, mut buffer) = (self.id, [0; 64]);
        let path = match number {
            AT_FDCWD => text(&mut buffer, format_args!("/proc/{id}/cwd"))?,
            _ => text(&mut buffer, format_args!("/proc/{id}/fd/{number}"))?,
        };
        Ok(open(path, OFlags::PATH, Mode::empty()).map_err(|_| Errno::BADF)?)
    }

    /// Opens the file whose path is at `address` in the caller's memory, as the caller would.
    fn find(&self, folder: c_int, address: u64, flags: c_int) -> io::Result<OwnedFd> {
        let (mut buffer, mut other) = ([0; PATH_BYTES], [0; PATH_BYTES]);
        let name = self.string(address, &mut buffer)?;
        let mut how = OFlags::PATH;
        how.set(OFlags::NOFOLLOW, flags & AT_SYMLINK_NOFOLLOW != 0);
        // libc refers to descriptors by these paths, which here would resolve to the supervisor's.
        let own = ["/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"];
        if let Some(rest) = own.iter().find_map(|start| name.to_str().ok()?.strip_prefix(start)) {
            let name = text(&mut other, format_args!("/proc/{}/fd/{rest}", self.id))?;
            return Ok(open(name, how, Mode::empty())?);
        }
        match name.to_bytes() {
            [] if flags & AT_EMPTY_PATH != 0 => self.descriptor(folder),
            [b'/', ..] => Ok(open(name, how, Mode::empty())?),
            _ => Ok(openat(self.descriptor(folder)?, name, how, Mode::empty())?),
        }
    }

    /// The access and modification times as seconds and nanoseconds. `None` means the current time.
    fn times(&self, address: u64, unit: i64) -> io::Result<Option<[i64; 4]>> {
        if address == 0 {
            return Ok(None);
        }
        let mut words = [[0; 8]; 4];
        self.read(address, words[..if unit == 0 { 2 } else { 4 }].as_flattened_mut())?;
        let [a, b, c, d] = words.map(i64::from_ne_bytes);
        let nanoseconds = |fraction: i64| fraction.saturating_mul(unit);
        Ok(Some(if unit == 0 { [a, 0, b, 0] } else { [a, nanoseconds(b), c, nanoseconds(d)] }))
    }

    fn read(&self, address: u64, into: &mut [u8]) -> io::Result<()> {
        let is_whole = pread(&self.memory, &mut *into, address) == Ok(into.len());
        if is_whole { Ok(()) } else { Err(Errno::FAULT.into()) }
    }

    fn string<'a>(&self, address: u64, into: &'a mut [u8]) -> io::Result<&'a CStr> {
        let length = pread(&self.memory, &mut *into, address).map_err(|_| Errno::FAULT)?;
        Ok(CStr::from_bytes_until_nul(&into[..length]).map_err(|_| Errno::NAMETOOLONG)?)
    }
}

/// Formats a path without allocating.
fn text<'a>(buffer: &'a mut [u8], path: fmt::Arguments) -> io::Result<&'a CStr> {
    write!(&mut *buffer, "{path}\0").map_err(|_| Errno::NAMETOOLONG)?;
    Ok(CStr::from_bytes_until_nul(buffer).map_err(|_| Errno::NAMETOOLONG)?)
}
