//! Receives webhooks. A webhook only triggers an early poll of its repository, so one that is lost,
//! duplicated or forged changes nothing but the delay.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use hedgerow_domain::{RepoId, Stream};
use hedgerow_forge::{ForgeProvider, PROVIDERS};

use crate::uploads::UploadLimiter;
use crate::{DashboardServer, Routes, ServerState};

pub fn routes() -> Routes {
    let uploads = Arc::new(UploadLimiter::default());
    PROVIDERS.iter().fold(Routes::new(), |routes, &kind| {
        let uploads = Arc::clone(&uploads);
        let receiver = move |State(server): ServerState, headers: HeaderMap, body: Body| async move {
            receive(&server, kind, &uploads, &headers, body).await
        };
        routes.route(&format!("/webhooks/{}", kind.id()), post(receiver))
    })
}

async fn receive(
    server: &DashboardServer,
    kind: &dyn ForgeProvider,
    uploads: &UploadLimiter,
    headers: &HeaderMap,
    body: Body,
) -> (StatusCode, &'static str) {
    let Some(secret) = &server.webhook_secret else {
        return (StatusCode::UNAUTHORIZED, "HEDGEROW_WEBHOOK_SECRET is not set here\n");
    };
    let upload = match uploads.take(body).await {
        Ok(upload) => upload,
        Err(refusal) => return refusal,
    };
    if !kind.is_signed(secret, headers, &upload.bytes) {
        return (StatusCode::UNAUTHORIZED, "the signature is wrong or missing\n");
    }
    let Some(address) = kind.repo_to_poll(headers, &upload.bytes) else {
        return (StatusCode::OK, "ignored\n");
    };
    drop(upload);
    let wake = async {
        let repo = server.store().repo_at(&RepoId::new(address.to_string())).await?;
        server.log.wake(&Stream::Repo(repo)).await
    };
    match wake.await {
        Ok(()) => (StatusCode::ACCEPTED, "accepted\n"),
        Err(error) => {
            tracing::warn!("a webhook for {address} is left to the next poll: {error}");
            (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n")
        }
    }
}
