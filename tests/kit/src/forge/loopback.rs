//! A server on a loopback port, with a thread and a runtime of its own.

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

/// Serves until it is dropped.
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
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        listener.set_nonblocking(true).expect("a non-blocking listener");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let runtime: Runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none())
            .timeout(CALL_TIMEOUT);
        let client = Client {
            http: http.build().expect("an HTTP client"),
            runtime: runtime.handle().clone(),
        };
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(stopped));
        Self { url, client, listener, _stop: stop }
    }

    /// `answer` may block.
    pub fn serve(&self, answer: impl Fn(Parts, Bytes) -> Response + Send + Sync + 'static) {
        let answer = Arc::new(answer);
        let handle = move |parts: Parts, body: Bytes| {
            let answer = answer.clone();
            async move {
                let answered = tokio::task::spawn_blocking(move || answer(parts, body)).await;
                answered.map_err(|_| axum::http::StatusCode::INTERNAL_SERVER_ERROR)
            }
        };
        let app = Router::new().fallback(handle).layer(DefaultBodyLimit::disable());
        let listener = self.listener.try_clone().expect("a listener");
        self.client.runtime.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).expect("a listener");
            axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), app).await
        });
    }
}

impl Client {
    /// `None`: the server was not reached.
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
