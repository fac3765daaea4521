//! Brings in the default branch when its workflows have changed during a task. Without the
//! permission for workflows, GitHub refuses a push whose workflows differ from that branch's, even
//! if the pusher never touched them.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{ChangeAuthor, CommitId, JobReport, Task, WaitCause};
use hedgerow_git::PushError;
use hedgerow_runtime::{ClaimedJob, JobExit};

use crate::description::ChangeDescription;
use crate::push::CheckedChange;
use crate::starting_point::StartingPoint;
use crate::working_change::WorkingChange;

const WORKFLOWS: &str = ".github/workflows";

pub(crate) fn is_about_workflows(error: &PushError) -> bool {
    matches!(error, PushError::Refused { message }
        if message.contains("refusing to allow") && message.contains("workflow"))
}

/// Returns if newer workflows explain the refusal. Otherwise the commit waits for the permission.
pub(crate) async fn require_newer(
    context: &mut RepoContext,
    task: &Task,
    refusal: PushError,
) -> Result<()> {
    context.refresh().await?;
    if are_missing(context, task, &context.refs.tip).await? {
        return Ok(());
    }
    let hint = "Give the credentials the permission `Workflows: write`, or the scope `workflow`.";
    Err(JobExit::wait(WaitCause::Access, refusal).with_hint(hint).into())
}

/// Whether `tip` has changed the workflows since the base of the task's unpushed commit.
pub(crate) async fn are_missing(
    context: &RepoContext,
    task: &Task,
    tip: &CommitId,
) -> Result<bool> {
    let Some(change) = &task.progress.committed else { return Ok(false) };
    let (mirror, base) = (&context.mirror, &change.head.base);
    if !mirror.history_contains(tip, base).await? {
        return Ok(false);
    }
    let changed =
        mirror.changed_paths(&mirror.tree_of(base).await?, &mirror.tree_of(tip).await?).await?;
    Ok(changed.iter().any(|path| path.starts_with(WORKFLOWS)))
}

/// Makes the unpushed commit again with the default branch merged in, and checks it. `None` if
/// that is not needed, or if it conflicts or fails.
pub(crate) async fn merge_in(
    job: &ClaimedJob,
    context: &RepoContext,
) -> Result<Option<CheckedChange>> {
    let (task, tip) = (job.task()?, &context.refs.tip);
    let Some(change) = &task.progress.committed else { return Ok(None) };
    // The linter has just had its turn on the new base. Its old fix has no evidence there.
    if change.author == ChangeAuthor::Linter || !are_missing(context, &task, tip).await? {
        return Ok(None);
    }
    // The store does not keep a secret that the change added, so such a patch is incomplete.
    let content = context.apply_patch(&change.head.base, &change.head.patch).await?;
    let merge = context.mirror.merge(&content.commit, tip).await?;
    if !content.is_exact || !merge.conflicted.is_empty() {
        return Ok(None);
    }
    let start = StartingPoint::of(context, &task, tip).await?;
    let authored = context.mirror.changed_paths(&start.tree, &merge.tree).await?;
    let mut working = WorkingChange::open(job, context, start, Some(merge.tree)).await?;
    working.authored.extend(authored);
    job.report(JobReport::Resumed).await?;
    Ok(working.check(change.author, &ChangeDescription::of(change)).await?.ok())
}
