//! Repositories, workers, leases, queues and dead letters.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use hedgerow_bus::DeadLetter;

use super::{PageFrame, link, render};
use crate::fleet::{FleetView, RepoView};
use crate::words::{FormatCount, FormatTime};
use crate::{HttpResult, ServerState};

#[derive(Template)]
#[template(path = "fleet.html")]
struct FleetPage {
    frame: PageFrame,
    fleet: FleetView,
}

impl FleetPage {
    fn tasks_of(&self, repo: &RepoView) -> String {
        link("/", &[("repo", repo.repo.as_str())])
    }
}

pub async fn fleet(State(server): ServerState) -> HttpResult<Response> {
    let frame = PageFrame::new(&server, "Fleet", "/fleet").await?.live(5);
    Ok(render(&FleetPage { frame, fleet: FleetView::read(&server).await? }))
}

#[derive(Template)]
#[template(path = "dead_letters.html")]
struct DeadLettersPage {
    frame: PageFrame,
    letters: Vec<DeadLetter>,
}

/// Not live: to list them, the broker has to deliver each one.
pub async fn dead_letters(State(server): ServerState) -> HttpResult<Response> {
    let frame = PageFrame::new(&server, "Dead letters", "/fleet").await?;
    Ok(render(&DeadLettersPage { frame, letters: crate::fleet::dead_letters(&server).await? }))
}
