//! Commands that only read the log.

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result};
use console::style;
use hedgerow_domain::{ActionReview, BlobId, Event, RepoId, Stream, TaskEvent};
use hedgerow_formats::plain;
use hedgerow_store::TaskFilter;
use serde_json::json;

use crate::app::App;
use crate::exit::usage;
use crate::lookup;
use crate::show::view::TaskView;
use crate::show::{advice, print, print_json, story, tasks};

pub async fn views(app: &App, repo: Option<&RepoId>) -> Result<Vec<TaskView>> {
    let mut views = Vec::new();
    let pauses = advice::Pauses::read(app.store()).await?;
    for listed in app.store().tasks(TaskFilter { repo, ..TaskFilter::default() }).await? {
        views.push(match listed {
            Ok(task) => TaskView::brief(&task).noting(&pauses, &task),
            Err(parked) => TaskView::parked(parked),
        });
    }
    Ok(views)
}

pub async fn status(app: &App, repo: Option<String>) -> Result<()> {
    let repo = match repo {
        Some(text) => Some(app.known_repo(&text).await?),
        None => None,
    };
    let views = views(app, repo.as_ref()).await?;
    match (app.json, views.is_empty()) {
        (true, _) => print_json(&views),
        (false, true) => print("No tasks yet. `hedgerow run REPO` finds some."),
        (false, false) => tasks::table(&views),
    }
}

pub async fn show(app: &App, text: &str) -> Result<()> {
    let view = match lookup::listed(app, text).await? {
        Ok(task) => {
            let pauses = advice::Pauses::read(app.store()).await?;
            TaskView::whole(app.store(), &task).await?.noting(&pauses, &task)
        }
        Err(parked) => TaskView::parked(parked),
    };
    if app.json { print_json(&view) } else { tasks::page(&view) }
}

pub async fn why(app: &App, text: &str) -> Result<()> {
    let task = lookup::task(app, text).await?;
    let (why, next) = advice::explain(app.store(), &task).await?;
    if app.json {
        let (name, state, reason) = (task.name(), task.status(), task.reason());
        return print_json(
            &json!({ "id": task.id, "name": name, "state": state, "reason": reason, "why": why, "next": next }),
        );
    }
    print(format!(
        "{} is {}. {why}",
        style(task.name()).bold(),
        tasks::coloured(task.status(), 0)
    ))?;
    next.iter().try_for_each(|line| print(format!("  {line}")))
}

pub async fn log(app: &App, text: &str) -> Result<()> {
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

pub async fn blob(app: &App, hash: &str) -> Result<()> {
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

pub async fn replay(app: &App, text: &str, to: Option<i64>) -> Result<()> {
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
