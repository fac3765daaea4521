//! Records a checked commit and pushes it, in a way that survives a crash at any point.

use hedgerow_context::{RepoContext, Result, task_trailer};
use hedgerow_domain::{
    Change, ChangeAuthor, CommentSource, CommitId, EvidenceRecord, JobReport, Phase, Task,
};
use hedgerow_formats::{escape_for_commit, escape_line, one_line, quoted, shorten, strip_control};
use hedgerow_git::PushError;
use hedgerow_project::CheckReport;
use hedgerow_runtime::ClaimedJob;

use crate::prompt::short_summary;
use crate::starting_point::parents_on;

const MAX_SUMMARY_CHARS: usize = 2000;
const MAX_SUBJECT_CHARS: usize = 72;

/// A commit on which the checks have passed.
pub(crate) struct CheckedChange {
    pub commit: CommitId,
    pub author: ChangeAuthor,
    pub summary: String,
    pub checks: CheckReport,
    pub remarks: Vec<String>,
    /// Set if it was gathered for this tree, so that the reviewer need not gather it again.
    pub evidence: Option<EvidenceRecord>,
}

/// Returns the job's result, or `None` if the default branch has dropped the change's base.
pub(crate) async fn commit_and_push(
    job: &ClaimedJob,
    context: &mut RepoContext,
    checked: CheckedChange,
) -> Result<Option<JobReport>> {
    let CheckedChange { commit, author, summary, checks, remarks, evidence } = checked;
    let tree = context.mirror.tree_of(&commit).await?;

    // A branch that changes nothing would look as if it had been merged.
    let base = context.mirror.tree_of(&context.base_of(&commit).await?).await?;
    let changed = context.mirror.changed_paths(&base, &tree).await?;
    if changed.iter().all(|path| context.settings.is_protected(path)) {
        return Ok(Some(JobReport::Unchanged { summary: short_summary(&summary) }));
    }
    let change = Change {
        head: context.head_of(&commit).await?,
        author,
        summary,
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
    push(job, context, &commit).await.map(Some)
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
        return push(job, context, &commit).await.map(Some);
    }
    // The commit exists only on another worker's disk, so rebuild it from the stored patch.
    context.stop_if_branch_changed(job).await?;
    let parents = parents_on(context, &task, &change.head.base).await?;
    let content = context.apply_patch(&change.head.base, &change.head.patch).await?;
    let tree = context.mirror.tree_of(&content.commit).await?;
    let message = message(context, &task, change.author, &change.summary);
    let commit = context.mirror.commit(&tree, &parents, &message, &context.identity()).await?;
    // The store does not keep a secret that the change added, so such a patch is incomplete.
    if !content.is_exact
        || context.refusal_of_commit(&task.branch(), &commit, Some(&task)).await?.is_some()
    {
        return Ok(None);
    }
    let head = context.head_of(&commit).await?;
    job.report(JobReport::Committed(Change { head, evidence: None, ..change.clone() })).await?;
    push(job, context, &commit).await.map(Some)
}

async fn push(job: &ClaimedJob, context: &mut RepoContext, commit: &CommitId) -> Result<JobReport> {
    job.set_activity("pushing");
    let task = job.task()?;
    let branch = task.branch();
    let expected = match context.refs.branches.get(&branch) {
        Some(now) if context.mirror.is_ancestor(commit, now).await? => {
            return Ok(JobReport::Pushed);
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
        Ok(()) => Ok(JobReport::Pushed),
        Err(PushError::Moved) => {
            context.refresh().await?;
            context.stop_if_branch_changed(job).await?;
            Err(PushError::Moved.into())
        }
        Err(error) => Err(error.into()),
    }
}

/// The author's summary, redacted and shortened for the commit message and the store.
pub(crate) fn summary(context: &RepoContext, words: &str) -> String {
    let words = strip_control(words);
    shorten(&context.store.redactor().redact(words.trim()), MAX_SUMMARY_CHARS)
}

pub(crate) fn message(
    context: &RepoContext,
    task: &Task,
    author: ChangeAuthor,
    summary: &str,
) -> String {
    let step = task.plan.get(task.step as usize - 1).filter(|_| task.steps() > 1);
    let title = match (task.feedback().filter(|_| task.phase == Phase::Revising), step) {
        (Some(CommentSource::Review { round, .. }), _) => {
            format!("Address review {round}: {}", task.title())
        }
        (Some(_), _) => format!("{} ({})", task.title(), task.revision()),
        (None, Some(step)) => one_line(step, MAX_SUBJECT_CHARS),
        (None, None) => task.title().to_owned(),
    };
    let subject =
        context.settings.pull_request.commit_message.render(&escape_line(&title), task.name());
    let body = match author {
        ChangeAuthor::Model if summary.is_empty() => String::new(),
        ChangeAuthor::Model => {
            format!("The model's summary:\n\n{}", escape_for_commit(&quoted(summary)))
        }
        ChangeAuthor::Linter | ChangeAuthor::Git => escape_for_commit(summary),
    };
    let parts = [subject, body, task_trailer(task.reference())];
    let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()));
    context.store.redactor().redact(&parts.join("\n\n")).into_owned() + "\n"
}
