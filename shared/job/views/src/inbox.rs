//! The tasks that need a person, for the dashboard's first page and for notices.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use hedgerow_domain::{PersonNeed, RepoId, Status, Task};
use hedgerow_store::Store;
use hedgerow_store::queries::TaskRowFilter;
use jiff::Timestamp;
use serde::Serialize;

use crate::next_steps::{self, Pauses};
use crate::view::TaskView;

/// The states in which a task can need a person.
pub const INBOX_STATES: [Status; 3] = [Status::Escalated, Status::Invalid, Status::Ready];

/// A task that needs a person, with the time of its last change.
pub struct InboxEntry {
    pub task: Task,
    pub need: PersonNeed,
    pub changed: Timestamp,
}

/// The JSON form of an [`InboxEntry`]: the task, why it needs a person, and what they can do.
#[derive(Serialize)]
pub struct InboxView {
    #[serde(flatten)]
    pub task: TaskView,
    pub why: String,
    pub next: Vec<String>,
}

impl InboxView {
    pub async fn of(store: &Store, task: &Task) -> Result<Self> {
        let (why, next) = next_steps::explain(store, task).await?;
        Ok(Self { task: TaskView::brief(task), why, next })
    }

    /// Reads each repository once, because one with a long queue is large.
    pub async fn of_all(store: &Store, entries: &[InboxEntry]) -> Result<Vec<Self>> {
        let (pauses, mut repos) = (Pauses::read(store).await?, HashMap::new());
        let mut views = Vec::new();
        for InboxEntry { task, .. } in entries {
            let repo = match repos.entry(&task.identity.repo) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(store.repo(&task.identity.repo).await?),
            };
            let (why, next) = next_steps::explain_in(store, task, (&*repo, &pauses)).await?;
            views.push(Self { task: TaskView::brief(task), why, next });
        }
        Ok(views)
    }
}

/// By priority, then by need, with questions first, and then oldest first.
pub async fn entries(store: &Store, repo: Option<&RepoId>) -> Result<Vec<InboxEntry>> {
    let filter = TaskRowFilter { states: &INBOX_STATES, repo, text: None };
    let rows = store.task_rows(filter, 0, u64::MAX).await?.rows.into_iter();
    let mut entries = Vec::from_iter(rows.filter_map(|row| {
        let task = row.task.ok()?;
        Some(InboxEntry { need: task.need()?, task, changed: row.changed })
    }));
    entries.sort_by_key(|entry| (entry.task.priority(), rank(entry.need), entry.task.filed_at));
    Ok(entries)
}

fn rank(need: PersonNeed) -> u8 {
    match need {
        PersonNeed::Question => 0,
        PersonNeed::Escalation => 1,
        PersonNeed::Invalid => 2,
        PersonNeed::Ready => 3,
    }
}
