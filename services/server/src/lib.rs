//! The HTTP server: the dashboard, its JSON API, metrics and webhooks. It reads the log, and leaves
//! every decision to whoever implements [`OperatorActions`].

mod access;
mod actions;
mod api;
mod assets;
mod fleet;
mod guesses;
mod live;
mod metrics;
mod pages;
mod problem;
mod queries;
mod session;
mod uploads;
mod webhooks;
mod words;

use std::net::SocketAddr;
use std::sync::Arc;

pub use access::{DashboardAuth, LONG_TOKEN_CHARS};
pub use actions::{OperatorActions, OperatorRequest};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use hedgerow_forge::WebUrls;
use hedgerow_runtime::EventLog;
use hedgerow_store::Store;
use problem::HttpError;
use secrecy::SecretString;
use tokio::net::TcpListener;

/// Nothing but a webhook has much to say.
const MAX_BODY_BYTES: usize = 16 << 10;

pub struct DashboardServer {
    pub log: EventLog,
    pub hosts: WebUrls,
    pub access: DashboardAuth,
    pub desk: Arc<dyn OperatorActions>,
    /// Without one, every webhook is refused.
    pub webhook_secret: Option<SecretString>,
}

type ServerState = State<Arc<DashboardServer>>;
type Routes = Router<Arc<DashboardServer>>;
type HttpResult<T> = Result<T, HttpError>;

impl DashboardServer {
    pub async fn serve(self, listener: TcpListener) -> std::io::Result<()> {
        let server = Arc::new(self);
        let guarded = pages::routes()
            .nest("/api", api::routes().merge(actions::routes()).merge(live::routes()))
            .route("/metrics", get(metrics::metrics))
            .fallback(async || HttpError::not_found("There is nothing at this address."))
            .layer(middleware::from_fn_with_state(Arc::clone(&server), access::require_token));
        let for_browsers = guarded
            .merge(session::routes())
            .merge(assets::routes())
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::from_fn(access::refuse_other_sites))
            .layer(middleware::from_fn(problem::explain))
            .layer(middleware::map_response(access::harden));
        let routes = for_browsers.merge(webhooks::routes()).route("/healthz", get(health));
        let service = routes.with_state(server).into_make_service_with_connect_info::<SocketAddr>();
        axum::serve(listener, service).await
    }

    fn store(&self) -> &Store {
        self.log.store()
    }
}

async fn health(State(server): ServerState) -> (StatusCode, &'static str) {
    match server.store().now().await {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n"),
    }
}
