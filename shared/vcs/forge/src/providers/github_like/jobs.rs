//! Commit statuses, and the logs and reruns of Actions.

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use hedgerow_formats::pattern;
use serde::Deserialize;
use serde_json::json;

use super::GitHubLike;
use crate::ci::CiJob;
use crate::http::RepoClient;
use crate::providers::calls::JobApi;
use crate::providers::models::{CombinedStatus, CommitStatus, or_default};
use crate::reconcile::status::{STATUS_NAME, is_same_status, state_of};
use crate::{DesiredStatus, ForgeError, Result};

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

#[async_trait]
impl<T: GitHubLike> JobApi for T {
    async fn statuses(&self, api: &RepoClient, commit: &CommitId) -> Result<Vec<CommitStatus>> {
        let path = format!("/commits/{commit}/status");
        api.list_in(&path, |page: CombinedStatus| page.statuses).await
    }

    async fn ensure_status(&self, api: &RepoClient, _: u64, status: &DesiredStatus) -> Result<()> {
        if self.statuses(api, &status.commit).await?.iter().any(|it| is_same_status(it, status)) {
            return Ok(());
        }
        let fields = json!({
            "context": STATUS_NAME, "state": state_of(status), "description": status.description,
        });
        api.post(&format!("/statuses/{}", status.commit), &fields).await?.check()
    }

    async fn job_log(&self, api: &RepoClient, job: &CiJob) -> Result<String> {
        let log = download_log(api, job).await?;
        Ok(pattern!(r"(?m)^\u{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?").replace_all(&log, "").into_owned())
    }

    async fn ensure_rerun(&self, api: &RepoClient, job: &CiJob) -> Result<bool> {
        let path = format!("/actions/runs/{}", ids_of(api, job).await?.0);
        let RunProgress { status, run_attempt } = api.get(&path).await?;
        match status.as_deref() {
            Some("completed") if run_attempt <= 1 => {
                let rerun = api.post(&format!("{path}/rerun-failed-jobs"), &json!({})).await?;
                rerun.check().map(|()| true)
            }
            Some("completed") => Ok(false),
            // An earlier request may have started it, although it failed.
            _ => Ok(run_attempt > 1),
        }
    }
}

async fn download_log(api: &RepoClient, job: &CiJob) -> Result<String> {
    match (ids_of(api, job).await, job) {
        (Ok((_, id)), _) => api.download(&format!("/actions/jobs/{id}/logs")).await,
        // Gitea 1.25 lists runs only for the owner, but a public job's page links to its log.
        (Err(ForgeError::Denied(_)), CiJob::Page { path, .. }) => {
            match api.download_from_page(&format!("{path}/logs")).await {
                // A server that requires signing in answers with its form.
                Ok(log) if !log.trim_start().starts_with("<!DOCTYPE") => Ok(log),
                Ok(_) | Err(ForgeError::Denied(_)) => Err(ForgeError::Denied(format!(
                    "Gitea does not give the job's log to the account of GITEA_TOKEN: unless \
                     {} is public, that account needs to own it",
                    api.slug
                ))),
                failure => failure,
            }
        }
        (Err(error), _) => Err(error),
    }
}

/// The ids of the job's run, and of the job.
async fn ids_of(api: &RepoClient, job: &CiJob) -> Result<(u64, u64)> {
    let (commit, page) = match job {
        CiJob::Ids { run, job } => return Ok((*run, *job)),
        CiJob::Page { commit, path } => (commit, path),
        CiJob::InPipeline { .. } => return Err(CiJob::of_another_forge()),
    };
    let run_page = page.split("/jobs/").next().unwrap_or(page);
    let run = id_in(api, &format!("/actions/runs?head_sha={commit}"), run_page).await?;
    Ok((run, id_in(api, &format!("/actions/runs/{run}/jobs"), page).await?))
}

async fn id_in(api: &RepoClient, list: &str, page: &str) -> Result<u64> {
    let links = api.list_in(list, |page: ActionsPage| page.jobs).await?;
    let link = links.into_iter().find(|link| link.html_url.ends_with(page));
    link.map(|link| link.id)
        .ok_or_else(|| ForgeError::Rejected(format!("the forge no longer lists {page}")))
}
