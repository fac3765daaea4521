//! The comments on a task's issue, which stands in for the pull request until there is one.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{CommentSource, JobReport, Task};
use hedgerow_forge::{DesiredComment, ForgeItem};
use hedgerow_formats::{code_span, escape_line};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_views::next_steps::rejection;

use crate::headings::quotation;

const HOW_TO_ANSWER: &str = "The work continues when someone with write access replies here. \
    Other people's comments are not read, so repeat what matters from them.";
const HELP: &str = "These commands work here, for people with write access:\n\n\
    - `/hedgerow revise TEXT` says what to do differently.\n\
    - `/hedgerow retry` tries again after the work has stopped. Lines that follow it are a note, \
    which can have an `Allow:` line.\n\
    - `/hedgerow cancel` ends the work.\n\
    - `/hedgerow fix` starts it again after it has ended.";

/// The issue or the pull request that the task came from.
pub fn origin_item(task: &Task) -> Option<ForgeItem> {
    let issue = task.issue().map(|issue| ForgeItem::Issue(issue.number));
    issue.or(task.repair().map(|repair| ForgeItem::Pull(repair.number)))
}

/// Posts the task's new notes on `item`, and finishes the job. It is safe to repeat.
pub(crate) async fn publish(
    job: &ClaimedJob,
    context: &RepoContext,
    item: ForgeItem,
) -> Result<()> {
    job.set_activity("commenting on the issue");
    let (task, forge) = (job.task()?, &context.forge);
    let objections = rejection::latest(&context.store, &task).await.map_err(JobExit::crash)?;
    let comments = task.unposted_issue_notes().filter_map(|(index, note)| {
        let body = text(&task, note, objections.as_deref())?;
        let body = context.store.redactor().redact(&body).into_owned();
        Some(DesiredComment { key: key(&task, index), body, on_lines: None })
    });
    let comments = Vec::from_iter(comments);
    // Whoever closed the issue does not need to be told.
    if forge.issue_discussion(item).await?.is_some_and(|issue| issue.is_open) {
        forge.comment_on_issue(item, &comments).await?;
    }
    Ok(job.finish(JobReport::Published(None)).await?)
}

/// The key of the comment that has the task's open question, if that was asked on its issue.
pub fn issue_question_key(task: &Task) -> Option<String> {
    let is_question = |note: &CommentSource| matches!(note, CommentSource::Question { .. });
    let index = task.issue_notes.iter().rposition(is_question)?;
    (task.question.is_some() && task.head.is_none()).then(|| key(task, index))
}

/// The name and the filing time keep it apart from the keys of the issue's other tasks.
fn key(task: &Task, index: usize) -> String {
    format!("{}-{}-{}", task.name(), task.filed_at.as_millisecond(), index + 1)
}

/// `objections` is the gates' report on the latest change, if they refused to push it.
fn text(task: &Task, note: &CommentSource, objections: Option<&str>) -> Option<String> {
    Some(match note {
        CommentSource::Question { question } => {
            let heading =
                if question.nothing_to_change { "Nothing was changed" } else { "A question" };
            format!("### {heading}\n\n{}\n\n{HOW_TO_ANSWER}", quotation(&question.text))
        }
        CommentSource::Escalation { reason } => format!(
            "### This needs a person\n\n{}\n\nWork has stopped. Comment `/hedgerow retry` to try \
             again, or `/hedgerow cancel`. Text below `/hedgerow retry` is added to the task. \
             {} shows what was tried.",
            quotation(&format!("{reason}\n\n{}", objections.unwrap_or_default())),
            code_span(&format!("hedgerow log {}", task.name()))
        ),
        CommentSource::Ending { reason } => {
            format!("{} To start again, comment `/hedgerow fix`.", escape_line(reason))
        }
        CommentSource::Refusal { by, reason } => {
            format!("The command from {} was refused. {}", escape_line(by), escape_line(reason))
        }
        CommentSource::Help { .. } => HELP.to_owned(),
        _ => return None,
    })
}
