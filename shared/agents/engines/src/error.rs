//! Why an external agent failed.

use hedgerow_sandbox::RunError;

/// An external agent could not be started, or did not finish its work.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// The operator must install the program, or configure another.
    #[error("{0}")]
    Missing(String),
    /// The program ran and failed.
    #[error("{0}")]
    Failed(String),
    /// A local failure, such as a folder that cannot be written.
    #[error("{0}")]
    Io(String),
}

impl From<RunError> for EngineError {
    fn from(error: RunError) -> Self {
        match error {
            RunError::NotFound { .. } => Self::Missing(error.to_string()),
            RunError::TooMuchOutput { .. } => Self::Failed(error.to_string()),
            RunError::NoFolder { .. } | RunError::Io { .. } => Self::Io(error.to_string()),
        }
    }
}
