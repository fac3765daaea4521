//! The work job: chooses the cheapest way to make the change, then pushes it.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{ChangeAuthor, JobReport};
use hedgerow_runtime::ClaimedJob;

use crate::by_linter::LinterOutcome;
use crate::description::ChangeDescription;
use crate::push::CheckedChange;
use crate::starting_point::StartingPoint;
use crate::working_change::WorkingChange;
use crate::{by_linter, by_model, new_workflows, push, repair, replay};

pub(crate) async fn work(job: &ClaimedJob, context: &mut RepoContext) -> Result<()> {
    if let Some(reason) = Box::pin(repair::reason_to_end(job, context)).await? {
        return Ok(job.finish(JobReport::Obsolete { reason }).await?);
    }
    // The loop repeats only if the default branch was rewritten, or got new workflows, meanwhile.
    loop {
        if let Some(report) = push::push_interrupted(job, context).await? {
            return Ok(job.finish(report).await?);
        }
        context.stop_if_branch_changed(job).await?;
        context.wait_for_lost_file(job).await?;
        let Some(change) = make(job, context).await? else { return Ok(()) };
        if let Some(fork) = job.task()?.repair().filter(|it| it.is_fork) {
            return Box::pin(repair::post_patch(job, context, fork, change)).await;
        }
        if let Some(report) = push::commit_and_push(job, context, change).await? {
            return Ok(job.finish(report).await?);
        }
    }
}

/// Tries the cheapest way first. `None` if the job finished without a change.
///
/// The futures are boxed because they would overflow a debug build's stack.
async fn make(job: &ClaimedJob, context: &RepoContext) -> Result<Option<CheckedChange>> {
    match Box::pin(by_linter::fix(job, context)).await? {
        LinterOutcome::Fixed(change) => return Ok(Some(*change)),
        LinterOutcome::Obsolete => return Ok(None),
        LinterOutcome::NeedsModel => {}
    }
    if let Some(checked) = Box::pin(replay::unpushed(job, context)).await? {
        return Ok(Some(checked));
    }
    if let Some(checked) = Box::pin(new_workflows::merge_in(job, context)).await? {
        return Ok(Some(checked));
    }
    match Box::pin(clean_merge(job, context)).await? {
        Some(checked) => Ok(Some(checked)),
        None => Box::pin(by_model::fix(job, context)).await,
    }
}

/// Merges without a model if the conflict or failure is gone by the time that the job starts. The
/// reviewer gathers the merge's evidence, and its model reads it.
async fn clean_merge(job: &ClaimedJob, context: &RepoContext) -> Result<Option<CheckedChange>> {
    let task = job.task()?;
    // No model may have read a linter's fix, and the linter has just given up on the new base.
    if !task.starts_from_merge()
        || task.is_autofix_only()
        || task.guidance().is_some()
        || task.work_checkpoint().is_some()
        || task.progress.attempt.checkpoint.is_some()
    {
        return Ok(None);
    }
    let start = StartingPoint::of(context, &task, &context.refs.tip).await?;
    if !start.conflicted.is_empty() {
        return Ok(None);
    }
    let mut working = WorkingChange::open(job, context, start, None).await?;
    job.report(JobReport::Resumed).await?;
    let summary = format!("Merge {} into the branch.", context.refs.default_branch);
    Ok(working.check(ChangeAuthor::Git, &ChangeDescription::new(context, &summary)).await?.ok())
}
