//! Servers on loopback ports, each with a thread and a runtime of its own, so that both blocking
//! and async tests can use them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::request::Parts;
use axum::response::Response;
use axum::serve::ListenerExt;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::oneshot;

const CALL_TIMEOUT: Duration = Duration::from_secs(120);

/// An HTTP server that serves until it is dropped.
pub(crate) struct Loopback {
    pub url: String,
    pub client: Client,
    listener: std::net::TcpListener,
    _stop: oneshot::Sender<()>,
}

/// Makes requests on the server's runtime, and waits for them on the caller's thread.
#[derive(Clone)]
pub(crate) struct Client {
    pub http: reqwest::Client,
    pub runtime: Handle,
}

impl Loopback {
    pub fn bind() -> Self {
        let ((listener, port), (runtime, stop)) = (bind(), background_runtime());
        let http = http_client().redirect(reqwest::redirect::Policy::none()).timeout(CALL_TIMEOUT);
        let client = Client { http: http.build().expect("an HTTP client"), runtime };
        Self { url: format!("http://127.0.0.1:{port}"), client, listener, _stop: stop }
    }

    /// Serves every path with `answer`, which may block.
    pub fn serve(&self, answer: impl Fn(Parts, Bytes) -> Response + Send + Sync + 'static) {
        let answer = Arc::new(answer);
        let handle = move |parts: Parts, body: Bytes| {
            let answer = answer.clone();
            async move {
                let answered = tokio::task::spawn_blocking(move || answer(parts, body)).await;
                answered.map_err(|_| axum::http::StatusCode::INTERNAL_SERVER_ERROR)
            }
        };
        self.serve_router(Router::new().fallback(handle));
    }

    pub fn serve_router(&self, router: Router) {
        let app = router.layer(DefaultBodyLimit::disable());
        let listener = self.listener.try_clone().expect("a listener");
        self.client.runtime.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).expect("a listener");
            axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), app).await
        });
    }
}

impl Client {
    /// Returns `None` if the server was not reached.
    pub fn send(&self, request: reqwest::RequestBuilder) -> Option<axum::http::Response<Bytes>> {
        let (done, wait) = mpsc::channel();
        self.runtime.spawn(async move {
            let reply = request.send().await.ok()?;
            let mut response = axum::http::Response::new(Bytes::new());
            *response.status_mut() = reply.status();
            *response.headers_mut() = reply.headers().clone();
            *response.body_mut() = reply.bytes().await.ok()?;
            done.send(response).ok()
        });
        wait.recv().ok()
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A non-blocking listener on a free loopback port, and that port.
pub(crate) fn bind() -> (std::net::TcpListener, u16) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
    listener.set_nonblocking(true).expect("a non-blocking listener");
    let port = listener.local_addr().expect("a bound address").port();
    (listener, port)
}

/// A loopback address that refuses connections: nothing can listen on port 0.
pub fn closed_url() -> String {
    "http://127.0.0.1:0".to_owned()
}

/// A client for plain HTTP that ignores the environment's proxies.
pub fn http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

/// A single-threaded runtime, for a blocking test that makes async calls.
pub fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime")
}

/// A runtime that runs on its own thread until the sender is dropped.
pub(crate) fn background_runtime() -> (Handle, oneshot::Sender<()>) {
    let (runtime, (stop, stopped)) = (runtime(), oneshot::channel());
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(stopped));
    (handle, stop)
}
