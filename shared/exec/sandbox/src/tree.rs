//! Ends every process that an unconfined command started, even if hedgerow itself is killed.
//!
//! A watchdog waits on a pipe that only hedgerow holds. However that pipe closes, it kills the
//! command's process group. On Linux it also finds processes that left the group, by a mark that
//! they inherit: a random value for the limit on file locks, which the kernel no longer enforces.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal};
use tokio::process::{Child, Command};

use crate::command::SHELL;
use crate::{TrustLevel, sys};

/// Dropping this kills the tree.
pub(crate) struct ProcessTree {
    watchdog: Child,
    lifeline: Option<PipeWriter>,
    group: Option<Pid>,
    mark: Option<u64>,
}

impl ProcessTree {
    /// Starts the watchdog, before there is anything for it to miss.
    pub(crate) fn new(reach: TrustLevel) -> io::Result<Self> {
        // A key agent or shared SSH connection that the user's git starts is theirs to keep.
        let marked = cfg!(target_os = "linux") && reach != TrustLevel::Host;
        let mark = marked.then(|| RandomState::new().hash_one(std::process::id()) >> 2 | 1 << 61);
        let (watchdog, lifeline) = watchdog(mark)?;
        let watchdog = Command::from(watchdog).spawn()?;
        Ok(Self { watchdog, lifeline: Some(lifeline), group: None, mark })
    }

    /// Starts the command in a session of its own, where it has no terminal to prompt on.
    pub(crate) fn spawn(&mut self, mut command: Command) -> io::Result<Child> {
        let mark = self.mark;
        sys::before_exec(command.as_std_mut(), move || {
            rustix::process::setsid()?;
            if let Some(mark) = mark {
                wear(mark);
            }
            Ok(())
        });
        let child = command.spawn()?;
        self.group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        if let (Some(id), Some(lifeline)) = (child.id(), &mut self.lifeline) {
            writeln!(lifeline, "{id}")?;
        }
        Ok(child)
    }

    /// Kills whatever is left, and waits until the watchdog has done its part.
    pub(crate) async fn end(mut self) -> io::Result<()> {
        self.kill();
        self.watchdog.wait().await.map(drop)
    }

    fn kill(&mut self) {
        if let Some(group) = self.group.take() {
            // This fails when the group is already empty.
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
        self.lifeline = None;
    }
}

/// A watchdog to start, and the pipe on which it is told its process group.
pub(crate) fn watchdog(mark: Option<u64>) -> io::Result<(std::process::Command, PipeWriter)> {
    let (reader, lifeline) = io::pipe()?;
    let mut watchdog = std::process::Command::new(SHELL);
    watchdog
        .args(["-c", include_str!("watchdog.sh"), "hedgerow-watchdog"])
        .args(mark.map(|mark| mark.to_string()))
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .stdin(reader)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // Out of the way of a Ctrl-C meant for hedgerow.
        .process_group(0);
    Ok((watchdog, lifeline))
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(target_os = "linux")]
fn wear(mark: u64) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    // Under a lower hard limit this fails, and only the process group is tracked.
    let _ =
        setrlimit(Resource::Locks, Rlimit { current: Some(mark), ..getrlimit(Resource::Locks) });
}

#[cfg(not(target_os = "linux"))]
fn wear(_mark: u64) {}
