//! `health`: whether the worker on this host can do its work. For a container's health check.

use anyhow::Context;
use serde_json::json;

use crate::context::CliContext;
use crate::error::Result;
use crate::output::confirm;

/// A worker that is frozen, or cannot reach the database, stops checking in and is soon not listed.
pub async fn health(app: &CliContext) -> Result<()> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let worker = app.store().workers().await?.into_iter().find(|worker| worker.host == host);
    let worker = worker.with_context(|| format!("no worker on {host} has checked in recently"))?;
    app.log.bus().depth(worker.role).await?;
    // A restart would not free any space, so a shortage is not a failure.
    let message = match &worker.trouble {
        Some(trouble) => format!("{} is running. {trouble}", worker.name),
        None => format!("{} is running.", worker.name),
    };
    confirm(app, &json!(worker), message)
}
