//! The dashboard's server: alone in `serve`, and beside the workers in `run --watch`.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;

use hedgerow_server::{DashboardAuth, DashboardServer, LONG_TOKEN_CHARS};
use secrecy::ExposeSecret;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::args::DEFAULT_ADDRESS;
use crate::context::CliContext;
use crate::data_folder;
use crate::decisions::DashboardActions;
use crate::error::{CommandError, Result};
use crate::logging::{notify, warn};
use crate::workers::stop_signal;

pub async fn serve(app: &Arc<CliContext>, address: SocketAddr) -> Result<()> {
    let (stopped, server) = (stop_signal()?, server(app)?);
    let listener = listen(address).await?;
    if server.webhook_secret.is_none() {
        tracing::warn!("HEDGEROW_WEBHOOK_SECRET is not set, so every webhook will be refused");
    }
    tracing::info!("listening on http://{}", listener.local_addr()?);
    print_sign_in_link(app, &server, listener.local_addr()?);
    tokio::select! {
        served = server.serve(listener) => Ok(served?),
        () = stopped => Ok(()),
    }
}

/// Serves the dashboard until `work` finishes.
pub async fn serve_during(
    app: &Arc<CliContext>,
    address: Option<SocketAddr>,
    work: impl Future<Output = Result<ExitCode>>,
) -> Result<ExitCode> {
    let server = server(app)?;
    let listener = match address {
        Some(address) => listen(address).await?,
        None => match TcpListener::bind(DEFAULT_ADDRESS).await {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                notify(format!("{DEFAULT_ADDRESS} is taken, so the dashboard gets another port."));
                listen(SocketAddr::new(DEFAULT_ADDRESS.ip(), 0)).await?
            }
            bound => bound.map_err(|error| cannot_listen(DEFAULT_ADDRESS, error))?,
        },
    };
    notify(format!("The dashboard is at http://{}", listener.local_addr()?));
    print_sign_in_link(app, &server, listener.local_addr()?);
    let _serving = AbortOnDropHandle::new(tokio::spawn(server.serve(listener)));
    work.await
}

/// Prints a one-time sign-in link, unless the operator chose the token and so already has it.
fn print_sign_in_link(app: &CliContext, server: &DashboardServer, mut address: SocketAddr) {
    let environment = &app.worker_context.environment;
    if environment.dashboard_token.is_some() {
        return;
    }
    match &mut address {
        SocketAddr::V4(any) if any.ip().is_unspecified() => any.set_ip(Ipv4Addr::LOCALHOST),
        SocketAddr::V6(any) if any.ip().is_unspecified() => any.set_ip(Ipv6Addr::LOCALHOST),
        SocketAddr::V4(_) | SocketAddr::V6(_) => {}
    }
    let file = environment.home.join(data_folder::DASHBOARD_TOKEN);
    notify(format!("This link signs you in, once: http://{address}{}", server.auth.new_link()));
    notify(format!("The token, for scripts and later sign-ins, is in {}", file.display()));
}

fn server(app: &Arc<CliContext>) -> Result<DashboardServer> {
    let environment = &app.worker_context.environment;
    let token = match &environment.dashboard_token {
        Some(token) => token.clone(),
        None => data_folder::dashboard_token(&environment.home)
            .inspect(|token| environment.redactor().add(token.expose_secret()))?,
    };
    if token.expose_secret().len() < LONG_TOKEN_CHARS {
        warn(format!(
            "the dashboard's token has under {LONG_TOKEN_CHARS} characters, so wrong guesses by \
             others can delay your own requests. Use a longer one, or leave it unset"
        ));
    }
    Ok(DashboardServer {
        log: app.log.clone(),
        web_urls: app.web_urls(),
        auth: DashboardAuth::new(token),
        actions: Arc::new(DashboardActions(Arc::clone(app))),
        webhook_secret: environment.webhook_secret.clone(),
    })
}

async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| cannot_listen(address, error))
}

fn cannot_listen(address: SocketAddr, error: io::Error) -> CommandError {
    CommandError::failure(format!("cannot listen on {address}: {error}"))
        .hint("Choose another address with --listen.")
}
