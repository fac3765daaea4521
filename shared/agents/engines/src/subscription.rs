//! With a subscription, `claude` calls its provider directly, so usage is read from its output.

use std::mem::take;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hedgerow_agent::{AgentError, AgentHooks, ExternalCall};
use hedgerow_model::{ModelError, TokenUsage};
use serde_json::Value;

/// The longest wait before retrying, however late the subscription's limit resets.
const MAX_WAIT: Duration = Duration::from_hours(24);

pub(crate) struct SubscriptionMeter {
    program: &'static str,
    model: String,
    is_open: bool,
    sent: Vec<Value>,
    answer: Vec<Value>,
    usage: TokenUsage,
}

impl SubscriptionMeter {
    /// Reserves budget for the first call, so that no program starts once the budget is spent.
    pub async fn open(
        program: &'static str,
        model: Option<&str>,
        prompt: &str,
        hooks: &dyn AgentHooks,
    ) -> Result<Self, AgentError> {
        let model = model.unwrap_or(program).to_owned();
        hooks.before_external_call(&model, prompt.len() as u64 / 4).await?;
        let (sent, answer) = (vec![prompt.into()], Vec::new());
        Ok(Self { program, model, is_open: true, sent, answer, usage: TokenUsage::default() })
    }

    pub async fn read(&mut self, line: &str, hooks: &dyn AgentHooks) -> Result<(), AgentError> {
        let mut line: Value = serde_json::from_str(line).unwrap_or_default();
        if let Some(error) = provider_error(&line) {
            self.close(Some(error.clone()), hooks).await?;
            return Err(error.into());
        }
        let event = line.get_mut("event").map(Value::take).unwrap_or_default();
        match line["type"].as_str().filter(|_| event.is_null()).or(event["type"].as_str()) {
            Some("message_start") => self.begin(&event["message"]["usage"], hooks).await?,
            Some("message_delta") => self.count(&event["usage"]),
            Some("message_stop") => self.close(None, hooks).await?,
            Some("user") => self.sent.push(line["message"].clone()),
            Some("assistant") => {
                self.answer.push(line["message"]["content"].clone());
                // A reply that was not streamed has no events.
                if !self.is_open && line["message"]["usage"]["input_tokens"].as_u64() > Some(0) {
                    self.begin(&line["message"]["usage"], hooks).await?;
                    self.close(None, hooks).await?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Charges the call that is under way, if one is.
    pub async fn close(
        &mut self,
        error: Option<ModelError>,
        hooks: &dyn AgentHooks,
    ) -> Result<(), AgentError> {
        if !take(&mut self.is_open) {
            return Ok(());
        }
        let (sent, answer) = (take(&mut self.sent).into(), take(&mut self.answer).into());
        let call = ExternalCall {
            error,
            ..ExternalCall::new(self.program, sent, answer, take(&mut self.usage))
        };
        Ok(hooks.after_external_call(&call).await?)
    }

    async fn begin(&mut self, usage: &Value, hooks: &dyn AgentHooks) -> Result<(), AgentError> {
        // The previous call ended without a `message_stop`.
        if self.usage.total() > 0 {
            self.close(None, hooks).await?;
        }
        self.count(usage);
        if !self.is_open {
            hooks.before_external_call(&self.model, self.usage.total()).await?;
            self.is_open = true;
        }
        Ok(())
    }

    /// Each usage report is a running total, so the largest counts.
    fn count(&mut self, reported: &Value) {
        let count = |name| reported[name].as_u64().unwrap_or_default();
        let usage = &mut self.usage;
        usage.cache_read = usage.cache_read.max(count("cache_read_input_tokens"));
        usage.cache_write = usage.cache_write.max(count("cache_creation_input_tokens"));
        let cached = usage.cache_read.saturating_add(usage.cache_write);
        usage.input = usage.input.max(count("input_tokens").saturating_add(cached));
        usage.output = usage.output.max(count("output_tokens"));
    }
}

/// The outage or denial that this line reports, if any.
fn provider_error(line: &Value) -> Option<ModelError> {
    let outage = |message, retry_after| ModelError::Outage { message, retry_after, spent: false };
    let limit = &line["rate_limit_info"];
    if limit["status"] == "rejected" && limit["isUsingOverage"] != true {
        let reset = limit["resetsAt"].as_u64().map(Duration::from_secs);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let wait = reset.and_then(|reset| reset.checked_sub(now)).map(|it| it.min(MAX_WAIT));
        return Some(outage("The Claude subscription has reached its limit.".into(), wait));
    }
    if line["type"] != "assistant" {
        return None;
    }
    let words = line["message"]["content"][0]["text"].as_str().unwrap_or_default();
    let said = format!("claude said: {}.", words.trim_end_matches('.'));
    match line["error"].as_str()? {
        "invalid_request" | "max_output_tokens" => None,
        "rate_limit" | "overloaded" | "server_error" | "unknown" => Some(outage(said, None)),
        _ => Some(ModelError::Denied(format!(
            "{said} Check the model's name, or renew CLAUDE_CODE_OAUTH_TOKEN with `claude setup-token`."
        ))),
    }
}
