//! A webhook is only a hint that it is time to look at a repository, so a lost, doubled or forged
//! one can change nothing but the delay.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use hedgerow_domain::{RepoId, Stream};
use hedgerow_forge::{KINDS, Kind};

use crate::{Routes, Server, Shared};

/// GitHub sends nothing larger.
const MAX_BODY_BYTES: usize = 25 << 20;

pub fn routes() -> Routes {
    let routes = KINDS.iter().fold(Routes::new(), |routes, &kind| {
        let receiver = move |State(server): Shared, headers: HeaderMap, body: Bytes| async move {
            receive(&server, kind, &headers, &body).await
        };
        routes.route(&format!("/webhooks/{}", kind.word()), post(receiver))
    });
    routes.layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

async fn receive(
    server: &Server,
    kind: &dyn Kind,
    headers: &HeaderMap,
    body: &[u8],
) -> (StatusCode, &'static str) {
    let Some(secret) = &server.webhook_secret else {
        return (StatusCode::UNAUTHORIZED, "HEDGEROW_WEBHOOK_SECRET is not set here\n");
    };
    if !kind.is_signed(secret, headers, body) {
        return (StatusCode::UNAUTHORIZED, "the signature is wrong or missing\n");
    }
    let Some(address) = kind.hint(headers, body) else {
        return (StatusCode::OK, "ignored\n");
    };
    match server.log.nudge(&Stream::Repo(RepoId::new(address.to_string()))).await {
        Ok(()) => (StatusCode::ACCEPTED, "accepted\n"),
        Err(error) => {
            tracing::warn!("a webhook for {address} is left to the next poll: {error}");
            (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n")
        }
    }
}
