//! While `run` works on a terminal: a line for each job under way, and a lasting one for each
//! turn in a task's story.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use console::style;
use hedgerow_domain::{Event, RepoId, Stream, TaskEvent};
use hedgerow_formats::{one_line, strip_control};
use hedgerow_store::{DelayReason, JobView, Store, TaskFilter};
use indicatif::{ProgressBar, ProgressStyle};

use super::{story, tasks};
use crate::logging::{DISPLAY, tell};

pub struct LiveProgress {
    store: Store,
    lines: HashMap<Stream, ProgressBar>,
    /// The last event of each task that has been told.
    told: HashMap<Stream, i64>,
}

impl LiveProgress {
    pub async fn start(store: &Store, repo: &RepoId) -> Result<Self> {
        let mut told = HashMap::new();
        if !DISPLAY.is_hidden() {
            let tasks =
                store.tasks(TaskFilter { repo: Some(repo), ..TaskFilter::default() }).await?;
            for task in tasks.into_iter().flatten().filter(|task| !task.is_over()) {
                let stream = Stream::Task(task.id);
                told.insert(stream.clone(), store.history(&stream).await?.len() as i64);
            }
        }
        Ok(Self { store: store.clone(), lines: HashMap::new(), told })
    }

    pub async fn update(&mut self, jobs: &[JobView]) -> Result<()> {
        if DISPLAY.is_hidden() {
            return Ok(());
        }
        let mut earlier = std::mem::take(&mut self.lines);
        for job in
            jobs.iter().filter(|job| job.delay_reason != Some(DelayReason::Poll) && !job.paused)
        {
            let line = earlier.remove(&job.stream).unwrap_or_else(spinner);
            line.set_message(self.stage(job).await?);
            self.lines.insert(job.stream.clone(), line);
            self.tell_news(&job.stream).await?;
        }
        for (stream, line) in earlier {
            line.finish_and_clear();
            DISPLAY.remove(&line);
            self.tell_news(&stream).await?;
        }
        Ok(())
    }

    async fn stage(&self, job: &JobView) -> Result<String> {
        let activity = match (&job.holder, job.delay_reason) {
            (Some(_), _) => job.activity.clone().unwrap_or_default(),
            (None, Some(_)) => format!("trying again in {} s", job.due_in.as_secs() + 1),
            (None, None) => format!("in line for the {}", job.role),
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

    async fn tell_news(&mut self, stream: &Stream) -> Result<()> {
        let Some(task) = self.store.state(stream).await.ok().and_then(|state| state.into_task())
        else {
            return Ok(());
        };
        let told = self.told.entry(stream.clone()).or_default();
        for record in self.store.history_after(stream, *told).await? {
            *told = record.version;
            let Ok(Event::Task(event)) = record.event(stream) else { continue };
            let name = style(task.name()).bold().for_stderr();
            if let TaskEvent::ActionReviewed { review } = &*event {
                if let Some(feedback) = &review.feedback {
                    tell(format!("{name}\n{}", strip_control(&self.store.text(feedback).await?)));
                }
            } else if is_news(&event) {
                let words = story::of(&event);
                tell(format!(
                    "{name}  {}",
                    one_line(words.split(" [blob ").next().unwrap_or_default(), 200)
                ));
            }
        }
        Ok(())
    }
}

impl Drop for LiveProgress {
    fn drop(&mut self) {
        self.lines.values().for_each(ProgressBar::finish_and_clear);
        if !DISPLAY.is_hidden() {
            tell("");
        }
    }
}

fn is_news(event: &TaskEvent) -> bool {
    use TaskEvent::*;
    !matches!(
        event,
        Filed { .. }
            | Queued
            | Held { .. }
            | Admitted { .. }
            | TurnStarted { .. }
            | TurnEnded { .. }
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
