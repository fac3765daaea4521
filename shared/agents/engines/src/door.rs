//! The loopback server that a program talks to. It only checks the token and queues the requests.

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

/// The providers' own limit.
const MAX_REQUEST_BYTES: usize = 32 << 20;

/// Open until it is dropped.
pub(crate) struct LoopbackServer {
    pub port: u16,
    /// Good for nothing but this door.
    pub token: String,
    pub visits: mpsc::Receiver<LoopbackRequest>,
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
        let (queue, visits) = mpsc::channel(1);
        let app = Router::new().fallback(admit).with_state((token.clone(), queue));
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let server = tokio::spawn(async { drop(axum::serve(listener, app).await) });
        Ok(Self { port, token, visits, server })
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
    // A place in the queue comes first, so that only so many bodies are ever held.
    let Ok(place) = queue.reserve().await else { return closed() };
    let Ok(body) = to_bytes(body, MAX_REQUEST_BYTES).await else {
        let limit = format!("A request may be {} MiB at most.", MAX_REQUEST_BYTES >> 20);
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, &limit);
    };
    let (respond, response) = oneshot::channel();
    place.send(LoopbackRequest {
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

/// In a shape that both providers' clients read.
pub(crate) fn refusal(status: StatusCode, message: &str) -> Response {
    let error = json!({"type": "invalid_request_error", "message": message});
    (status, Json(json!({"type": "error", "error": error}))).into_response()
}

/// `None` if the call ended before a reply began.
pub(crate) async fn streamed(
    mut pieces: mpsc::UnboundedReceiver<ResponseChunk>,
) -> Option<Response> {
    let ResponseChunk::ContentType(content_type) = pieces.recv().await? else { return None };
    let bytes = stream::unfold(pieces, async |mut pieces| match pieces.recv().await? {
        ResponseChunk::Bytes(bytes) => Some((Ok::<_, Infallible>(bytes), pieces)),
        ResponseChunk::ContentType(_) => None,
    });
    let mut response = Body::from_stream(bytes).into_response();
    if let Some(content_type) = content_type {
        response.headers_mut().insert("content-type", content_type);
    }
    Some(response)
}
