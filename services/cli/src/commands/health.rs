//! `health`: whether the worker on this host can do its work. For a container's health check.

use anyhow::{Context, Result};
use serde_json::json;

use crate::app::CliContext;
use crate::show::confirm;

/// A worker that is frozen, or cut off from the database, soon drops off the roll.
pub async fn health(app: &CliContext) -> Result<()> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let worker = app.store().workers().await?.into_iter().find(|worker| worker.host == host);
    let worker = worker.with_context(|| format!("no worker on {host} has checked in lately"))?;
    app.log.bus().depth(worker.role).await?;
    // A restart would make no room, so this is not a failure.
    let message = match &worker.trouble {
        Some(trouble) => format!("{} is running. {trouble}", worker.name),
        None => format!("{} is at work.", worker.name),
    };
    confirm(app, &json!(worker), message)
}
