//! Kills every process that an unconfined command started, even if hedgerow itself is killed.
//!
//! A watchdog reads a pipe that only hedgerow has open, and kills the command's process group when
//! the pipe closes. On Linux it also finds processes that left the group, by a mark that they
//! inherit: a random value for `RLIMIT_LOCKS`, which the kernel does not enforce.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use tokio::process::{Child, Command};

use crate::command::SHELL;
use crate::{TrustLevel, sys};

/// An unconfined command and its descendants. Dropping it kills them.
pub(crate) struct ProcessTree {
    watchdog: Child,
    pipe: Option<PipeWriter>,
    group: Option<Pid>,
    mark: Option<u64>,
}

impl ProcessTree {
    /// Starts the watchdog first, so that it cannot miss a process.
    pub(crate) fn new(trust: TrustLevel) -> io::Result<Self> {
        // A key agent or SSH control connection that the user's git starts must survive.
        let marked = cfg!(target_os = "linux") && trust != TrustLevel::Host;
        let mark = marked.then(|| RandomState::new().hash_one(std::process::id()) >> 2 | 1 << 61);
        let (watchdog, pipe) = watchdog(mark)?;
        let watchdog = Command::from(watchdog).spawn()?;
        Ok(Self { watchdog, pipe: Some(pipe), group: None, mark })
    }

    /// Starts the command in a process group of its own, where it has no terminal to prompt on.
    pub(crate) fn spawn(&mut self, mut command: Command) -> io::Result<Child> {
        let mark = self.mark;
        // Without a hook, the standard library can spawn without a slow `fork`.
        if mark.is_none() && !has_terminal() {
            command.process_group(0);
        } else {
            sys::before_exec(command.as_std_mut(), move || {
                rustix::process::setsid()?;
                if let Some(mark) = mark {
                    set_mark(mark);
                }
                Ok(())
            });
        }
        let child = command.spawn()?;
        self.group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        if let (Some(id), Some(pipe)) = (child.id(), &mut self.pipe) {
            writeln!(pipe, "{id}")?;
        }
        Ok(child)
    }

    /// Kills the remaining processes, and waits for the watchdog to exit.
    pub(crate) async fn end(mut self) -> io::Result<()> {
        self.kill();
        self.watchdog.wait().await.map(drop)
    }

    fn kill(&mut self) {
        if let Some(group) = self.group.take() {
            // This fails when the group is already empty.
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
        self.pipe = None;
    }
}

/// Any doubt counts as a terminal.
fn has_terminal() -> bool {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    !matches!(rustix::fs::open("/dev/tty", flags, Mode::empty()), Err(Errno::NXIO))
}

/// The watchdog's command, and the pipe on which it reads the process group to kill.
pub(crate) fn watchdog(mark: Option<u64>) -> io::Result<(std::process::Command, PipeWriter)> {
    let (reader, pipe) = io::pipe()?;
    let mut watchdog = std::process::Command::new(SHELL);
    watchdog
        .args(["-c", include_str!("watchdog.sh"), "hedgerow-watchdog"])
        .args(mark.map(|mark| mark.to_string()))
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // A separate process group, so that a Ctrl-C meant for hedgerow does not kill it.
        .process_group(0);
    Ok((watchdog, pipe))
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(target_os = "linux")]
fn set_mark(mark: u64) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    // Under a lower hard limit this fails, and only the process group is tracked.
    let _ =
        setrlimit(Resource::Locks, Rlimit { current: Some(mark), ..getrlimit(Resource::Locks) });
}

#[cfg(not(target_os = "linux"))]
fn set_mark(_mark: u64) {}
