//! What the gates hold against a task's latest change.

use anyhow::Result;
use hedgerow_domain::{Phase, Status, Task, TaskEvent};
use hedgerow_formats::{shorten, strip_control};
use hedgerow_store::Store;

use crate::moment::TaskAtVersion;

const MAX_OBJECTION_CHARS: usize = 8000;
/// How the summary of a failed check begins when the gates refused the change before its push.
const BEFORE_PUSH: &str = "`gates` failed";

/// In full, as a task's reason has room only for a line.
pub(super) async fn standing(store: &Store, task: &Task) -> Result<Option<String>> {
    if task.status() != Status::Escalated && !matches!(task.phase, Phase::Working | Phase::Revising)
    {
        return Ok(None);
    }
    let (moment, mut objection) = (TaskAtVersion::of(store, &task.id, None).await?, None);
    for (_, event) in &moment.events {
        objection = match event {
            TaskEvent::ChecksFailed { summary, output } if summary.starts_with(BEFORE_PUSH) => {
                Some((output, 1))
            }
            TaskEvent::Reviewed { review } if !review.passed && review.model.is_none() => {
                Some((&review.text, 0))
            }
            TaskEvent::Reviewed { .. }
            | TaskEvent::Committed { .. }
            | TaskEvent::HeadMoved { .. } => None,
            _ => objection,
        };
    }
    let Some((blob, heading_lines)) = objection else { return Ok(None) };
    let text = strip_control(&store.text(blob).await?);
    let text: String = text.split_inclusive('\n').skip(heading_lines).collect();
    Ok(Some(shorten(text.trim(), MAX_OBJECTION_CHARS)))
}
