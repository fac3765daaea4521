//! Pipelines, their jobs, and commit statuses, which are jobs too.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::payloads::{merged, time};
use super::routes::Answer;
use super::serve::{Call, not_found, refusal};
use super::state::{GitLabState, ItemKind, PROJECT_ID, WRITER};
use crate::forge::{JobEnd, Reply};

const EXTERNAL: &str = "external";
const STATES: [&str; 6] = ["pending", "running", "success", "failed", "canceled", "skipped"];

/// What a pipeline runs for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipelineKind {
    Push,
    /// The merge request with this number.
    MergeRequest(u64),
    /// The same, on a commit that merges it into its target.
    MergedResult(u64),
}

pub struct Pipeline {
    pub id: u64,
    pub sha: String,
    pub reference: String,
    source: &'static str,
    pub is_invalid: bool,
    at: Timestamp,
}

#[derive(Clone)]
pub struct Job {
    pub id: u64,
    pipeline: u64,
    pub name: String,
    pub stage: &'static str,
    pub status: &'static str,
    pub description: Option<String>,
    pub trace: String,
    pub allow_failure: bool,
    pub is_retried: bool,
    child: Option<u64>,
    at: Timestamp,
}

impl GitLabState {
    pub fn pipeline(&self, id: u64) -> Result<&Pipeline, Reply> {
        self.pipelines.iter().find(|pipeline| pipeline.id == id).ok_or(not_found("Pipeline"))
    }

    pub fn pipeline_mut(&mut self, id: u64) -> &mut Pipeline {
        self.pipelines.iter_mut().find(|pipeline| pipeline.id == id).expect("such a pipeline")
    }

    pub fn job(&self, id: u64) -> Result<&Job, Reply> {
        let mut own = self.jobs.iter().filter(|job| job.stage != EXTERNAL && job.child.is_none());
        own.find(|job| job.id == id).ok_or(not_found("Job"))
    }

    pub fn job_mut(&mut self, id: u64) -> &mut Job {
        self.jobs.iter_mut().find(|job| job.id == id).expect("such a job")
    }

    pub fn start_pipeline(&mut self, commit: &str, kind: PipelineKind) -> u64 {
        let (iid, sha, name) = match kind {
            PipelineKind::Push => {
                let branch = self.branch_with(commit).expect("a branch has the commit");
                return self.add_pipeline(commit, &branch, "push");
            }
            PipelineKind::MergeRequest(iid) => (iid, commit.to_owned(), "head"),
            PipelineKind::MergedResult(iid) => {
                let tree = self.git(&["merge-tree", "--write-tree", "HEAD", commit]);
                let merge = ["commit-tree", "-p", "HEAD", "-p", commit, "-m", "Merge", &tree];
                (iid, self.git(&merge), "merge")
            }
        };
        let id = self.add_pipeline(
            &sha,
            &format!("refs/merge-requests/{iid}/{name}"),
            "merge_request_event",
        );
        self.item_mut(ItemKind::MergeRequest, iid).change.head_pipeline = Some(id);
        id
    }

    fn branch_with(&self, commit: &str) -> Option<String> {
        let listed =
            self.try_git(&["branch", "--format=%(refname:lstrip=2)", "--contains", commit])?;
        listed.lines().next().map(str::to_owned)
    }

    /// One on a branch's newest commit becomes the pipeline of that branch's merge requests.
    fn add_pipeline(&mut self, sha: &str, reference: &str, source: &'static str) -> u64 {
        let (id, at) = (self.next_id(), self.tick());
        if source != "parent_pipeline" && self.branches.get(reference).is_some_and(|tip| tip == sha)
        {
            for iid in self.open_from(reference) {
                self.item_mut(ItemKind::MergeRequest, iid).change.head_pipeline = Some(id);
            }
        }
        let (sha, reference) = (sha.to_owned(), reference.to_owned());
        self.pipelines.push(Pipeline { id, sha, reference, source, is_invalid: false, at });
        id
    }

    /// It replaces a job of the same name, and takes over one that has not ended.
    fn add_job(
        &mut self,
        pipeline: u64,
        name: &str,
        stage: &'static str,
        status: &'static str,
    ) -> u64 {
        let (mut id, at) = (self.next_id(), self.tick());
        let is_same =
            |job: &&mut Job| job.pipeline == pipeline && job.name == name && !job.is_retried;
        if let Some(earlier) = self.jobs.iter_mut().find(is_same) {
            earlier.is_retried = true;
            id = if matches!(earlier.status, "pending" | "running") { earlier.id } else { id };
        }
        self.jobs.retain(|job| job.id != id);
        self.jobs.push(Job {
            id,
            pipeline,
            name: name.to_owned(),
            stage,
            status,
            description: None,
            trace: String::new(),
            allow_failure: false,
            is_retried: false,
            child: None,
            at,
        });
        let shown = json!({"id": pipeline, "status": self.status_of(pipeline)});
        let payload = json!({"object_attributes": shown, "builds": [{"id": id, "name": name}]});
        self.deliver("Pipeline Hook", "pipeline", WRITER, payload);
        id
    }

    pub fn run_job(&mut self, pipeline: u64, name: &str, end: JobEnd<'_>) -> u64 {
        let (status, output, last_line) = match end {
            JobEnd::NotYet => ("running", "", ""),
            JobEnd::Passed => ("success", "", "Job succeeded"),
            JobEnd::Failed(output) => ("failed", output, "ERROR: Job failed: exit code 1"),
            JobEnd::Cancelled => ("canceled", "", "ERROR: Job failed: canceled"),
        };
        let id = self.add_job(pipeline, name, "test", status);
        self.job_mut(id).trace = trace(output, last_line);
        id
    }

    pub fn trigger_child(&mut self, parent: u64, name: &str) -> u64 {
        let Pipeline { sha, reference, .. } = self.pipeline_mut(parent);
        let (sha, reference) = (sha.clone(), reference.clone());
        let child = self.add_pipeline(&sha, &reference, "parent_pipeline");
        let bridge = self.add_job(parent, name, "test", "success");
        self.job_mut(bridge).child = Some(child);
        child
    }

    pub fn retry_job(&mut self, call: &Call<'_>, id: u64) -> Answer {
        self.require_developer(call)?;
        let job = self.job(id)?.clone();
        if job.is_retried || matches!(job.status, "pending" | "running") {
            return Err(refusal(403, "403 Forbidden - Job is not retryable"));
        }
        let new = self.add_job(job.pipeline, &job.name, job.stage, "pending");
        Ok(Reply::new(201, self.job_json(self.job(new)?)))
    }

    pub fn create_status(&mut self, call: &Call<'_>, sha: &str) -> Answer {
        call.require(&["state"])?;
        let state = STATES.into_iter().find(|state| call.is("state", state));
        let state =
            state.ok_or(Reply::new(400, json!({"error": "state does not have a valid value"})))?;
        self.require_developer(call)?;
        self.commit_json(sha)?;
        let existing = self.pipelines.iter().rfind(|it| {
            it.sha == sha
                && it.source != "parent_pipeline"
                && call.allows("ref", &it.reference)
                && call.allows("pipeline_id", &it.id.to_string())
        });
        let pipeline = match existing.map(|pipeline| pipeline.id) {
            Some(id) => id,
            None => {
                let reference = call.text("ref").or_else(|| self.branch_with(sha));
                self.add_pipeline(
                    sha,
                    &reference.ok_or(not_found("References for commit"))?,
                    EXTERNAL,
                )
            }
        };
        let name = call.text("name").or(call.text("context")).unwrap_or("default".to_owned());
        let id = self.add_job(pipeline, &name, EXTERNAL, state);
        self.job_mut(id).description = call.text("description");
        let job = self.job_mut(id).clone();
        Ok(Reply::new(201, self.status_json(&job)))
    }

    /// The jobs of all the commit's pipelines, oldest first.
    pub fn jobs_on<'a>(&'a self, sha: &'a str) -> impl Iterator<Item = &'a Job> {
        self.jobs
            .iter()
            .filter(move |job| self.pipeline(job.pipeline).is_ok_and(|it| it.sha == sha))
    }

    pub fn list_statuses(&self, call: &Call<'_>, sha: &str) -> Answer {
        self.commit_json(sha)?;
        let listed = self.jobs_on(sha).filter(|job| {
            (!job.is_retried || call.is("all", "true"))
                && call.allows("stage", job.stage)
                && call.allows("name", &job.name)
                && call.allows("pipeline_id", &job.pipeline.to_string())
        });
        Ok(call.page(listed.map(|job| self.status_json(job))))
    }

    /// A child pipeline is listed only if its source is asked for.
    pub fn list_pipelines(&self, call: &Call<'_>) -> Reply {
        let listed = self.pipelines.iter().filter(|it| {
            call.allows("sha", &it.sha)
                && call.allows("ref", &it.reference)
                && call
                    .text("source")
                    .map_or(it.source != "parent_pipeline", |asked| asked == it.source)
        });
        call.sorted_page(listed.map(|pipeline| self.pipeline_json(pipeline)).collect())
    }

    pub fn list_jobs(&self, call: &Call<'_>, pipeline: u64, bridges: bool) -> Answer {
        self.pipeline(pipeline)?;
        let listed = self.jobs.iter().filter(|job| {
            job.pipeline == pipeline
                && job.stage != EXTERNAL
                && job.child.is_some() == bridges
                && (!job.is_retried || call.is("include_retried", "true"))
        });
        Ok(call.sorted_page(listed.map(|job| self.job_json(job)).collect()))
    }

    fn status_of(&self, pipeline: u64) -> &'static str {
        let jobs = self.jobs.iter().filter(|it| it.pipeline == pipeline && !it.is_retried);
        let statuses = Vec::from_iter(jobs.map(|job| match job.status {
            "failed" if job.allow_failure => "success",
            "pending" => "running",
            status => status,
        }));
        let worst = ["running", "failed", "canceled", "success"]
            .into_iter()
            .find(|it| statuses.contains(it));
        let is_invalid = self.pipeline(pipeline).is_ok_and(|it| it.is_invalid);
        worst.unwrap_or(if is_invalid { "failed" } else { "created" })
    }

    pub fn pipeline_json(&self, pipeline: &Pipeline) -> Value {
        let Pipeline { id, sha, reference, source, at, .. } = pipeline;
        json!({
            "id": id, "iid": id, "project_id": PROJECT_ID, "sha": sha, "ref": reference,
            "status": self.status_of(*id), "source": source,
            "created_at": time(*at), "updated_at": time(*at),
            "web_url": format!("{}/-/pipelines/{id}", self.web_url()),
        })
    }

    fn shared_job_json(&self, job: &Job) -> Value {
        let has_ended = !matches!(job.status, "pending" | "running");
        json!({
            "id": job.id, "name": job.name, "status": job.status,
            "ref": self.pipeline(job.pipeline).ok().map(|it| &it.reference),
            "allow_failure": job.allow_failure, "coverage": null, "created_at": time(job.at),
            "started_at": time(job.at), "finished_at": has_ended.then(|| time(job.at)),
        })
    }

    fn status_json(&self, job: &Job) -> Value {
        let own = json!({
            "sha": self.pipeline(job.pipeline).ok().map(|it| &it.sha), "pipeline_id": job.pipeline,
            "description": job.description, "target_url": null, "author": self.user_json(WRITER),
        });
        merged(self.shared_job_json(job), own)
    }

    pub fn job_json(&self, job: &Job) -> Value {
        let pipeline = |id| self.pipeline(id).ok().map(|it| self.pipeline_json(it));
        let mut own = json!({
            "stage": job.stage, "tag": false, "erased_at": null, "duration": 1.5, "queued_duration": 0.5,
            "user": self.user_json(WRITER), "commit": null, "pipeline": pipeline(job.pipeline),
            "web_url": format!("{}/-/jobs/{}", self.web_url(), job.id),
            "project": {"ci_job_token_scope_enabled": false},
            "artifacts": [], "artifacts_expire_at": null, "tag_list": [], "runner": null, "archived": false,
        });
        if job.status == "failed" {
            own["failure_reason"] = "script_failure".into();
        }
        if let Some(child) = job.child {
            own["downstream_pipeline"] = json!(pipeline(child));
        }
        merged(self.shared_job_json(job), own)
    }
}

/// What a runner with timestamps writes: each line has a time and a stream, and `+` if it continues
/// the one before.
fn trace(output: &str, last_line: &str) -> String {
    let section = |edge, name| format!("section_{edge}:1700000000:{name}\r\x1b[0K");
    let mut lines = vec![
        ("00O ", "\x1b[0KRunning with gitlab-runner\x1b[0;m".to_owned()),
        ("00O ", section("start", "get_sources[collapsed=true]")),
        ("00O+", "\x1b[36;1mGetting source from Git repository\x1b[0;m".to_owned()),
        ("00O ", section("end", "get_sources")),
        ("00O+", section("start", "step_script")),
        ("00O+", "\x1b[36;1mExecuting \"step_script\" stage of the job script\x1b[0;m".to_owned()),
        ("01O ", "\x1b[32;1m$ make\x1b[0;m".to_owned()),
    ];
    lines.extend(output.lines().map(|line| ("01E ", line.to_owned())));
    lines.push(("00O ", section("end", "step_script")));
    lines.push(("00O+", format!("\x1b[31;1m{last_line}\x1b[0;m")));
    lines
        .iter()
        .map(|(stream, text)| format!("2023-11-14T22:13:20.000001Z {stream}{text}\n"))
        .collect()
}
