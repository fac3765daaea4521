//! A page of tasks, as `status` and the dashboard ask for one.

use std::collections::HashSet;
use std::num::NonZeroU64;

use anyhow::Result;
use hedgerow_domain::Status;
use hedgerow_store::Store;
use hedgerow_store::queries::{BY_URGENCY, TaskRowFilter};
use jiff::Timestamp;
use serde::Serialize;

use crate::next_steps::Pauses;
use crate::view::TaskView;

pub const PAGE_SIZE: u64 = 50;

/// A task in a list, with the time of its last change.
#[derive(Serialize)]
pub struct TaskListItem {
    #[serde(flatten)]
    pub task: TaskView,
    pub changed: Timestamp,
}

/// One page of tasks. Those that need a person come first.
#[derive(Serialize)]
pub struct TaskPage {
    pub tasks: Vec<TaskListItem>,
    pub has_more: bool,
}

/// Pages are counted from 1.
pub async fn page(
    store: &Store,
    filter: TaskRowFilter<'_>,
    page: NonZeroU64,
    limit: u64,
) -> Result<TaskPage> {
    let found = store.task_rows(filter, (page.get() - 1).saturating_mul(limit), limit).await?;
    let pauses = Pauses::read(store).await?;
    let rows = found.rows.into_iter().map(|card| TaskListItem {
        task: TaskView::listed(card.task, &pauses),
        changed: card.changed,
    });
    // Each state is a separate query, so a task that changes state meanwhile can appear twice.
    let mut seen = HashSet::new();
    let mut tasks: Vec<_> = rows.rev().filter(|row| seen.insert(row.task.id.clone())).collect();
    tasks.reverse();
    Ok(TaskPage { tasks, has_more: found.has_more })
}

pub fn parse_state(text: &str) -> Result<Status, String> {
    BY_URGENCY.into_iter().find(|state| state.to_string() == text).ok_or_else(|| {
        format!("the states are {}", BY_URGENCY.map(|state| state.to_string()).join(", "))
    })
}
