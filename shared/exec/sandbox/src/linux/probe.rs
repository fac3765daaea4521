//! Finds the strongest sandbox by trying each: containers and security modules may deny any step.

use std::path::Path;
use std::process::Stdio;

use super::limits::cgroup;
use super::{JobSandbox, MachineFiles, temp_dir};
use crate::command::SHELL;
use crate::environment::OsEnv;
use crate::{
    CommandExit, CommandSpec, Confinement, Sandbox, SandboxLevel, SandboxUnavailable, sys,
};

/// Older Landlock denies moving a file between folders, which every compiler does.
const OLDEST_ABI: i32 = 2;
const MAX_PROCESSES: u64 = 8192;
/// A process may have three quarters of the machine's memory, and at least this.
const MIN_MEMORY_BYTES: u64 = 4 << 30;
/// A job may have three quarters of the machine's or the container's memory, and at least this. On
/// a smaller machine, ordinary builds need all that there is.
const MIN_JOB_MEMORY_BYTES: u64 = 2 << 30;

pub(crate) fn probe() -> Result<Sandbox, SandboxUnavailable> {
    let abi = sys::landlock_abi().unwrap_or_default();
    if abi < OLDEST_ABI {
        let reason = "it needs Linux 5.19 or later, with Landlock among the kernel's `lsm=` \
            modules and allowed by any container's seccomp profile";
        return Err(SandboxUnavailable { reason: reason.to_owned() });
    }
    temp_dir::remove_abandoned(&std::env::temp_dir());
    let memory_bytes = machine_memory_bytes().min(cgroup::own_memory_limit().unwrap_or(u64::MAX));
    let best = Sandbox {
        level: SandboxLevel::Full,
        abi,
        memory_bytes: MIN_MEMORY_BYTES.max(machine_memory_bytes() / 4 * 3),
        processes: MAX_PROCESSES,
        job_memory_bytes: MIN_JOB_MEMORY_BYTES.max(memory_bytes / 4 * 3),
        cgroup: None,
        fresh_proc: true,
        brokers_syscalls: true,
        in_container: ["/.dockerenv", "/run/.containerenv"].iter().any(|it| Path::new(it).exists()),
        own_pid_max: numbers_in("/proc/sys/kernel/osrelease") >= vec![6, 14],
    };
    let without_mounts = |level| {
        trial_run(best.at_most(level))
            .or_else(|_| trial_run(Sandbox { brokers_syscalls: false, ..best.at_most(level) }))
    };
    let found = trial_run(best.clone())
        .or_else(|_| trial_run(Sandbox { fresh_proc: false, ..best.clone() }))
        .or_else(|_| without_mounts(SandboxLevel::Namespaces))
        .or_else(|_| without_mounts(SandboxLevel::Landlock))
        .map_err(|cause| SandboxUnavailable {
            reason: format!("a trial command failed: {cause}"),
        })?;
    let cgroup = cgroup::take_delegated();
    let with_cgroup =
        cgroup.and_then(|it| trial_run(Sandbox { cgroup: Some(it), ..found.clone() }).ok());
    Ok(with_cgroup.unwrap_or(found))
}

fn trial_run(sandbox: Sandbox) -> Result<Sandbox, Box<dyn std::error::Error>> {
    let job_sandbox =
        JobSandbox::new(&sandbox, &Confinement::default(), &MachineFiles::find(&OsEnv::new()))?;
    let line = if sandbox.guards_attributes() { r#"command -p chmod 700 "$0""# } else { ":" };
    let mut process = std::process::Command::new(SHELL);
    process.args(["-c", line]).arg(&job_sandbox.temporary.tmp).env_clear();
    process.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let kill_handle = job_sandbox.confine(&CommandSpec::program(SHELL), &mut process)?;
    process.status().map_err(|cause| kill_handle.explain(cause))?;
    match kill_handle.exit() {
        CommandExit::Code(0) => Ok(sandbox),
        exit => Err(exit.to_string().into()),
    }
}

fn machine_memory_bytes() -> u64 {
    numbers_in("/proc/meminfo").first().map_or(0, |kibibytes| kibibytes * 1024)
}

/// The number of processes and threads on the machine, from `/proc/loadavg`.
pub(super) fn machine_tasks() -> u64 {
    numbers_in("/proc/loadavg").get(7).copied().unwrap_or_default()
}

fn numbers_in(file: &str) -> Vec<u64> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
