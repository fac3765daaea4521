//! Reads CI's results and logs, and reruns failed jobs.

use hedgerow_domain::CommitId;
use hedgerow_formats::{pattern, shorten, strip_control};
use serde::Deserialize;
use serde_json::json;

use super::Reconciler;
use super::status::is_own_status;
use crate::ci::ActionsJob;
use crate::http::retry_transient;
use crate::providers::models::or_default;
use crate::{CiRun, CiState, ForgeError, Result};

const MAX_DETAILS_CHARS: usize = 16_000;

/// A page of workflow runs, or of one run's jobs.
#[derive(Deserialize)]
struct ActionsPage {
    #[serde(alias = "workflow_runs", deserialize_with = "or_default")]
    jobs: Vec<ActionsLink>,
}

#[derive(Deserialize)]
struct ActionsLink {
    id: u64,
    html_url: String,
}

#[derive(Deserialize)]
struct RunProgress {
    status: Option<String>,
    #[serde(default)]
    run_attempt: u32,
}

impl Reconciler {
    pub(super) async fn read_ci(&self, commit: &CommitId) -> Result<Vec<CiRun>> {
        let mut runs = self.provider.runs(&self.api, commit).await?;
        let statuses = self.statuses(commit).await?.into_iter();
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
        let log = retry_transient(|| self.download_log(job)).await?;
        // The times go first, or a secret of several lines would not be recognised.
        let time = pattern!(r"(?m)^\u{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?");
        Ok(Some(self.cleaned(&time.replace_all(&log, ""))))
    }

    pub(super) async fn rerun_once(&self, run: &CiRun) -> Result<bool> {
        let Some(job) = &run.job else { return Ok(false) };
        match retry_transient(|| self.ensure_rerun(job)).await {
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

    async fn download_log(&self, job: &ActionsJob) -> Result<String> {
        match (self.ids_of(job).await, job) {
            (Ok((_, id)), _) => self.api.download(&format!("/actions/jobs/{id}/logs")).await,
            // Gitea 1.25 lists runs only for the owner, but a public job's page links to its log.
            (Err(ForgeError::Denied(_)), ActionsJob::Page { path, .. }) => {
                match self.api.download_from_page(&format!("{path}/logs")).await {
                    // A server that requires signing in answers with its form.
                    Ok(log) if !log.trim_start().starts_with("<!DOCTYPE") => Ok(log),
                    Ok(_) | Err(ForgeError::Denied(_)) => Err(ForgeError::Denied(format!(
                        "Gitea does not give the job's log to the account of GITEA_TOKEN: unless \
                         {} is public, that account needs to own it",
                        self.api.slug
                    ))),
                    failure => failure,
                }
            }
            (Err(error), _) => Err(error),
        }
    }

    async fn ensure_rerun(&self, job: &ActionsJob) -> Result<bool> {
        let path = format!("/actions/runs/{}", self.ids_of(job).await?.0);
        let RunProgress { status, run_attempt } = self.api.get(&path).await?;
        match status.as_deref() {
            Some("completed") if run_attempt <= 1 => {
                let rerun = self.api.post(&format!("{path}/rerun-failed-jobs"), &json!({})).await?;
                rerun.check().map(|()| true)
            }
            Some("completed") => Ok(false),
            // An earlier request may have started it, although it failed.
            _ => Ok(run_attempt > 1),
        }
    }

    /// The ids of the job's run, and of the job.
    async fn ids_of(&self, job: &ActionsJob) -> Result<(u64, u64)> {
        let (commit, page) = match job {
            ActionsJob::Ids { run, job } => return Ok((*run, *job)),
            ActionsJob::Page { commit, path } => (commit, path),
        };
        let run_page = page.split("/jobs/").next().unwrap_or(page);
        let run = self.id_in(&format!("/actions/runs?head_sha={commit}"), run_page).await?;
        Ok((run, self.id_in(&format!("/actions/runs/{run}/jobs"), page).await?))
    }

    async fn id_in(&self, list: &str, page: &str) -> Result<u64> {
        let links = self.api.list_in(list, |page: ActionsPage| page.jobs).await?;
        let link = links.into_iter().find(|link| link.html_url.ends_with(page));
        link.map(|link| link.id)
            .ok_or_else(|| ForgeError::Rejected(format!("the forge no longer lists {page}")))
    }
}
