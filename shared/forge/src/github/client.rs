//! Sends requests through octocrab. Its `retry` feature, which resends POSTs, is off.

use async_trait::async_trait;
use http::header::ACCEPT;
use http::{HeaderMap, Request, Response};
use octocrab::Octocrab;
use reqwest::ClientBuilder;
use reqwest::redirect::Policy;

use crate::api::{Call, Client, Failure};

const API_VERSION: &str = "2022-11-28";

pub(super) fn connect(builder: ClientBuilder) -> Result<Box<dyn Client>, Failure> {
    // octocrab follows redirects itself.
    let client = builder.redirect(Policy::none()).build()?;
    Ok(Box::new(Octocrab::builder().build_with_reqwest(client)?))
}

#[async_trait]
impl Client for Octocrab {
    async fn exchange(
        &self,
        call: &Call<'_>,
        headers: HeaderMap,
    ) -> Result<Response<String>, Failure> {
        let request = Request::builder()
            .method(call.method.clone())
            .uri(&call.url)
            .header(ACCEPT, "application/vnd.github+json")
            .header("x-github-api-version", API_VERSION);
        let mut request = self.build_request(request, call.body)?;
        request.headers_mut().extend(headers);
        let (parts, body) = self.execute(request).await?.into_parts();
        Ok(Response::from_parts(parts, self.body_to_string(Response::new(body)).await?))
    }
}
