//! `log`: who did what, on which commit, caused by which event, and at what cost.

use std::time::Duration;

use console::style;
use hedgerow_domain::{Event, State, Stream, TaskEvent, plural};
use hedgerow_formats::one_line;
use hedgerow_store::{EventRecord, StoreError};
use hedgerow_views::event_text;
use hedgerow_views::lookup::identify;
use hedgerow_views::next_steps::quoted;
use serde::Serialize;

use super::blobs::{self, Attachment, print_quoted};
use crate::args::LogArgs;
use crate::context::CliContext;
use crate::error::{CommandError, Result};
use crate::output::{print, print_json};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_LINE_CHARS: usize = 2000;
const MAX_ACTOR_CHARS: usize = 64;

#[derive(Serialize)]
struct LogEntry<'a> {
    #[serde(flatten)]
    record: &'a EventRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    blobs: Option<Vec<Attachment>>,
}

/// Prints a stream's events, and folds its state to show the commit and cost at each one.
struct LogPrinter<'a> {
    app: &'a CliContext,
    stream: Stream,
    state: State,
    is_full: bool,
    actor_width: usize,
}

pub async fn log(
    app: &CliContext,
    LogArgs { task, event: only, full, follow }: LogArgs,
) -> Result<()> {
    let stream = match Stream::try_from(task.clone()) {
        // Require a colon, because `fleet` is a stream but could also be a task's name.
        Ok(stream) if task.contains(':') => stream,
        _ => Stream::Task(identify(&app.find_task(&task).await?).0.clone()),
    };
    let mut history = app.store().history(&stream).await?;
    let mut last = history.last().map_or(0, |record| record.version);
    if last == 0 || only.is_some_and(|only| !(1..=last).contains(&only)) {
        return Err(CommandError::usage(format!("{task} has {}", plural(last, "event"))));
    }
    let (state, is_full) = (State::initial(&stream), full || only.is_some());
    let mut printer = LogPrinter { app, stream, state, is_full, actor_width: 0 };
    loop {
        let mut entries = Vec::new();
        printer.widen_columns(&history);
        for record in &history {
            let event = printer.fold(record);
            last = record.version;
            if only.is_some_and(|only| only != record.version) {
                continue;
            }
            let event = event.as_ref();
            match (app.json, follow) {
                (true, true) => {
                    print(serde_json::to_string(&printer.entry(record, event).await?)?)?
                }
                (true, false) => entries.push(printer.entry(record, event).await?),
                (false, _) => printer.print_event(record, event).await?,
            }
        }
        if !follow {
            return if app.json { print_json(&entries) } else { printer.print_summary(&task) };
        }
        if printer.state.as_task().is_some_and(|task| task.is_over() && task.job().is_none()) {
            return Ok(());
        }
        tokio::time::sleep(POLL_INTERVAL).await;
        history = match app.store().history_after(&printer.stream, last).await {
            Err(StoreError::Unavailable(_)) => Vec::new(),
            read => read?,
        };
    }
}

fn actor(record: &EventRecord) -> String {
    one_line(&record.actor, MAX_ACTOR_CHARS)
}

impl LogPrinter<'_> {
    fn widen_columns(&mut self, records: &[EventRecord]) {
        let widths = records.iter().map(|record| actor(record).chars().count());
        self.actor_width = widths.fold(self.actor_width, usize::max);
    }

    /// Applies the event to the state. `None` if it is unreadable, or not a task's event.
    fn fold(&mut self, record: &EventRecord) -> Option<TaskEvent> {
        let event = record.event(&self.stream).ok()?;
        self.state.evolve(&event, record.at);
        if let Event::Task(event) = event { Some(*event) } else { None }
    }

    async fn entry<'r>(
        &self,
        record: &'r EventRecord,
        event: Option<&TaskEvent>,
    ) -> Result<LogEntry<'r>> {
        let blobs = match event.filter(|_| self.is_full) {
            Some(event) => Some(blobs::attachments(self.app.store(), event).await?),
            None => None,
        };
        Ok(LogEntry { record, blobs })
    }

    async fn print_event(&self, record: &EventRecord, event: Option<&TaskEvent>) -> Result<()> {
        let task = self.state.as_task();
        let mut text = match event {
            Some(event) => event_text::describe(event),
            None => format!("{} {}", record.event_type, record.data),
        };
        if let (Some(TaskEvent::TurnEnded { .. }), Some(task)) = (event, task) {
            text += &format!(" So far: {}.", task.spent);
        }
        let stamp = format!(
            "{:>3}  {}  {:width$}  {:10}  {:9}",
            record.version,
            record.at.strftime("%F %TZ"),
            actor(record),
            one_line(task.and_then(|task| task.commit()).map_or("", |commit| commit.short()), 10),
            self.cause(record),
            width = self.actor_width
        );
        print(format!("{}  {}", style(stamp).dim(), one_line(&text, MAX_LINE_CHARS)))?;

        // Feedback on an action is short and important, so it is shown even without `--full`.
        let is_shown =
            |event: &&TaskEvent| self.is_full || matches!(event, TaskEvent::ActionReviewed { .. });
        if let Some(event) = event.filter(is_shown) {
            for attachment in blobs::attachments(self.app.store(), event).await? {
                print_quoted(attachment.kind, &attachment.text)?;
            }
        }
        Ok(())
    }

    /// The number of the causing event, with its stream's kind if that is another stream.
    fn cause(&self, record: &EventRecord) -> String {
        let Some((stream, version)) = record.cause.as_ref().and_then(|it| it.rsplit_once('@'))
        else {
            return String::new();
        };
        let cause = match Stream::try_from(stream.to_owned()) {
            Ok(other) if other != self.stream => format!("← {} {version}", other.kind()),
            _ => format!("← {version}"),
        };
        one_line(&cause, MAX_ACTOR_CHARS)
    }

    fn print_summary(&self, name: &str) -> Result<()> {
        let Some(task) = self.state.as_task().filter(|_| !self.is_full) else { return Ok(()) };
        let repo = Stream::Repo(task.identity.repo.clone()).to_string();
        let [name, repo] = [name, &repo].map(|text| quoted(&one_line(text, 1000)));
        print(format!("\nIt is {}, and has cost {}.", task.status(), task.spent))?;
        print(format!("Prompts, replies, output and diffs:  hedgerow log {name} N, or --full"))?;
        print(format!("The repository's events:             hedgerow log {repo}"))
    }
}
