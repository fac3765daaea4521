//! Classifies a provider's error response by its status and wording.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::ModelError;
use crate::endpoint::Endpoint;

/// The longest wait that a server can ask for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context length exceeded",
    "exceed_context_size",
    "prompt is too long",
    "input is too long",
    "maximum context length",
    "maximum prompt length",
    "exceed context limit",
    "exceeds the context",
    "exceeds the available context",
    "greater than the context length",
    "context size has been exceeded",
    "context window exceeds limit",
    "maximum number of tokens allowed",
    "reduce the length of",
];
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "credit balance",
    "credit_balance_exhausted",
    "insufficient credits",
    "api usage limits",
    "_spend_limit_",
    "organization_usage_limit_exceeded",
];
const BAD_KEY: &[&str] = &["authentication_error", "invalid_api_key", "api key not valid"];
const UNKNOWN_MODEL: &[&str] = &["model_not_found", "not a valid model", "invalid model"];
/// The content is refused, so neither waiting nor another key would help.
const AGAINST_POLICY: &[&str] = &[
    "invalid_prompt",
    "bio_policy",
    "cyber_policy",
    "policy_violation",
    "content filtering policy",
    "flagged_input",
];
/// Phrases from Ollama and llama.cpp.
const MALFORMED_TOOL_CALL: &[&str] = &["error parsing tool call", "failed to parse tool call"];

/// An error response from a provider. The status is 200 if the error came inside a reply.
pub(crate) struct ProviderError {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl ProviderError {
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let body = self.body.to_lowercase();
        phrases.iter().any(|phrase| body.contains(phrase))
    }

    /// Whether the server could not parse a tool call that its own model wrote.
    pub fn is_malformed_tool_call(&self) -> bool {
        matches!(self.status, 200 | 500) && self.mentions(MALFORMED_TOOL_CALL)
    }

    pub fn classify(&self, endpoint: &Endpoint) -> ModelError {
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        // Gemini puts its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let (label, words, variables) =
            (endpoint.label(), endpoint.quote(&self.words(error)), endpoint.variables);
        let started = self.status == 200;
        let said = match (started, words.is_empty()) {
            (true, _) => format!("{label} failed in mid-reply: {words}."),
            (false, true) => format!("{label} answered {}.", self.status),
            (false, false) => format!("{label} answered {}: {words}.", self.status),
        };
        // OpenRouter puts the real status inside a 200.
        let status = error["code"].as_u64().filter(|_| started).unwrap_or(self.status.into());
        let should_retry = self.header("x-should-retry");

        if self.is_malformed_tool_call() {
            // Check this first: the error quotes the model, whose text may match the phrases below.
            ModelError::Outage { message: said, retry_after: None, spent: true }
        } else if self.mentions(AGAINST_POLICY) {
            ModelError::Rejected(said)
        } else if status == 402 || self.mentions(NO_CREDIT) {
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
        } else if (started && !matches!(status, 400 | 422))
            || matches!(status, 408 | 409 | 429)
            || (status >= 500 && should_retry != Some("false"))
            || should_retry == Some("true")
        {
            ModelError::Outage { message: said, retry_after: self.retry_after(), spent: started }
        } else {
            ModelError::Rejected(said)
        }
    }

    fn words(&self, error: &Value) -> String {
        let words = error["message"].as_str().or(error.as_str()).unwrap_or(&self.body);
        // OpenRouter says only that its provider failed, and gives the cause here.
        let cause = error["metadata"]["raw"].as_str();
        cause.map_or_else(|| words.to_owned(), |cause| format!("{words}: {cause}"))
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
