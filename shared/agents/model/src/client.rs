//! One call to a model, over HTTP.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hedgerow_formats::Redactor;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, redirect};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;

use crate::body::{CallFailure, ResponseBody};
use crate::endpoint::Endpoint;
use crate::masking;
use crate::provider_error::ProviderError;
use crate::quirks::ServerQuirks;
use crate::wire::{Protocol, RawReply};
use crate::{CompletionRequest, Endpoints, ModelError, Reply, ResponseChunk};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Long, because reasoning models and local servers are silent while they think.
const STALL_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Ends a stream that keeps sending, but never finishes.
const CALL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

/// A client for one model at its provider. Clones share connections.
#[derive(Clone)]
pub struct Model {
    endpoint: Arc<Endpoint>,
    http: Client,
    quirks: Arc<Mutex<ServerQuirks>>,
    stall_timeout: Duration,
    pub(crate) redactor: Redactor,
}

impl Model {
    /// Makes no request. Fails with [`ModelError::Denied`] on a bad name, address or key.
    pub fn new(name: &str, endpoints: &Endpoints) -> Result<Self, ModelError> {
        let endpoint = Endpoint::new(name, endpoints)?;
        // A redirect would carry the key to a host that the operator never named.
        let mut http = Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::none())
            .http1_only();
        if endpoint.is_loopback() {
            http = http.no_proxy();
        }
        if endpoint.url.scheme() == "http" {
            // Plain HTTP needs no certificates, which a small container may lack.
            http = http.tls_certs_only([]);
        }
        let http = http.build().map_err(|error| {
            let cause = cause(error);
            ModelError::Denied(format!(
                "Can't set up HTTPS for {name}: {cause}. Install the system's CA certificates."
            ))
        })?;
        let (endpoint, redactor) = (Arc::new(endpoint), endpoints.redactor.clone());
        Ok(Self { endpoint, http, quirks: Arc::default(), stall_timeout: STALL_TIMEOUT, redactor })
    }

    /// How long a server may be silent before the call counts as an outage.
    pub fn with_stall_timeout(self, stall_timeout: Duration) -> Self {
        Self { stall_timeout, ..self }
    }

    /// The full name, such as `anthropic/NAME`.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// Requests one reply. It retries only if the server rejects a parameter that can be changed.
    /// Dropping the future cancels the call.
    pub async fn complete(&self, request: &CompletionRequest<'_>) -> Result<Reply, ModelError> {
        let endpoint = &*self.endpoint;
        let mut quirks = *self.quirks();
        let mut remember = true;
        loop {
            let mut body = endpoint.protocol.encode(endpoint, request, quirks);
            masking::mask(&mut body, &self.redactor);
            let attempt = timeout(CALL_TIMEOUT, self.attempt(&body)).await;
            match attempt.unwrap_or(Err(CallFailure::TimedOut)) {
                Ok(raw_reply) => {
                    if remember {
                        *self.quirks() = quirks;
                    }
                    return Ok(raw_reply.into_reply(&endpoint.name, request));
                }
                // The model caused this, so it is not an outage: waiting might never fix it.
                Err(CallFailure::Provider(provider_error))
                    if provider_error.is_malformed_tool_call() =>
                {
                    tracing::warn!("{}", provider_error.classify(endpoint));
                    return Ok(RawReply::empty().into_reply(&endpoint.name, request));
                }
                Err(CallFailure::Provider(provider_error)) if quirks.adapt(&provider_error) => {
                    // A limit lowered to fit one long conversation must not apply to the next.
                    remember &= !provider_error.mentions(&["context"]);
                    tracing::debug!(model = endpoint.name, ?quirks, "adapting the request");
                }
                Err(failure) => return Err(self.to_model_error(failure)),
            }
        }
    }

    pub(crate) fn protocol(&self) -> Protocol {
        self.endpoint.protocol
    }

    /// Another model on the same server.
    pub(crate) fn at(&self, endpoint: Endpoint) -> Self {
        Self { endpoint: Arc::new(endpoint), ..self.clone() }
    }

    /// Sends an external agent's request, and forwards the response to it in chunks.
    pub(crate) async fn forward(
        &self,
        headers: HeaderMap,
        body: Vec<u8>,
        chunks: UnboundedSender<ResponseChunk>,
    ) -> Result<RawReply, ModelError> {
        let body = masking::masked_body(body, &self.redactor);
        let attempt = async {
            let body = self.send(self.post().headers(headers).body(body)).await?;
            body.copied_to(chunks).decode(self.protocol()).await
        };
        let outcome = timeout(CALL_TIMEOUT, attempt).await.unwrap_or(Err(CallFailure::TimedOut));
        outcome.map_err(|failure| self.to_model_error(failure))
    }

    fn to_model_error(&self, failure: CallFailure) -> ModelError {
        let (endpoint, label) = (&*self.endpoint, self.endpoint.label());
        let (what, spent) = match failure {
            CallFailure::Provider(provider_error) => return provider_error.classify(endpoint),
            CallFailure::UnknownFormat(text) => {
                let (answer, variables) = (endpoint.quote(&text), endpoint.variables);
                return ModelError::Denied(format!(
                    "{label} did not answer as a model server does: {answer}. Check {variables}_BASE_URL."
                ));
            }
            CallFailure::Http(error) if error.is_connect() => {
                (format!("can't be reached: {}", endpoint.quote(&cause(error))), false)
            }
            CallFailure::Http(error) => {
                (format!("dropped the connection: {}", endpoint.quote(&cause(error))), true)
            }
            CallFailure::Truncated => ("sent an incomplete reply".into(), true),
            CallFailure::Stalled => (format!("was silent for {:?}", self.stall_timeout), true),
            CallFailure::TimedOut => (format!("was still replying after {CALL_TIMEOUT:?}"), true),
            CallFailure::TooLarge => {
                (format!("sent a reply of over {} MiB", MAX_REPLY_BYTES >> 20), true)
            }
        };
        ModelError::Outage { message: format!("{label} {what}."), retry_after: None, spent }
    }

    async fn attempt(&self, body: &Value) -> Result<RawReply, CallFailure> {
        self.send(self.post().json(body)).await?.decode(self.protocol()).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<ResponseBody, CallFailure> {
        let sent = timeout(self.stall_timeout, request.send()).await;
        let response = sent.map_err(|_| CallFailure::Stalled)?.map_err(CallFailure::Http)?;
        if !response.status().is_success() {
            return Err(CallFailure::Provider(self.provider_error(response).await));
        }
        Ok(ResponseBody::new(response, self.stall_timeout, MAX_REPLY_BYTES))
    }

    fn post(&self) -> RequestBuilder {
        let post = self.http.post(self.endpoint.url.clone());
        let key = self.endpoint.key.as_ref().map(|key| key.expose_secret());
        if self.endpoint.protocol != Protocol::Messages {
            return key.into_iter().fold(post, RequestBuilder::bearer_auth);
        }
        let post = post.header("anthropic-version", "2023-06-01");
        let Some(Ok(mut key)) = key.map(HeaderValue::from_str) else { return post };
        key.set_sensitive(true);
        post.header("x-api-key", key)
    }

    async fn provider_error(&self, response: Response) -> ProviderError {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body =
            ResponseBody::new(response, self.stall_timeout, MAX_ERROR_BYTES).read_lossy().await;
        ProviderError { status, headers, body }
    }

    fn quirks(&self) -> MutexGuard<'_, ServerQuirks> {
        self.quirks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.endpoint.label())
    }
}

/// The innermost cause, which is the most specific.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
