//! Actions: workflow runs, their jobs, and the check runs that repeat those.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::GitHub;
use super::log_storage::LogStorage;
use super::serve::Call;
use super::state::{CheckRun, GitHubState, OWNER, WRITER};
use crate::forge::{JobEnd, Reply, TestActions, parts_of};

/// The repository's workflow runs, and the host of their logs once there is one.
#[derive(Default)]
pub struct Actions {
    runs: Vec<WorkflowRun>,
    storage: Option<LogStorage>,
    /// hedgerow has a fine-grained token, and the repository is private.
    hides_checks: bool,
}

struct WorkflowRun {
    id: u64,
    commit: String,
    file: String,
    event: String,
    attempt: u32,
    updated_at: Timestamp,
    jobs: Vec<WorkflowJob>,
}

struct WorkflowJob {
    id: u64,
    name: String,
    conclusion: Option<&'static str>,
}

impl WorkflowRun {
    /// `None` while a job is running.
    fn conclusion(&self) -> Option<&'static str> {
        let all: Vec<_> = self.jobs.iter().map(|job| job.conclusion).collect::<Option<_>>()?;
        ["failure", "cancelled", "success"].into_iter().find(|worst| all.contains(worst))
    }
}

impl TestActions for GitHub {
    fn run_job(&self, commit: &str, job: &str, end: JobEnd<'_>) {
        let (mut state, [file, name, event]) = (self.state(), parts_of(job));
        let (conclusion, step) = match end {
            JobEnd::NotYet => (None, String::new()),
            JobEnd::Passed => (Some("success"), "Done".to_owned()),
            JobEnd::Failed(output) => {
                (Some("failure"), format!("{output}\n##[error]Process completed with exit code 1."))
            }
            JobEnd::Cancelled => (Some("cancelled"), "##[error]The operation was canceled.".into()),
        };
        let (run_id, id, updated_at) = (state.next_id(), state.next_id(), Timestamp::now());
        let log = format!("Setting up the job\n##[group]Run make\n{step}\nCleaning up");
        let log: String = log.lines().map(|line| format!("{updated_at:.7} {line}\n")).collect();
        state.actions.storage.get_or_insert_with(LogStorage::start).put(id, log);

        let runs = &mut state.actions.runs;
        let known =
            runs.iter().position(|it| [&it.commit, &it.file, &it.event] == [commit, file, event]);
        let index = known.unwrap_or_else(|| {
            let [commit, file, event] = [commit, file, event].map(str::to_owned);
            let jobs = Vec::new();
            runs.push(WorkflowRun {
                id: run_id,
                commit,
                file,
                event,
                attempt: 1,
                updated_at,
                jobs,
            });
            runs.len() - 1
        });
        runs[index].updated_at = updated_at;
        runs[index].jobs.retain(|job| job.name != name);
        runs[index].jobs.push(WorkflowJob { id, name: name.to_owned(), conclusion });

        let run = &state.actions.runs[index];
        let check_run = run.jobs.last().map(|job| state.check_run_of(run, job));
        let action = if conclusion.is_some() { "completed" } else { "created" };
        state.deliver("check_run", WRITER, json!({"action": action, "check_run": check_run}));
    }
}

impl GitHub {
    /// Refuses the Checks API, as GitHub does to a fine-grained token on a private repository.
    pub fn use_fine_grained_token(&self) {
        self.state().actions.hides_checks = true;
    }

    /// How many times a workflow run was run again.
    pub fn reruns(&self) -> u32 {
        self.state().actions.runs.iter().map(|run| run.attempt - 1).sum()
    }

    /// The `Authorization` header of each request to the host of the logs. It is empty if absent.
    pub fn log_authorizations(&self) -> Vec<String> {
        self.state().actions.storage.iter().flat_map(LogStorage::authorizations).collect()
    }
}

impl GitHubState {
    pub fn route_in_actions(&mut self, call: &Call<'_>, path: &[&str]) -> Option<Reply> {
        let runs = &self.actions.runs;
        let index_of = |id: &str| runs.iter().position(|run| id.parse() == Ok(run.id));
        let counted = |name: &str, all: Vec<Value>| {
            let total = all.len();
            call.page_in(all, |page| json!({"total_count": total, name: page}))
        };
        Some(match (call.method, path) {
            ("GET", ["runs"]) => {
                let commit = call.query.get("head_sha");
                let runs =
                    runs.iter().rev().filter(|run| commit.is_none_or(|it| *it == run.commit));
                counted("workflow_runs", runs.map(|run| self.workflow_run_json(run)).collect())
            }
            ("GET", ["runs", id]) => Reply::new(200, self.workflow_run_json(&runs[index_of(id)?])),
            ("GET", ["runs", id, "jobs"]) => {
                let run = &runs[index_of(id)?];
                counted("jobs", run.jobs.iter().map(|job| self.job_json(run, job)).collect())
            }
            ("GET", ["jobs", id, "logs"]) => {
                let url = self.actions.storage.as_ref()?.url_of(id.parse().ok()?)?;
                Reply::empty(302).with("location", url)
            }
            ("POST", ["runs", id, "rerun-failed-jobs"]) => {
                let index = index_of(id)?;
                let run = &mut self.actions.runs[index];
                if run.conclusion().is_none() {
                    return Some(Reply::error(403, "This workflow is already running"));
                }
                run.attempt += 1;
                for job in &mut run.jobs {
                    job.conclusion.take_if(|conclusion| *conclusion != "success");
                }
                Reply::new(201, json!({}))
            }
            _ => return None,
        })
    }

    /// Other apps' check runs, and one for each job.
    pub fn list_check_runs(&self, call: &Call<'_>, commit: &str) -> Reply {
        if self.actions.hides_checks {
            return Reply::error(403, "Resource not accessible by personal access token");
        }
        let others = self.check_runs.iter().rev().filter(|run| run.commit == commit);
        let mut all = Vec::from_iter(others.map(|run| self.check_run_json(run)));
        for run in self.actions.runs.iter().filter(|run| run.commit == commit) {
            all.extend(run.jobs.iter().map(|job| self.check_run_of(run, job)));
        }
        let total = all.len();
        call.page_in(all, |page| json!({"total_count": total, "check_runs": page}))
    }

    /// The conclusion of each job on this commit.
    pub fn job_conclusions(&self, commit: &str) -> Vec<Option<&str>> {
        let runs = self.actions.runs.iter().filter(|run| run.commit == commit);
        Vec::from_iter(runs.flat_map(|run| &run.jobs).map(|job| job.conclusion))
    }

    fn check_run_of(&self, run: &WorkflowRun, job: &WorkflowJob) -> Value {
        let mut json = self.check_run_json(&CheckRun {
            id: job.id,
            commit: run.commit.clone(),
            name: job.name.clone(),
            conclusion: job.conclusion.map(str::to_owned),
            summary: String::new(),
            annotations: Vec::new(),
        });
        json["check_suite"]["id"] = run.id.into();
        json["html_url"] = format!("{}/job/{}", self.page_of(run), job.id).into();
        json
    }

    fn page_of(&self, run: &WorkflowRun) -> String {
        format!("{}/{OWNER}/{}/actions/runs/{}", self.url, self.first_name, run.id)
    }

    fn workflow_run_json(&self, run: &WorkflowRun) -> Value {
        let url = format!("{}/actions/runs/{}", self.repository_url(), run.id);
        let mut json = json!({
            "id": run.id, "node_id": "WFR_1", "check_suite_id": run.id, "workflow_id": 1,
            "name": run.file, "path": format!(".github/workflows/{}", run.file), "event": run.event,
            "display_title": run.file, "run_number": 1, "run_attempt": run.attempt,
            "status": status(run.conclusion()), "conclusion": run.conclusion(),
            "head_sha": run.commit, "head_branch": null, "head_commit": null, "pull_requests": [],
            "repository": self.repository_json(false), "head_repository": self.repository_json(false),
            "created_at": run.updated_at.to_string(), "updated_at": run.updated_at.to_string(),
            "url": url, "html_url": self.page_of(run),
        });
        for name in ["jobs", "logs", "check_suite", "artifacts", "cancel", "rerun", "workflow"] {
            json[format!("{name}_url")] = format!("{url}/{name}").into();
        }
        json
    }

    fn job_json(&self, run: &WorkflowRun, job: &WorkflowJob) -> Value {
        let (api, at) = (self.repository_url(), run.updated_at.to_string());
        let (status, conclusion) = (status(job.conclusion), job.conclusion);
        json!({
            "id": job.id, "node_id": "CR_1", "run_id": run.id, "name": job.name,
            "workflow_name": run.file, "head_sha": run.commit, "head_branch": null,
            "status": status, "conclusion": conclusion, "labels": [],
            "steps": [{"name": "Run make", "number": 1, "status": status, "conclusion": conclusion}],
            "created_at": at, "started_at": at, "completed_at": conclusion.map(|_| &at),
            "runner_id": null, "runner_name": null, "runner_group_id": null, "runner_group_name": null,
            "url": format!("{api}/actions/jobs/{}", job.id),
            "run_url": format!("{api}/actions/runs/{}", run.id),
            "check_run_url": format!("{api}/check-runs/{}", job.id),
            "html_url": format!("{}/job/{}", self.page_of(run), job.id),
        })
    }
}

fn status(conclusion: Option<&str>) -> &'static str {
    if conclusion.is_some() { "completed" } else { "in_progress" }
}
