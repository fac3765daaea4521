//! Sends GitHub's requests through octocrab, which follows redirects. It also signs the App's JWT,
//! and has the models for a check run's output and annotations.
//!
//! The rest of octocrab does not fit:
//! - Its `retry` feature resends POSTs, which would post a comment twice.
//! - Its typed handlers drop the response headers, from which rate limits are read.
//! - Its pull request, comment and review models need fields that Gitea omits, and one reconciler
//!   serves both forges.
//! - It mints installation tokens inside `execute`, where they would bypass the shared throttle and
//!   the redactor.

use async_trait::async_trait;
use http::header::{ACCEPT, LOCATION};
use http::{HeaderMap, Request, Response, StatusCode};
use octocrab::Octocrab;
use reqwest::ClientBuilder;
use reqwest::redirect::Policy;
use url::Url;

use crate::http::{ApiRequest, HttpBackend, TransportError};

pub(crate) const API_VERSION: &str = "2022-11-28";

pub(super) fn connect(builder: ClientBuilder) -> Result<Box<dyn HttpBackend>, TransportError> {
    // octocrab follows redirects itself, except for a request with a body.
    let client = builder.redirect(Policy::none()).build()?;
    Ok(Box::new(Octocrab::builder().build_with_reqwest(client)?))
}

#[async_trait]
impl HttpBackend for Octocrab {
    async fn exchange(
        &self,
        request: &ApiRequest<'_>,
        headers: HeaderMap,
    ) -> Result<Response<String>, TransportError> {
        let response = send(self, request, headers.clone()).await?;
        match redirect_target(request, &response) {
            Some(url) => {
                let request = ApiRequest {
                    method: request.method.clone(),
                    url: url.into(),
                    body: request.body,
                };
                send(self, &request, headers).await
            }
            None => Ok(response),
        }
    }
}

/// The redirect target of a write to a renamed repository, unless it is on another origin.
fn redirect_target(request: &ApiRequest<'_>, response: &Response<String>) -> Option<Url> {
    let from = Url::parse(&request.url).ok()?;
    let to = from.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
    (response.status() == StatusCode::TEMPORARY_REDIRECT && to.origin() == from.origin())
        .then_some(to)
}

async fn send(
    octocrab: &Octocrab,
    request: &ApiRequest<'_>,
    headers: HeaderMap,
) -> Result<Response<String>, TransportError> {
    let builder = Request::builder()
        .method(request.method.clone())
        .uri(&request.url)
        .header(ACCEPT, "application/vnd.github+json")
        .header("x-github-api-version", API_VERSION);
    let mut request = octocrab.build_request(builder, request.body)?;
    request.headers_mut().extend(headers);
    let (parts, body) = octocrab.execute(request).await?.into_parts();
    Ok(Response::from_parts(parts, octocrab.body_to_string(Response::new(body)).await?))
}
