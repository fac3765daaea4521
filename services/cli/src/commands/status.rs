//! `status`, `show` and `why`.

use std::num::NonZeroU64;

use console::style;
use hedgerow_domain::{RepoId, Role};
use hedgerow_formats::strip_control;
use hedgerow_store::TaskFilter;
use hedgerow_store::queries::TaskRowFilter;
use hedgerow_views::next_steps;
use hedgerow_views::paging::{self, PAGE_SIZE};
use hedgerow_views::view::TaskView;
use serde_json::json;

use crate::args::PagingArgs;
use crate::context::CliContext;
use crate::error::Result;
use crate::logging::{notify, warn};
use crate::output::{print, print_json, tasks};
use crate::workers;

pub async fn views(app: &CliContext, repo: Option<&RepoId>) -> Result<Vec<TaskView>> {
    let pauses = next_steps::Pauses::read(app.store()).await?;
    let tasks = app.store().tasks(TaskFilter { repo, ..TaskFilter::default() }).await?;
    Ok(tasks.into_iter().map(|listed| TaskView::listed(listed, &pauses)).collect())
}

pub async fn status(app: &CliContext, repo: Option<String>, paging: PagingArgs) -> Result<()> {
    let repo = match repo {
        Some(text) => Some(app.known_repo(&text).await?),
        None => None,
    };
    let mut problems = workers::problems(app).await?;
    if problems.is_empty() && !app.log.bus().is_shared() {
        problems.extend(workers::health(app).problem(Role::Gardener).map(|it| it.to_string()));
    }
    problems.iter().for_each(|trouble| warn(strip_control(trouble)));
    let PagingArgs { state, limit, page } = paging;
    if state.is_empty() && limit.or(page).is_none() {
        let views = views(app, repo.as_ref()).await?;
        return list(app, &views, "No tasks yet. To find some: hedgerow run REPO");
    }
    let filter = TaskRowFilter { states: &state, repo: repo.as_ref(), text: None };
    let limit = limit.map(NonZeroU64::get).or(page.map(|_| PAGE_SIZE)).unwrap_or(u64::MAX);
    let page = page.unwrap_or(NonZeroU64::MIN);
    let found = paging::page(app.store(), filter, page, limit).await?;
    let views: Vec<_> = found.tasks.into_iter().map(|row| row.task).collect();
    list(app, &views, "No tasks match.")?;
    if found.has_more {
        notify(format!("There are more: --page {}", page.saturating_add(1)));
    }
    Ok(())
}

fn list(app: &CliContext, views: &[TaskView], if_none: &str) -> Result<()> {
    match (app.json, views.is_empty()) {
        (true, _) => print_json(&views),
        (false, true) => print(if_none),
        (false, false) => tasks::table(views),
    }
}

pub async fn show(app: &CliContext, text: &str) -> Result<()> {
    let (view, next) = match app.find_task(text).await? {
        Ok(task) => {
            let pauses = next_steps::Pauses::read(app.store()).await?;
            let view = TaskView::full(app.store(), &task).await?.with_pause(&pauses, &task);
            match task.question {
                Some(_) if !app.json => (view, next_steps::explain(app.store(), &task).await?.1),
                _ => (view, Vec::new()),
            }
        }
        Err(unreadable) => (TaskView::unreadable(unreadable), Vec::new()),
    };
    if app.json { print_json(&view) } else { tasks::page(&view, &next) }
}

pub async fn why(app: &CliContext, text: &str) -> Result<()> {
    let task = app.task(text).await?;
    let (why, next) = next_steps::explain(app.store(), &task).await?;
    if app.json {
        let TaskView { id, name, state, reason, question, .. } = TaskView::brief(&task);
        return print_json(&json!({
            "id": id,
            "name": name,
            "state": state,
            "reason": reason,
            "question": question,
            "why": why,
            "next": next,
        }));
    }
    let (name, state) = (style(task.name()).bold(), tasks::coloured(task.status(), 0));
    let gap = if why.contains('\n') && !next.is_empty() { "\n" } else { "" };
    print(format!("{name} is {state}. {}{gap}", strip_control(&why)))?;
    next.iter().try_for_each(|line| print(format!("  {line}")))
}
