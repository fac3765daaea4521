//! A stand-in for hosted models, on a loopback port.
//!
//! It speaks Anthropic Messages, OpenAI Chat Completions and OpenAI Responses, refuses the
//! conversations that the providers refuse, and answers the rest from a script. Some model names
//! have more rules, which `providers.rs` lists.

mod answer;
mod providers;
mod render;
mod request;
mod validate;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::json;

pub use answer::Answer;
use answer::{Ending, Kind};
pub use request::{ModelRequest, Protocol, RequestMessage, RequestToolCall};

use crate::loopback::{Loopback, lock};

/// A scripted model that records its requests. It serves until it is dropped.
pub struct ModelServer {
    server: Loopback,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&ModelRequest) -> Answer + Send + Sync>,
    requests: Mutex<Vec<ModelRequest>>,
    invalid: Mutex<Vec<String>>,
    refused: AtomicUsize,
    hanging: AtomicUsize,
}

impl ModelServer {
    /// The key that [`env`](Self::env) hands out. Any key, or none, is accepted.
    pub const KEY: &str = "sk-stand-in-5f1c0d7e9b2a4c68";

    /// Answers each valid request with `script`, which may block.
    pub fn start(script: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Mutex::default(),
            invalid: Mutex::default(),
            refused: AtomicUsize::new(0),
            hanging: AtomicUsize::new(0),
        });
        let server = Loopback::bind();
        server.serve_router(Router::new().fallback(handle).with_state(shared.clone()));
        Self { server, shared }
    }

    /// `http://127.0.0.1:PORT`, without `/v1`.
    pub fn base_url(&self) -> String {
        self.server.url.clone()
    }

    /// The variables that point a program at this server, for every provider.
    pub fn env(&self) -> Vec<(String, String)> {
        vec![
            ("ANTHROPIC_API_KEY".into(), Self::KEY.into()),
            ("ANTHROPIC_BASE_URL".into(), self.base_url()),
            ("OPENAI_API_KEY".into(), Self::KEY.into()),
            ("OPENAI_BASE_URL".into(), format!("{}/v1", self.server.url)),
        ]
    }

    /// The valid requests so far, in order of arrival.
    pub fn requests(&self) -> Vec<ModelRequest> {
        lock(&self.shared.requests).clone()
    }

    /// Why each invalid request was refused. The script never sees those.
    pub fn invalid(&self) -> Vec<String> {
        lock(&self.shared.invalid).clone()
    }

    /// How many requests a particular model's rules refused. The script never sees those either.
    pub fn refused(&self) -> usize {
        self.shared.refused.load(Ordering::SeqCst)
    }

    /// How many clients are waiting on a hung or stalled answer.
    pub fn hanging(&self) -> usize {
        self.shared.hanging.load(Ordering::SeqCst)
    }
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let Some(protocol) = Protocol::at(&uri) else {
        return respond(404, &[], error_body("not_found_error", "No such path"));
    };
    let mut request = ModelRequest::read(protocol, &headers, &body);
    if let Err(cause) = validate::check(&request) {
        lock(&shared.invalid).push(cause.clone());
        return respond(400, &[], error_body("invalid_request_error", &cause));
    }
    if let Some(refusal) = providers::refusal(&request) {
        shared.refused.fetch_add(1, Ordering::SeqCst);
        return send(shared, &request, refusal).await;
    }
    {
        let mut requests = lock(&shared.requests);
        request.index = requests.len();
        request.cached_tokens = providers::cached_tokens(&request, &requests);
        requests.push(request.clone());
    }
    // A script may block, to delay its reply until the test has done something.
    let (script, copy) = (shared.clone(), request.clone());
    let Ok(answer) = tokio::task::spawn_blocking(move || (script.script)(&copy)).await else {
        return respond(400, &[], error_body("invalid_request_error", "The script panicked"));
    };
    send(shared, &request, answer.within(request.reply_tokens())).await
}

async fn send(shared: Arc<Shared>, request: &ModelRequest, answer: Answer) -> Response {
    tokio::time::sleep(answer.delay).await;
    let (status, headers) = (answer.status, &answer.headers);
    match &answer.kind {
        Kind::Hang => hang(shared).await,
        Kind::Raw(body) => respond(status, headers, body.clone()),
        Kind::Error { code, message } => respond(status, headers, error_body(code, message)),
        Kind::Overflow => {
            let (code, message) = render::overflow(request.protocol);
            respond(status, headers, error_body(code, message))
        }
        Kind::Reply if answer.plain || request.body["stream"] != true => {
            respond(status, headers, render::whole(request, &answer).to_string())
        }
        Kind::Reply => streamed(shared, request, &answer),
    }
}

fn streamed(shared: Arc<Shared>, request: &ModelRequest, answer: &Answer) -> Response {
    /// Small and odd, so that chunks end inside lines and inside characters.
    const CHUNK_BYTES: usize = 509;
    let mut events = render::events(request, answer);
    match answer.ending {
        Ending::Whole => {}
        Ending::EarlyError => events.truncate(1),
        _ => events.truncate(events.len() / 2),
    }
    if matches!(answer.ending, Ending::Error | Ending::EarlyError) {
        events.push(format!(
            "event: error\ndata: {}\n\n",
            error_body("overloaded_error", "Overloaded")
        ));
    }
    let bytes = events.concat().into_bytes();
    let chunks: Vec<io::Result<Vec<u8>>> =
        bytes.chunks(CHUNK_BYTES).map(|chunk| Ok(chunk.to_vec())).collect();
    let stalls = answer.ending == Ending::Stall;
    let end = stream::once(async move { if stalls { hang(shared).await } else { Ok(Vec::new()) } });
    Response::builder()
        .header("content-type", "text/event-stream")
        .body(Body::from_stream(stream::iter(chunks).chain(end)))
        .expect("a valid response")
}

/// Never returns; the server drops it when the client disconnects.
async fn hang<T>(shared: Arc<Shared>) -> T {
    struct Waiting(Arc<Shared>);
    impl Drop for Waiting {
        fn drop(&mut self) {
            self.0.hanging.fetch_sub(1, Ordering::SeqCst);
        }
    }
    shared.hanging.fetch_add(1, Ordering::SeqCst);
    let _waiting = Waiting(shared);
    std::future::pending().await
}

fn error_body(code: &str, message: &str) -> String {
    json!({"type": "error", "error": {"type": code, "code": code, "message": message}}).to_string()
}

fn respond(status: u16, headers: &[(String, String)], body: String) -> Response {
    let mut response = Response::builder().status(status);
    if body.starts_with('{') {
        response = response.header("content-type", "application/json");
    }
    for (name, value) in headers {
        response = response.header(name, value);
    }
    response.body(Body::from(body)).expect("a valid status and headers")
}
