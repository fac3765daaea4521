//! What can go wrong with a forge, sorted by what the caller should do about it.

use std::time::Duration;

use hedgerow_git::GitError;

/// Each holds a sentence for a person that reads the same each time, and never a secret.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// Down, or rate-limited. A write may have happened all the same.
    #[error("{message}")]
    Unavailable { message: String, retry_after: Option<Duration> },
    /// Credentials or a permission are missing. The message names which.
    #[error("{0}")]
    Denied(String),
    /// The forge refuses this request, and would again.
    #[error("{0}")]
    Rejected(String),
    #[error(transparent)]
    Git(#[from] GitError),
}

impl ForgeError {
    pub(crate) fn unavailable(message: String) -> Self {
        Self::Unavailable { message, retry_after: None }
    }
}
