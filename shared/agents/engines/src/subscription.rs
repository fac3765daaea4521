//! With a subscription `claude` talks to its provider directly, so its calls are counted from what
//! it prints.

use std::mem::take;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hedgerow_model::{ModelError, TokenUsage};
use serde_json::Value;

use crate::{EngineError, ExternalAgentHooks, ExternalCall};

/// A limit that lasts longer is asked about again after this long.
const LONGEST_WAIT: Duration = Duration::from_hours(24);

pub(crate) struct SubscriptionMeter {
    program: &'static str,
    model: String,
    is_open: bool,
    told: Vec<Value>,
    answer: Vec<Value>,
    usage: TokenUsage,
}

impl SubscriptionMeter {
    /// Takes leave for the first call, so that no program starts on a budget that is spent.
    pub async fn open<W: ExternalAgentHooks>(
        program: &'static str,
        model: Option<&str>,
        prompt: &str,
        warden: &mut W,
    ) -> Result<Self, W::Stop> {
        let model = model.unwrap_or(program).to_owned();
        warden.before_call(&model, prompt.len() as u64 / 4).await?;
        let (told, answer) = (vec![prompt.into()], Vec::new());
        Ok(Self { program, model, is_open: true, told, answer, usage: TokenUsage::default() })
    }

    pub async fn read<W: ExternalAgentHooks>(
        &mut self,
        line: &str,
        warden: &mut W,
    ) -> Result<(), W::Stop> {
        let mut line: Value = serde_json::from_str(line).unwrap_or_default();
        if let Some(error) = provider_error(&line) {
            self.close(Some(error.clone()), warden).await?;
            return Err(EngineError::Model(error).into());
        }
        let event = line.get_mut("event").map(Value::take).unwrap_or_default();
        match line["type"].as_str().filter(|_| event.is_null()).or(event["type"].as_str()) {
            Some("message_start") => self.begin(&event["message"]["usage"], warden).await?,
            Some("message_delta") => self.count(&event["usage"]),
            Some("message_stop") => self.close(None, warden).await?,
            Some("user") => self.told.push(line["message"].clone()),
            Some("assistant") => {
                self.answer.push(line["message"]["content"].clone());
                // A reply that was not streamed has no events.
                if !self.is_open && line["message"]["usage"]["input_tokens"].as_u64() > Some(0) {
                    self.begin(&line["message"]["usage"], warden).await?;
                    self.close(None, warden).await?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Charges the call that is under way, if one is.
    pub async fn close<W: ExternalAgentHooks>(
        &mut self,
        error: Option<ModelError>,
        warden: &mut W,
    ) -> Result<(), W::Stop> {
        if !take(&mut self.is_open) {
            return Ok(());
        }
        let (told, answer) = (take(&mut self.told).into(), take(&mut self.answer).into());
        let call = ExternalCall {
            error,
            ..ExternalCall::new(self.program, told, answer, take(&mut self.usage))
        };
        warden.after_call(&call).await
    }

    async fn begin<W: ExternalAgentHooks>(
        &mut self,
        usage: &Value,
        warden: &mut W,
    ) -> Result<(), W::Stop> {
        // The call before this one broke off.
        if self.usage.total() > 0 {
            self.close(None, warden).await?;
        }
        self.count(usage);
        if !self.is_open {
            warden.before_call(&self.model, self.usage.total()).await?;
            self.is_open = true;
        }
        Ok(())
    }

    /// Each report is a running total.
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

/// What the job should wait out.
fn provider_error(line: &Value) -> Option<ModelError> {
    let outage = |message, retry_after| ModelError::Outage { message, retry_after, spent: false };
    let limit = &line["rate_limit_info"];
    if limit["status"] == "rejected" && limit["isUsingOverage"] != true {
        let reset = limit["resetsAt"].as_u64().map(Duration::from_secs);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let wait = reset.and_then(|reset| reset.checked_sub(now)).map(|it| it.min(LONGEST_WAIT));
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
