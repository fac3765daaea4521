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
use hedgerow_domain::JobKind;
use hedgerow_runtime::{Assignment, Handler, Stop};
use hedgerow_site::Grounds;
pub use memory::{QuietRule, quiet_rules};
pub use survey::{Candidate, Survey, survey};
pub use task_text::distinct_findings;

pub struct Auditor {
    grounds: Arc<Grounds>,
    tips: sync::Tips,
}

impl Auditor {
    pub fn new(grounds: Arc<Grounds>) -> Self {
        Self { grounds, tips: sync::Tips::default() }
    }
}

#[async_trait]
impl Handler for Auditor {
    async fn run(&self, job: &Assignment) -> Result<(), Stop> {
        job.note("fetching");
        if job.kind() == JobKind::Sync {
            return Ok(sync::sync(job, &self.grounds, &self.tips).await?);
        }
        let site = self.grounds.open(job.repo(), job.store()).await?;
        if job.kind() == JobKind::Propose {
            return Ok(proposal::open(job, &site).await?);
        }
        job.within(
            site.settings.limits.work_timeout,
            "limits.work_timeout",
            audit::audit(job, &site),
        )
        .await
    }
}
