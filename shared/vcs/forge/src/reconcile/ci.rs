//! Reads CI's results and logs, and reruns failed jobs.

use hedgerow_domain::CommitId;
use hedgerow_formats::{shorten, strip_control};

use super::Reconciler;
use super::status::is_own_status;
use crate::http::retry_transient;
use crate::{CiRun, CiState, ForgeError, Result};

const MAX_DETAILS_CHARS: usize = 16_000;

impl Reconciler {
    pub(super) async fn read_ci(&self, commit: &CommitId) -> Result<Vec<CiRun>> {
        let mut runs = self.provider.runs(&self.api, commit).await?;
        let statuses = self.provider.statuses(&self.api, commit).await?.into_iter();
        let statuses = statuses.filter(|status| !is_own_status(&status.context));
        runs.extend(statuses.filter_map(|status| self.provider.run_of(commit, status)));
        runs.sort_by_cached_key(CiRun::full_name);
        for run in &mut runs {
            run.text = match run.state {
                CiState::Failed => shorten(&self.cleaned(&run.text), MAX_DETAILS_CHARS),
                _ => String::new(),
            };
        }
        Ok(runs)
    }

    pub(super) async fn read_log(&self, run: &CiRun) -> Result<Option<String>> {
        let Some(job) = &run.job else { return Ok(None) };
        let log = retry_transient(|| self.provider.job_log(&self.api, job)).await?;
        Ok(Some(self.cleaned(&log)))
    }

    pub(super) async fn rerun_once(&self, run: &CiRun) -> Result<bool> {
        let Some(job) = &run.job else { return Ok(false) };
        match retry_transient(|| self.provider.ensure_rerun(&self.api, job)).await {
            Err(ForgeError::Denied(cause) | ForgeError::Rejected(cause)) => {
                tracing::info!(repo = self.api.slug, "{} is not rerun: {cause}", run.full_name());
                Ok(false)
            }
            result => result,
        }
    }

    fn cleaned(&self, text: &str) -> String {
        self.api.endpoint.redactor.redact(&strip_control(text)).into_owned()
    }
}
