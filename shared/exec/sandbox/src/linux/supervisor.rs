//! The process that stays beside a confined command, reports its exit and ends all that it started.
//!
//! It is a fork of hedgerow that runs no other program, so see `sys` for what it may do. It holds
//! one end of a socket; when hedgerow's end closes, for whatever reason, it kills the command.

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

use super::requests::SyscallListener;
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

    /// Tells a sandbox that could not be entered from a program that could not be run.
    pub(crate) fn explain(&self, cause: io::Error) -> io::Error {
        let message = self.message();
        let Some(step) = message.strip_prefix(&[FAILED]) else { return cause };
        let step = String::from_utf8_lossy(step);
        let step = step.lines().next().unwrap_or_default();
        io::Error::other(format!("the sandbox could not {step}: {cause}"))
    }

    fn message(&self) -> Vec<u8> {
        let mut message = Vec::new();
        // What has come so far is kept, even when the read then would block.
        let _ = (&self.0).read_to_end(&mut message);
        message
    }
}

impl Drop for KillHandle {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A supervisor that says nothing was killed, and that is never a success.
fn exit_in(message: &[u8]) -> CommandExit {
    match *message {
        [ENDED, a, b, c, d] => ExitStatus::from_raw(i32::from_ne_bytes([a, b, c, d])).into(),
        _ => CommandExit::Signal(libc::SIGKILL),
    }
}

pub(super) fn report_failure(mut lifeline: &UnixStream, step: &str) {
    for part in [&[FAILED], step.as_bytes(), b"\n"] {
        let _ = lifeline.write_all(part);
    }
}

/// Waits for the supervisor, which would otherwise be an orphan that nobody may ever collect.
pub(super) fn reap_supervisor(
    supervisor: Pid,
    lifeline: &UnixStream,
    calls: Option<&SyscallListener>,
) -> ! {
    release_inherited(lifeline, calls);
    let _ = wait_for(supervisor, None, calls);
    sys::exit(0)
}

/// Reports only once the command's last process is gone, so hedgerow need not wait for our own end.
pub(super) fn supervise(
    command: Pid,
    mut lifeline: &UnixStream,
    calls: Option<&SyscallListener>,
) -> ! {
    release_inherited(lifeline, calls);
    let status = wait_for(command, Some(lifeline.as_fd()), calls);
    // A killed child's own children become ours, so go on until there are none.
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() && (kill_children().is_err() || wait(WaitOptions::empty()).is_err()) {
            break;
        }
    }
    if let Ok(Some(status)) = status {
        let [a, b, c, d] = status.to_ne_bytes();
        let _ = lifeline.write_all(&[ENDED, a, b, c, d]);
    }
    let _ = lifeline.shutdown(Shutdown::Write);
    sys::exit(0)
}

/// Holds on to nothing of hedgerow's: not its locks or sockets, nor other commands' pipes.
fn release_inherited(lifeline: &UnixStream, calls: Option<&SyscallListener>) {
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    sys::close_all_but(lifeline.as_fd(), calls.map_or(lifeline.as_fd(), SyscallListener::fd));
    // What it does for a command, it does with no more rights than the command has.
    if calls.is_some() && sys::drop_capabilities().is_err() {
        sys::exit(1);
    }
}

/// The command's wait status, or `None` if hedgerow let go first. Answers its calls meanwhile.
fn wait_for(
    command: Pid,
    lifeline: Option<BorrowedFd>,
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
            sys::poll([lifeline, Some(signals.as_fd()), calls.map(SyscallListener::fd)])?;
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
        // From the first process of a PID namespace, this means every other process in it.
        return Ok(kill_process_group(Pid::INIT, Signal::KILL)?);
    }
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(open(c"/proc", OFlags::DIRECTORY, Mode::empty())?, &mut buffer);
    while let Some(entry) = entries.next() {
        let id = entry?.file_name().to_str().ok().and_then(|name| name.parse::<u32>().ok());
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        // Only a child can be waited for, and its id is not reused until it has been.
        if let Some(id) = id.and_then(|id| Pid::from_raw(id.try_into().ok()?))
            && waitid(WaitId::Pid(id), peek).is_ok()
        {
            kill_process(id, Signal::KILL)?;
        }
    }
    Ok(())
}
