//! Commit statuses, and the logs and reruns of jobs.
//!
//! On GitLab, a status is a job in the stage `external` of a pipeline. Setting one on a commit that
//! has no pipeline creates one, which the merge request then shows in place of any other.

use std::cmp::Reverse;
use std::collections::HashSet;

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use hedgerow_formats::pattern;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::GitLabProvider;
use super::models::Project;
use super::pipelines::{head_pipeline, list_jobs, state_of};
use crate::ci::CiJob;
use crate::http::{RepoClient, url_encoded};
use crate::providers::calls::JobApi;
use crate::providers::models::CommitStatus;
use crate::reconcile::status::{STATUS_NAME, is_own_status, is_same_status};
use crate::{CiState, DesiredStatus, ForgeError, Result};

#[derive(Deserialize)]
struct GitLabStatus {
    id: u64,
    name: String,
    status: String,
    description: Option<String>,
    target_url: Option<String>,
    finished_at: Option<Timestamp>,
}

#[async_trait]
impl JobApi for GitLabProvider {
    async fn statuses(&self, api: &RepoClient, commit: &CommitId) -> Result<Vec<CommitStatus>> {
        match latest_statuses(api, commit.as_str(), "stage=external").await {
            Err(ForgeError::Denied(_)) if !api.get::<Project>("").await?.has_ci() => Ok(Vec::new()),
            listed => listed,
        }
    }

    async fn ensure_status(
        &self,
        api: &RepoClient,
        number: u64,
        status: &DesiredStatus,
    ) -> Result<()> {
        // The status joins the pipeline that the merge request shows, so that it hides no result.
        let pipeline = head_pipeline(api, number, &status.commit).await?;
        let commit = pipeline.as_ref().map_or(status.commit.as_str(), |it| &it.sha);
        let query = pipeline.as_ref().map(|it| format!("pipeline_id={}", it.id));
        let present = latest_statuses(api, commit, query.as_deref().unwrap_or("all=false")).await?;
        if present.iter().any(|it| is_same_status(it, status)) {
            return Ok(());
        }
        let has_ci = present.iter().any(|it| !is_own_status(&it.context));
        if status.is_success
            && !has_ci
            && api.get::<Project>("").await?.only_allow_merge_if_pipeline_succeeds
        {
            return Err(ForgeError::Rejected(format!(
                "{} has no job yet, and the status alone would count as the pipeline that must succeed",
                status.commit.short()
            )));
        }
        let state = if status.is_success { "success" } else { "failed" };
        let mut fields =
            json!({"name": STATUS_NAME, "state": state, "description": status.description});
        if let Some(pipeline) = &pipeline {
            fields["pipeline_id"] = pipeline.id.into();
            fields["ref"] = pipeline.reference.as_str().into();
        }
        api.post(&format!("/statuses/{}", url_encoded(commit)), &fields).await?.check()
    }

    async fn job_log(&self, api: &RepoClient, job: &CiJob) -> Result<String> {
        let CiJob::InPipeline { project, job, .. } = job else {
            return Err(CiJob::of_another_forge());
        };
        let trace =
            api.download_from_root(&format!("/projects/{project}/jobs/{job}/trace")).await?;
        Ok(without_runners_marks(&trace))
    }

    async fn ensure_rerun(&self, api: &RepoClient, job: &CiJob) -> Result<bool> {
        let &CiJob::InPipeline { project, pipeline, job } = job else {
            return Err(CiJob::of_another_forge());
        };
        let mut attempts = list_jobs(api, project, pipeline, "jobs?include_retried=true").await?;
        let Some(name) = attempts.iter().find(|it| it.id == job).map(|it| it.name.clone()) else {
            return Ok(false);
        };
        attempts.retain(|attempt| attempt.name == name);
        attempts.sort_by_key(|attempt| attempt.id);
        match &attempts[..] {
            // An earlier request may have started it, although it failed.
            [_, .., latest] => Ok(state_of(&latest.status) == Some(CiState::Running)),
            _ => {
                let path = format!("/projects/{project}/jobs/{job}/retry");
                api.post_to_root(&path, &json!({})).await?.check().map(|()| true)
            }
        }
    }
}

/// The latest of each name, with GitHub's words for their states. Without a filter by stage,
/// GitLab's own jobs are among them.
async fn latest_statuses(api: &RepoClient, commit: &str, query: &str) -> Result<Vec<CommitStatus>> {
    let path = format!("/repository/commits/{}/statuses?{query}", url_encoded(commit));
    let mut found: Vec<GitLabStatus> = api.list(&path).await?;
    found.sort_by_key(|status| Reverse(status.id));
    let mut names = HashSet::new();
    found.retain(|status| names.insert(status.name.clone()));
    let converted = found.into_iter().map(|status| CommitStatus {
        context: status.name,
        state: match state_of(&status.status) {
            Some(CiState::Passed) => "success",
            Some(CiState::Failed) => "failure",
            Some(CiState::Running) => "pending",
            Some(CiState::Stopped) => "stopped",
            None => "skipped",
        }
        .to_owned(),
        description: status.description,
        target_url: status.target_url,
        updated_at: status.finished_at,
    });
    Ok(converted.collect())
}

/// Removes the markers of sections, and the time and stream that a runner may put before each line.
/// A `+` there continues the line before.
fn without_runners_marks(trace: &str) -> String {
    let prefix = pattern!(r"(?m)(\n?)^\d{4}-\d\d-\d\dT[\d:.]+Z [0-9a-f]{2}[OE]([ +])");
    let joined = prefix.replace_all(trace, |found: &regex::Captures<'_>| {
        if &found[2] == "+" { String::new() } else { found[1].to_owned() }
    });
    let section = pattern!(r"section_(?:start|end):[0-9]+:[\w.-]+(?:\[[^\]\n]*\])?\r");
    section.replace_all(&joined, "").into_owned()
}
