//! The auditor: watches each repository for task files and for what people do to pull requests,
//! and runs the detectors to find work of its own.

mod adoption;
mod advice;
mod audit;
mod backlog;
mod detection;
mod grouping;
mod last_year;
mod memory;
mod mishaps;
mod names;
mod packages;
mod proposal;
mod scan;
mod smell_text;
mod survey;
mod sync;
mod task_text;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::Arc;

use async_trait::async_trait;
pub use backlog::reread;
use hedgerow_context::WorkerContext;
use hedgerow_domain::JobKind;
use hedgerow_runtime::{ClaimedJob, JobExit, JobHandler};
pub use memory::{MutedRule, muted_rules};
pub use survey::{AuditPlan, TaskCandidate, plan_audit};
pub use task_text::distinct_findings;

pub struct Auditor {
    worker_context: Arc<WorkerContext>,
    tips: sync::LastSeenHeads,
}

impl Auditor {
    pub fn new(worker_context: Arc<WorkerContext>) -> Self {
        Self { worker_context, tips: sync::LastSeenHeads::default() }
    }
}

#[async_trait]
impl JobHandler for Auditor {
    async fn run(&self, job: &ClaimedJob) -> Result<(), JobExit> {
        job.set_activity("fetching");
        if job.kind() == JobKind::Sync {
            return Ok(sync::sync(job, &self.worker_context, &self.tips).await?);
        }
        let context = self.worker_context.open(job.repo(), job.store()).await?;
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
