//! Decides, for each error that a job can meet, whether the job waits, is retried or escalates.

use std::io::ErrorKind;
use std::pin::Pin;

use hedgerow_detectors::DetectorError;
use hedgerow_domain::WaitCause;
use hedgerow_engines::EngineError;
use hedgerow_forge::ForgeError;
use hedgerow_git::{GitError, PushError};
use hedgerow_model::ModelError;
use hedgerow_project::ProjectError;
use hedgerow_runtime::JobExit;
use hedgerow_sandbox::RunError;
use hedgerow_settings::SettingsError;
use hedgerow_store::StoreError;

/// The result of a step in a job.
pub type Result<T> = std::result::Result<T, JobError>;

/// A boxed step of a job. An `async fn` is compiled again in every crate that awaits it, so the
/// large ones that several crates call return this instead.
pub type JobFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// A [`JobExit`] that `?` can make from any error that a job meets. The runtime cannot have these
/// conversions, because it does not know about git, forges or models.
///
/// It displays as whole sentences, so put it after a full stop, not a colon.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.reason())]
pub struct JobError(pub JobExit);

impl From<JobError> for JobExit {
    fn from(error: JobError) -> Self {
        error.0
    }
}

impl From<JobExit> for JobError {
    fn from(stop: JobExit) -> Self {
        Self(stop)
    }
}

impl From<StoreError> for JobError {
    fn from(error: StoreError) -> Self {
        Self(error.into())
    }
}

impl From<SettingsError> for JobError {
    fn from(error: SettingsError) -> Self {
        Self(JobExit::wait(WaitCause::Settings, error))
    }
}

impl From<GitError> for JobError {
    fn from(error: GitError) -> Self {
        Self(match error {
            GitError::Unreachable { .. } => JobExit::outage(error, None),
            GitError::Denied { .. } => JobExit::wait(WaitCause::Access, error),
            GitError::NoCommits { .. }
            | GitError::NoDefaultBranch { .. }
            | GitError::Sha256 { .. }
            | GitError::PartialClone { .. } => JobExit::wait(WaitCause::Settings, error),
            GitError::TooLarge { .. } | GitError::LfsChanged { .. } | GitError::Invalid(_) => {
                JobExit::escalate(error)
            }
            GitError::Failed { .. }
            | GitError::Objects(_)
            | GitError::Io { .. }
            | GitError::Run(_) => JobExit::crash(error),
        })
    }
}

impl From<PushError> for JobError {
    fn from(error: PushError) -> Self {
        Self(match error {
            PushError::Git(error) => return error.into(),
            PushError::Moved => JobExit::crash(error),
            PushError::Refused { .. } => JobExit::escalate(error),
            PushError::Unreachable { .. } => JobExit::outage(error, None),
            PushError::Denied { .. } => JobExit::wait(WaitCause::Access, error),
            PushError::Dirty { .. } => JobExit::wait(WaitCause::DirtyCheckout, error),
        })
    }
}

impl From<ForgeError> for JobError {
    fn from(error: ForgeError) -> Self {
        Self(match error {
            ForgeError::Git(error) => return error.into(),
            ForgeError::Unavailable { message, retry_after } => {
                JobExit::outage(message, retry_after)
            }
            ForgeError::Denied(reason) => JobExit::wait(WaitCause::Access, reason),
            ForgeError::Rejected(reason) => JobExit::escalate(reason),
        })
    }
}

impl From<ModelError> for JobError {
    fn from(error: ModelError) -> Self {
        Self(match error {
            ModelError::Outage { message, retry_after, .. } => {
                JobExit::outage(message, retry_after)
            }
            ModelError::Denied(reason) => JobExit::wait(WaitCause::Access, reason),
            ModelError::Misconfigured(reason) => JobExit::wait(WaitCause::Settings, reason),
            ModelError::Overflow(reason) | ModelError::Rejected(reason) => {
                JobExit::escalate(reason)
            }
        })
    }
}

impl From<DetectorError> for JobError {
    fn from(error: DetectorError) -> Self {
        Self(match error {
            DetectorError::Missing { .. } => JobExit::wait(WaitCause::Settings, error),
            _ => JobExit::crash(error),
        })
    }
}

impl From<ProjectError> for JobError {
    fn from(error: ProjectError) -> Self {
        match &error {
            ProjectError::Outage { .. } => Self(JobExit::wait(WaitCause::Outage, error)),
            ProjectError::Run(RunError::Io { cause, .. })
                if cause.kind() == ErrorKind::Unsupported =>
            {
                Self(JobExit::wait(WaitCause::Settings, error))
            }
            _ => Self(JobExit::crash(error)),
        }
    }
}

impl From<EngineError> for JobError {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Missing(reason) => JobExit::wait(WaitCause::Settings, reason).into(),
            EngineError::Failed(reason) => JobExit::escalate(reason).into(),
            EngineError::Io(reason) => JobExit::crash(reason).into(),
        }
    }
}
