//! Finds the task that a person means.

use anyhow::{Result, anyhow};
use hedgerow_domain::Task;
use hedgerow_store::Listed;
pub use hedgerow_views::lookup::identify;
use hedgerow_views::lookup::{Unfound, find};

use crate::app::App;
use crate::exit::usage;

pub async fn task(app: &App, text: &str) -> Result<Task> {
    listed(app, text).await?.map_err(|parked| anyhow!("{}: {}", parked.name, parked.reason))
}

pub async fn listed(app: &App, text: &str) -> Result<Listed> {
    find(app.store(), &app.hosts(), text).await.map_err(|error| match error.downcast_ref() {
        Some(Unfound::Ambiguous { .. }) => usage(error),
        _ => error,
    })
}
