//! Records a checked commit and pushes it, in a way that survives a crash at any point.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{Change, ChangeAuthor, CommitId, EvidenceRecord, JobReport};
use hedgerow_git::PushError;
use hedgerow_project::CheckReport;
use hedgerow_runtime::ClaimedJob;

use crate::commit_message;
use crate::description::ChangeDescription;
use crate::new_workflows;
use crate::starting_point::parents_on;

/// A commit on which the checks have passed.
pub(crate) struct CheckedChange {
    pub commit: CommitId,
    pub author: ChangeAuthor,
    pub description: ChangeDescription,
    pub checks: CheckReport,
    pub remarks: Vec<String>,
    /// Set if it was gathered for this tree, so that the reviewer need not gather it again.
    pub evidence: Option<EvidenceRecord>,
}

/// Returns the job's result, or `None` if the change has to be made on a newer base.
pub(crate) async fn commit_and_push(
    job: &ClaimedJob,
    context: &mut RepoContext,
    checked: CheckedChange,
) -> Result<Option<JobReport>> {
    let CheckedChange { commit, author, description, checks, remarks, evidence } = checked;
    let ChangeDescription { summary, title, commit_message, replies } = description;
    let tree = context.mirror.tree_of(&commit).await?;

    // A branch that changes nothing would look as if it had been merged.
    let base = context.mirror.tree_of(&context.base_of(&commit).await?).await?;
    let changed = context.mirror.changed_paths(&base, &tree).await?;
    if changed.iter().all(|path| context.settings.is_protected(path)) {
        // What the author wrote is about edits that stay unpushed, so it is no answer.
        if job.task()?.head.is_some() {
            let question = format!(
                "The revision would undo the whole change, so nothing was pushed. Close the pull \
                 request if the change is not wanted, or say what should stay.\n\n{summary}"
            );
            return Ok(Some(JobReport::Asked { question, checkpoint: None }));
        }
        return Ok(Some(JobReport::Unchanged { summary, replies: Vec::new(), checkpoint: None }));
    }
    let change = Change {
        head: context.head_of(&commit).await?,
        author,
        summary,
        title,
        commit_message,
        replies,
        checks: checks.succeeded(),
        check_output: context.store.put_json(&checks).await?,
        remarks,
        evidence,
    };
    let head = change.head.clone();
    job.report(JobReport::Committed(change)).await?;
    // The work took a while, and the default branch may have been rewritten meanwhile.
    context.refresh().await?;
    if context.has_dropped_base_of(&head).await? {
        return Ok(None);
    }
    push(job, context, &commit).await
}

/// Pushes the commit that an earlier attempt recorded. Returns the job's result, or `None` if there
/// is no commit that can be pushed.
pub(crate) async fn push_interrupted(
    job: &ClaimedJob,
    context: &mut RepoContext,
) -> Result<Option<JobReport>> {
    let task = job.task()?;
    let Some(change) = &task.progress.committed else { return Ok(None) };
    let commit = change.head.commit.clone();
    if context.has_dropped_base_of(&change.head).await? {
        let pushed = context.refs.branches.get(&task.branch());
        return match pushed {
            // The push had succeeded, so the replay job moves the whole branch.
            Some(now) if context.mirror.history_contains(now, &commit).await? => {
                Ok(Some(JobReport::Pushed))
            }
            _ => Ok(None),
        };
    }
    if context.mirror.has_commit(&commit).await? {
        // Release 0.1 could record commits that the pre-push gates refuse. That work is done again.
        if context.refusal_of_commit(&task.branch(), &commit, Some(&task)).await?.is_some() {
            return Ok(None);
        }
        return push(job, context, &commit).await;
    }
    // The commit exists only on another worker's disk, so rebuild it from the stored patch.
    context.stop_if_branch_changed(job).await?;
    let parents = parents_on(context, &task, &change.head.base).await?;
    let content = context.apply_patch(&change.head.base, &change.head.patch).await?;
    let tree = context.mirror.tree_of(&content.commit).await?;
    let description = ChangeDescription::of(change);
    let message = commit_message::of(context, &task, change.author, &description).await?;
    let identity = context.identity().await?;
    let commit = context.mirror.commit(&tree, &parents, &message, &identity).await?;
    // The store does not keep a secret that the change added, so such a patch is incomplete.
    if !content.is_exact
        || context.refusal_of_commit(&task.branch(), &commit, Some(&task)).await?.is_some()
    {
        return Ok(None);
    }
    let head = context.head_of(&commit).await?;
    job.report(JobReport::Committed(Change { head, evidence: None, ..change.clone() })).await?;
    push(job, context, &commit).await
}

async fn push(
    job: &ClaimedJob,
    context: &mut RepoContext,
    commit: &CommitId,
) -> Result<Option<JobReport>> {
    job.set_activity("pushing");
    let task = job.task()?;
    let branch = task.branch();
    let expected = match context.refs.branches.get(&branch) {
        Some(now) if context.mirror.is_ancestor(commit, now).await? => {
            return Ok(Some(JobReport::Pushed));
        }
        Some(now) if Some(now) == task.commit() => Some(now.clone()),
        now => {
            // Stop even if the branch was only reset: this push would bring back what was removed.
            context.stop_if_branch_changed(job).await?;
            match now {
                Some(now) if context.mirror.is_ancestor(now, commit).await? => Some(now.clone()),
                _ => None,
            }
        }
    };
    context.wait_for_lost_file(job).await?;
    match context.push_for(Some(&job.task()?), &branch, commit, expected.as_ref()).await? {
        Ok(()) => Ok(Some(JobReport::Pushed)),
        Err(refusal) if new_workflows::is_about_workflows(&refusal) => {
            new_workflows::require_newer(context, &task, refusal).await.map(|()| None)
        }
        Err(PushError::Moved) => {
            context.refresh().await?;
            context.stop_if_branch_changed(job).await?;
            Err(PushError::Moved.into())
        }
        Err(error) => Err(error.into()),
    }
}
