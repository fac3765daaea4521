//! `replay`: a task as it was after any event.

use anyhow::Context;
use hedgerow_domain::{Stream, Task};
use hedgerow_store::EventRecord;
use hedgerow_views::view::TaskView;

use crate::context::CliContext;
use crate::error::{CommandError, Result};
use crate::output::{print_json, tasks};

pub async fn replay(app: &CliContext, text: &str, to: Option<i64>) -> Result<()> {
    let task = app.task(text).await?;
    let last = history_to(app, &task, to).await?.last().map_or(0, |record| record.version);
    let state = app.store().replay(&Stream::Task(task.id.clone()), last).await?;
    let task = state.into_task().context("the task's first event is missing from the log")?;
    let view = TaskView::full(app.store(), &task).await?;
    if app.json { print_json(&view) } else { tasks::page(&view, &[]) }
}

pub async fn history_to(
    app: &CliContext,
    task: &Task,
    to: Option<i64>,
) -> Result<Vec<EventRecord>> {
    let mut history = app.store().history(&Stream::Task(task.id.clone())).await?;
    let last = history.last().map_or(0, |record| record.version);
    if to.is_some_and(|to| to > last) {
        let name = task.name();
        return Err(CommandError::usage(format!(
            "--to is past the end: the last event of {name} is {last}"
        )));
    }
    history.retain(|record| record.version <= to.unwrap_or(last));
    Ok(history)
}
