//! A task as it was after one of its events.

use anyhow::Result;
use hedgerow_domain::{Event, Refusal, State, Stream, Task, TaskEvent, TaskId};
use hedgerow_store::{EventRecord, Store};

/// A task's state, and the events that led to it, up to a chosen event.
pub struct TaskAtVersion {
    pub task: Task,
    /// The events up to and including the chosen one. Never empty.
    pub events: Vec<(EventRecord, TaskEvent)>,
    /// The version of the task's newest event.
    pub latest: i64,
}

/// The chosen version is not in the task's history. It contains the latest version.
#[derive(Debug, thiserror::Error)]
#[error("the task's events are numbered from 1 to {0}")]
pub struct NoSuchEvent(i64);

impl TaskAtVersion {
    /// Folds the task's events up to `version`, or all of them.
    pub async fn of(store: &Store, id: &TaskId, version: Option<i64>) -> Result<Self> {
        let stream = Stream::Task(id.clone());
        let history = store.history(&stream).await?;
        let latest = history.last().ok_or(Refusal::NoSuchTask)?.version;
        let version = version.unwrap_or(latest);
        anyhow::ensure!((1..=latest).contains(&version), NoSuchEvent(latest));
        let (mut state, mut events) = (State::initial(&stream), Vec::new());
        for record in history.into_iter().take_while(|record| record.version <= version) {
            let event = record.event(&stream)?;
            state.evolve(&event, record.at);
            if let Event::Task(event) = event {
                events.push((record, *event));
            }
        }
        Ok(Self { task: state.into_task().ok_or(Refusal::NoSuchTask)?, events, latest })
    }

    pub fn version(&self) -> i64 {
        self.events.last().map_or(0, |(record, _)| record.version)
    }

    pub fn is_latest(&self) -> bool {
        self.version() == self.latest
    }
}
