//! Sends requests through octocrab. Its `retry` feature, which resends POSTs, is off.

use async_trait::async_trait;
use http::header::{ACCEPT, LOCATION};
use http::{HeaderMap, Request, Response, StatusCode};
use octocrab::Octocrab;
use reqwest::ClientBuilder;
use reqwest::redirect::Policy;
use url::Url;

use crate::api::{ApiRequest, HttpBackend, TransportError};

const API_VERSION: &str = "2022-11-28";

pub(super) fn connect(builder: ClientBuilder) -> Result<Box<dyn HttpBackend>, TransportError> {
    // octocrab follows redirects itself, but for those of a request with a body.
    let client = builder.redirect(Policy::none()).build()?;
    Ok(Box::new(Octocrab::builder().build_with_reqwest(client)?))
}

#[async_trait]
impl HttpBackend for Octocrab {
    async fn exchange(
        &self,
        call: &ApiRequest<'_>,
        headers: HeaderMap,
    ) -> Result<Response<String>, TransportError> {
        let response = send(self, call, headers.clone()).await?;
        match new_place(call, &response) {
            Some(url) => {
                let call =
                    ApiRequest { method: call.method.clone(), url: url.into(), body: call.body };
                send(self, &call, headers).await
            }
            None => Ok(response),
        }
    }
}

/// Where a write to a renamed repository is sent on to, unless that is another site.
fn new_place(call: &ApiRequest<'_>, response: &Response<String>) -> Option<Url> {
    let from = Url::parse(&call.url).ok()?;
    let to = from.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
    (response.status() == StatusCode::TEMPORARY_REDIRECT && to.origin() == from.origin())
        .then_some(to)
}

async fn send(
    octocrab: &Octocrab,
    call: &ApiRequest<'_>,
    headers: HeaderMap,
) -> Result<Response<String>, TransportError> {
    let request = Request::builder()
        .method(call.method.clone())
        .uri(&call.url)
        .header(ACCEPT, "application/vnd.github+json")
        .header("x-github-api-version", API_VERSION);
    let mut request = octocrab.build_request(request, call.body)?;
    request.headers_mut().extend(headers);
    let (parts, body) = octocrab.execute(request).await?.into_parts();
    Ok(Response::from_parts(parts, octocrab.body_to_string(Response::new(body)).await?))
}
