//! The parent of a confined command, which reports its exit and kills what it started.
//!
//! It is a fork of hedgerow that never calls `exec`, so see `sys` for the rules. It owns one end of
//! a socket, and kills the command when hedgerow's end closes for any reason.

use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::fs::{Mode, OFlags, RawDir, open};
use rustix::process::{DumpableBehavior, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use rustix::process::{getpid, kill_process, kill_process_group, set_dumpable_behavior};
use rustix::process::{wait, waitid};
use tokio::io::AsyncReadExt;

use super::syscall_broker::SyscallListener;
use crate::{CommandExit, sys};

/// Followed by a wait status.
const ENDED: u8 = b'=';
/// Followed by the step that failed, and a line end.
const FAILED: u8 = b'!';

/// hedgerow's end of the socket. Dropping it kills the command.
pub(crate) struct KillHandle(UnixStream);

impl KillHandle {
    pub(super) fn new() -> io::Result<(Self, UnixStream)> {
        let (near, far) = UnixStream::pair()?;
        near.set_nonblocking(true)?;
        Ok((Self(near), far))
    }

    pub(crate) fn kill(&self) {
        // This fails when the supervisor has already gone.
        let _ = self.0.shutdown(Shutdown::Write);
    }

    /// Waits until the command and all that it started are gone.
    pub(crate) async fn ended(&self) -> io::Result<CommandExit> {
        let mut message = Vec::new();
        tokio::net::UnixStream::from_std(self.0.try_clone()?)?.read_to_end(&mut message).await?;
        Ok(exit_in(&message))
    }

    /// How the command ended, for a caller that has waited for the supervisor itself.
    pub(super) fn exit(&self) -> CommandExit {
        exit_in(&self.message())
    }

    /// Names the failed step, if the error came from entering the sandbox.
    pub(crate) fn explain(&self, cause: io::Error) -> io::Error {
        let message = self.message();
        let Some(step) = message.strip_prefix(&[FAILED]) else { return cause };
        let step = String::from_utf8_lossy(step);
        let step = step.lines().next().unwrap_or_default();
        io::Error::other(format!("the sandbox could not {step}: {cause}"))
    }

    fn message(&self) -> Vec<u8> {
        let mut message = Vec::new();
        // `read_to_end` keeps what it has read, even if it then fails with `WouldBlock`.
        let _ = (&self.0).read_to_end(&mut message);
        message
    }
}

impl Drop for KillHandle {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A supervisor that sent no status was killed, which never counts as success.
fn exit_in(message: &[u8]) -> CommandExit {
    match *message {
        [ENDED, a, b, c, d] => ExitStatus::from_raw(i32::from_ne_bytes([a, b, c, d])).into(),
        _ => CommandExit::Signal(libc::SIGKILL),
    }
}

pub(super) fn report_failure(mut socket: &UnixStream, step: &str) {
    for part in [&[FAILED], step.as_bytes(), b"\n"] {
        let _ = socket.write_all(part);
    }
}

/// Waits for the inner supervisor, which could otherwise remain a zombie.
pub(super) fn reap_supervisor(
    supervisor: Pid,
    socket: &UnixStream,
    calls: Option<&SyscallListener>,
) -> ! {
    release_inherited(socket, calls);
    let _ = wait_for(supervisor, None, calls);
    sys::exit(0)
}

/// Reports the exit after the command's last process is gone, so hedgerow need not wait for us.
pub(super) fn supervise(
    command: Pid,
    mut socket: &UnixStream,
    calls: Option<&SyscallListener>,
) -> ! {
    release_inherited(socket, calls);
    let status = wait_for(command, Some(socket.as_fd()), calls);
    // A killed child's children are reparented to us, so repeat until none is left.
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() && (kill_children().is_err() || wait(WaitOptions::empty()).is_err()) {
            break;
        }
    }
    if let Ok(Some(status)) = status {
        let [a, b, c, d] = status.to_ne_bytes();
        let _ = socket.write_all(&[ENDED, a, b, c, d]);
    }
    let _ = socket.shutdown(Shutdown::Write);
    sys::exit(0)
}

/// Closes what was inherited from hedgerow: its locks, its sockets and other commands' pipes.
fn release_inherited(socket: &UnixStream, calls: Option<&SyscallListener>) {
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    sys::close_all_but(socket.as_fd(), calls.map_or(socket.as_fd(), SyscallListener::fd));
    // Calls made on behalf of a command must have no more privileges than the command.
    if calls.is_some() && sys::drop_capabilities().is_err() {
        sys::exit(1);
    }
}

/// Serves the command's system calls until it exits. `None` if hedgerow closed the socket first.
fn wait_for(
    command: Pid,
    socket: Option<BorrowedFd>,
    calls: Option<&SyscallListener>,
) -> io::Result<Option<i32>> {
    let signals = sys::child_signals()?;
    loop {
        while let Some((child, status)) = wait(WaitOptions::NOHANG)? {
            if child == command {
                return Ok(Some(status.as_raw()));
            }
        }
        let [cut, ended, called] =
            sys::poll([socket, Some(signals.as_fd()), calls.map(SyscallListener::fd)])?;
        if cut != 0 {
            return Ok(None);
        }
        if ended != 0 {
            rustix::io::read(&signals, &mut [0_u8; size_of::<libc::signalfd_siginfo>()])?;
        }
        if let Some(calls) = calls.filter(|_| called & libc::POLLIN != 0) {
            calls.answer();
        }
    }
}

fn kill_children() -> io::Result<()> {
    if getpid().is_init() {
        // Sent by PID 1, this signals every other process in the PID namespace.
        return Ok(kill_process_group(Pid::INIT, Signal::KILL)?);
    }
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(open(c"/proc", OFlags::DIRECTORY, Mode::empty())?, &mut buffer);
    while let Some(entry) = entries.next() {
        let id = entry?.file_name().to_str().ok().and_then(|name| name.parse::<u32>().ok());
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        // `waitid` succeeds only for our children, whose ids are not reused until they are reaped.
        if let Some(id) = id.and_then(|id| Pid::from_raw(id.try_into().ok()?))
            && waitid(WaitId::Pid(id), peek).is_ok()
        {
            kill_process(id, Signal::KILL)?;
        }
    }
    Ok(())
}
