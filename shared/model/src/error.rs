//! Why a call failed, sorted by what the caller should do about it.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::endpoint::Endpoint;

/// The longest wait that a server can ask for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "prompt is too long",
    "input is too long",
    "maximum context length",
    "exceed context limit",
    "exceeds the context",
    "exceeds the available context",
    "context size has been exceeded",
    "maximum number of tokens allowed",
];
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "credit balance",
    "insufficient credits",
    "specified api usage limits",
];
const BAD_KEY: &[&str] = &["authentication_error", "invalid_api_key", "api key not valid"];
const UNKNOWN_MODEL: &[&str] = &["model_not_found", "not a valid model", "invalid model"];

/// Each holds a sentence for a person, and never a key.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelError {
    /// The same request may work later.
    #[error("{message}")]
    Outage {
        message: String,
        retry_after: Option<Duration>,
        /// The model may have started on the request, so tokens may have been spent.
        spent: bool,
    },
    /// Nothing will work until a person changes a key, a name or an account.
    #[error("{0}")]
    Denied(String),
    /// The conversation is too long for the model.
    #[error("{0}")]
    Overflow(String),
    /// The server refuses this request, and would again.
    #[error("{0}")]
    Rejected(String),
}

impl ModelError {
    pub(crate) fn outage(endpoint: &Endpoint, what: &str, spent: bool) -> Self {
        Self::Outage { message: format!("{} {what}.", endpoint.label()), retry_after: None, spent }
    }

    pub(crate) fn not_a_model_server(endpoint: &Endpoint, answer: &str) -> Self {
        Self::Denied(format!(
            "{} did not answer as a model server does: {}. Check {}_BASE_URL.",
            endpoint.label(),
            endpoint.quote(answer),
            endpoint.variables
        ))
    }
}

/// A server's own account of a failure. The status is 200 when it came inside a reply.
pub(crate) struct Complaint {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Complaint {
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let body = self.body.to_lowercase();
        phrases.iter().any(|phrase| body.contains(phrase))
    }

    pub fn classify(&self, endpoint: &Endpoint) -> ModelError {
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let error = json.get("error").unwrap_or(&json);
        let words = error["message"].as_str().or(error.as_str()).unwrap_or(&self.body);
        let (label, words, variables) =
            (endpoint.label(), endpoint.quote(words), endpoint.variables);
        let started = self.status == 200;
        let said = match (started, words.is_empty()) {
            (true, _) => format!("{label} failed in mid-reply: {words}."),
            (false, true) => format!("{label} answered {}.", self.status),
            (false, false) => format!("{label} answered {}: {words}.", self.status),
        };
        // OpenRouter puts the real status inside a 200.
        let status = error["code"].as_u64().filter(|_| started).unwrap_or(self.status.into());
        let should_retry = self.header("x-should-retry");

        if status == 402 || self.mentions(NO_CREDIT) {
            ModelError::Denied(format!(
                "{said} Add credit or raise the account's limit, or set another {variables}_API_KEY."
            ))
        } else if matches!(status, 401 | 403) || self.mentions(BAD_KEY) {
            ModelError::Denied(format!(
                "{said} Set {variables}_API_KEY to a key that may use this model."
            ))
        } else if matches!(status, 300..400 | 404 | 405) || self.mentions(UNKNOWN_MODEL) {
            ModelError::Denied(format!("{said} Check the model's name and {variables}_BASE_URL."))
        } else if status == 413 || (status != 429 && self.mentions(OVERFLOW)) {
            ModelError::Overflow(format!("{said} The conversation is too long for this model."))
        } else if started
            || matches!(status, 408 | 409 | 429)
            || (status >= 500 && should_retry != Some("false"))
            || should_retry == Some("true")
        {
            ModelError::Outage { message: said, retry_after: self.retry_after(), spent: started }
        } else {
            ModelError::Rejected(said)
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn retry_after(&self) -> Option<Duration> {
        let number = |name| self.header(name)?.parse::<f64>().ok();
        let until_date = || {
            let date = jiff::fmt::rfc2822::parse(self.header("retry-after")?).ok()?;
            Some(date.timestamp().duration_since(jiff::Timestamp::now()).as_secs_f64())
        };
        let seconds = number("retry-after-ms").map(|milliseconds| milliseconds / 1000.0);
        let seconds = seconds.or_else(|| number("retry-after")).or_else(until_date)?;
        Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_RETRY_AFTER.as_secs_f64())).ok()
    }
}
