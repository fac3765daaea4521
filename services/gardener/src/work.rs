//! One job from start to end: choose who makes the change, and hand it in.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{ChangeAuthor, JobReport};
use hedgerow_runtime::ClaimedJob;

use crate::delivery::CheckedChange;
use crate::start::StartingPoint;
use crate::{by_linter, by_model, delivery, replay};

pub(crate) async fn work(job: &ClaimedJob, context: &mut RepoContext) -> Result<()> {
    // A delivery ends the job, unless the default branch was rewritten under it.
    loop {
        delivery::finish_interrupted(job, context).await?;
        context.stop_if_branch_changed(job).await?;
        context.wait_for_lost_file(job).await?;
        let proven = make(job, context).await?;
        delivery::commit_and_push(job, context, proven).await?;
    }
}

/// The cheapest way is tried first. Unboxed, these futures overflow a debug build's stack.
async fn make(job: &ClaimedJob, context: &RepoContext) -> Result<CheckedChange> {
    if let Some(proven) = Box::pin(by_linter::fix(job, context)).await? {
        return Ok(proven);
    }
    if let Some(proven) = Box::pin(replay::unpushed(job, context)).await? {
        return Ok(proven);
    }
    match Box::pin(clean_merge(job, context)).await? {
        Some(proven) => Ok(proven),
        None => Box::pin(by_model::fix(job, context)).await,
    }
}

/// A conflict can be gone by the time that its repair begins, and then no model is needed.
async fn clean_merge(job: &ClaimedJob, context: &RepoContext) -> Result<Option<CheckedChange>> {
    let task = job.task()?;
    if !StartingPoint::is_merge(&task) || task.progress.attempt.checkpoint.is_some() {
        return Ok(None);
    }
    let start = StartingPoint::of(context, &task, &context.refs.tip).await?;
    if !start.conflicted.is_empty() {
        return Ok(None);
    }
    let mut draft = start.open(job, context).await?;
    job.report(JobReport::Resumed).await?;
    let summary = format!("Merge {} into the branch.", context.refs.default_branch);
    Ok(draft.check(ChangeAuthor::Git, &summary).await?.ok())
}
