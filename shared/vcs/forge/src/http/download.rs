//! Downloads the end of a file that may be huge, may not be text, and may be on another host.

use std::time::Duration;

use http::header::{LOCATION, USER_AGENT};
use http::{Method, Response};
use reqwest::redirect::Policy;
use secrecy::ExposeSecret;
use url::Url;

use super::transport::{AGENT, client_builder, root_cause};
use super::{ApiRequest, ApiResponse, RepoClient, TransportError};
use crate::{ForgeError, Result};

const MAX_BYTES: usize = 4 << 20;
const MAX_REDIRECTS: usize = 5;
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);

impl RepoClient {
    /// The last whole lines of the file at `path`, which is relative to the repository's.
    pub async fn download(&self, path: &str) -> Result<String> {
        self.download_from(self.at(Method::GET, path, None).url).await
    }

    /// The same, for a path below the repository's web page.
    pub async fn download_from_page(&self, path: &str) -> Result<String> {
        self.download_from(self.page_url(path)).await
    }

    /// The same, for a path below the API's root.
    pub async fn download_from_root(&self, path: &str) -> Result<String> {
        self.download_from(format!("{}{path}", self.endpoint.root)).await
    }

    async fn download_from(&self, url: String) -> Result<String> {
        if let Some(wait) = self.throttle.remaining(&self.quota).await {
            return Err(self.rate_limited(wait));
        }
        let (endpoint, token) = (&self.endpoint, self.token().await?);
        let response = follow(&url, token.expose_secret()).await.map_err(|failure| {
            let message = format!("the download failed: {}", root_cause(failure.as_ref()));
            ForgeError::unavailable(endpoint.redactor.redact(&message).into_owned())
        })?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let request = ApiRequest { method: Method::GET, url, body: None };
        let response = ApiResponse::new(endpoint.clone(), &request, response.into(), None);
        if let Some(wait) = endpoint.limits.wait_after(&response) {
            self.throttle.pause(&self.quota, wait).await;
            return Err(self.rate_limited(wait));
        }
        response.check().map(|()| String::new())
    }
}

/// Redirects are followed here, so that the token goes only to the forge however many there are.
/// No error names a URL, because a redirect's is signed.
async fn follow(url: &str, token: &str) -> Result<Response<String>, TransportError> {
    let client = client_builder().redirect(Policy::none()).timeout(DOWNLOAD_TIMEOUT).build()?;
    let mut url = Url::parse(url)?;
    let forge = url.origin();
    for _ in 0..=MAX_REDIRECTS {
        let mut request = client.get(url.clone()).header(USER_AGENT, AGENT);
        if url.origin() == forge {
            request = request.bearer_auth(token);
            request = request.header("x-github-api-version", crate::providers::github::API_VERSION);
        }
        let received = request.send().await.map_err(reqwest::Error::without_url)?;
        match received.headers().get(LOCATION).filter(|_| received.status().is_redirection()) {
            Some(location) => url = url.join(location.to_str()?)?,
            None => return Ok(last_lines(received).await.map_err(reqwest::Error::without_url)?),
        }
    }
    Err("too many redirects".into())
}

async fn last_lines(mut received: reqwest::Response) -> reqwest::Result<Response<String>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = received.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > 2 * MAX_BYTES {
            // Part of a line could hold part of a secret, which would not be recognised.
            let cut = bytes.len() - MAX_BYTES;
            let rest = bytes[cut..].iter().position(|byte| *byte == b'\n');
            bytes.drain(..cut + rest.map_or(0, |end| end + 1));
        }
    }
    let mut response = Response::new(String::from_utf8_lossy(&bytes).into_owned());
    *response.status_mut() = received.status();
    *response.headers_mut() = received.headers().clone();
    Ok(response)
}
