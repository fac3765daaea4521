//! Reads GitHub's check runs.

use std::cmp::Reverse;

use hedgerow_domain::CommitId;
use hedgerow_formats::pattern;
use jiff::Timestamp;
use octocrab::models::checks::CheckRunOutput;
use octocrab::params::checks::CheckRunAnnotation;
use serde::Deserialize;

use super::ci::state_of;
use crate::ci::CiJob;
use crate::http::RepoClient;
use crate::reconcile::paragraphs;
use crate::{CiRun, CiState, ForgeError, Result};

const MAX_ANNOTATIONS: usize = 50;

#[derive(Deserialize)]
struct CheckRunPage {
    check_runs: Vec<ApiCheckRun>,
}

/// Not octocrab's `CheckRun`, which also requires each of the run's pull requests to parse.
#[derive(Deserialize)]
struct ApiCheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    completed_at: Option<Timestamp>,
    html_url: Option<String>,
    check_suite: Option<CheckSuiteId>,
    output: CheckRunOutput,
}

#[derive(Deserialize)]
struct CheckSuiteId {
    id: u64,
}

/// `is_wanted` gets a run's suite and name. `None` for a fine-grained token on a private
/// repository, which cannot be given the Checks permission.
pub(super) async fn runs(
    api: &RepoClient,
    commit: &CommitId,
    is_wanted: impl Fn(u64, &str) -> bool,
) -> Result<Option<Vec<CiRun>>> {
    let path = format!("/commits/{commit}/check-runs");
    let mut runs = match api.list_in(&path, |page: CheckRunPage| page.check_runs).await {
        Err(ForgeError::Denied(why)) if why.contains("not accessible by personal access token") => {
            return Ok(None);
        }
        runs => runs?,
    };
    runs.retain(|run| run.check_suite.as_ref().is_none_or(|suite| is_wanted(suite.id, &run.name)));
    // Keep the latest run of each name. GitHub's own "latest" is per suite, and a workflow that is
    // triggered again gets a new suite.
    runs.sort_by_key(|run| (run.name.clone(), Reverse(run.id)));
    runs.dedup_by(|one, other| one.name == other.name);
    let mut results = Vec::new();
    for run in runs {
        let Some(state) = state_of(run.conclusion.as_deref()) else { continue };
        let job = run.html_url.as_deref().and_then(actions_job_at);
        let mut result =
            CiRun { job, updated_at: run.completed_at, ..CiRun::new(&run.name, state) };
        if state == CiState::Failed {
            result.text = details(api, run).await?;
        }
        results.push(result);
    }
    Ok(Some(results))
}

fn actions_job_at(url: &str) -> Option<CiJob> {
    let ids = pattern!(r"/actions/runs/([0-9]+)/job/([0-9]+)$").captures(url)?;
    Some(CiJob::Ids { run: ids[1].parse().ok()?, job: ids[2].parse().ok()? })
}

async fn details(api: &RepoClient, run: ApiCheckRun) -> Result<String> {
    let ApiCheckRun { id, html_url, output, .. } = run;
    let path = format!("/check-runs/{id}/annotations?per_page={MAX_ANNOTATIONS}");
    let annotations: Vec<CheckRunAnnotation> =
        if output.annotations_count == 0 { Vec::new() } else { api.get(&path).await? };
    let annotations =
        annotations.into_iter().map(|CheckRunAnnotation { path, start_line, message, .. }| {
            Some(format!("{path}:{start_line}: {}", message?))
        });
    // The long parts come last, because the end may be truncated.
    let parts = [output.title, html_url].into_iter().chain(annotations);
    Ok(paragraphs(parts.chain([output.summary, output.text])))
}
