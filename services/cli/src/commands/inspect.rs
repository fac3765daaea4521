//! Commands that only read the log.

use anyhow::Result;
use console::style;
use hedgerow_domain::RepoId;
use hedgerow_store::TaskFilter;
use serde_json::json;

use crate::app::App;
use crate::lookup;
use crate::show::view::TaskView;
use crate::show::{advice, print, print_json, tasks};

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
