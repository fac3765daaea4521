//! A web server that only notes what it is sent.

use std::sync::{Arc, Mutex};

use axum::response::IntoResponse;

use crate::forge::loopback::{Loopback, lock};

pub struct Listener {
    server: Loopback,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Listener {
    pub fn start() -> Self {
        let (server, requests) = (Loopback::bind(), Arc::<Mutex<Vec<_>>>::default());
        let noted = requests.clone();
        server.serve(move |parts, _| {
            let login = parts.headers.get("authorization").and_then(|it| it.to_str().ok());
            let request = format!("{} {} {}", parts.method, parts.uri, login.unwrap_or_default());
            lock(&noted).push(request.trim().to_owned());
            "noted\n".into_response()
        });
        Self { server, requests }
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
