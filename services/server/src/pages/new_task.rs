//! The form that files a task with no commit.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use hedgerow_domain::RepoId;

use super::{PageFrame, render};
use crate::{HttpResult, ServerState};

#[derive(Template)]
#[template(path = "new_task.html")]
struct NewTaskPage {
    frame: PageFrame,
    repos: Vec<RepoId>,
}

pub async fn new_task(State(server): ServerState) -> HttpResult<Response> {
    let repos = server.store().repos().await?.into_iter().filter(|repo| repo.tended);
    let frame = PageFrame::new(&server, "New task", "/tasks").await?;
    Ok(render(&NewTaskPage { frame, repos: repos.map(|repo| repo.id).collect() }))
}
