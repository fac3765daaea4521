//! The live display of `run`: a spinner for each active job, and a line for each notable event.

use std::collections::HashMap;
use std::time::Duration;

use console::style;
use hedgerow_domain::{Event, Status, Stream, TaskEvent};
use hedgerow_formats::{one_line, strip_control};
use hedgerow_store::queries::{BY_URGENCY, TaskRowFilter};
use hedgerow_store::{DelayReason, JobScope, JobView, Store};
use hedgerow_views::event_text;
use indicatif::{ProgressBar, ProgressStyle};

use super::tasks;
use crate::error::Result;
use crate::logging::{DISPLAY, notify};

/// Hundreds of repositories' jobs can be due at once. Those that run come first.
const MAX_LINES: usize = 20;

/// The display's state. It does nothing if standard error is not a terminal.
pub struct LiveProgress {
    store: Store,
    lines: HashMap<Stream, ProgressBar>,
    /// The version of the last event printed for each task.
    printed: HashMap<Stream, i64>,
}

impl LiveProgress {
    pub async fn start(store: &Store, scope: &JobScope) -> Result<Self> {
        let mut printed = HashMap::new();
        if !DISPLAY.is_hidden() {
            let states =
                Vec::from_iter(BY_URGENCY.into_iter().filter(|state| !is_finished(*state)));
            let filter = TaskRowFilter { states: &states, repo: scope.only_repo(), text: None };
            let rows = store.task_rows(filter, 0, u64::MAX).await?.rows.into_iter();
            let tasks = rows.filter_map(|row| row.task.ok());
            for task in tasks.filter(|task| scope.includes(&task.identity.repo)) {
                let stream = Stream::Task(task.id);
                printed.insert(stream.clone(), store.history(&stream).await?.len() as i64);
            }
        }
        Ok(Self { store: store.clone(), lines: HashMap::new(), printed })
    }

    pub async fn update(&mut self, jobs: &[JobView]) -> Result<()> {
        if DISPLAY.is_hidden() {
            return Ok(());
        }
        let mut earlier = std::mem::take(&mut self.lines);
        let is_active = |job: &&JobView| job.delay_reason != Some(DelayReason::Poll) && !job.paused;
        let mut active = Vec::from_iter(jobs.iter().filter(is_active));
        active.sort_by_key(|job| job.holder.is_none());
        for job in active.into_iter().take(MAX_LINES) {
            let line = earlier.remove(&job.stream).unwrap_or_else(spinner);
            line.set_message(self.status_line(job).await?);
            self.lines.insert(job.stream.clone(), line);
            self.print_new_events(&job.stream).await?;
        }
        for (stream, line) in earlier {
            line.finish_and_clear();
            DISPLAY.remove(&line);
            self.print_new_events(&stream).await?;
        }
        Ok(())
    }

    async fn status_line(&self, job: &JobView) -> Result<String> {
        let activity = match (&job.holder, job.delay_reason) {
            (Some(_), _) => job.activity.clone().unwrap_or_default(),
            (None, Some(_)) => format!("trying again in {} s", job.due_in.as_secs() + 1),
            (None, None) => format!("waiting for the {}", job.role),
        };
        let subject =
            match self.store.state(&job.stream).await.ok().and_then(|state| state.into_task()) {
                Some(task) => {
                    let step = (task.steps() > 1)
                        .then(|| format!(", step {} of {}", task.step, task.steps()));
                    format!(
                        "{}  {}{}",
                        tasks::coloured(task.status(), 9).for_stderr(),
                        task.name(),
                        step.unwrap_or_default()
                    )
                }
                None if matches!(job.stream, Stream::Audit(_)) => {
                    style("auditing ").cyan().for_stderr().to_string()
                }
                None => style("syncing  ").cyan().for_stderr().to_string(),
            };
        Ok(format!("{subject}  {}", style(activity).dim().for_stderr()))
    }

    async fn print_new_events(&mut self, stream: &Stream) -> Result<()> {
        let Some(task) = self.store.state(stream).await.ok().and_then(|state| state.into_task())
        else {
            return Ok(());
        };
        let printed = self.printed.entry(stream.clone()).or_default();
        for record in self.store.history_after(stream, *printed).await? {
            *printed = record.version;
            let Ok(Event::Task(event)) = record.event(stream) else { continue };
            let name = style(task.name()).bold().for_stderr();
            if let TaskEvent::ActionReviewed { review } = &*event {
                if let Some(feedback) = &review.feedback {
                    notify(format!("{name}\n{}", strip_control(&self.store.text(feedback).await?)));
                }
            } else if is_notable(&event) {
                let text = event_text::describe_without_hashes(&event);
                notify(format!("{name}  {}", one_line(&text, 200)));
            }
        }
        Ok(())
    }
}

impl Drop for LiveProgress {
    fn drop(&mut self) {
        self.lines.values().for_each(ProgressBar::finish_and_clear);
        if !DISPLAY.is_hidden() {
            notify("");
        }
    }
}

fn is_finished(state: Status) -> bool {
    matches!(state, Status::Done | Status::Closed | Status::Cancelled | Status::Stale)
}

fn is_notable(event: &TaskEvent) -> bool {
    use TaskEvent::*;
    !matches!(
        event,
        Filed { .. }
            | Queued
            | Held { .. }
            | Admitted { .. }
            | TurnStarted { .. }
            | TurnEnded { .. }
            | Checkpointed { .. }
            | Committed { .. }
            | Published { .. }
            | SentBack
            | Readied
            | Resumed
            | Heard { .. }
    )
}

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {wide_msg}");
    let line = DISPLAY.add(ProgressBar::new_spinner());
    line.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    line.enable_steady_tick(Duration::from_millis(120));
    line
}
