//! The HTTP server. A webhook is only a hint that it is time to look at a repository, so a lost,
//! doubled or forged one can change nothing but the delay.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use hedgerow_domain::{RepoId, Stream};
use hedgerow_forge::webhook::{self, Kind};
use hedgerow_runtime::Log;
use secrecy::SecretString;
use tokio::net::TcpListener;

/// GitHub sends nothing larger.
const MAX_BODY_BYTES: usize = 25 << 20;

type Answer = (StatusCode, &'static str);

pub struct Server {
    pub log: Log,
    /// Without one, every webhook is refused.
    pub webhook_secret: Option<SecretString>,
}

impl Server {
    pub async fn serve(self, listener: TcpListener) -> std::io::Result<()> {
        let receiver = |kind| {
            post(
                move |State(server): State<Arc<Self>>, headers: HeaderMap, body: Bytes| async move {
                    server.receive(kind, &headers, &body).await
                },
            )
        };
        let routes = Router::new()
            .route("/webhooks/github", receiver(Kind::GitHub))
            .route("/webhooks/gitea", receiver(Kind::Gitea))
            .route("/healthz", get(health))
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
        axum::serve(listener, routes.with_state(Arc::new(self))).await
    }

    async fn receive(&self, kind: Kind, headers: &HeaderMap, body: &[u8]) -> Answer {
        let Some(secret) = &self.webhook_secret else {
            return (StatusCode::UNAUTHORIZED, "HEDGEROW_WEBHOOK_SECRET is not set here\n");
        };
        if !webhook::verify(secret, headers, body) {
            return (StatusCode::UNAUTHORIZED, "the signature is wrong or missing\n");
        }
        let Some(address) = webhook::hint(kind, headers, body) else {
            return (StatusCode::OK, "ignored\n");
        };
        match self.log.nudge(&Stream::Repo(RepoId::new(address.to_string()))).await {
            Ok(()) => (StatusCode::ACCEPTED, "accepted\n"),
            Err(error) => {
                tracing::warn!("a webhook for {address} is left to the next poll: {error}");
                (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n")
            }
        }
    }
}

async fn health(State(server): State<Arc<Server>>) -> Answer {
    match server.log.store().now().await {
        Ok(_) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n"),
    }
}
