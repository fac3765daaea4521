//! A web server that only records its requests.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::IntoResponse;

use crate::loopback::{Loopback, lock};

/// Answers every request with 200, or with 503 while it is set down.
pub struct Listener {
    server: Loopback,
    requests: Arc<Mutex<Vec<String>>>,
    is_down: Arc<AtomicBool>,
}

impl Listener {
    pub fn start() -> Self {
        let (server, requests) = (Loopback::bind(), Arc::<Mutex<Vec<_>>>::default());
        let (recorded, is_down) = (requests.clone(), Arc::<AtomicBool>::default());
        let refuses = is_down.clone();
        server.serve(move |parts, _| {
            let authorization = parts.headers.get("authorization").and_then(|it| it.to_str().ok());
            let request =
                format!("{} {} {}", parts.method, parts.uri, authorization.unwrap_or_default());
            lock(&recorded).push(request.trim().to_owned());
            match refuses.load(Ordering::SeqCst) {
                true => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                false => "noted\n".into_response(),
            }
        });
        Self { server, requests, is_down }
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

    /// The method, address and `Authorization` header of each request since the last call.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.requests))
    }
}
