//! Decides which of a task's notes get a comment, and which share one.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{ChangeRequestSource, CommentSource, CommitId, Task};
use hedgerow_forge::{DesiredComment, DesiredReply, InlineComment};
use hedgerow_formats::cited_lines;
use hedgerow_views::evidence::read_evidence;

use crate::comments::{self, ReviewPlace};
use crate::headings::quotation;

const MAX_LINE_NOTES: usize = 20;

/// The key of the comment for `task.notes[index]`. The filing time in it keeps a new store from
/// mistaking old comments for its own.
pub fn comment_key(task: &Task, index: usize) -> String {
    format!("{}-{}", task.filed_at.as_millisecond(), index + 1)
}

/// One comment for each note after the first `posted`. Its body is empty if the note needs none.
pub(crate) async fn comments(
    context: &RepoContext,
    task: &Task,
    posted: usize,
) -> Result<Vec<DesiredComment>> {
    let mut all = Vec::new();
    for (index, note) in task.notes.iter().enumerate().skip(posted) {
        // Only notes that are posted together can share a comment.
        let (before, after) = (task.notes[posted..index].last(), task.notes.get(index + 1));
        let is_review = |note: Option<&_>| matches!(note, Some(CommentSource::Review { .. }));
        let mut on_lines = None;
        let body = match note {
            CommentSource::Acknowledged { by, mutes_rule } => {
                comments::acknowledged(by, *mutes_rule)
            }
            // Whoever closed the pull request wants to hear nothing else.
            _ if task.is_closed() => String::new(),
            CommentSource::Review { review, round, step, retries } => {
                let text = context.store.text(&review.text).await?;
                let text = context.store.redactor().redact(&text).into_owned();
                // The review's line numbers do not apply to a later commit.
                if !review.passed && task.commit() == Some(&review.commit) {
                    on_lines = line_notes(context, task, &text).await?;
                }
                let evidence = read_evidence(&context.store, review.evidence.as_ref()).await?;
                let reply = match before {
                    Some(CommentSource::Replies { commit, text: Some(text), .. }) => {
                        Some(comments::answer(commit.as_ref(), text))
                    }
                    _ => None,
                };
                let escalation = match after {
                    Some(CommentSource::Escalation { reason }) => {
                        Some(comments::what_next(task, reason, &task.notes[..index]))
                    }
                    _ => None,
                };
                let (round, step, retries) = (*round, *step, *retries);
                let cause = comments::cause(&task.notes[..index]);
                let place = ReviewPlace { round, step, retries, cause, reply, escalation };
                comments::review(task, review, evidence.as_ref(), &text, place)
            }
            CommentSource::Escalation { .. } if is_review(before) => String::new(),
            CommentSource::Escalation { reason } => {
                comments::escalation(task, reason, &task.notes[..index])
            }
            CommentSource::Replies { commit, text: Some(text), .. } if !is_review(after) => {
                comments::answer(commit.as_ref(), text)
            }
            // The branch was force-pushed, which anyone who has a copy must know.
            CommentSource::Rework { rework } if rework.source == ChangeRequestSource::Rewrite => {
                comments::partly_replayed(&rework.summary)
            }
            CommentSource::Replies { .. } | CommentSource::Rework { .. } => String::new(),
            CommentSource::Question { question } => comments::question(task, &question.text),
            CommentSource::Help { .. } => comments::HELP.to_owned(),
            CommentSource::Refusal { by, reason } => comments::refusal(by, reason),
            CommentSource::Ending { reason } => comments::ending(reason),
            CommentSource::Replayed { from, to } => comments::replayed(from, to),
        };
        let body = context.store.redactor().redact(&body).into_owned();
        all.push(DesiredComment { key: comment_key(task, index), body, on_lines });
    }
    Ok(all)
}

/// The replies in review threads, for the notes after the first `posted`.
pub(crate) fn replies(context: &RepoContext, task: &Task, posted: usize) -> Vec<DesiredReply> {
    let mut all = Vec::new();
    for (index, note) in task.notes.iter().enumerate().skip(posted) {
        let CommentSource::Replies { commit, replies, .. } = note else { continue };
        all.extend(replies.iter().map(|reply| {
            let text = context.store.redactor().redact(&reply.text);
            let body = comments::in_thread(commit.as_ref(), &text);
            DesiredReply { key: comment_key(task, index), thread: reply.thread.clone(), body }
        }));
    }
    all
}

/// A forge refuses all of a review's notes if one of them is outside the diff.
async fn line_notes(
    context: &RepoContext,
    task: &Task,
    review: &str,
) -> Result<Option<(CommitId, Vec<InlineComment>)>> {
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
