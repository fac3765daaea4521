//! The publish job, which the gardener and the reviewer share. It owns the text of a task's pull
//! request and comments, and makes the forge match the task's state. It must not know which forge
//! that is, or decide anything about the task.

mod body;
mod comments;
mod evidence;
mod headings;
mod stored;

pub use body::SIGN_OFF;
use hedgerow_context::{JobFuture, RepoContext, Result};
use hedgerow_domain::{CommentSource, JobReport, LABELS, PullRequest, Task};
use hedgerow_forge::{DesiredComment, DesiredPullRequest, InlineComment, LateWriteGuard};
use hedgerow_formats::{cited_lines, escape_line};
use hedgerow_runtime::ClaimedJob;
use hedgerow_views::evidence::{head_evidence, read_evidence};

use self::headings::quotation;
use self::stored::StoredPullRequest;

const MAX_LINE_NOTES: usize = 20;

/// Creates or updates the task's pull request, and finishes the job. It is safe to repeat.
pub fn publish<'a>(job: &'a ClaimedJob, context: &'a RepoContext) -> JobFuture<'a, ()> {
    Box::pin(async move {
        job.set_activity("updating the pull request");
        let (task, store, settings) = (job.task()?, job.store(), &context.settings.pull_request);
        let evidence = read_evidence(store, head_evidence(&task)).await?;
        let text = context.task_text(&task).await?;
        let body = body::describe(&task, &store.redactor().redact(&text), evidence.as_ref());
        let body = store.redactor().redact(&body).into_owned();
        let body_id = store.put_blob(&body).await?;

        let mut comment_ids =
            task.pull.as_ref().map(|pull| pull.comments.clone()).unwrap_or_default();
        let mut comments = Vec::new();
        for (index, note) in task.notes.iter().enumerate().skip(comment_ids.len()) {
            let comment = comment(context, &task, index, note).await?;
            comment_ids.push(store.put_blob(&comment.body).await?);
            comments.push(comment);
        }

        let mut labels = settings.labels.clone();
        labels.extend(task.label().map(str::to_owned));

        let title = escape_line(&store.redactor().redact(task.title()));
        let desired = DesiredPullRequest {
            branch: task.branch(),
            base: context.refs.default_branch.clone(),
            number: task.pull.as_ref().map(|pull| pull.number),
            serial: task.serial,
            title: settings.title.render(&title, task.name()),
            body,
            rewrite: !task.began_elsewhere
                && task.pull.as_ref().is_none_or(|pull| pull.body != body_id),
            draft: task.wants_draft(),
            labels: labels.clone(),
            unwanted_labels: unwanted_labels(&labels),
            comments,
            closed: task.wants_closing(),
            status: evidence::status(&task, store.redactor()),
        };
        // A commit that was pushed after the review must not be marked ready.
        let lost_its_branch =
            desired.number.is_none() && !context.refs.branches.contains_key(&desired.branch);
        if !desired.closed && (lost_its_branch || !desired.draft) {
            context.stop_if_branch_changed(job).await?;
        }
        let (store, repo, earlier) = (store.clone(), context.repo.clone(), desired.clone());
        let record = StoredPullRequest { store, task: task.id.clone(), repo, earlier };
        let guard = LateWriteGuard::new(context.forge.clone(), record);
        let pull = context.forge.publish(&desired).await?.map(|published| PullRequest {
            number: published.number,
            url: published.url,
            draft: desired.draft,
            labels,
            body: body_id,
            comments: comment_ids,
        });
        let reported = job.finish(JobReport::Published(pull)).await;
        if job.task()?.unpublished.is_none() {
            guard.disarm();
        }
        Ok(reported?)
    })
}

/// The key of the comment for `task.notes[index]`. The filing time in it keeps a new store from
/// mistaking old comments for its own.
pub fn comment_key(task: &Task, index: usize) -> String {
    format!("{}-{}", task.filed_at.as_millisecond(), index + 1)
}

fn unwanted_labels(desired: &[String]) -> Vec<String> {
    LABELS.into_iter().map(str::to_owned).filter(|label| !desired.contains(label)).collect()
}

async fn comment(
    context: &RepoContext,
    task: &Task,
    index: usize,
    note: &CommentSource,
) -> Result<DesiredComment> {
    let mut on_lines = None;
    let body = match note {
        CommentSource::Review { review, round, step, retries } => {
            let text = context.store.text(&review.text).await?;
            let text = context.store.redactor().redact(&text).into_owned();
            // The review's line numbers do not apply to a later commit.
            if !review.passed && task.commit() == Some(&review.commit) {
                on_lines = line_notes(context, task, &text).await?;
            }
            let evidence = read_evidence(&context.store, review.evidence.as_ref()).await?;
            let is_escalated =
                matches!(task.notes.get(index + 1), Some(CommentSource::Escalation { .. }));
            let (round, step, retries) = (*round, *step, *retries);
            let place = comments::ReviewPlace { round, step, retries, is_escalated };
            comments::review(task, review, evidence.as_ref(), &text, place)
        }
        CommentSource::Rework { rework } => comments::rework(rework),
        CommentSource::Escalation { reason } => {
            comments::escalation(task, reason, &task.notes[..index])
        }
        CommentSource::Refusal { by, reason } => comments::refusal(by, reason),
        CommentSource::Ending { reason } => comments::ending(reason),
        CommentSource::Replayed { from, to } => comments::replayed(from, to),
    };
    let key = comment_key(task, index);
    Ok(DesiredComment { key, body: context.store.redactor().redact(&body).into_owned(), on_lines })
}

/// A forge refuses all of a review's notes if one of them is outside the diff.
async fn line_notes(
    context: &RepoContext,
    task: &Task,
    review: &str,
) -> Result<Option<(hedgerow_domain::CommitId, Vec<InlineComment>)>> {
    let cited = cited_lines(review);
    let Some(head) = task.head.as_ref().filter(|_| !cited.is_empty()) else { return Ok(None) };
    let diff = context.mirror.diff(&head.base, &context.content_of(head).await?).await?;
    let notes: Vec<_> = cited
        .into_iter()
        .filter(|cite| {
            diff.files.iter().any(|file| file.path == *cite.path && file.has_line(cite.line))
        })
        .map(|cite| InlineComment { path: cite.path, line: cite.line, body: quotation(&cite.text) })
        .take(MAX_LINE_NOTES)
        .collect();
    Ok((!notes.is_empty()).then_some((head.commit.clone(), notes)))
}
