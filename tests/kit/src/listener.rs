//! A web server that only records its requests.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::loopback::{Loopback, lock};

/// Answers every request with 200, or with 503 while it is set down.
pub struct Listener {
    server: Loopback,
    requests: Arc<Mutex<Vec<String>>>,
    accepted: Arc<Mutex<Vec<Bytes>>>,
    is_down: Arc<AtomicBool>,
}

impl Listener {
    pub fn start() -> Self {
        let (server, requests) = (Loopback::bind(), Arc::<Mutex<Vec<_>>>::default());
        let (recorded, is_down) = (requests.clone(), Arc::<AtomicBool>::default());
        let refuses = is_down.clone();
        let accepted = Arc::<Mutex<Vec<_>>>::default();
        let bodies = accepted.clone();
        server.serve(move |parts, body| {
            let authorization = parts.headers.get("authorization").and_then(|it| it.to_str().ok());
            let request =
                format!("{} {} {}", parts.method, parts.uri, authorization.unwrap_or_default());
            let is_refused = refuses.load(Ordering::SeqCst);
            lock(&recorded).push(request.trim().to_owned());
            lock(&bodies).extend((!is_refused).then_some(body));
            match is_refused {
                true => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                false => "noted\n".into_response(),
            }
        });
        Self { server, requests, accepted, is_down }
    }

    pub fn set_down(&self, is_down: bool) {
        self.is_down.store(is_down, Ordering::SeqCst);
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn host(&self) -> &str {
        self.url().trim_start_matches("http://")
    }

    /// The body of every request that was answered with 200.
    pub fn accepted(&self) -> Vec<Bytes> {
        lock(&self.accepted).clone()
    }

    /// The method, address and `Authorization` header of each request since the last call.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.requests))
    }
}
