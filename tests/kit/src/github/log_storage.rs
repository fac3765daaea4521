//! The second host, to which GitHub redirects a request for a job's log.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::response::IntoResponse;

use crate::forge::Reply;
use crate::forge::header;
use crate::loopback::{Loopback, lock};

/// Serves each log after one more redirect of its own.
pub struct LogStorage {
    stored: Arc<Mutex<StoredLogs>>,
    server: Loopback,
}

#[derive(Default)]
struct StoredLogs {
    by_path: HashMap<String, String>,
    authorizations: Vec<String>,
}

impl LogStorage {
    pub fn start() -> Self {
        let (server, stored) = (Loopback::bind(), Arc::<Mutex<StoredLogs>>::default());
        let served = stored.clone();
        server.serve(move |parts, _| {
            let (mut stored, path) = (lock(&served), parts.uri.path());
            stored.authorizations.push(header(&parts, "authorization").to_owned());
            match stored.by_path.get(path) {
                // A program's output need not be UTF-8.
                Some(log) => [log.as_bytes(), b"\xff\n"].concat().into_response(),
                None => Reply::empty(307).with("location", format!("{path}.txt")).into_response(),
            }
        });
        Self { stored, server }
    }

    pub fn put(&self, job: u64, log: String) {
        lock(&self.stored).by_path.insert(format!("/{job}.txt"), log);
    }

    pub fn url_of(&self, job: u64) -> Option<String> {
        let is_stored = lock(&self.stored).by_path.contains_key(&format!("/{job}.txt"));
        is_stored.then(|| format!("{}/{job}?signature=1", self.server.url))
    }

    pub fn authorizations(&self) -> Vec<String> {
        lock(&self.stored).authorizations.clone()
    }
}
