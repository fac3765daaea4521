//! Serves one command's connections: `CONNECT` tunnels, and plain requests with absolute URLs.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bstr::ByteSlice;
use futures_util::StreamExt;
use hedgerow_formats::HostPattern;
use http::header::{
    ACCEPT_ENCODING, AUTHORIZATION, HeaderName, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, SET_COOKIE,
};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto::Builder;
use reqwest::Body;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, copy_bidirectional};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::egress::host_name;
use crate::rules::Denial;
use crate::upstream::{PrivateAddress, UpstreamError};
use crate::{CodeTrust, Egress};

/// Each connection uses file descriptors, and all of hedgerow's jobs share about a thousand.
const MAX_CONNECTIONS: usize = 128;
const MAX_PROBLEMS: usize = 5;
/// The statuses that mean that a server is down or overloaded.
const BUSY: [u16; 4] = [429, 502, 503, 504];
const TLS_HANDSHAKE: u8 = 0x16;
/// Hop-by-hop headers, and headers that could make a server treat a download as another request.
const NOT_FORWARDED: &str = "connection keep-alive proxy-connection proxy-authorization te trailer \
    transfer-encoding upgrade host x-http-method-override x-http-method x-method-override \
    x-original-url x-rewrite-url x-forwarded-host forwarded";

pub(crate) enum ProxyClient {
    Setup(CodeTrust),
    /// An external agent. Its TLS connections to its provider are not intercepted.
    Agent {
        provider: Url,
    },
}

pub(crate) struct EgressServer {
    pub egress: Arc<Egress>,
    pub client: ProxyClient,
    /// The required `Proxy-Authorization` header, if other programs can reach the port.
    pub password: Option<String>,
    /// A message for each host that was refused or unreachable.
    pub problems: Mutex<BTreeSet<String>>,
    /// A host that responded to an earlier setup, but not to this command.
    pub outage: OnceLock<String>,
    pub tasks: TaskSpawner,
}

/// Spawns tasks that end when the token is cancelled.
#[derive(Clone, Default)]
pub(crate) struct TaskSpawner(pub CancellationToken);

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for TaskSpawner {
    fn execute(&self, task: F) {
        self.spawn(task);
    }
}

impl TaskSpawner {
    pub(crate) fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        let token = self.0.clone();
        tokio::spawn(async move { drop(token.run_until_cancelled(task).await) });
    }
}

impl EgressServer {
    pub(crate) async fn accept(self: Arc<Self>, listener: TcpListener) {
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(permit) = slots.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let (server, permit) = (self.clone(), Arc::new(permit));
            let service = service_fn(move |request| {
                let (server, permit) = (server.clone(), permit.clone());
                async move { Ok::<_, Infallible>(server.answer(request, permit).await) }
            });
            let connection = hyper::server::conn::http1::Builder::new();
            self.tasks
                .spawn(connection.serve_connection(TokioIo::new(stream), service).with_upgrades());
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        permit: Arc<OwnedSemaphorePermit>,
    ) -> Response<Body> {
        let sent =
            request.headers().get(PROXY_AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        if self.password.as_ref().is_some_and(|it| !bool::from(it.as_bytes().ct_eq(sent))) {
            let mut response = reply(StatusCode::PROXY_AUTHENTICATION_REQUIRED, "");
            let challenge = HeaderValue::from_static("Basic realm=\"hedgerow\"");
            response.headers_mut().insert(PROXY_AUTHENTICATE, challenge);
            return response;
        }
        let (uri, is_connect) = (request.uri(), request.method() == Method::CONNECT);
        let scheme = if is_connect { Some("https") } else { uri.scheme_str() };
        let Some(origin) = scheme.and_then(|scheme| origin(scheme, uri)) else {
            return reply(StatusCode::BAD_REQUEST, "This is a proxy: give it an absolute URL.");
        };
        if !is_connect {
            return self.forward(&origin, request).await;
        }
        let upgrade = hyper::upgrade::on(request);
        if let ProxyClient::Agent { provider } = &self.client {
            if !is_on(provider, &origin) {
                return self.refuse(&origin, Denial::NotListed);
            }
            self.egress.note_host(provider, true);
            let mut upstream = match self.egress.registries.upstream.connect(provider).await {
                Ok(upstream) => upstream,
                Err(failure) => return self.fail(provider, &failure),
            };
            self.tasks.spawn(async move {
                let (_permit, mut client) = (permit, TokioIo::new(upgrade.await.ok()?));
                copy_bidirectional(&mut client, &mut upstream).await.ok()
            });
        } else if self.egress.knows(&origin).await {
            self.tasks.clone().spawn(async move {
                let (_permit, client) = (permit, TokioIo::new(upgrade.await.ok()?));
                self.read_tunnel(client, origin).await.ok()
            });
        } else {
            return self.refuse(&origin, Denial::NotListed);
        }
        Response::new(Body::default())
    }

    /// Terminates TLS as the host, so that each request in the tunnel can be checked.
    async fn read_tunnel(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        origin: Url,
    ) -> Result<(), UpstreamError> {
        let mut stream = BufReader::new(stream);
        let (host, port) = (origin.host_str().unwrap_or_default(), origin.port().unwrap_or(443));
        if stream.fill_buf().await?.first() != Some(&TLS_HANDSHAKE) {
            return self.serve(stream, format!("http://{host}:{port}").parse()?).await;
        }
        match self.egress.registries.authority()?.acceptor(host)?.accept(stream).await {
            Ok(stream) => self.serve(stream, origin).await,
            // Programs also open connections that they never use.
            Err(error) if error.kind() != io::ErrorKind::InvalidData => Ok(()),
            Err(error) => {
                self.note(format!("a program did not trust the proxy's certificate for {host}, which is in $SSL_CERT_FILE"));
                Err(error.into())
            }
        }
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        origin: Url,
    ) -> Result<(), UpstreamError> {
        let builder = Builder::new(self.tasks.clone());
        let service = service_fn(move |request| {
            let (server, origin) = (self.clone(), origin.clone());
            async move { Ok::<_, Infallible>(server.forward(&origin, request).await) }
        });
        builder.serve_connection(TokioIo::new(stream), service).await
    }

    /// The request goes to `origin`, whatever host its own headers name.
    async fn forward(&self, origin: &Url, request: Request<Incoming>) -> Response<Body> {
        let (mut parts, body) = request.into_parts();
        let mut url = origin.clone();
        url.set_path(parts.uri.path());
        url.set_query(parts.uri.query());
        let (trust, rule) = match &self.client {
            ProxyClient::Setup(trust) => {
                (*trust, self.egress.decide(*trust, &parts.method, &url).await)
            }
            ProxyClient::Agent { provider } => {
                let host = HostPattern::of(provider).filter(|_| is_on(provider, &url));
                (
                    CodeTrust::Change,
                    host.map(crate::rules::HostRule::listed).ok_or(Denial::NotListed),
                )
            }
        };
        let rule = match rule {
            Ok(rule) => rule,
            Err(refusal) => return self.refuse(&url, refusal),
        };

        strip(&mut parts.headers);
        let sent = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let credential = self.egress.authorization((trust, &rule), (&parts.method, &url), sent);
        let credential = credential.filter(|_| matches!(self.client, ProxyClient::Setup(_)));
        let send = async {
            if let Some((header, _)) = &credential {
                parts.headers.insert(AUTHORIZATION, header.parse()?);
            }
            if credential.is_some() && trust == CodeTrust::Change {
                // A compressed response could not be searched for the credential.
                parts.headers.remove(ACCEPT_ENCODING);
            }
            let client = self.egress.registries.upstream.client(&url, rule.addresses).await?;
            let mut request = reqwest::Request::new(parts.method.clone(), url.clone());
            if matches!(parts.method, Method::GET | Method::HEAD) {
                parts.headers.remove(http::header::CONTENT_LENGTH);
            } else {
                *request.body_mut() = Some(Body::wrap(body));
            }
            *request.headers_mut() = parts.headers;
            Ok::<_, UpstreamError>(client.execute(request).await?)
        };
        let response = send.await;
        let responded = response.as_ref().is_ok_and(|it| !BUSY.contains(&it.status().as_u16()));
        if self.egress.is_outage(trust, &url, responded) {
            self.outage.get_or_init(|| host_name(&url));
        }
        let response = match response {
            Ok(response) => response,
            Err(failure) => return self.fail(&url, &failure),
        };
        self.egress.note_host(&url, true);
        self.egress.observe_response(&rule, &url, &response);

        let (status, mut headers) = (response.status(), response.headers().clone());
        strip(&mut headers);
        let mut answer = Response::new(match credential {
            Some((_, secrets)) if trust == CodeTrust::Change => {
                // A session cookie grants the same access as the credential.
                headers.remove(SET_COOKIE);
                without_secrets(response, &mut headers, secrets)
            }
            _ => response.into(),
        });
        (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
        answer
    }

    fn refuse(&self, url: &Url, refusal: Denial) -> Response<Body> {
        let host = host_name(url);
        let why = match (refusal, &self.client) {
            (_, ProxyClient::Agent { .. }) => {
                format!("{host}, as an agent may reach only its provider")
            }
            (Denial::NotListed, _) => format!("{host}, which is not in `sandbox.allow_hosts`"),
            (Denial::PrivateAddress, _) => format!(
                "{host}, whose address is private: for that, `sandbox.allow_hosts` needs its full name"
            ),
            (Denial::NotADownload, ProxyClient::Setup(CodeTrust::DefaultBranch)) => {
                format!("a non-download request to {host}, which is not in `sandbox.allow_hosts`")
            }
            (Denial::NotADownload, ProxyClient::Setup(CodeTrust::Change)) => {
                format!(
                    "a non-download request to {host}, as the commit is not on the default branch"
                )
            }
        };
        let problem = format!("hedgerow's proxy refused {why}");
        self.egress.note_host(url, false);
        self.note(problem.clone());
        reply(StatusCode::FORBIDDEN, &problem)
    }

    fn fail(&self, url: &Url, failure: &UpstreamError) -> Response<Body> {
        let causes = std::iter::successors(Some(&**failure as &dyn Error), |it| (*it).source());
        let cause = causes.last().unwrap_or(&**failure);
        if cause.is::<PrivateAddress>() {
            return self.refuse(url, Denial::PrivateAddress);
        }
        let problem = format!("hedgerow's proxy could not reach {}: {cause}", host_name(url));
        self.egress.note_host(url, true);
        self.note(problem.clone());
        reply(StatusCode::BAD_GATEWAY, &problem)
    }

    fn note(&self, problem: String) {
        let mut problems = self.problems.lock().unwrap_or_else(PoisonError::into_inner);
        if problems.len() < MAX_PROBLEMS {
            problems.insert(problem);
        }
    }
}

fn origin(scheme: &str, uri: &http::Uri) -> Option<Url> {
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    let url = Url::parse(&format!("{scheme}://{}{port}", uri.host()?)).ok()?;
    matches!(scheme, "http" | "https").then_some(url)
}

fn is_on(site: &Url, url: &Url) -> bool {
    HostPattern::of(site).is_some_and(|host| host.matches(url))
}

fn strip(headers: &mut HeaderMap) {
    NOT_FORWARDED.split_whitespace().for_each(|name| drop(headers.remove(name)));
}

/// Many programs show only the status line of a failed `CONNECT`, so the text is there too.
fn reply(status: StatusCode, text: &str) -> Response<Body> {
    let mut response = Response::new(Body::from(format!("{text}\n")));
    *response.status_mut() = status;
    let reason = hyper::ext::ReasonPhrase::try_from(text.as_bytes()).ok();
    if let Some(reason) = reason.filter(|_| !text.is_empty()) {
        response.extensions_mut().insert(reason);
    }
    response
}

/// Aborts a response that echoes a credential, as some registries' error and settings pages do.
fn without_secrets(
    response: reqwest::Response,
    headers: &mut HeaderMap,
    mut secrets: Vec<String>,
) -> Body {
    // A shorter secret would match archive contents by chance.
    secrets.retain(|secret| secret.len() >= 8);
    let overlap = secrets.iter().map(String::len).max().unwrap_or_default();
    let shows = move |bytes: &[u8]| secrets.iter().any(|secret| bytes.contains_str(secret));
    let names = headers.iter().filter(|(_, value)| shows(value.as_bytes())).map(|it| it.0.clone());
    for name in Vec::<HeaderName>::from_iter(names) {
        headers.remove(name);
    }
    let mut window = Vec::new();
    Body::wrap_stream(response.bytes_stream().map(move |chunk| -> Result<_, UpstreamError> {
        let chunk = chunk?;
        window.drain(..window.len().saturating_sub(overlap));
        window.extend_from_slice(&chunk);
        if shows(&window) { Err("the response contains the credential".into()) } else { Ok(chunk) }
    }))
}
