//! Records a checked commit and pushes it, in a way that survives a crash at any point.

use hedgerow_domain::{Change, ChangeAuthor, CommentSource, JobReport, Phase, Task};
use hedgerow_formats::{escape_for_commit, escape_line, one_line, quoted, shorten, strip_control};
use hedgerow_git::{Commit, PushError};
use hedgerow_runtime::ClaimedJob;
use hedgerow_site::{RepoContext, Result, commit_of, sha_of, task_trailer};
use hedgerow_toolchain::CheckReport;

use crate::prompt::short_summary;

const MAX_SUMMARY_CHARS: usize = 2000;
const MAX_SUBJECT_CHARS: usize = 72;

/// A commit on which the checks have passed.
pub(crate) struct CheckedChange {
    pub commit: Commit,
    pub author: ChangeAuthor,
    pub summary: String,
    pub checks: CheckReport,
    pub remarks: Vec<String>,
}

pub(crate) async fn commit_and_push(
    job: &ClaimedJob,
    site: &mut RepoContext,
    proven: CheckedChange,
) -> Result<()> {
    let CheckedChange { commit, author, summary, checks, remarks } = proven;
    let tree = site.mirror.tree_of(&commit).await?;

    // A branch that changes nothing would look as if it had been merged.
    let base = site.mirror.tree_of(&site.base_of(&commit).await?).await?;
    if site
        .mirror
        .changed_paths(&base, &tree)
        .await?
        .iter()
        .all(|path| site.settings.is_protected(path))
    {
        job.report(JobReport::Unchanged { summary: short_summary(&summary) }).await?;
    }
    let change = Change {
        head: site.head_of(&commit).await?,
        author,
        summary,
        checks: checks.succeeded(),
        check_output: site.store.put_json(&checks).await?,
        remarks,
    };
    let head = change.head.clone();
    job.report(JobReport::Committed(change)).await?;
    // The work took a while, and the default branch may have been rewritten meanwhile.
    site.refresh().await?;
    if site.has_dropped_base_of(&head).await? {
        return Ok(());
    }
    push(job, site, &commit).await
}

/// Pushes the commit that an earlier attempt recorded. Returns only if there is none that may be
/// pushed.
pub(crate) async fn finish_interrupted(job: &ClaimedJob, site: &mut RepoContext) -> Result<()> {
    let task = job.task()?;
    let Some(change) = &task.progress.committed else { return Ok(()) };
    let commit = commit_of(&change.head.commit)?;
    if site.has_dropped_base_of(&change.head).await? {
        let pushed = site.refs.branches.get(&task.branch());
        return match pushed {
            // The push had landed, so the whole branch is replayed.
            Some(now) if site.mirror.history_contains(now, &commit).await? => {
                Ok(job.report(JobReport::Pushed).await?)
            }
            _ => Ok(()),
        };
    }
    if site.mirror.has_commit(&commit).await? {
        // Release 0.1 recorded commits that the gates now refuse. That work is done again.
        if site.refusal_of_commit(&task.branch(), &commit, Some(&task)).await?.is_some() {
            return Ok(());
        }
        return push(job, site, &commit).await;
    }
    // It never left its worker's disk, but its content is in the log.
    let (head, base) = (task.commit().map(commit_of).transpose()?, commit_of(&change.head.base)?);
    site.stop_if_branch_changed(job).await?;
    let parents = match head {
        Some(head) if site.mirror.is_ancestor(&base, &head).await? => vec![head],
        head => head.into_iter().chain([base.clone()]).collect(),
    };
    let content = site.apply_patch(&base, &change.head.patch).await?;
    let tree = site.mirror.tree_of(&content.commit).await?;
    let message = message(site, &task, change.author, &change.summary);
    let commit = site.mirror.commit(&tree, &parents, &message, &site.identity()).await?;
    // The log keeps no secret that the change itself added.
    if !content.is_exact
        || site.refusal_of_commit(&task.branch(), &commit, Some(&task)).await?.is_some()
    {
        return Ok(());
    }
    job.report(JobReport::Committed(Change {
        head: site.head_of(&commit).await?,
        ..change.clone()
    }))
    .await?;
    push(job, site, &commit).await
}

async fn push(job: &ClaimedJob, site: &mut RepoContext, commit: &Commit) -> Result<()> {
    job.set_activity("pushing");
    let task = job.task()?;
    let branch = task.branch();
    let expected = match site.refs.branches.get(&branch) {
        Some(now) if site.mirror.is_ancestor(commit, now).await? => {
            return Ok(job.report(JobReport::Pushed).await?);
        }
        Some(now) if Some(&sha_of(now)) == task.commit() => Some(now.clone()),
        now => {
            // Also if the branch was only set back: this push would bring back what was removed.
            site.stop_if_branch_changed(job).await?;
            match now {
                Some(now) if site.mirror.is_ancestor(now, commit).await? => Some(now.clone()),
                _ => None,
            }
        }
    };
    site.wait_for_lost_file(job).await?;
    match site.push_for(Some(&job.task()?), &branch, commit, expected.as_ref()).await? {
        Ok(()) => Ok(job.report(JobReport::Pushed).await?),
        Err(PushError::Moved) => {
            site.refresh().await?;
            site.stop_if_branch_changed(job).await?;
            Err(PushError::Moved.into())
        }
        Err(error) => Err(error.into()),
    }
}

/// An author's words, as a commit and the log may hold them.
pub(crate) fn summary(site: &RepoContext, words: &str) -> String {
    shorten(site.store.redactor().redact(strip_control(words).trim()).as_ref(), MAX_SUMMARY_CHARS)
}

pub(crate) fn message(
    site: &RepoContext,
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
        site.settings.pull_request.commit_message.render(&escape_line(&title), task.name());
    let body = match author {
        ChangeAuthor::Model if summary.is_empty() => String::new(),
        ChangeAuthor::Model => {
            format!("The model's summary:\n\n{}", escape_for_commit(&quoted(summary)))
        }
        ChangeAuthor::Linter | ChangeAuthor::Git => escape_for_commit(summary),
    };
    let parts = [subject, body, task_trailer(task.reference())];
    let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()));
    site.store.redactor().redact(&parts.join("\n\n")).into_owned() + "\n"
}
