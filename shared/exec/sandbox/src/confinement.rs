//! What the commands of one job may reach.

use std::io;
use std::path::PathBuf;

/// Where these overlap, the longest path decides: `write` and `read` may lie inside `hidden`, and
/// `hidden` inside `read`. Links are followed once, when the runner is made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Confinement {
    /// Folders to read and write. They must exist.
    pub write: Vec<PathBuf>,
    /// A folder that holds only this job's files. Those of `write` that lie in it share one mount, so
    /// that a file can be renamed from one to another. It does not become readable or writable.
    pub one_mount: Option<PathBuf>,
    /// Files and folders to read, beyond the system's and the toolchains'. They may be missing.
    pub read: Vec<PathBuf>,
    /// Files and folders that stay unreadable, even inside one that can be read.
    pub hidden: Vec<PathBuf>,
    pub network: SandboxNetwork,
    /// For all the runner's commands together, with their files in memory. `None` goes by the machine.
    pub memory_bytes: Option<u64>,
    /// For `write` and the temporary folder together. `None` goes by the free space.
    pub disk_bytes: Option<u64>,
}

/// The network of [`Reach::Work`](crate::Reach::Work).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SandboxNetwork {
    /// One loopback for all of the runner's commands or, without namespaces, no IP sockets.
    #[default]
    Private,
    /// The machine's own.
    Shared,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfineError {
    #[error("cannot let the sandbox write to {}: there is no such folder", .0.display())]
    NoFolder(PathBuf),
    #[error("cannot open all of {} to the sandbox: name the folders in it instead", .0.display())]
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
