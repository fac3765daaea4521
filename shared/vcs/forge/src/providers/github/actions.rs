//! Reads the workflow runs and jobs of GitHub Actions.

use std::cmp::Reverse;
use std::collections::HashSet;

use hedgerow_domain::CommitId;
use jiff::Timestamp;
use serde::Deserialize;

use super::ci::state_of;
use crate::ci::CiJob;
use crate::http::RepoClient;
use crate::reconcile::paragraphs;
use crate::{CiRun, CiState, Result};

#[derive(Deserialize)]
struct WorkflowRunPage {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    path: String,
    event: String,
    status: Option<String>,
    conclusion: Option<String>,
    check_suite_id: Option<u64>,
    html_url: String,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct WorkflowJobPage {
    jobs: Vec<WorkflowJob>,
}

#[derive(Deserialize)]
struct WorkflowJob {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    steps: Vec<WorkflowStep>,
}

#[derive(Deserialize)]
struct WorkflowStep {
    name: String,
    conclusion: Option<String>,
}

/// A commit's jobs, and which of its check runs merely repeat them.
#[derive(Default)]
pub(super) struct WorkflowResults {
    pub runs: Vec<CiRun>,
    /// The check suites of runs that are unfinished, or that a later run has replaced.
    whole_suites: HashSet<u64>,
    jobs: HashSet<(u64, String)>,
}

impl WorkflowResults {
    pub fn accounts_for(&self, suite: u64, name: &str) -> bool {
        self.whole_suites.contains(&suite) || self.jobs.contains(&(suite, name.to_owned()))
    }

    async fn add(&mut self, api: &RepoClient, run: &WorkflowRun) -> Result<()> {
        // A run's own name can differ from commit to commit, and two workflows can share one.
        let workflow = run.path.rsplit('/').next().unwrap_or(&run.path);
        let result = |name: &str, state| {
            CiRun { updated_at: Some(run.updated_at), ..CiRun::new(name, state) }
                .in_workflow(workflow, &run.event)
        };
        // Until a run ends, its later jobs are not listed, and none can be rerun. One that waits
        // for a deployment's approval may never end.
        if !matches!(run.status.as_deref(), Some("completed" | "waiting")) {
            self.whole_suites.extend(run.check_suite_id);
            self.runs.push(result("", CiState::Running));
            return Ok(());
        }
        let path = format!("/actions/runs/{}/jobs", run.id);
        let jobs = api.list_in(&path, |page: WorkflowJobPage| page.jobs).await?;
        // A workflow that cannot be parsed fails with no jobs.
        if let Some(state) = state_of(run.conclusion.as_deref()).filter(|_| jobs.is_empty()) {
            let text = format!("The workflow started no job.\n\n{}", run.html_url);
            self.runs.push(CiRun { text, ..result("", state) });
        }
        for WorkflowJob { id, name, conclusion, html_url, steps } in jobs {
            if let Some(state) = state_of(conclusion.as_deref()) {
                let failed = steps.iter().filter(|it| it.conclusion.as_deref() == Some("failure"));
                let failed = failed.map(|step| Some(format!("The step \"{}\" failed.", step.name)));
                let (text, job) =
                    (paragraphs(failed.chain([html_url])), CiJob::Ids { run: run.id, job: id });
                self.runs.push(CiRun { text, job: Some(job), ..result(&name, state) });
            }
            self.jobs.extend(run.check_suite_id.map(|suite| (suite, name)));
        }
        Ok(())
    }
}

pub(super) async fn workflow_runs(api: &RepoClient, commit: &CommitId) -> Result<WorkflowResults> {
    let path = format!("/actions/runs?head_sha={commit}");
    let mut runs = api.list_in(&path, |page: WorkflowRunPage| page.workflow_runs).await?;
    runs.sort_by_key(|run| Reverse(run.id));
    let (mut results, mut seen) = (WorkflowResults::default(), HashSet::new());
    for run in &runs {
        // A run that skipped everything, as one for a new label may, replaces no result.
        if run.conclusion.as_deref() != Some("skipped") && seen.insert((&run.path, &run.event)) {
            results.add(api, run).await?;
        } else {
            results.whole_suites.extend(run.check_suite_id);
        }
    }
    Ok(results)
}
