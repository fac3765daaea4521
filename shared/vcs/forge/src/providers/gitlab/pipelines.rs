//! Reads the jobs of a commit's pipelines, and a branch's protection.

use std::cmp::Reverse;
use std::collections::HashSet;

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use jiff::Timestamp;
use serde::Deserialize;

use super::models::{MergeRequest, Pipeline, Project};
use super::{GitLabProvider, access, merge_requests};
use crate::ci::CiJob;
use crate::http::{RepoClient, url_encoded};
use crate::providers::ci_api::{CiApi, plain_run_of};
use crate::providers::models::CommitStatus;
use crate::reconcile::paragraphs;
use crate::{CiRun, CiState, ForgeAccess, ForgeError, Result};

/// Stands for the workflow in the names of a pipeline's jobs. A child's have their trigger's name.
const TOP_PIPELINE: &str = "pipeline";
/// With its children and theirs.
const MAX_PIPELINES: usize = 50;

/// A job, or one that triggers another pipeline.
#[derive(Deserialize)]
pub(super) struct PipelineJob {
    pub id: u64,
    pub name: String,
    stage: String,
    pub status: String,
    #[serde(default)]
    allow_failure: bool,
    failure_reason: Option<String>,
    finished_at: Option<Timestamp>,
    web_url: Option<String>,
    downstream_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct CommitParents {
    parent_ids: Vec<String>,
}

#[derive(Deserialize)]
struct Branch {
    protected: bool,
    developers_can_push: bool,
}

#[async_trait]
impl CiApi for GitLabProvider {
    async fn runs(&self, api: &RepoClient, commit: &CommitId) -> Result<Vec<CiRun>> {
        let mut runs = Vec::new();
        for pipeline in pipelines_of(api, commit).await? {
            runs.extend(runs_of(api, pipeline).await?);
        }
        Ok(runs)
    }

    fn run_of(&self, _: &CommitId, status: CommitStatus) -> Option<CiRun> {
        let is_stopped = status.state == "stopped";
        let run = plain_run_of(status)?;
        Some(if is_stopped { CiRun { state: CiState::Stopped, ..run } } else { run })
    }

    /// A maintainer may push to most protected branches, which are still meant for merge requests.
    async fn forbids_pushes(&self, api: &RepoClient, branch: &str) -> Result<bool> {
        let rule: Branch =
            api.get(&format!("/repository/branches/{}", url_encoded(branch))).await?;
        Ok(rule.protected && !rule.developers_can_push)
    }

    async fn require_write_access(&self, api: &RepoClient) -> Result<()> {
        access::require(api, ForgeAccess::PullRequests).await
    }
}

/// The latest pipeline of each kind that tests this commit.
async fn pipelines_of(api: &RepoClient, commit: &CommitId) -> Result<Vec<Pipeline>> {
    let mut pipelines: Vec<Pipeline> = match api.list(&format!("/pipelines?sha={commit}")).await {
        // A project with CI turned off refuses this, and can still have other services' statuses.
        Err(ForgeError::Denied(_)) if !api.get::<Project>("").await?.has_ci() => {
            return Ok(Vec::new());
        }
        listed => listed?,
    };
    // That list lacks a pipeline that ran in a fork, or on the merged result.
    let path = format!("/repository/commits/{commit}/merge_requests");
    for listed in api.find::<Vec<MergeRequest>>(&path).await?.unwrap_or_default() {
        if listed.is_open() && listed.sha == commit.as_str() {
            pipelines.extend(head_pipeline(api, listed.iid, commit).await?);
        }
    }
    pipelines.sort_by_key(|pipeline| Reverse(pipeline.id));
    let mut sources = HashSet::new();
    pipelines.retain(|it| it.source != "external" && sources.insert(it.source.clone()));
    Ok(pipelines)
}

/// `None` while the merge request still shows the pipeline of an earlier commit.
pub(super) async fn head_pipeline(
    api: &RepoClient,
    number: u64,
    commit: &CommitId,
) -> Result<Option<Pipeline>> {
    let Some(pipeline) = merge_requests::read(api, number).await?.head_pipeline else {
        return Ok(None);
    };
    let mut is_of_commit = pipeline.sha == commit.as_str();
    if !is_of_commit && pipeline.reference == format!("refs/merge-requests/{number}/merge") {
        let path = format!("/repository/commits/{}?stats=false", url_encoded(&pipeline.sha));
        let merge = api.find::<CommitParents>(&path).await?;
        is_of_commit = merge.is_some_and(|it| it.parent_ids.iter().any(|id| id == commit.as_str()));
    }
    Ok(is_of_commit.then_some(pipeline))
}

async fn runs_of(api: &RepoClient, top: Pipeline) -> Result<Vec<CiRun>> {
    let (event, mut runs) = (top.source.clone(), Vec::new());
    let mut pipelines = vec![(TOP_PIPELINE.to_owned(), top)];
    for index in 0..MAX_PIPELINES {
        let Some((workflow, pipeline)) = pipelines.get(index).cloned() else { break };
        let run = |name: &str, state, updated_at: Option<Timestamp>| {
            let updated_at = updated_at.or(pipeline.updated_at);
            CiRun { updated_at, ..CiRun::new(name, state) }.in_workflow(&workflow, &event)
        };
        let (project, id) = (pipeline.project_id, pipeline.id);
        let (jobs, triggers) = match list_jobs(api, project, id, "jobs").await {
            Ok(jobs) => (jobs, list_jobs(api, project, id, "bridges").await?),
            // A fork's pipeline may be hidden, apart from its result.
            Err(ForgeError::Denied(_)) if api.get::<Project>("").await?.id != project => {
                Default::default()
            }
            Err(error) => return Err(error),
        };
        // A configuration that is not valid fails with no jobs.
        if let Some(state) = state_of(&pipeline.status).filter(|_| jobs.len() + triggers.len() == 0)
        {
            let text = format!("The pipeline shows no job.\n\n{}", pipeline.web_url);
            runs.push(CiRun { text, ..run("", state, None) });
        }
        let logged = jobs.into_iter().map(|job| (job, true));
        for (job, has_log) in logged.chain(triggers.into_iter().map(|job| (job, false))) {
            let child = job.downstream_pipeline.filter(|it| it.project_id == project);
            if let Some(child) = child.filter(|_| !job.allow_failure) {
                pipelines.push((job.name, child));
                continue;
            }
            let state = match state_of(&job.status) {
                // Such a job does not keep the pipeline from passing.
                Some(CiState::Failed | CiState::Stopped) if job.allow_failure => continue,
                Some(CiState::Running) if pipeline.status == "manual" => CiState::Stopped,
                Some(state) => state,
                None => continue,
            };
            let cause = job.failure_reason.map(|it| format!(": {}", it.replace('_', " ")));
            let failure =
                format!("It failed in the stage {}{}.", job.stage, cause.unwrap_or_default());
            runs.push(CiRun {
                text: paragraphs([Some(failure), job.web_url]),
                job: has_log.then_some(CiJob::InPipeline { project, pipeline: id, job: job.id }),
                ..run(&job.name, state, job.finished_at)
            });
        }
    }
    Ok(runs)
}

/// `list` is `jobs` or `bridges`, with any query.
pub(super) async fn list_jobs(
    api: &RepoClient,
    project: u64,
    pipeline: u64,
    list: &str,
) -> Result<Vec<PipelineJob>> {
    let path = format!("/projects/{project}/pipelines/{pipeline}/{list}");
    api.list_from_root(&path, |page: Vec<PipelineJob>| page).await
}

/// `None` for what was skipped.
pub(super) fn state_of(status: &str) -> Option<CiState> {
    match status {
        "success" => Some(CiState::Passed),
        "failed" => Some(CiState::Failed),
        "canceled" | "canceling" | "manual" => Some(CiState::Stopped),
        "skipped" => None,
        _ => Some(CiState::Running),
    }
}
