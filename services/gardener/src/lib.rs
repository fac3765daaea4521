//! The gardener: does one step or revision of a task, proves it with the checks, and pushes it.

mod by_linter;
mod by_model;
mod candidate;
mod checkpoint;
mod delivery;
mod draft;
mod left_out;
mod objections;
mod plan;
mod prompt;
mod replay;
mod secrets;
mod start;
mod work;

use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_domain::{JobKind, WaitCause};
use hedgerow_runtime::{Assignment, Handler, Stop};
use hedgerow_site::{Grounds, publish};

pub struct Gardener(pub Arc<Grounds>);

#[async_trait]
impl Handler for Gardener {
    async fn run(&self, job: &Assignment) -> Result<(), Stop> {
        if job.kind() == JobKind::Work
            && let Some(reason) = job.store().repo(job.repo()).await?.stopped
        {
            return Err(Stop::wait(WaitCause::Stopped, reason));
        }
        job.note("fetching");
        let mut site = self.0.open(job.repo(), job.store()).await?;
        if job.kind() == JobKind::Publish {
            return Ok(publish(job, &site).await?);
        }
        site.require_room_for(&job.task()?.branch())?;
        let limit = site.settings.limits.work_timeout;
        if job.kind() == JobKind::Replay {
            let replay = Box::pin(replay::branch(job, &site));
            return job.within(limit, "limits.work_timeout", replay).await;
        }
        job.within(limit, "limits.work_timeout", work::work(job, &mut site)).await
    }
}
