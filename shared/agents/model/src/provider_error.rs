//! Classifies a provider's error response by its status and wording.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::endpoint::Endpoint;
use crate::{ModelError, ModelOptions};

/// The longest wait that a server can ask for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// An overflow that a shorter reply would not help.
const PROMPT_OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input exceeds the context",
    "input token count",
    "input tokens exceed",
    "prompt token count",
    "prompt exceeds max length",
    "maximum prompt length",
    "maximum allowed input length",
    "range of input length",
    "exceed_context_size",
    "exceeds the available context",
    "configured context size",
];
/// An overflow in which the server may have counted the longest reply that was asked for.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context_window_exceeded",
    "contextwindowexceeded",
    "context limit",
    "exceeds the context",
    "context size has been exceeded",
    "maximum number of tokens allowed",
    "maximum model length",
    "max_model_len",
    "model token limit",
    "token limit exceeded",
    "too many tokens",
    "tokens + `max_new_tokens`",
    "reduce the length of",
];
/// One request is larger than the account's limit for a whole minute, so waiting cannot help.
const OVER_THE_RATE_LIMIT: &[&str] = &["request too large"];
const BUSY: &[&str] = &["overloaded", "rate_limit", "rate limit", "throttl", "please wait"];
const NO_TOOLS: &[&str] = &[
    "not support tool",
    "not support function",
    "support tool use",
    "tools is not supported",
    "tools are not supported",
    "tool use is not supported",
    "tool calling is not supported",
    "tool calling` is not supported",
    "function calling is not",
    "argument supplied: tools",
    "unsupported parameter: 'tools'",
    "enable-auto-tool-choice",
    "--tool-call-parser",
    "--jinja",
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
const UNKNOWN_MODEL: &[&str] = &[
    "model_not_found",
    "model not found",
    "model not exist",
    "model does not exist",
    "no such model",
    "unknown model",
    "not a valid model",
    "invalid model",
    "model identifier is invalid",
    "supported api model names",
];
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
    /// Whether the model had written something before the error.
    pub follows_output: bool,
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

    pub fn is_bad_request(&self) -> bool {
        matches!(self.real_status(), 400 | 422)
    }

    pub fn is_overflow(&self) -> bool {
        let status = self.real_status();
        let is_busy = status == 429 || self.mentions(BUSY);
        status == 413
            || self.mentions(OVER_THE_RATE_LIMIT)
            || !is_busy && (self.mentions(PROMPT_OVERFLOW) || self.mentions(OVERFLOW))
    }

    /// Whether the prompt and the longest reply together may be what is too much: for the context,
    /// a rate limit, or the credit that is left.
    pub fn counts_the_reply(&self) -> bool {
        let is_in_tokens = self.mentions(&["token"]) || self.mentions(OVERFLOW);
        !self.follows_output
            && (self.is_overflow() && is_in_tokens && !self.mentions(PROMPT_OVERFLOW)
                || self.real_status() == 402 && self.mentions(&["max_tokens"]))
    }

    /// Whether the server has no such path, as opposed to no such model.
    pub fn is_unknown_path(&self) -> bool {
        let is_json = self.body.trim_start().starts_with(['{', '[']);
        matches!(self.status, 404 | 405 | 501)
            && !(is_json && self.mentions(&["model", "deploymentnotfound"]))
    }

    pub fn forbids_retry(&self) -> bool {
        self.header("x-should-retry") == Some("false")
    }

    pub fn classify(&self, endpoint: &Endpoint, options: &ModelOptions) -> ModelError {
        let (label, words, variables) =
            (endpoint.label(), endpoint.quote(&self.words()), endpoint.variables);
        let started = self.status == 200;
        let said = match (started, words.is_empty()) {
            (true, _) => format!("{label} failed in mid-reply: {words}."),
            (false, true) => format!("{label} answered {}.", self.status),
            (false, false) => format!("{label} answered {}: {words}.", self.status),
        };
        let (status, name_key) = (self.real_status(), options.name_key());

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
        } else if self.mentions(NO_TOOLS) {
            ModelError::Misconfigured(format!(
                "{said} hedgerow needs tool calls. Turn them on in the server, or name another \
                 model in {name_key}."
            ))
        } else if matches!(status, 300..400 | 404 | 405) || self.mentions(UNKNOWN_MODEL) {
            ModelError::Misconfigured(format!(
                "{said} Check the model's name in {name_key}, and {variables}_BASE_URL."
            ))
        } else if self.is_overflow() {
            // `claude` compacts its conversation when it reads these words.
            ModelError::Overflow(format!("{said} The prompt is too long for this model."))
        } else if (started && !self.is_bad_request())
            || matches!(status, 408 | 409 | 429)
            || (status >= 500 && !self.forbids_retry())
            || self.header("x-should-retry") == Some("true")
        {
            let is_busy = matches!(status, 429 | 503 | 529) || self.mentions(BUSY);
            let spent = started && (self.follows_output || !is_busy);
            ModelError::Outage { message: said, retry_after: self.retry_after(), spent }
        } else {
            ModelError::Rejected(said)
        }
    }

    fn error(&self) -> Value {
        let json: Value = serde_json::from_str(&self.body).unwrap_or_default();
        // Gemini puts its error in a list.
        let json = json.get(0).unwrap_or(&json);
        json.get("error").unwrap_or(json).clone()
    }

    /// OpenRouter puts the real status inside a 200.
    fn real_status(&self) -> u64 {
        let inner = (self.status == 200).then(|| self.error()["code"].as_u64());
        inner.flatten().unwrap_or(self.status.into())
    }

    fn words(&self) -> String {
        let error = self.error();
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
