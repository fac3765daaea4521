//! `serve`: webhooks and the health check.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use hedgerow_server::Server;
use tokio::net::TcpListener;

use crate::app::App;
use crate::crew::stop_signal;

pub async fn serve(app: &App, address: SocketAddr) -> Result<()> {
    let stopped = stop_signal()?;
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let webhook_secret = app.grounds.environment.webhook_secret.clone();
    if webhook_secret.is_none() {
        tracing::warn!("HEDGEROW_WEBHOOK_SECRET is not set, so every webhook will be refused");
    }
    tracing::info!("listening on http://{}", listener.local_addr()?);
    tokio::select! {
        served = Server { log: app.log.clone(), webhook_secret }.serve(listener) => Ok(served?),
        () = stopped => Ok(()),
    }
}
