//! One call to a model, over HTTP.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hedgerow_formats::Redactor;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, redirect};
use secrecy::ExposeSecret;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::timeout;
use url::Url;

use crate::body::{CallFailure, ResponseBody};
use crate::endpoint::Endpoint;
use crate::masking;
use crate::provider_error::ProviderError;
use crate::quirks::{OpenAiApi, ServerQuirks};
use crate::wire::{Protocol, RawReply};
use crate::{
    CallRetries, CompletionRequest, Endpoints, ModelError, ModelOptions, Reply, ResponseChunk,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Long, because reasoning models and local servers are silent while they think.
const STALL_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Ends a stream that keeps sending, but never finishes.
const CALL_TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// A stream spends several hundred bytes on each token.
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

/// A client for one model at its provider. Clones share connections.
#[derive(Clone)]
pub struct Model {
    endpoint: Arc<Endpoint>,
    /// Where a Chat Completions model is called if it turns out to need Responses.
    responses: Option<Arc<Endpoint>>,
    options: Arc<ModelOptions>,
    http: Client,
    /// Whether the server was found at the endpoint's `versioned_url`.
    is_versioned: Arc<AtomicBool>,
    quirks: Arc<Mutex<ServerQuirks>>,
    stall_timeout: Duration,
    pub(crate) redactor: Redactor,
}

/// One request, as it is sent at each attempt.
struct HttpCall<'a> {
    endpoint: &'a Endpoint,
    headers: HeaderMap,
    body: Vec<u8>,
    /// Receives a successful response as it arrives.
    copy: Option<UnboundedSender<ResponseChunk>>,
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
            let cause = cause(&error);
            ModelError::Denied(format!(
                "Can't set up HTTPS for {name}: {cause}. Install the system's CA certificates."
            ))
        })?;
        let options = ModelOptions::default();
        Ok(Self {
            responses: endpoint.in_responses(endpoints).map(Arc::new),
            quirks: Arc::new(Mutex::new(ServerQuirks::new(&endpoint, &options))),
            endpoint: Arc::new(endpoint),
            options: Arc::new(options),
            http,
            is_versioned: Arc::default(),
            stall_timeout: STALL_TIMEOUT,
            redactor: endpoints.redactor.clone(),
        })
    }

    pub fn with_options(self, options: ModelOptions) -> Self {
        let quirks = Arc::new(Mutex::new(ServerQuirks::new(&self.endpoint, &options)));
        Self { quirks, options: Arc::new(options), ..self }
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

    /// The retries for one call. [`Self::complete`] makes those that cost nothing. After a failure
    /// that may have spent tokens, the caller must charge for it before trying again.
    pub fn retries(&self) -> CallRetries {
        CallRetries::within(self.options.retry_time)
    }

    /// Requests one reply. It tries again if the server is busy, or rejects a parameter that can be
    /// changed. Dropping the future cancels the call.
    pub async fn complete(&self, request: &CompletionRequest<'_>) -> Result<Reply, ModelError> {
        let (mut quirks, mut retries) = (*self.quirks(), self.retries());
        loop {
            let responses = self.responses.as_ref().filter(|_| quirks.api == OpenAiApi::Responses);
            let endpoint = &**responses.unwrap_or(&self.endpoint);
            let mut body = endpoint.protocol.encode(endpoint, request, quirks);
            masking::mask(&mut body, &self.redactor);
            let (headers, body) = (HeaderMap::new(), body.to_string().into_bytes());
            let call = HttpCall { endpoint, headers, body, copy: None };
            let error = match self.call(&call, &mut retries).await {
                Ok(raw_reply) => {
                    *self.quirks() = quirks.lasting();
                    return Ok(raw_reply.into_reply(endpoint, request, quirks.drops_thinking));
                }
                Err(failure) if responses.is_some() && failure.is_unknown_path() => {
                    tracing::warn!("{self:?} has no Responses API, so the model cannot reason");
                    quirks.without_responses();
                    continue;
                }
                Err(CallFailure::Provider(error)) => error,
                Err(failure) => return Err(self.to_model_error(&failure)),
            };
            // The model caused this, so it is not an outage: waiting might never fix it.
            if error.is_malformed_tool_call() {
                tracing::warn!("{}", error.classify(endpoint, &self.options));
                return Ok(RawReply::default().into_reply(endpoint, request, false));
            }
            if !quirks.adapt(&error, endpoint.protocol, &self.options, request) {
                return Err(self.blame_setting(&error, quirks));
            }
            tracing::debug!(model = endpoint.name, ?quirks, "adapting the request");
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
        let call = HttpCall { endpoint: &self.endpoint, headers, body, copy: Some(chunks) };
        self.call(&call, &mut self.retries()).await.map_err(|failure| match &failure {
            // The program can recover from a complaint about its thinking.
            CallFailure::Provider(error) if error.mentions(&["effort", "max_tokens"]) => {
                self.blame_setting(error, *self.quirks())
            }
            _ => self.to_model_error(&failure),
        })
    }

    /// Classifies the error, and names the setting that caused it, if one did.
    fn blame_setting(&self, error: &ProviderError, quirks: ServerQuirks) -> ModelError {
        let advice = quirks.setting_at_fault(error, &self.options);
        match (error.classify(&self.endpoint, &self.options), advice) {
            (ModelError::Rejected(said), Some(advice)) => {
                ModelError::Misconfigured(format!("{said} {advice}"))
            }
            (classified, _) => classified,
        }
    }

    fn to_model_error(&self, failure: &CallFailure) -> ModelError {
        let (endpoint, label) = (&*self.endpoint, self.endpoint.label());
        let (what, spent) = match failure {
            CallFailure::Provider(error) => return error.classify(endpoint, &self.options),
            CallFailure::UnknownFormat(text) => {
                let (answer, variables) = (endpoint.quote(text), endpoint.variables);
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

    /// Sends the request again after each failure that may pass and has cost nothing.
    async fn call(
        &self,
        call: &HttpCall<'_>,
        retries: &mut CallRetries,
    ) -> Result<RawReply, CallFailure> {
        loop {
            let outcome = timeout(CALL_TIMEOUT, self.attempt(call)).await;
            let failure = match outcome.unwrap_or(Err(CallFailure::TimedOut)) {
                Err(CallFailure::Provider(error)) if error.forbids_retry() => {
                    return Err(CallFailure::Provider(error));
                }
                Err(failure) => failure,
                reply => return reply,
            };
            match self.to_model_error(&failure) {
                ModelError::Outage { message, retry_after, spent: false }
                    if retries.wait(retry_after).await =>
                {
                    tracing::info!("trying again. {message}");
                }
                _ => return Err(failure),
            }
        }
    }

    /// Tries the address as it was given, and then with the version that it may have left out.
    async fn attempt(&self, call: &HttpCall<'_>) -> Result<RawReply, CallFailure> {
        let Endpoint { url, versioned_url, .. } = call.endpoint;
        let Some(versioned_url) = versioned_url else { return self.send(call, url).await };
        if self.is_versioned.load(Ordering::Relaxed) {
            return self.send(call, versioned_url).await;
        }
        let as_given = match self.send(call, url).await {
            Err(failure) if failure.is_unknown_path() => failure,
            outcome => return outcome,
        };
        let outcome = self.send(call, versioned_url).await;
        self.is_versioned.store(outcome.is_ok(), Ordering::Relaxed);
        outcome.map_err(|failure| if failure.is_unknown_path() { as_given } else { failure })
    }

    async fn send(&self, call: &HttpCall<'_>, url: &Url) -> Result<RawReply, CallFailure> {
        let request = self.post(call.endpoint, url).headers(call.headers.clone());
        let sent = timeout(self.stall_timeout, request.body(call.body.clone()).send()).await;
        let response = sent.map_err(|_| CallFailure::Stalled)?.map_err(CallFailure::http)?;
        if !response.status().is_success() {
            return Err(CallFailure::Provider(self.provider_error(response).await));
        }
        let body = ResponseBody::new(response, self.stall_timeout, MAX_REPLY_BYTES);
        body.copied_to(call.copy.clone()).decode(call.endpoint.protocol).await
    }

    fn post(&self, endpoint: &Endpoint, url: &Url) -> RequestBuilder {
        let post = self.http.post(url.clone()).header(CONTENT_TYPE, "application/json");
        let key = endpoint.key.as_ref().map(|key| key.expose_secret());
        let (post, key_header) = match endpoint.protocol {
            Protocol::Messages => {
                (post.header("anthropic-version", "2023-06-01"), Some("x-api-key"))
            }
            _ => (
                key.into_iter().fold(post, RequestBuilder::bearer_auth),
                endpoint.is_azure().then_some("api-key"),
            ),
        };
        let Some((name, Ok(mut key))) = key_header.zip(key.map(HeaderValue::from_str)) else {
            return post;
        };
        key.set_sensitive(true);
        post.header(name, key)
    }

    async fn provider_error(&self, response: Response) -> ProviderError {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body =
            ResponseBody::new(response, self.stall_timeout, MAX_ERROR_BYTES).read_lossy().await;
        ProviderError { status, headers, body, follows_output: false }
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
fn cause(error: &reqwest::Error) -> String {
    let mut cause: &dyn std::error::Error = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
