//! The worker runtime. It owns claims, heartbeats, timers, retries and shutdown, so a worker only
//! has to implement [`JobHandler`]. It must not know about git, forges or models.
//!
//! A [`WorkerPool`] claims a job and passes it to the role's handler as a [`ClaimedJob`]. The
//! handler ends with [`ClaimedJob::finish`], or returns a [`JobExit`] that says why it could not.

mod attempt;
mod backoff;
mod claimed_job;
mod crash_isolation;
mod dispatcher;
mod event_log;
mod exit;
mod health;
mod memory;
mod pool;
mod resources;
mod slots;
mod traces;
mod worker;

use async_trait::async_trait;
pub use claimed_job::{ClaimedJob, StoringGuard};
pub use event_log::EventLog;
pub use exit::{JobExit, JobFailure};
pub use health::{HealthProblem, WorkerHealth};
pub use pool::{RoleConfig, WorkerPool, WorkerTiming};
pub use resources::{MinFree, RequiredResources};
pub use traces::{TaskRoot, start_tracing};

/// Does the jobs of one role.
#[async_trait]
pub trait JobHandler: Send + Sync {
    /// Does the job and reports its result. The future is dropped if the lease is lost or work is
    /// paused. It must be idempotent: a worker that died may already have done any part of it.
    async fn run(&self, job: &ClaimedJob) -> Result<(), JobExit>;
}
