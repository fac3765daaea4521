//! The loopback server that an external agent calls. It only checks the token and queues requests.

use std::convert::Infallible;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Json, Response};
use axum::serve::ListenerExt;
use futures_util::stream;
use hedgerow_model::ResponseChunk;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use uuid::Uuid;

use crate::EngineError;

/// The same limit as the providers have.
const MAX_REQUEST_BYTES: usize = 32 << 20;

/// Serves until it is dropped.
pub(crate) struct LoopbackServer {
    pub port: u16,
    /// The external agent's API key. It is valid only for this server.
    pub token: String,
    pub requests: mpsc::Receiver<LoopbackRequest>,
    server: JoinHandle<()>,
}

pub(crate) struct LoopbackRequest {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub respond: oneshot::Sender<Response>,
}

impl LoopbackServer {
    pub fn open(listener: TcpListener) -> Result<Self, EngineError> {
        let address = listener.local_addr();
        let port =
            address.map_err(|error| EngineError::Io(format!("cannot listen: {error}")))?.port();
        let token = format!("hedgerow-job-{}", Uuid::new_v4().simple());
        let (queue, requests) = mpsc::channel(1);
        let app = Router::new().fallback(admit).with_state((token.clone(), queue));
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let server = tokio::spawn(async { drop(axum::serve(listener, app).await) });
        Ok(Self { port, token, requests, server })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

impl Drop for LoopbackServer {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn admit(
    State((token, queue)): State<(String, mpsc::Sender<LoopbackRequest>)>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    if ![header("x-api-key"), bearer].contains(&Some(&token)) {
        return refusal(StatusCode::UNAUTHORIZED, "Use the key that hedgerow gave this program.");
    }
    if head.method != Method::POST {
        return not_served();
    }
    // Reserve a queue slot before reading the body, to bound the number of bodies in memory.
    let Ok(permit) = queue.reserve().await else { return closed() };
    let Ok(body) = to_bytes(body, MAX_REQUEST_BYTES).await else {
        let limit = format!("A request may be {} MiB at most.", MAX_REQUEST_BYTES >> 20);
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, &limit);
    };
    let (respond, response) = oneshot::channel();
    permit.send(LoopbackRequest {
        path: head.uri.path().to_owned(),
        headers: head.headers,
        body,
        respond,
    });
    response.await.unwrap_or_else(|_| closed())
}

fn closed() -> Response {
    refusal(StatusCode::FORBIDDEN, "hedgerow has stopped this job.")
}

pub(crate) fn not_served() -> Response {
    refusal(StatusCode::NOT_FOUND, "hedgerow passes on calls to the named provider's models only.")
}

/// An error response in a format that both Anthropic's and OpenAI's clients can read.
pub(crate) fn refusal(status: StatusCode, message: &str) -> Response {
    let error = json!({"type": "invalid_request_error", "message": message});
    (status, Json(json!({"type": "error", "error": error}))).into_response()
}

/// Streams the chunks as a response. `None` if the call ended before a reply began.
pub(crate) async fn streamed(
    mut chunks: mpsc::UnboundedReceiver<ResponseChunk>,
) -> Option<Response> {
    let ResponseChunk::ContentType(content_type) = chunks.recv().await? else { return None };
    let bytes = stream::unfold(chunks, async |mut chunks| match chunks.recv().await? {
        ResponseChunk::Bytes(bytes) => Some((Ok::<_, Infallible>(bytes), chunks)),
        ResponseChunk::ContentType(_) => None,
    });
    let mut response = Body::from_stream(bytes).into_response();
    if let Some(content_type) = content_type {
        response.headers_mut().insert("content-type", content_type);
    }
    Some(response)
}
