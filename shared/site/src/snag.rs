//! Decides, for each thing that can fail, whether the job waits, tries again or needs a person.

use std::io::ErrorKind;

use hedgerow_domain::WaitCause;
use hedgerow_forge::ForgeError;
use hedgerow_git::{GitError, PushError};
use hedgerow_model::ModelError;
use hedgerow_runtime::Stop;
use hedgerow_sandbox::RunError;
use hedgerow_settings::SettingsError;
use hedgerow_store::StoreError;
use hedgerow_toolchain::{DetectorError, Failure};

pub type Result<T> = std::result::Result<T, Snag>;

/// A `Stop` that `?` can make from any of the errors that a job meets. It displays as
/// whole sentences, so it follows a full stop and not a colon.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.reason())]
pub struct Snag(pub Stop);

impl From<Snag> for Stop {
    fn from(snag: Snag) -> Self {
        snag.0
    }
}

impl From<Stop> for Snag {
    fn from(stop: Stop) -> Self {
        Self(stop)
    }
}

impl From<StoreError> for Snag {
    fn from(error: StoreError) -> Self {
        Self(error.into())
    }
}

impl From<SettingsError> for Snag {
    fn from(error: SettingsError) -> Self {
        Self(Stop::wait(WaitCause::Settings, error))
    }
}

impl From<GitError> for Snag {
    fn from(error: GitError) -> Self {
        Self(match error {
            GitError::Unreachable { .. } => Stop::outage(error, None),
            GitError::Denied { .. } => Stop::wait(WaitCause::Access, error),
            GitError::NoCommits { .. }
            | GitError::NoDefaultBranch { .. }
            | GitError::Sha256 { .. }
            | GitError::PartialClone { .. } => Stop::wait(WaitCause::Settings, error),
            GitError::TooLarge { .. } | GitError::LfsChanged { .. } | GitError::Invalid(_) => {
                Stop::escalate(error)
            }
            GitError::Failed { .. } | GitError::Io { .. } | GitError::Run(_) => Stop::crash(error),
        })
    }
}

impl From<PushError> for Snag {
    fn from(error: PushError) -> Self {
        Self(match error {
            PushError::Git(error) => return error.into(),
            PushError::Moved => Stop::crash(error),
            PushError::Refused { .. } => Stop::escalate(error),
            PushError::Unreachable { .. } => Stop::outage(error, None),
            PushError::Denied { .. } => Stop::wait(WaitCause::Access, error),
            PushError::Dirty { .. } => Stop::wait(WaitCause::DirtyCheckout, error),
        })
    }
}

impl From<ForgeError> for Snag {
    fn from(error: ForgeError) -> Self {
        Self(match error {
            ForgeError::Git(error) => return error.into(),
            ForgeError::Unavailable { message, retry_after } => Stop::outage(message, retry_after),
            ForgeError::Denied(reason) => Stop::wait(WaitCause::Access, reason),
            ForgeError::Rejected(reason) => Stop::escalate(reason),
        })
    }
}

impl From<ModelError> for Snag {
    fn from(error: ModelError) -> Self {
        Self(match error {
            ModelError::Outage { message, retry_after, .. } => Stop::outage(message, retry_after),
            ModelError::Denied(reason) => Stop::wait(WaitCause::Access, reason),
            ModelError::Overflow(reason) | ModelError::Rejected(reason) => Stop::escalate(reason),
        })
    }
}

impl From<DetectorError> for Snag {
    fn from(error: DetectorError) -> Self {
        Self(match error {
            DetectorError::Missing { .. } => Stop::wait(WaitCause::Settings, error),
            _ => Stop::crash(error),
        })
    }
}

impl From<Failure> for Snag {
    fn from(error: Failure) -> Self {
        match &error {
            Failure::Outage { .. } => Self(Stop::wait(WaitCause::Outage, error)),
            Failure::Run(RunError::Io { cause, .. }) if cause.kind() == ErrorKind::Unsupported => {
                Self(Stop::wait(WaitCause::Settings, error))
            }
            _ => Self(Stop::crash(error)),
        }
    }
}
