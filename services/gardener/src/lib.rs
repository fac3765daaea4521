//! The gardener. It makes one step or revision of a task, verifies it with the checks, and pushes
//! it. It must not decide what to work on, or judge its own change. Start reading at `work`.

mod by_linter;
mod by_model;
mod by_source;
mod candidate;
mod checkpoint;
mod commit_message;
mod description;
mod evidence;
mod excluded;
mod feedback;
mod needs;
mod new_workflows;
mod plan;
mod pre_push;
mod prompt;
mod push;
mod repair;
mod replay;
mod repo_map;
mod secrets;
mod starting_point;
mod work;
mod working_change;

use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_context::WorkerContext;
use hedgerow_domain::{JobKind, WaitCause};
use hedgerow_publish::publish;
use hedgerow_runtime::{ClaimedJob, JobExit, JobHandler};

/// The handler for the gardener role's jobs.
pub struct Gardener(pub Arc<WorkerContext>);

#[async_trait]
impl JobHandler for Gardener {
    async fn run(&self, job: &ClaimedJob) -> Result<(), JobExit> {
        if job.kind() == JobKind::Work
            && let Some(reason) = job.store().repo(job.repo()).await?.stopped
        {
            return Err(JobExit::wait(WaitCause::Stopped, reason));
        }
        job.set_activity("fetching");
        let mut context = job.await_remote(self.0.open(job.repo(), job.store())).await?;
        if job.kind() == JobKind::Publish {
            return Ok(publish(job, &context).await?);
        }
        context.require_creatable_branch(&job.task()?.branch())?;
        context.require_push_access().await?;
        context.allow_editing_ci_for(&job.task()?).await?;
        let limit = context.settings.limits.work_timeout;
        if job.kind() == JobKind::Replay {
            let replay = Box::pin(replay::branch(job, &context));
            return job.with_timeout(limit, "limits.work_timeout", replay).await;
        }
        job.with_timeout(limit, "limits.work_timeout", work::work(job, &mut context)).await
    }
}
