//! Sends one request, once, within a deadline, through the proxy that the environment names.

use std::error::Error;
use std::time::Duration;

use async_trait::async_trait;
use http::header::{AUTHORIZATION, CONTENT_TYPE, IF_NONE_MATCH, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Response};
use reqwest::ClientBuilder;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::OnceCell;

use super::{ApiEndpoint, ApiRequest};
use crate::{ForgeError, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
pub(super) const AGENT: &str = concat!("hedgerow/", env!("CARGO_PKG_VERSION"));

pub(crate) type TransportError = Box<dyn Error + Send + Sync>;
pub(crate) type ConnectBackend = fn(ClientBuilder) -> Result<Box<dyn HttpBackend>, TransportError>;

/// The library that sends a forge's requests: octocrab, or plain reqwest.
#[async_trait]
pub(crate) trait HttpBackend: Send + Sync {
    async fn exchange(
        &self,
        request: &ApiRequest<'_>,
        headers: HeaderMap,
    ) -> Result<Response<String>, TransportError>;
}

/// The client is built on first use, as octocrab's needs a running runtime.
#[derive(Default)]
pub(super) struct ForgeTransport(OnceCell<Box<dyn HttpBackend>>);

impl ForgeTransport {
    pub async fn send(
        &self,
        endpoint: &ApiEndpoint,
        request: &ApiRequest<'_>,
        token: &SecretString,
        etag: Option<&HeaderValue>,
    ) -> Result<Response<String>> {
        let name = endpoint.profile.name;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
            .map_err(|_| {
                ForgeError::Denied(format!(
                    "the token for {name} contains a line break or a control character: copy it again"
                ))
            })?;
        bearer.set_sensitive(true);
        let mut headers = HeaderMap::from_iter([(AUTHORIZATION, bearer)]);
        headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
        headers.extend(etag.map(|etag| (IF_NONE_MATCH, etag.clone())));
        let connect = || async { (endpoint.profile.connect)(client_builder()) };
        let exchange =
            async { self.0.get_or_try_init(connect).await?.exchange(request, headers).await };
        let cause = match tokio::time::timeout(CALL_TIMEOUT, exchange).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(failure)) => match failure.downcast::<ForgeError>() {
                Ok(error) => return Err(*error),
                Err(failure) => root_cause(failure.as_ref()),
            },
            Err(_) => format!("no answer in {} seconds", CALL_TIMEOUT.as_secs()),
        };
        let message = format!("cannot reach {name} at {}: {cause}", endpoint.root);
        Err(ForgeError::unavailable(endpoint.redactor.redact(&message).into_owned()))
    }
}

pub(super) fn client_builder() -> ClientBuilder {
    let builder = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).http1_only();
    // Parsing the system's certificates is slow, and no test here uses TLS.
    #[cfg(test)]
    let builder = builder.tls_certs_only([]);
    builder.retry(reqwest::retry::never())
}

/// The backend for a forge with no library of its own.
pub(crate) fn plain_client(builder: ClientBuilder) -> Result<Box<dyn HttpBackend>, TransportError> {
    Ok(Box::new(builder.build()?))
}

#[async_trait]
impl HttpBackend for reqwest::Client {
    async fn exchange(
        &self,
        request: &ApiRequest<'_>,
        headers: HeaderMap,
    ) -> Result<Response<String>, TransportError> {
        let url = url::Url::parse(&request.url)?;
        let mut builder = self.request(request.method.clone(), url.clone()).headers(headers);
        if let Some(body) = request.body {
            builder = builder.header(CONTENT_TYPE, "application/json").body(ascii_json(body));
        }
        let received = builder.send().await?;
        // A redirect turns a POST into a GET, which would look like a successful write.
        if request.method != Method::GET && received.url().path() != url.path() {
            let (from, to) = (url.path(), received.url().path());
            let message = format!("{from} has moved to {to}: add the repository by its new name");
            return Err(ForgeError::Rejected(message).into());
        }
        let mut response = Response::new(String::new());
        *response.status_mut() = received.status();
        *response.headers_mut() = received.headers().clone();
        *response.body_mut() = received.text().await?;
        Ok(response)
    }
}

/// Gitea 1.25 garbles a non-ASCII character that straddles the end of its read buffer.
fn ascii_json(body: &serde_json::Value) -> String {
    let mut json = String::new();
    for unit in body.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => json.push(byte.into()),
            _ => json.push_str(&format!("\\u{unit:04x}")),
        }
    }
    json
}

pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
