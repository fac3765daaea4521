//! Repositories, workers, leases, queues and dead letters.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use hedgerow_bus::DeadLetter;

use super::repo_table::{RepoTable, RepoTableQuery};
use super::{PageFrame, render};
use crate::fleet::FleetView;
use crate::formatting::{FormatCount, FormatTime};
use crate::queries::QueryParams;
use crate::{HttpResult, ServerState};

#[derive(Template)]
#[template(path = "fleet.html")]
struct FleetPage {
    frame: PageFrame,
    fleet: FleetView,
    table: RepoTable,
}

pub async fn fleet(
    State(server): ServerState,
    QueryParams(query): QueryParams<RepoTableQuery>,
) -> HttpResult<Response> {
    let frame = PageFrame::new(&server, "Fleet", "/fleet").await?.live(5);
    let mut fleet = FleetView::read(&server).await?;
    let table = RepoTable::new(std::mem::take(&mut fleet.repos), query);
    Ok(render(&FleetPage { frame, fleet, table }))
}

#[derive(Template)]
#[template(path = "dead_letters.html")]
struct DeadLettersPage {
    frame: PageFrame,
    letters: Vec<DeadLetter>,
}

/// This page does not refresh itself, because listing makes the broker deliver every dead letter.
pub async fn dead_letters(State(server): ServerState) -> HttpResult<Response> {
    let frame = PageFrame::new(&server, "Dead letters", "/fleet").await?;
    Ok(render(&DeadLettersPage { frame, letters: crate::fleet::dead_letters(&server).await? }))
}
