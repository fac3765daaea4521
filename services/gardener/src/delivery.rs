//! Records a checked commit and pushes it, in a way that survives a crash at any point.

use hedgerow_context::{RepoContext, Result, task_trailer};
use hedgerow_domain::{Change, ChangeAuthor, CommentSource, CommitId, JobReport, Phase, Task};
use hedgerow_formats::{escape_for_commit, escape_line, one_line, quoted, shorten, strip_control};
use hedgerow_git::PushError;
use hedgerow_project::CheckReport;
use hedgerow_runtime::ClaimedJob;

use crate::prompt::short_summary;

const MAX_SUMMARY_CHARS: usize = 2000;
const MAX_SUBJECT_CHARS: usize = 72;

/// A commit on which the checks have passed.
pub(crate) struct CheckedChange {
    pub commit: CommitId,
    pub author: ChangeAuthor,
    pub summary: String,
    pub checks: CheckReport,
    pub remarks: Vec<String>,
}

pub(crate) async fn commit_and_push(
    job: &ClaimedJob,
    context: &mut RepoContext,
    proven: CheckedChange,
) -> Result<()> {
    let CheckedChange { commit, author, summary, checks, remarks } = proven;
    let tree = context.mirror.tree_of(&commit).await?;

    // A branch that changes nothing would look as if it had been merged.
    let base = context.mirror.tree_of(&context.base_of(&commit).await?).await?;
    if context
        .mirror
        .changed_paths(&base, &tree)
        .await?
        .iter()
        .all(|path| context.settings.is_protected(path))
    {
        job.report(JobReport::Unchanged { summary: short_summary(&summary) }).await?;
    }
    let change = Change {
        head: context.head_of(&commit).await?,
        author,
        summary,
        checks: checks.succeeded(),
        check_output: context.store.put_json(&checks).await?,
        remarks,
    };
    let head = change.head.clone();
    job.report(JobReport::Committed(change)).await?;
    // The work took a while, and the default branch may have been rewritten meanwhile.
    context.refresh().await?;
    if context.has_dropped_base_of(&head).await? {
        return Ok(());
    }
    push(job, context, &commit).await
}

/// Pushes the commit that an earlier attempt recorded. Returns only if there is none that may be
/// pushed.
pub(crate) async fn finish_interrupted(job: &ClaimedJob, context: &mut RepoContext) -> Result<()> {
    let task = job.task()?;
    let Some(change) = &task.progress.committed else { return Ok(()) };
    let commit = change.head.commit.clone();
    if context.has_dropped_base_of(&change.head).await? {
        let pushed = context.refs.branches.get(&task.branch());
        return match pushed {
            // The push had landed, so the whole branch is replayed.
            Some(now) if context.mirror.history_contains(now, &commit).await? => {
                Ok(job.report(JobReport::Pushed).await?)
            }
            _ => Ok(()),
        };
    }
    if context.mirror.has_commit(&commit).await? {
        // Release 0.1 recorded commits that the gates now refuse. That work is done again.
        if context.refusal_of_commit(&task.branch(), &commit, Some(&task)).await?.is_some() {
            return Ok(());
        }
        return push(job, context, &commit).await;
    }
    // It never left its worker's disk, but its content is in the log.
    let (head, base) = (task.commit().cloned(), change.head.base.clone());
    context.stop_if_branch_changed(job).await?;
    let parents = match head {
        Some(head) if context.mirror.is_ancestor(&base, &head).await? => vec![head],
        head => head.into_iter().chain([base.clone()]).collect(),
    };
    let content = context.apply_patch(&base, &change.head.patch).await?;
    let tree = context.mirror.tree_of(&content.commit).await?;
    let message = message(context, &task, change.author, &change.summary);
    let commit = context.mirror.commit(&tree, &parents, &message, &context.identity()).await?;
    // The log keeps no secret that the change itself added.
    if !content.is_exact
        || context.refusal_of_commit(&task.branch(), &commit, Some(&task)).await?.is_some()
    {
        return Ok(());
    }
    job.report(JobReport::Committed(Change {
        head: context.head_of(&commit).await?,
        ..change.clone()
    }))
    .await?;
    push(job, context, &commit).await
}

async fn push(job: &ClaimedJob, context: &mut RepoContext, commit: &CommitId) -> Result<()> {
    job.set_activity("pushing");
    let task = job.task()?;
    let branch = task.branch();
    let expected = match context.refs.branches.get(&branch) {
        Some(now) if context.mirror.is_ancestor(commit, now).await? => {
            return Ok(job.report(JobReport::Pushed).await?);
        }
        Some(now) if Some(now) == task.commit() => Some(now.clone()),
        now => {
            // Also if the branch was only set back: this push would bring back what was removed.
            context.stop_if_branch_changed(job).await?;
            match now {
                Some(now) if context.mirror.is_ancestor(now, commit).await? => Some(now.clone()),
                _ => None,
            }
        }
    };
    context.wait_for_lost_file(job).await?;
    match context.push_for(Some(&job.task()?), &branch, commit, expected.as_ref()).await? {
        Ok(()) => Ok(job.report(JobReport::Pushed).await?),
        Err(PushError::Moved) => {
            context.refresh().await?;
            context.stop_if_branch_changed(job).await?;
            Err(PushError::Moved.into())
        }
        Err(error) => Err(error.into()),
    }
}

/// An author's words, as a commit and the log may hold them.
pub(crate) fn summary(context: &RepoContext, words: &str) -> String {
    shorten(
        context.store.redactor().redact(strip_control(words).trim()).as_ref(),
        MAX_SUMMARY_CHARS,
    )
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
