//! Owns claims, heartbeats, timers, retries and shutdown, so that a worker is a handler for its
//! jobs and nothing else. It knows nothing of git, forges or models.

mod assignment;
mod attempt;
mod crew;
mod dispatcher;
mod health;
mod log;
mod memory;
mod resources;
mod rest;
mod stop;
mod suspects;
mod worker;

pub use assignment::ClaimedJob;
use async_trait::async_trait;
pub use crew::{RoleConfig, WorkerPool, WorkerTiming};
pub use health::{HealthProblem, WorkerHealth};
pub use log::EventLog;
pub use resources::{MinFree, RequiredResources};
pub use stop::JobExit;

#[async_trait]
pub trait JobHandler: Send + Sync {
    /// Does the job and reports its result. The future is dropped if the lease is lost or the work
    /// is paused, and any part of it may already have been done by a worker that died.
    async fn run(&self, job: &ClaimedJob) -> Result<(), JobExit>;
}
