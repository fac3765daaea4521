//! Commands that read the audit trail.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use console::style;
use hedgerow_domain::{ActionReview, BlobId, Event, Stream, TaskEvent};
use hedgerow_formats::plain;

use crate::app::App;
use crate::exit::usage;
use crate::lookup;
use crate::show::view::TaskView;
use crate::show::{print, print_json, story, tasks};

#[derive(clap::Subcommand)]
pub enum TrailCommand {
    /// List a task's events
    Log { task: String },
    /// Print a transcript, patch or output that an event names
    Blob { hash: String },
    /// Fold a task's state from its events alone
    Replay {
        task: String,
        /// Stop after this event
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
        to: Option<i64>,
    },
}

pub async fn trail(app: &App, command: TrailCommand) -> Result<ExitCode> {
    match command {
        TrailCommand::Log { task } => log(app, &task).await?,
        TrailCommand::Blob { hash } => blob(app, &hash).await?,
        TrailCommand::Replay { task, to } => replay(app, &task, to).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn log(app: &App, text: &str) -> Result<()> {
    let stream = Stream::Task(lookup::identify(&lookup::listed(app, text).await?).0.clone());
    let history = app.store().history(&stream).await?;
    if app.json {
        return print_json(&history);
    }
    let width = history.iter().map(|record| record.actor.chars().count()).max().unwrap_or(0);
    for record in &history {
        let words = match record.event(&stream) {
            Ok(Event::Task(event)) => match *event {
                TaskEvent::ActionReviewed {
                    review: ActionReview { feedback: Some(feedback), .. },
                } => {
                    format!("The agent was told:\n{}", app.store().text(&feedback).await?)
                }
                event => story::of(&event),
            },
            _ => format!("{} {}", record.event_type, record.data),
        };
        let stamp = format!(
            "{:>3}  {}  {:width$}",
            record.version,
            record.at.strftime("%F %TZ"),
            record.actor
        );
        print(format!("{}  {}", style(stamp).dim(), plain(&words)))?;
    }
    Ok(())
}

async fn blob(app: &App, hash: &str) -> Result<()> {
    let id = match &app.store().blobs_starting(hash).await?[..] {
        [] => BlobId::new(hash),
        [id] => id.clone(),
        _ => {
            return Err(usage(format!(
                "more than one blob begins with `{hash}`; give more of its hash"
            )));
        }
    };
    let content = app.store().blob(&id).await?;
    match std::io::stdout().is_terminal() {
        true => print(plain(&String::from_utf8_lossy(&content))),
        false => Ok(std::io::stdout().write_all(&content)?),
    }
}

async fn replay(app: &App, text: &str, to: Option<i64>) -> Result<()> {
    let task = lookup::task(app, text).await?;
    let stream = Stream::Task(task.id.clone());
    let last = app.store().history(&stream).await?.last().map_or(0, |record| record.version);
    if to.is_some_and(|to| to > last) {
        return Err(usage(format!(
            "--to is past the end: the last event of {} is {last}",
            task.name()
        )));
    }
    let state = app.store().replay(&stream, to.unwrap_or(last)).await?;
    let task = state.into_task().context("the task's first event is missing from the log")?;
    let view = TaskView::whole(app.store(), &task).await?;
    if app.json { print_json(&view) } else { tasks::page(&view) }
}
