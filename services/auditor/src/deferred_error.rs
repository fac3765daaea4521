//! Lets a poll continue past one pull request that cannot be read.

use hedgerow_context::{JobError, Result};
use hedgerow_domain::WaitCause;
use hedgerow_runtime::JobExit;

/// The first failure of a poll. It is reported after the rest of the poll has run.
#[derive(Default)]
pub(crate) struct DeferredError(Option<String>);

impl DeferredError {
    /// Stores a failure for later. An outage is returned at once, because it would fail everything
    /// else too.
    pub(crate) fn defer(&mut self, subject: &str, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(JobError(exit @ JobExit::Failed(_)))
                if exit.wait_cause() != Some(WaitCause::Outage) =>
            {
                self.0.get_or_insert_with(|| format!("Cannot poll {subject}. {}", exit.reason()));
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn into_result(self) -> Result<()> {
        self.0.map_or(Ok(()), |reason| Err(JobExit::crash(reason).into()))
    }
}
