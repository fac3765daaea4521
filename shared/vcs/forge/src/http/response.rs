//! Parses a forge's response, and turns its failures into errors that say what to do.

use std::sync::Arc;

use hedgerow_formats::one_line;
use http::{Method, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{ApiAuth, ApiEndpoint, ApiProfile, ApiRequest};
use crate::{ForgeError, QuotaReading, Result};

const MAX_MESSAGE_CHARS: usize = 400;

pub(crate) struct ApiResponse {
    pub status: StatusCode,
    pub(super) quota: Option<QuotaReading>,
    endpoint: Arc<ApiEndpoint>,
    method: Method,
    path: String,
    response: Arc<Response<String>>,
}

impl ApiResponse {
    pub(super) fn new(
        endpoint: Arc<ApiEndpoint>,
        request: &ApiRequest<'_>,
        response: Arc<Response<String>>,
        quota: Option<QuotaReading>,
    ) -> Self {
        let path = request.url.strip_prefix(&endpoint.root).unwrap_or(&request.url);
        let path = path.split('?').next().unwrap_or(path).to_owned();
        let (status, method) = (response.status(), request.method.clone());
        Self { status, quota, endpoint, method, path, response }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.check()?;
        serde_json::from_str(self.response.body()).map_err(|error| {
            tracing::warn!(path = self.path, %error, "cannot parse a forge's response");
            let ApiProfile { name, url_variable, .. } = self.endpoint.profile;
            ForgeError::unavailable(format!(
                "the response to {} does not look like {name}'s: check {url_variable}",
                self.request()
            ))
        })
    }

    pub fn check(&self) -> Result<()> {
        let status = match self.graphql_error().as_deref() {
            None => self.status.as_u16(),
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => 403,
            Some("NOT_FOUND") => 404,
            Some("UNPROCESSABLE") => 422,
            Some(_) => 500,
        };
        if (200..300).contains(&status) {
            return Ok(());
        }
        let ApiProfile { name, url_variable, permission, .. } = self.endpoint.profile;
        let (request, message) = (self.request(), self.message());
        let (credentials, permission) = (self.credentials(), permission(&self.method, &self.path));
        Err(match status {
            401 => ForgeError::Denied(format!(
                "{name} does not accept {credentials} ({message}): give it valid credentials"
            )),
            403 => ForgeError::Denied(format!(
                "{name} refused {request} ({message}): {credentials} needs {permission}"
            )),
            404 => ForgeError::Denied(format!(
                "{name} found nothing at {}: check the name and {url_variable}, and that \
                 {credentials} has {permission}",
                self.path
            )),
            408 | 500.. => ForgeError::unavailable(format!("{name} failed to answer {request}")),
            _ => ForgeError::Rejected(format!("{name} refused {request} with {status}: {message}")),
        })
    }

    /// The forge's error message. Its `errors` are objects on some routes and strings on others.
    pub fn message(&self) -> String {
        let body = self.value();
        let errors = body["errors"].as_array().into_iter().flatten().filter_map(|error| {
            let code = || Some(format!("{} {}", error["field"].as_str()?, error["code"].as_str()?));
            error.as_str().or(error["message"].as_str()).map(str::to_owned).or_else(code)
        });
        let own = ["message", "error", "error_description"].map(|name| texts_in(&body[name]));
        let parts: Vec<_> = own.into_iter().flatten().chain(errors).collect();
        if parts.is_empty() {
            return self.status.canonical_reason().unwrap_or("no reason given").to_owned();
        }
        // Drop GitHub's support note, whose request id would make each message differ.
        let message = parts.join(": ");
        let message =
            message.split(" If you reach out to GitHub Support").next().unwrap_or_default();
        one_line(&self.endpoint.redactor.redact(message), MAX_MESSAGE_CHARS)
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    pub(super) fn has_more_than(&self, count: usize) -> bool {
        let total = self.header("x-total-count").and_then(|total| total.parse::<usize>().ok());
        total.is_some_and(|total| total > count)
            || self.header("link").is_some_and(|link| link.contains(r#"rel="next""#))
    }

    /// GitLab leaves out of a page what the account may not see, so even an empty one may not be last.
    pub(super) fn names_next_page(&self) -> bool {
        self.header("x-next-page").is_some_and(|page| !page.is_empty())
    }

    /// The type of the first error, which GraphQL sends with a 200.
    pub(super) fn graphql_error(&self) -> Option<String> {
        if !self.is_graphql() || !self.status.is_success() {
            return None;
        }
        Some(self.value()["errors"].get(0)?["type"].as_str().unwrap_or_default().to_owned())
    }

    fn is_graphql(&self) -> bool {
        self.method == Method::POST && self.path.ends_with("/graphql")
    }

    /// The body, whatever the status or the errors in it.
    pub fn value(&self) -> Value {
        serde_json::from_str(self.response.body()).unwrap_or_default()
    }

    fn request(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    fn credentials(&self) -> &'static str {
        match self.endpoint.auth {
            ApiAuth::Token(_) => self.endpoint.profile.token_variable,
            ApiAuth::App(_) => "the App of GITHUB_APP_ID and GITHUB_APP_KEY_FILE",
        }
    }
}

/// GitLab's message may also be a list, or a list for each field.
fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, it)| format!("{name} {}", texts_in(it).join(", "))).collect()
        }
        _ => Vec::new(),
    }
}
