//! The dashboard's server: alone in `serve`, and beside the workers in `run --watch`.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use hedgerow_server::{Access, Server};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::decider::Clerk;
use crate::app::App;
use crate::args::USUAL_ADDRESS;
use crate::crew::stop_signal;
use crate::exit::usage;
use crate::logging::tell;

pub async fn serve(app: &Arc<App>, address: SocketAddr) -> Result<()> {
    let (stopped, server) = (stop_signal()?, server(app, address)?);
    let listener = listen(address).await?;
    if server.webhook_secret.is_none() {
        tracing::warn!("HEDGEROW_WEBHOOK_SECRET is not set, so every webhook will be refused");
    }
    tracing::info!("listening on http://{}", listener.local_addr()?);
    tokio::select! {
        served = server.serve(listener) => Ok(served?),
        () = stopped => Ok(()),
    }
}

/// Serves for as long as `work` goes on.
pub async fn beside(
    app: &Arc<App>,
    address: Option<SocketAddr>,
    work: impl Future<Output = Result<ExitCode>>,
) -> Result<ExitCode> {
    let server = server(app, address.unwrap_or(USUAL_ADDRESS))?;
    let listener = match address {
        Some(address) => listen(address).await?,
        None => match TcpListener::bind(USUAL_ADDRESS).await {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                tell(format!("{USUAL_ADDRESS} is taken, so the dashboard gets another port."));
                listen(SocketAddr::new(USUAL_ADDRESS.ip(), 0)).await?
            }
            bound => bound.with_context(|| cannot_listen(USUAL_ADDRESS))?,
        },
    };
    tell(format!("The dashboard is at http://{}", listener.local_addr()?));
    let _serving = AbortOnDropHandle::new(tokio::spawn(server.serve(listener)));
    work.await
}

fn server(app: &Arc<App>, address: SocketAddr) -> Result<Server> {
    let environment = &app.grounds.environment;
    Ok(Server {
        log: app.log.clone(),
        hosts: app.hosts(),
        access: Access::at(address, environment.dashboard_token.clone()).map_err(usage)?,
        desk: Arc::new(Clerk(Arc::clone(app))),
        webhook_secret: environment.webhook_secret.clone(),
    })
}

async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| cannot_listen(address))
}

fn cannot_listen(address: SocketAddr) -> String {
    format!("cannot listen on {address}; --listen names another address")
}
