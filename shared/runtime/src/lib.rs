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

pub use assignment::Assignment;
use async_trait::async_trait;
pub use crew::{Crew, Pace, Station};
pub use health::{Health, Trouble};
pub use log::Log;
pub use resources::{Floor, Resources};
pub use stop::Stop;

#[async_trait]
pub trait Handler: Send + Sync {
    /// Does the job and reports its result. The future is dropped if the lease is lost or the work
    /// is paused, and any part of it may already have been done by a worker that died.
    async fn run(&self, job: &Assignment) -> Result<(), Stop>;
}
