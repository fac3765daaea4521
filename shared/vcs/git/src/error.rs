//! Errors, classified by what the caller can do about them.

use std::io;
use std::path::{Path, PathBuf};

use hedgerow_sandbox::RunError;

pub(crate) type Result<T, E = GitError> = std::result::Result<T, E>;

/// Why a git operation failed.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    /// Worth trying again later.
    #[error("cannot reach {remote}: {message}")]
    Unreachable { remote: String, message: String },
    #[error("{remote} denied access; check its address and the credentials: {message}")]
    Denied { remote: String, message: String },
    #[error("{remote} has no commits yet: make a first commit there")]
    NoCommits { remote: String },
    #[error("cannot tell the default branch of {remote}: point its HEAD at that branch")]
    NoDefaultBranch { remote: String },
    #[error("{remote} uses SHA-256 object names, and hedgerow works only on SHA-1 repositories")]
    Sha256 { remote: String },
    #[error(
        "{remote} is a partial clone, which lacks some of its history. Give hedgerow the address \
         that it was cloned from, or complete it with `git fetch --refetch --no-filter`"
    )]
    PartialClone { remote: String },
    #[error("{what} is larger than the limit of {limit} bytes")]
    TooLarge { what: String, limit: usize },
    #[error("{} is kept in Git LFS, to which hedgerow cannot upload: change it by hand", path.display())]
    LfsChanged { path: PathBuf },
    /// The request itself is wrong, so trying again will not help.
    #[error("{0}")]
    Invalid(String),
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, message: String },
    #[error("cannot use the mirror's objects: {0}")]
    Objects(String),
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Run(#[from] RunError),
}

impl GitError {
    /// For `map_err`.
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn unexpected(command: &str, printed: &[u8]) -> Self {
        let message = format!("unexpected output {:.200?}", String::from_utf8_lossy(printed));
        Self::Failed { command: command.to_owned(), message }
    }
}

impl From<gix::Error> for GitError {
    fn from(error: gix::Error) -> Self {
        Self::Objects(Vec::from_iter(error.iter_errors().map(ToString::to_string)).join(": "))
    }
}

/// Why a push did not move the branch.
#[derive(Debug, thiserror::Error)]
pub enum PushError {
    /// The branch is not where it was expected. Fetch, and decide again.
    #[error("the branch moved before the push")]
    Moved,
    /// A hook, a protection rule or a missing permission refused the commit.
    #[error("the push was refused: {message}")]
    Refused { message: String },
    /// Worth trying again later. The push may have happened.
    #[error("cannot reach {remote}: {message}")]
    Unreachable { remote: String, message: String },
    #[error("{remote} denied the push; check that the credentials may write there: {message}")]
    Denied { remote: String, message: String },
    /// The branch is checked out locally, and uncommitted or unfinished work is in the way.
    #[error("the checkout at {} {cause}", checkout.display())]
    Dirty { checkout: PathBuf, cause: String },
    #[error(transparent)]
    Git(GitError),
}

impl From<GitError> for PushError {
    fn from(error: GitError) -> Self {
        match error {
            GitError::Unreachable { remote, message } => Self::Unreachable { remote, message },
            GitError::Denied { remote, message } => Self::Denied { remote, message },
            other => Self::Git(other),
        }
    }
}
