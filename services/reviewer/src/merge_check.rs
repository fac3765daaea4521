//! Checks a ready change again, merged with a default branch that has moved. No model is called.

use hedgerow_context::{CheckPurpose, ProgressSink, RepoContext, Result};
use hedgerow_domain::{ChangeRequest, ChangeRequestSource, JobReport, MergeTrial};
use hedgerow_formats::one_line;
use hedgerow_prove::try_merge;
use hedgerow_runtime::{ClaimedJob, JobExit};

const MAX_SUMMARY_CHARS: usize = 400;

pub(crate) async fn check_merge(job: &ClaimedJob, context: &mut RepoContext) -> Result<()> {
    context.stop_if_branch_changed(job).await?;
    let (task, tip) = (job.task()?, context.refs.tip.clone());
    let head = task.head.as_ref().ok_or_else(|| JobExit::crash("there is no commit to merge"))?;
    let head = context.content_of(head).await?;
    let (trial, explanation) = {
        let progress = ProgressSink::Job(job);
        // The checks of all ready tasks start together, and would each run the same baseline.
        let lock = context.lock_baseline(progress).await?;
        let (plan, purpose) = (context.plan().await?, CheckPurpose::of(&task));
        let mut checker = Box::pin(context.checker_for(plan, &tip, purpose, progress)).await?;
        drop(lock);
        job.set_activity(format!("checking the merge with {}", context.refs.default_branch));
        try_merge(&mut checker, &head).await?
    };

    let mut repair = None;
    if let Some((source, summary)) = problem(&trial, &context.refs.default_branch) {
        job.require_disk_space(&explanation)?;
        // A person may have merged the pull request, or pushed to it, while the checks ran.
        context.refresh().await?;
        context.stop_if_branch_changed(job).await?;
        let text = context.store.put_blob(&format!("{summary}\n\n{explanation}")).await?;
        let summary = one_line(&summary, MAX_SUMMARY_CHARS);
        repair = Some(ChangeRequest::new(source, summary, text));
    }
    Ok(job.finish(JobReport::MergeChecked { tip, repair }).await?)
}

/// The poll found no conflict, but the default branch may have moved again since.
fn problem(trial: &MergeTrial, default_branch: &str) -> Option<(ChangeRequestSource, String)> {
    if !trial.conflicts.is_empty() {
        let summary =
            format!("It conflicts with {default_branch} in {}.", trial.conflicts.join(", "));
        return Some((ChangeRequestSource::Conflict, summary));
    }
    let (failure, tip) = (trial.failed.first()?.trim_end_matches('.'), trial.tip.short());
    let summary = format!("Merged with {default_branch} at {tip}, {failure}.");
    Some((ChangeRequestSource::FailingMerge, summary))
}
