//! The files, network and resources that one job's commands may use.

use std::io;
use std::path::PathBuf;

/// What a sandboxed runner's commands may access.
///
/// Where paths overlap, the longest wins: `write` and `read` may be inside `hidden`, and `hidden`
/// inside `read`. Symlinks are resolved once, before the runner's first command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Confinement {
    /// Folders to read and write. They must exist.
    pub write: Vec<PathBuf>,
    /// A folder that contains only this job's files. The `write` folders in it share one mount, so
    /// files can be renamed between them. The folder itself does not become readable or writable.
    pub one_mount: Option<PathBuf>,
    /// Files and folders to read, beyond the system's and the toolchains'. They may be missing.
    pub read: Vec<PathBuf>,
    /// Files and folders that stay unreadable, even inside one that can be read.
    pub hidden: Vec<PathBuf>,
    pub network: SandboxNetwork,
    /// For all commands together, including files on tmpfs. The default depends on the machine.
    pub memory_bytes: Option<u64>,
    /// For `write` and the temporary folder together. The default depends on the free space.
    pub disk_bytes: Option<u64>,
}

/// The network that sandboxed commands see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SandboxNetwork {
    /// One loopback shared by the runner's commands. Without namespaces, no IP sockets at all.
    #[default]
    Private,
    /// The machine's network.
    Shared,
}

/// Why a sandbox could not be set up for a job.
#[derive(Debug, thiserror::Error)]
pub enum ConfineError {
    #[error("cannot let the sandbox write to {}: there is no such folder", .0.display())]
    NoFolder(PathBuf),
    #[error("cannot give the sandbox all of {}: list the folders inside it instead", .0.display())]
    TooWide(PathBuf),
    #[error(
        "cannot hide {} inside {}, which commands may write: move it elsewhere",
        hidden.display(),
        write.display()
    )]
    HiddenInWritable { hidden: PathBuf, write: PathBuf },
    #[error("cannot {step} for the sandbox: {cause}")]
    Io { step: &'static str, cause: io::Error },
}
