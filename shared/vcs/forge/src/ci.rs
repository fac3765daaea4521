//! What CI reports about a commit, and what the credentials may do, the same for every forge.

use hedgerow_domain::CommitId;
use jiff::Timestamp;

use crate::ForgeError;

/// The latest result of one CI job, check or status on a commit. Skipped ones are never listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CiRun {
    pub workflow: Option<String>,
    /// Empty for a workflow that is still running, which stands for all of its jobs.
    pub name: String,
    /// What started it, such as `push`.
    pub event: Option<String>,
    pub state: CiState,
    pub updated_at: Option<Timestamp>,
    /// The forge's details of a failure, redacted and shortened to a fixed limit.
    pub text: String,
    pub(crate) job: Option<CiJob>,
}

/// How far a [`CiRun`] is, and how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CiState {
    Running,
    Passed,
    Failed,
    /// It was cancelled or waits for approval, which says nothing of the code.
    Stopped,
}

/// Identifies a job of the forge's own CI.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum CiJob {
    /// The ids that the API of Actions takes.
    Ids { run: u64, job: u64 },
    /// The path of its page below the repository's, whose numbers may not be ids.
    Page { commit: CommitId, path: String },
    /// The ids that GitLab's API takes. The project may be a fork.
    InPipeline { project: u64, pipeline: u64, job: u64 },
}

impl CiJob {
    pub fn of_another_forge() -> ForgeError {
        ForgeError::Rejected("the job belongs to another kind of forge".to_owned())
    }
}

impl CiRun {
    pub fn new(name: impl Into<String>, state: CiState) -> Self {
        let (name, text) = (name.into(), String::new());
        Self { workflow: None, name, event: None, state, updated_at: None, text, job: None }
    }

    pub fn in_workflow(self, workflow: &str, event: &str) -> Self {
        Self { workflow: Some(workflow.to_owned()), event: Some(event.to_owned()), ..self }
    }

    /// Its workflow, job and event, as in `CI / build (push)`.
    pub fn full_name(&self) -> String {
        match &self.event {
            Some(event) => format!("{} ({event})", self.job_name()),
            None => self.job_name(),
        }
    }

    /// The same on every commit, whatever started it.
    pub fn job_name(&self) -> String {
        match &self.workflow {
            Some(workflow) if self.name.is_empty() => workflow.clone(),
            Some(workflow) => format!("{workflow} / {}", self.name),
            None => self.name.clone(),
        }
    }

    /// Whether this is a run of the same job as `other`, or of the whole workflow that has it.
    pub fn covers(&self, other: &Self) -> bool {
        self.workflow == other.workflow && (self.name.is_empty() || self.name == other.name)
    }
}

/// A kind of write that [`Forge::probe_access`](crate::Forge::probe_access) tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForgeAccess {
    PullRequests,
    Labels,
    Issues,
}
