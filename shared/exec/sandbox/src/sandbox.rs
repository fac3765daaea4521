//! The sandbox that this machine supports, and what it cannot prevent.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::platform;

/// How much isolation the kernel allows. Each level includes the previous one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SandboxLevel {
    /// Landlock and seccomp.
    Landlock,
    /// Also user, network, PID and IPC namespaces.
    Namespaces,
    /// Also a private root file system.
    Full,
}

/// Why no sandbox works on this machine.
#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no sandbox on this machine: {reason}")]
pub struct SandboxUnavailable {
    pub(crate) reason: String,
}

/// The sandbox features and default limits of this machine, as found by [`Sandbox::probe`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sandbox {
    pub(crate) level: SandboxLevel,
    /// The version of the kernel's Landlock interface.
    pub(crate) abi: i32,
    /// The memory limit of each process.
    pub(crate) memory_bytes: u64,
    /// The default memory limit of a whole job.
    pub(crate) job_memory_bytes: u64,
    /// The limit on a job's processes and threads.
    pub(crate) processes: u64,
    /// Where a cgroup can be made for each job.
    pub(crate) cgroup: Option<PathBuf>,
    /// Whether a new `/proc` can be mounted. A container that masks parts of its own forbids that.
    pub(crate) fresh_proc: bool,
    /// Whether a supervisor can answer a command's system calls, and read their arguments.
    pub(crate) brokers_syscalls: bool,
    pub(crate) in_container: bool,
    /// Whether `pid_max` belongs to a PID namespace. Before Linux 6.14 it is the whole machine's.
    pub(crate) own_pid_max: bool,
}

impl Sandbox {
    /// Finds the highest level at which a trial command runs. The result is cached.
    pub fn probe() -> Result<Self, SandboxUnavailable> {
        static FOUND: OnceLock<Result<Sandbox, SandboxUnavailable>> = OnceLock::new();
        FOUND.get_or_init(platform::probe).clone()
    }

    pub fn level(&self) -> SandboxLevel {
        self.level
    }

    /// The same sandbox at no more than `level`, to test what other machines get.
    #[must_use]
    pub fn at_most(&self, level: SandboxLevel) -> Self {
        Self { level: self.level.min(level), ..self.clone() }
    }

    /// A one-line description for users.
    pub fn describe(&self) -> String {
        let rest = match self.level {
            SandboxLevel::Full if !self.fresh_proc => {
                "with namespaces and mounts: a private loopback and /tmp"
            }
            SandboxLevel::Full => {
                "with namespaces and mounts: a private loopback, /tmp and process list"
            }
            SandboxLevel::Namespaces => {
                "with namespaces but no mounts: a private loopback, but no /tmp"
            }
            SandboxLevel::Landlock if !self.filters_ports() => {
                "without namespaces: checks have no IP sockets and no /tmp, and whatever needs \
                 hedgerow's proxy is refused. Allow user namespaces, or use Linux 6.7"
            }
            SandboxLevel::Landlock => "without namespaces: checks have no IP sockets and no /tmp",
        };
        format!("Landlock (ABI {}) and seccomp, {rest}", self.abi)
    }

    /// What this sandbox cannot prevent, one sentence each.
    pub fn gaps(&self) -> Vec<&'static str> {
        let (no_mounts, no_namespaces) =
            (self.level < SandboxLevel::Full, self.level == SandboxLevel::Landlock);
        let gaps = [
            (
                self.cgroup.is_none(),
                "hedgerow has no cgroup of its own, so a job's memory is measured: it can briefly \
                 exceed its limit, and kernel memory is not counted.",
            ),
            (no_mounts, "A command can see the names and sizes of your files."),
            (
                no_mounts && !self.guards_attributes(),
                "A command can change the modes, times and extended attributes of your files, and \
                 of other jobs'. Allow mounts in user namespaces, or `ptrace` of a child process.",
            ),
            (!self.has_own_proc(), "A command can read other processes' command lines."),
            (self.shares_shm(), "All commands in this container share /dev/shm."),
            (no_namespaces, "A command can use your System V IPC, and slow your processes down."),
            (
                no_namespaces && !self.scopes(),
                "A command can signal your other processes, and outlive its job by killing its \
                 supervisor. Linux 6.12 stops that.",
            ),
        ];
        gaps.into_iter().filter_map(|(open, gap)| open.then_some(gap)).collect()
    }

    pub(crate) fn filters_ports(&self) -> bool {
        self.abi >= 4
    }

    /// Whether Landlock keeps signals and abstract Unix sockets inside the sandbox.
    pub(crate) fn scopes(&self) -> bool {
        self.abi >= 6
    }

    /// `RLIMIT_NPROC` does not apply to root, but a low `pid_max` does.
    pub(crate) fn caps_process_ids(&self) -> bool {
        self.has_own_proc() && self.own_pid_max
    }

    pub(crate) fn has_own_proc(&self) -> bool {
        self.level == SandboxLevel::Full && self.fresh_proc
    }

    /// Whether the supervisor checks `chmod` and similar calls, as there are no read-only mounts.
    pub(crate) fn guards_attributes(&self) -> bool {
        self.level < SandboxLevel::Full && self.brokers_syscalls
    }

    /// A container's `/dev/shm` has none of the user's data, and Python's locks need one.
    pub(crate) fn shares_shm(&self) -> bool {
        self.level < SandboxLevel::Full && self.in_container
    }
}
