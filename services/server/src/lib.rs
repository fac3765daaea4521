//! The HTTP server: the dashboard, its JSON API, metrics and webhooks.
//!
//! It reads the log, and knows nothing of the workers or the settings. It passes a person's actions
//! to an implementation of [`OperatorActions`].
//!
//! To add a page, write its template in `templates/` and its handler in `pages/`, then add the
//! route in `pages/mod.rs`. Add the same data as JSON in `api.rs`.

mod actions;
mod api;
mod assets;
mod auth;
mod error;
mod fleet;
mod formatting;
mod guess_limit;
mod live;
mod markdown;
mod metrics;
mod pages;
mod queries;
mod session;
mod uploads;
mod webhooks;

use std::net::SocketAddr;
use std::sync::Arc;

pub use actions::{InvalidInput, OperatorActions, OperatorRequest};
pub use auth::{DashboardAuth, LONG_TOKEN_CHARS};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use error::HttpError;
use hedgerow_forge::WebUrls;
use hedgerow_runtime::EventLog;
use hedgerow_store::Store;
use secrecy::SecretString;
use tokio::net::TcpListener;

/// The limit for every route but the actions and the webhooks, which have their own.
const MAX_BODY_BYTES: usize = 16 << 10;

/// The server's dependencies. Fill them in, then call [`serve`](Self::serve).
pub struct DashboardServer {
    pub log: EventLog,
    pub web_urls: WebUrls,
    pub auth: DashboardAuth,
    pub actions: Arc<dyn OperatorActions>,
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
            .merge(metrics::routes())
            .fallback(async || HttpError::not_found("There is nothing at this address."))
            .layer(middleware::from_fn_with_state(Arc::clone(&server), auth::require_token));
        let for_browsers = guarded
            .merge(session::routes())
            .merge(assets::routes())
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::from_fn(auth::refuse_other_sites))
            .layer(middleware::from_fn(error::render_for_browsers))
            .layer(middleware::map_response(auth::add_security_headers));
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
