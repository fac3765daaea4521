//! Why a task's latest change was rejected: the gates' report, or the review that escalated it.

use anyhow::Result;
use hedgerow_domain::{Phase, Status, Task, TaskEvent};
use hedgerow_formats::{shorten, strip_control};
use hedgerow_store::Store;

use crate::task_at_version::TaskAtVersion;

const MAX_REPORT_CHARS: usize = 8000;
/// The start of a `ChecksFailed` summary if the gates rejected the change before it was pushed.
const BEFORE_PUSH: &str = "`gates` failed";

/// Returns the whole report, because a task's reason contains only its first line.
pub async fn latest(store: &Store, task: &Task) -> Result<Option<String>> {
    if task.status() != Status::Escalated && !matches!(task.phase, Phase::Working | Phase::Revising)
    {
        return Ok(None);
    }
    let (current, mut failure) = (TaskAtVersion::of(store, &task.id, None).await?, None);
    let is_stopped = task.status() == Status::Escalated && task.question.is_none();
    for (_, event) in &current.events {
        failure = match event {
            TaskEvent::ChecksFailed { summary, output } if summary.starts_with(BEFORE_PUSH) => {
                Some((output, 1))
            }
            TaskEvent::Reviewed { review }
                if !review.passed && (review.model.is_none() || is_stopped) =>
            {
                Some((&review.text, 0))
            }
            TaskEvent::Reviewed { .. }
            | TaskEvent::Committed { .. }
            | TaskEvent::HeadMoved { .. } => None,
            _ => failure,
        };
    }
    let Some((blob, heading_lines)) = failure else { return Ok(None) };
    let text = strip_control(&store.text(blob).await?);
    let text: String = text.split_inclusive('\n').skip(heading_lines).collect();
    Ok(Some(shorten(text.trim(), MAX_REPORT_CHARS)))
}
