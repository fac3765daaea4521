//! Starts short, single-process commands cheaply: they share one watchdog and its process group.

use std::ffi::OsStr;
use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tokio::process::{Child, Command};

use crate::process_tree;

static WATCHDOG: Mutex<Option<Watchdog>> = Mutex::new(None);

struct Watchdog {
    process: std::process::Child,
    /// The watchdog kills the group when this pipe closes, which happens when hedgerow exits.
    _pipe: PipeWriter,
}

/// Uses no `pre_exec` hook, so the standard library can spawn without a slow `fork`.
pub(crate) fn spawn(mut process: Command) -> io::Result<Child> {
    process.process_group(group()?).kill_on_drop(true).spawn()
}

/// Finds a program on `path`. Given a bare name and a changed `PATH`, the standard library forks.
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
            let (mut command, mut pipe) = process_tree::watchdog(None)?;
            let process = command.spawn()?;
            writeln!(pipe, "{}", process.id())?;
            none.insert(Watchdog { process, _pipe: pipe })
        }
    };
    watchdog.process.id().try_into().map_err(io::Error::other)
}

/// Waits up to 30 seconds for every child process to exit. Call it at shutdown, after all runs are
/// dropped: dropping a run kills its command but does not wait for it.
pub fn reap_all_commands() {
    use rustix::process::{WaitOptions, wait};
    WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner).take();
    let start = std::time::Instant::now();
    while wait(WaitOptions::NOHANG).is_ok() && start.elapsed().as_secs() < 30 {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}
