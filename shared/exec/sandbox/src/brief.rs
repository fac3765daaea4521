//! Starts brief commands cheaply. They share one watchdog, and one process group that it leads.

use std::ffi::OsStr;
use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tokio::process::{Child, Command};

use crate::tree;

static WATCHDOG: Mutex<Option<Watchdog>> = Mutex::new(None);

struct Watchdog {
    process: std::process::Child,
    /// Closes only when hedgerow ends.
    _lifeline: PipeWriter,
}

/// With no code to run before `exec`, the standard library need not copy hedgerow's memory map.
pub(crate) fn spawn(mut process: Command) -> io::Result<Child> {
    process.process_group(group()?).kill_on_drop(true).spawn()
}

/// It also copies the map to look a program up on a `PATH` that is not hedgerow's own.
pub(crate) fn locate(program: &OsStr, path: &OsStr) -> Option<PathBuf> {
    let runs = |file: &Path| {
        file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let is_bare_name = !program.as_encoded_bytes().contains(&b'/');
    let folders = std::env::split_paths(path).take_while(|it| is_bare_name && it.is_absolute());
    folders.map(|folder| folder.join(program)).find(|file| runs(file))
}

fn group() -> io::Result<i32> {
    let mut slot = WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
    slot.take_if(|watchdog| !matches!(watchdog.process.try_wait(), Ok(None)));
    let watchdog = match &mut *slot {
        Some(watchdog) => watchdog,
        none => {
            let (mut command, mut lifeline) = tree::watchdog(None)?;
            let process = command.spawn()?;
            writeln!(lifeline, "{}", process.id())?;
            none.insert(Watchdog { process, _lifeline: lifeline })
        }
    };
    watchdog.process.id().try_into().map_err(io::Error::other)
}

/// For the end of the program, once every run has been dropped: that kills a command, but does not
/// wait until it is gone. This collects all of the process's children, for 30 seconds at most.
pub fn reap_all_commands() {
    use rustix::process::{WaitOptions, wait};
    WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner).take();
    let start = std::time::Instant::now();
    while wait(WaitOptions::NOHANG).is_ok() && start.elapsed().as_secs() < 30 {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}
