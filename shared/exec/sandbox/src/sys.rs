//! All of hedgerow's `unsafe`: forking, and the system calls that its libraries do not wrap.
//!
//! In the forked child of a multithreaded program, any lock may stay locked for ever. So code that
//! runs through `before_exec`, `fork` or `in_helper` may only make system calls, on data that was
//! prepared before the fork. It must not allocate, lock, log or panic.
#![expect(unsafe_code, reason = "a sandbox is entered between fork and exec")]

use std::io;
use std::os::unix::process::CommandExt;

pub(crate) fn before_exec(
    process: &mut std::process::Command,
    prepare: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
) {
    // SAFETY: callers keep to the rule above.
    unsafe { process.pre_exec(prepare) };
}

#[cfg(target_os = "linux")]
pub(crate) use linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::{CStr, c_int, c_long, c_ulong, c_void};
    use std::io;
    use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

    use libc::seccomp_notif;
    use rustix::process::{Pid, Resource, WaitOptions, getrlimit, waitpid};

    /// A helper makes a few system calls, and uses a small part of this.
    const HELPER_STACK_BYTES: usize = 256 << 10;

    /// A system call. SAFETY: each use passes numbers, or pointers to live values of the layout
    /// that the kernel documents, and none closes a descriptor that is used afterwards.
    macro_rules! call {
        ($name:ident $(, $argument:expr)*) => {
            match unsafe { libc::syscall(libc::$name $(, $argument as c_long)*) } {
                -1 => Err(io::Error::last_os_error()),
                result => Ok(result),
            }
        };
    }

    fn own(fd: c_long) -> OwnedFd {
        // SAFETY: the kernel has just returned this descriptor, so nothing else owns it.
        unsafe { OwnedFd::from_raw_fd(fd as c_int) }
    }

    /// The child's id in the parent, and `None` in the child.
    pub(crate) fn fork() -> io::Result<Option<Pid>> {
        call!(SYS_clone, libc::SIGCHLD, 0, 0, 0, 0).map(|id| Pid::from_raw(id as c_int))
    }

    pub(crate) fn exit(code: c_int) -> ! {
        // SAFETY: this ends the process and runs none of its code.
        unsafe { libc::_exit(code) }
    }

    /// Runs `work` in a child that has its own namespaces, while this thread waits. The child shares
    /// our memory, so that no page table is copied, and our descriptor table: it returns a
    /// descriptor by replacing one of ours with `dup3`.
    pub(crate) fn in_helper(mut work: impl FnMut() -> io::Result<()>) -> io::Result<()> {
        type Work<'a> = &'a mut dyn FnMut() -> io::Result<()>;
        extern "C" fn run(work: *mut c_void) -> c_int {
            // SAFETY: this points to `work` below, whose thread is suspended until we exit.
            let work = unsafe { &mut *work.cast::<Work>() };
            exit(work().map_or_else(|cause| cause.raw_os_error().unwrap_or(libc::EIO), |()| 0))
        }
        let mut work: Work = &mut work;
        let mut stack = Vec::<u128>::with_capacity(HELPER_STACK_BYTES / size_of::<u128>());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES | libc::SIGCHLD;
        // A signal handler must not run in the child, on our memory.
        let (all, mut before) = (u64::MAX, 0_u64);
        call!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const all, &raw mut before, 8)?;
        // SAFETY: the stack is aligned, is used by nothing else, and outlives the child, because
        // `CLONE_VFORK` suspends this thread until the child exits.
        let id = unsafe { libc::clone(run, top.cast(), flags, (&raw mut work).cast()) };
        let helper = Pid::from_raw(id.max(0)).ok_or_else(io::Error::last_os_error);
        call!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const before, 0, 8)?;
        let helper = helper?;
        let ended = rustix::io::retry_on_intr(|| waitpid(Some(helper), WaitOptions::empty()))?;
        match ended.and_then(|(_, status)| status.exit_status()) {
            Some(0) => Ok(()),
            code => Err(io::Error::from_raw_os_error(code.unwrap_or(libc::EINTR))),
        }
    }

    pub(crate) fn block_signals(all: bool) -> io::Result<()> {
        let set = if all { u64::MAX } else { 0 };
        call!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const set, 0, 8).map(drop)
    }

    /// Becomes readable when a child ends, provided that signals are blocked.
    pub(crate) fn child_signals() -> io::Result<OwnedFd> {
        let set = 1_u64 << (libc::SIGCHLD - 1);
        call!(SYS_signalfd4, -1, &raw const set, 8, libc::SFD_CLOEXEC).map(own)
    }

    /// Waits until a descriptor is readable or closed, and returns the events of each.
    pub(crate) fn poll<const N: usize>(fds: [Option<BorrowedFd>; N]) -> io::Result<[i16; N]> {
        let numbers = fds.map(|fd| fd.map_or(-1, |fd| fd.as_raw_fd()));
        let mut fds = numbers.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        call!(SYS_ppoll, fds.as_mut_ptr(), fds.len(), 0, 0, 0)?;
        Ok(fds.map(|fd| fd.revents))
    }

    /// Only for a process that will `exit` without using or dropping any other descriptor.
    pub(crate) fn close_all_but(one: BorrowedFd, other: BorrowedFd) {
        let kept = [one.as_raw_fd(), other.as_raw_fd()];
        let (low, high) = (kept[0].min(kept[1]), kept[0].max(kept[1]));
        let ranges = [(0, low - 1), (low + 1, high - 1), (high + 1, c_int::MAX)];
        let mut ranges = ranges.into_iter().filter(|(first, last)| first <= last);
        if ranges.any(|(first, last)| call!(SYS_close_range, first, last, 0).is_err()) {
            every_fd().filter(|fd| !kept.contains(fd)).for_each(|fd| drop(call!(SYS_close, fd)));
        }
    }

    /// Marks every descriptor but the three standard streams as close-on-exec.
    pub(crate) fn close_others_on_exec() {
        if call!(SYS_close_range, 3, c_int::MAX, libc::CLOSE_RANGE_CLOEXEC).is_err() {
            for fd in every_fd().skip(3) {
                drop(call!(SYS_fcntl, fd, libc::F_SETFD, libc::FD_CLOEXEC));
            }
        }
    }

    /// For older container engines, which refuse `close_range`.
    fn every_fd() -> std::ops::Range<c_int> {
        0..getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20) as c_int
    }

    pub(crate) fn page_bytes() -> u64 {
        // SAFETY: this only reads a constant.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
    }

    /// Applies a seccomp filter, and gives the descriptor on which its notifications arrive.
    pub(crate) fn listen_to_calls(filter: &[seccompiler::sock_filter]) -> io::Result<OwnedFd> {
        let (len, filter) = (filter.len() as u16, filter.as_ptr().cast_mut().cast());
        let program = libc::sock_fprog { len, filter };
        // `WAIT_KILLABLE_RECV` stops a signal from interrupting a call that is being served.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        call!(SYS_prctl, libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)?;
        call!(SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program).map(own)
    }

    pub(crate) fn next_call(listener: BorrowedFd) -> io::Result<seccomp_notif> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut next = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        call!(SYS_ioctl, listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut next)?;
        Ok(next)
    }

    pub(crate) fn reply(
        listener: BorrowedFd,
        to: &seccomp_notif,
        result: io::Result<()>,
    ) -> io::Result<()> {
        let error = result.map_or_else(|cause| -cause.raw_os_error().unwrap_or(libc::EIO), |()| 0);
        let reply = libc::seccomp_notif_resp { id: to.id, val: 0, error, flags: 0 };
        call!(SYS_ioctl, listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const reply)
            .map(drop)
    }

    /// Makes the call return a new descriptor for `file`.
    pub(crate) fn reply_with(
        listener: BorrowedFd,
        to: &seccomp_notif,
        file: OwnedFd,
        flags: c_int,
    ) -> io::Result<()> {
        let reply = libc::seccomp_notif_addfd {
            id: to.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: flags as u32,
        };
        call!(SYS_ioctl, listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const reply)
            .map(drop)
    }

    /// A random number that marks the supervisor's own calls. It is passed as a sixth argument,
    /// which the kernel ignores and the seccomp filter checks.
    #[derive(Clone, Copy)]
    pub(crate) struct BypassToken(pub u64);

    /// A TCP socket whose packets cannot leave the machine.
    pub(crate) fn loopback_socket(flags: c_int, token: BypassToken) -> io::Result<OwnedFd> {
        let kind = libc::SOCK_STREAM | flags;
        let socket = own(call!(SYS_socket, libc::AF_INET, kind, 0, 0, 0, token.0)?);
        let (level, option) = (libc::SOL_SOCKET, libc::SO_BINDTODEVICE);
        call!(SYS_setsockopt, socket.as_raw_fd(), level, option, c"lo".as_ptr(), 3)?;
        Ok(socket)
    }

    pub(crate) fn set_mode(path: &CStr, mode: u64, token: BypassToken) -> io::Result<()> {
        call!(SYS_fchmodat, libc::AT_FDCWD, path.as_ptr(), mode, 0, 0, token.0).map(drop)
    }

    pub(crate) fn set_owner(
        path: &CStr,
        user: u64,
        group: u64,
        token: BypassToken,
    ) -> io::Result<()> {
        call!(SYS_fchownat, libc::AT_FDCWD, path.as_ptr(), user, group, 0, token.0).map(drop)
    }

    pub(crate) fn set_times(
        path: &CStr,
        times: Option<&[i64; 4]>,
        token: BypassToken,
    ) -> io::Result<()> {
        let times = times.map_or(std::ptr::null(), |times| times.as_ptr());
        call!(SYS_utimensat, libc::AT_FDCWD, path.as_ptr(), times, 0, 0, token.0).map(drop)
    }

    pub(crate) fn set_attribute(
        path: &CStr,
        name: &CStr,
        value: &[u8],
        flags: u64,
        token: BypassToken,
    ) -> io::Result<()> {
        call!(
            SYS_setxattr,
            path.as_ptr(),
            name.as_ptr(),
            value.as_ptr(),
            value.len(),
            flags,
            token.0
        )
        .map(drop)
    }

    pub(crate) fn remove_attribute(path: &CStr, name: &CStr, token: BypassToken) -> io::Result<()> {
        call!(SYS_removexattr, path.as_ptr(), name.as_ptr(), 0, 0, 0, token.0).map(drop)
    }

    pub(crate) fn landlock_abi() -> io::Result<i32> {
        const ASK_FOR_VERSION: c_int = 1;
        call!(SYS_landlock_create_ruleset, 0, 0, ASK_FOR_VERSION).map(|abi| abi as i32)
    }

    pub(crate) fn drop_capabilities() -> io::Result<()> {
        let (mut version_3_and_self, none) = ([0x2008_0522_u32, 0], [0_u32; 6]);
        call!(SYS_capset, version_3_and_self.as_mut_ptr(), none.as_ptr()).map(drop)
    }

    pub(crate) fn unshare(namespaces: c_int) -> io::Result<()> {
        call!(SYS_unshare, namespaces).map(drop)
    }

    pub(crate) fn setns(namespace: &OwnedFd) -> io::Result<()> {
        call!(SYS_setns, namespace.as_raw_fd(), 0).map(drop)
    }

    pub(crate) fn raise_loopback() -> io::Result<()> {
        let socket =
            own(call!(SYS_socket, libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0)?);
        // An `ifreq`: 16 bytes of name, then the flags.
        let mut request = [0_u16; 20];
        (request[0], request[8]) = (u16::from_ne_bytes(*b"lo"), libc::IFF_UP as u16);
        call!(SYS_ioctl, socket.as_raw_fd(), libc::SIOCSIFFLAGS, request.as_mut_ptr()).map(drop)
    }

    pub(crate) fn mount(kind: &CStr, at: &CStr, flags: c_ulong, options: &CStr) -> io::Result<()> {
        call!(SYS_mount, kind.as_ptr(), at.as_ptr(), kind.as_ptr(), flags, options.as_ptr())
            .map(drop)
    }

    /// A copy of the mounts at `path`, attached nowhere, with `MOUNT_ATTR_*` set on each.
    pub(crate) fn copy_mounts(path: &CStr, attributes: u64) -> io::Result<OwnedFd> {
        let flags = libc::OPEN_TREE_CLONE as c_int | libc::O_CLOEXEC | libc::AT_RECURSIVE;
        let copy = own(call!(SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags)?);
        let (flags, change) = (libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, [attributes, 0, 0, 0]);
        call!(SYS_mount_setattr, copy.as_raw_fd(), c"".as_ptr(), flags, change.as_ptr(), 32)?;
        Ok(copy)
    }

    pub(crate) fn attach_mounts(copy: &OwnedFd, at: &CStr) -> io::Result<()> {
        const FROM_DESCRIPTOR: c_int = 4;
        let (copy, here) = (copy.as_raw_fd(), libc::AT_FDCWD);
        call!(SYS_move_mount, copy, c"".as_ptr(), here, at.as_ptr(), FROM_DESCRIPTOR).map(drop)
    }

    /// Makes the current folder the root, and detaches the old root.
    pub(crate) fn pivot_here() -> io::Result<()> {
        call!(SYS_pivot_root, c".".as_ptr(), c".".as_ptr())?;
        call!(SYS_umount2, c".".as_ptr(), libc::MNT_DETACH).map(drop)
    }
}
