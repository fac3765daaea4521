//! Errors, classified by what the caller should do about them.

use std::time::Duration;

use hedgerow_git::GitError;

pub(crate) type Result<T, E = ForgeError> = std::result::Result<T, E>;

/// Why a forge operation failed. A message is the same each time it occurs, and contains no secret.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// Down, or rate-limited. A write may have happened all the same.
    #[error("{message}")]
    Unavailable { message: String, retry_after: Option<Duration> },
    /// Credentials or a permission are missing. The message names which.
    #[error("{0}")]
    Denied(String),
    /// The forge refused this request, and a retry would not help.
    #[error("{0}")]
    Rejected(String),
    #[error(transparent)]
    Git(#[from] GitError),
}

impl ForgeError {
    /// The error of a poll that must wait for the quota's reset.
    pub fn quota_reserved(resets_in: Duration) -> Self {
        let message = "the forge's quota is low, so polls wait for its reset and leave the rest \
                       for writes";
        Self::Unavailable { message: message.to_owned(), retry_after: Some(resets_in) }
    }

    pub(crate) fn unavailable(message: String) -> Self {
        Self::Unavailable { message, retry_after: None }
    }
}
