//! System calls that the supervisor makes on behalf of a command, where Landlock has no rule.
//!
//! - Without a network namespace, `socket` returns a socket bound to the loopback device, which
//!   takes a capability to undo. Landlock then restricts the port.
//! - Without mounts, a file's mode, owner, times and attributes can change only in the job's
//!   folders.
//!
//! The kernel is never told to continue the original call, because the command could change its
//! arguments after the check. Only [`SyscallBroker::new`] runs in hedgerow. The rest runs in a
//! forked child: see `sys` for the rules.

use std::ffi::{c_int, c_long};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use libc::{SECCOMP_RET_ALLOW, SECCOMP_RET_USER_NOTIF, seccomp_data};
use seccompiler::BpfProgram;

use super::attributes;
use super::seccomp::{answer, load, skip_unless};
use crate::sys::{self, BypassToken};

pub(super) struct SyscallBroker {
    /// The supervisor runs under the same filter, which allows calls that carry this token.
    token: BypassToken,
    filter: BpfProgram,
    writable: Vec<PathBuf>,
}

impl SyscallBroker {
    /// `writable` lists the canonical folders in which attributes may change.
    pub(super) fn new(sockets: bool, writable: Option<Vec<PathBuf>>) -> Option<Self> {
        let token = BypassToken(RandomState::new().hash_one(std::process::id()));
        let last = offset_of!(seccomp_data, args) + 5 * size_of::<u64>();
        let ask = [
            load(last),
            skip_unless(token.0 as u32, 3),
            load(last + size_of::<u32>()),
            skip_unless((token.0 >> 32) as u32, 1),
            answer(SECCOMP_RET_ALLOW),
            answer(SECCOMP_RET_USER_NOTIF),
        ];
        let mut filter = vec![load(offset_of!(seccomp_data, nr))];
        for call in attributes::calls().filter(|_| writable.is_some()) {
            filter.push(skip_unless(call as u32, ask.len()));
            filter.extend(ask.clone());
        }
        if sockets {
            filter.push(skip_unless(libc::SYS_socket as u32, ask.len() + 2));
            filter.push(load(offset_of!(seccomp_data, args)));
            filter.push(skip_unless(libc::AF_INET as u32, ask.len()));
            filter.extend(ask);
        }
        filter.push(answer(SECCOMP_RET_ALLOW));
        let is_needed = sockets || writable.is_some();
        is_needed.then(|| Self { token, filter, writable: writable.unwrap_or_default() })
    }

    /// Installs the filter. Matching calls then wait for [`SyscallListener::answer`].
    pub(super) fn listen(&self) -> io::Result<SyscallListener<'_>> {
        Ok(SyscallListener { broker: self, fd: sys::listen_to_calls(&self.filter)? })
    }
}

pub(super) struct SyscallListener<'a> {
    broker: &'a SyscallBroker,
    fd: OwnedFd,
}

impl SyscallListener<'_> {
    pub(super) fn fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }

    /// Answers one call. Receiving and replying fail only when the caller has been interrupted.
    pub(super) fn answer(&self) {
        let SyscallBroker { token, writable, .. } = self.broker;
        let Ok(call) = sys::next_call(self.fd()) else { return };
        let result = if c_long::from(call.data.nr) == libc::SYS_socket {
            let kind = call.data.args[1] as c_int;
            let socket = sys::loopback_socket(kind & libc::SOCK_NONBLOCK, *token);
            match socket
                .and_then(|it| sys::reply_with(self.fd(), &call, it, kind & libc::O_CLOEXEC))
            {
                Ok(()) => return,
                failure => failure,
            }
        } else {
            attributes::change(&call, writable, *token)
        };
        let _ = sys::reply(self.fd(), &call, result);
    }
}
