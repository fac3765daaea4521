//! Which sandbox this machine gives, and what that one cannot stop.

use std::sync::OnceLock;

use crate::platform;

/// Each level has all that the one before it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Landlock and seccomp.
    Landlock,
    /// Also user, network, PID and IPC namespaces.
    Namespaces,
    /// Also a file tree of its own.
    Full,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no sandbox on this machine: {reason}")]
pub struct Unavailable {
    pub(crate) reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sandbox {
    pub(crate) level: Level,
    /// The version of the kernel's Landlock interface.
    pub(crate) abi: i32,
    /// For each process.
    pub(crate) memory_bytes: u64,
    /// Processes and threads, where the kernel will count them.
    pub(crate) processes: u64,
    pub(crate) as_root: bool,
    pub(crate) in_container: bool,
    /// Whether `pid_max` belongs to a PID namespace. Before Linux 6.14 it is the whole machine's.
    pub(crate) own_pid_max: bool,
}

impl Sandbox {
    /// Finds the highest level at which a command really runs. Only the first call does the work.
    pub fn probe() -> Result<Self, Unavailable> {
        static FOUND: OnceLock<Result<Sandbox, Unavailable>> = OnceLock::new();
        FOUND.get_or_init(platform::probe).clone()
    }

    pub fn level(&self) -> Level {
        self.level
    }

    /// The same sandbox at no more than `level`, to test what other machines get.
    #[must_use]
    pub fn at_most(&self, level: Level) -> Self {
        Self { level: self.level.min(level), ..self.clone() }
    }

    /// One line, for a person.
    pub fn describe(&self) -> String {
        let rest = match self.level {
            Level::Full => "with namespaces and mounts: a private loopback, /tmp and process list",
            Level::Namespaces => "with namespaces but no mounts: a private loopback, but no /tmp",
            Level::Landlock => "without namespaces: checks have no IP sockets and no /tmp",
        };
        format!("Landlock (ABI {}) and seccomp, {rest}", self.abi)
    }

    /// What this sandbox cannot stop, a sentence each.
    pub fn gaps(&self) -> Vec<&'static str> {
        let (no_mounts, no_namespaces) = (self.level < Level::Full, self.level == Level::Landlock);
        let gaps = [
            (
                true,
                "Setup runs the repository's code with the network, this machine's loopback \
                 included, and with your registry settings.",
            ),
            (true, "Memory is limited for each process, not in total. Disk space is not limited."),
            (
                self.as_root && !self.caps_process_ids(),
                "The number of processes is not limited, because hedgerow runs as root.",
            ),
            (
                no_mounts,
                "A command can change the modes, times and extended attributes of your files \
                 outside the workspace, and learn their names and sizes.",
            ),
            (no_mounts, "A command can read other processes' command lines."),
            (self.shares_shm(), "All commands in this container share /dev/shm."),
            (no_namespaces, "A command can use your System V IPC, and slow your processes down."),
            (
                no_namespaces && self.filters_ports(),
                "An engine program, and whatever it runs, can connect to its proxy's port number \
                 on any host, and accept connections on a port that the kernel picks.",
            ),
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

    /// The usual limit on processes does not bind root. A short supply of process ids does.
    pub(crate) fn caps_process_ids(&self) -> bool {
        self.level == Level::Full && self.own_pid_max
    }

    /// A container's `/dev/shm` holds nothing of the user's, and Python's locks need one.
    pub(crate) fn shares_shm(&self) -> bool {
        self.level < Level::Full && self.in_container
    }
}
