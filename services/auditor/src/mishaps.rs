//! Lets a look at a repository go on past one pull request that can't be read.

use hedgerow_context::{JobError, Result};
use hedgerow_domain::WaitCause;
use hedgerow_runtime::JobExit;

/// The first failure, to be reported once the rest has been seen to.
#[derive(Default)]
pub(crate) struct DeferredError(Option<String>);

impl DeferredError {
    /// An outage would fail everything else too, so that ends the look at once.
    pub(crate) fn defer(&mut self, subject: &str, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(JobError(stop @ JobExit::Failed { .. }))
                if stop.wait_cause() != Some(WaitCause::Outage) =>
            {
                self.0.get_or_insert_with(|| format!("Cannot see to {subject}. {}", stop.reason()));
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
