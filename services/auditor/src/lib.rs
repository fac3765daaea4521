//! The auditor. It finds work, and must not change code or review it. It has four jobs:
//!
//! - `organisations` lists an organisation's repositories, and adds and removes them.
//! - `sync` polls a repository for task files (`backlog`), issues (`issues`), drafts to adopt
//!   (`adoption`), pull requests to repair (`repairs`) and activity on pull requests (`poll_pull_requests`).
//!   `gate` skips the poll if nothing has changed.
//! - `audit` runs the detectors (`detection`), groups their findings (`grouping`), asks the sources
//!   of work (`source_search`), and files the best as tasks (`audit_plan`).
//! - `proposal` opens the pull request in which a maintainer approves an audit's tasks.

mod adoption;
mod audit;
mod audit_plan;
mod backlog;
mod builtin_text;
mod ci_log;
mod ci_outcome;
mod code_age;
mod deferred_error;
mod detection;
mod direct_task;
mod gate;
mod grouping;
mod issues;
mod model_detector;
mod organisations;
mod packages;
mod poll_ci;
mod poll_closed;
mod poll_comments;
mod poll_pull_requests;
mod proposal;
mod proposal_history;
mod recurring;
mod repairs;
mod request_text;
mod scan;
mod search_report;
mod source_search;
mod sync;
mod task_index;
mod task_text;
#[cfg(test)]
mod tests;
mod writers_text;

use std::sync::Arc;

use async_trait::async_trait;
pub use audit_plan::{AuditPlan, TaskCandidate, plan_audit};
pub use backlog::reread;
pub use direct_task::{DirectTaskError, FiledTask, file_direct_task};
use hedgerow_context::WorkerContext;
use hedgerow_domain::{JobKind, Stream};
use hedgerow_runtime::{ClaimedJob, JobExit, JobHandler};
pub use organisations::{ListingChanges, identify_repo, list_organisation};
pub use proposal_history::{MutedRule, muted_rules};
pub use task_text::distinct_findings;

/// The handler for the auditor role's jobs.
pub struct Auditor {
    worker_context: Arc<WorkerContext>,
    gate: gate::PollGate,
    pulls: repairs::SeenPulls,
}

impl Auditor {
    pub fn new(worker_context: Arc<WorkerContext>) -> Self {
        Self {
            gate: gate::PollGate::new(&worker_context),
            worker_context,
            pulls: repairs::SeenPulls::default(),
        }
    }
}

#[async_trait]
impl JobHandler for Auditor {
    async fn run(&self, job: &ClaimedJob) -> Result<(), JobExit> {
        if matches!(job.stream(), Stream::Organisation(_)) {
            return Ok(organisations::sync(job, &self.worker_context).await?);
        }
        job.set_activity("fetching");
        if job.kind() == JobKind::Sync {
            let poll = Box::pin(sync::sync(job, &self.worker_context, &self.gate, &self.pulls));
            return Ok(job.free_slot_after(sync::POLL_PATIENCE, poll).await?);
        }
        let context = job.await_remote(self.worker_context.open(job.repo(), job.store())).await?;
        if job.kind() == JobKind::Propose {
            return Ok(proposal::open(job, &context).await?);
        }
        job.with_timeout(
            context.settings.limits.work_timeout,
            "limits.work_timeout",
            audit::audit(job, &context),
        )
        .await
    }
}
