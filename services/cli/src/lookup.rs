//! Finds the task that a person means.

use anyhow::{Result, anyhow};
use hedgerow_domain::Task;
use hedgerow_store::ListedTask;
pub use hedgerow_views::lookup::identify;
use hedgerow_views::lookup::{LookupError, find};

use crate::app::CliContext;
use crate::exit::usage;

pub async fn task(app: &CliContext, text: &str) -> Result<Task> {
    listed(app, text).await?.map_err(|parked| anyhow!("{}: {}", parked.name, parked.reason))
}

pub async fn listed(app: &CliContext, text: &str) -> Result<ListedTask> {
    find(app.store(), &app.hosts(), text).await.map_err(|error| match error.downcast_ref() {
        Some(LookupError::Ambiguous { .. }) => usage(error),
        _ => error,
    })
}
