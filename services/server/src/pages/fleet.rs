//! Repositories, workers, leases, queues and dead letters.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use hedgerow_bus::DeadLetter;

use super::{Frame, link, render};
use crate::fleet::{FleetView, RepoView};
use crate::words::{Count, Time};
use crate::{Answer, Shared};

#[derive(Template)]
#[template(path = "fleet.html")]
struct Fleet {
    frame: Frame,
    fleet: FleetView,
}

impl Fleet {
    fn tasks_of(&self, repo: &RepoView) -> String {
        link("/", &[("repo", repo.repo.as_str())])
    }
}

pub async fn fleet(State(server): Shared) -> Answer<Response> {
    let frame = Frame::new(&server, "Fleet", "/fleet").await?.live(5);
    Ok(render(&Fleet { frame, fleet: FleetView::read(&server).await? }))
}

#[derive(Template)]
#[template(path = "dead_letters.html")]
struct DeadLetters {
    frame: Frame,
    letters: Vec<DeadLetter>,
}

/// Not live: to list them, the broker has to deliver each one.
pub async fn dead_letters(State(server): Shared) -> Answer<Response> {
    let frame = Frame::new(&server, "Dead letters", "/fleet").await?;
    Ok(render(&DeadLetters { frame, letters: crate::fleet::dead_letters(&server).await? }))
}
