//! Receives webhooks, for a test to read.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use axum::http::HeaderMap;

use super::Reply;
use crate::loopback::Loopback;

const TIMEOUT: Duration = Duration::from_secs(120);

/// A server that accepts webhooks and queues them.
pub struct Inbox {
    server: Loopback,
    deliveries: Receiver<Delivery>,
}

/// One webhook request, as it arrived.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Inbox {
    pub fn start() -> Self {
        let (server, (deliver, deliveries)) = (Loopback::bind(), channel());
        server.serve(move |parts, body| {
            let _ = deliver.send(Delivery { headers: parts.headers, body: body.to_vec() });
            Reply::empty(204).into_response()
        });
        Self { server, deliveries }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Waits for a delivery whose body contains `text`, and drops those before it.
    pub fn wait_for(&self, text: &str) -> Delivery {
        std::iter::from_fn(|| self.deliveries.recv_timeout(TIMEOUT).ok())
            .find(|delivery| String::from_utf8_lossy(&delivery.body).contains(text))
            .unwrap_or_else(|| panic!("no delivery contained {text}"))
    }
}
