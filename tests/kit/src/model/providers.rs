//! What particular models and gateways require, chosen by the model's name.
//!
//! | Name | Behaves as |
//! |---|---|
//! | `deepseek…` | DeepSeek, which wants each turn's `reasoning_content` back |
//! | `gemini…` | Gemini 3, which wants each turn's thought signature back |
//! | `anthropic/claude…` | Claude through OpenRouter: cached only where marked, with a reported cost |
//! | `gpt-6…` | Takes tools only through Responses, and cannot turn reasoning off |
//! | `…-codex` | Is served only through Responses |
//! | `gpt-4o` | Has no effort, 16,384 output tokens, and a limit of 30,000 tokens a minute |
//! | `gemma…` | A model in Ollama that takes no tools |

use serde_json::{Value, json};

use super::Answer;
use super::request::{ModelRequest, Protocol, RequestMessage, text_of};
use crate::forge::items;

/// The provider's error, if it would refuse a request that is valid in its protocol.
pub(super) fn refusal(request: &ModelRequest) -> Option<Answer> {
    let (model, is_chat) = (request.model.as_str(), request.protocol == Protocol::Chat);
    let invalid = |message: &str| Some(Answer::error(400, "invalid_request_error", message));
    let messages = items(&request.body["messages"]);
    let mut turns = messages.iter().filter(|message| message["role"] == "assistant");
    let since_user = messages.rsplit(|message| message["role"] == "user").next().unwrap_or(&[]);
    let (effort, limit) = (request.effort(), request.reply_tokens().unwrap_or(0));
    let has_tools = !request.tools.is_empty();

    if model.starts_with("deepseek")
        && is_chat
        && turns.any(|turn| text_of(&turn["reasoning_content"]).is_empty())
    {
        invalid("The `reasoning_content` in the thinking mode must be passed back to the API.")
    } else if model.starts_with("gemini") && is_chat && since_user.iter().any(is_unsigned) {
        invalid("Function call is missing a thought_signature in functionCall parts.")
    } else if model.starts_with("gpt-6") && effort == Some("none") {
        invalid("Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
    } else if model.starts_with("gpt-6") && is_chat && has_tools {
        invalid(&format!(
            "Function tools with reasoning_effort are not supported for {model} in \
             /v1/chat/completions. To use function tools, use /v1/responses or set \
             reasoning_effort to 'none'."
        ))
    } else if model.ends_with("-codex") && is_chat {
        let message =
            "This model is only supported in v1/responses and not in v1/chat/completions.";
        Some(Answer::error(404, "invalid_request_error", message))
    } else if model == "gpt-4o" && effort.is_some() {
        invalid("Unrecognized request argument supplied: reasoning_effort")
    } else if model == "gpt-4o" && limit > 16_384 {
        invalid(&format!(
            "max_tokens is too large: {limit}. This model supports at most 16384 completion tokens."
        ))
    } else if model == "gpt-4o" && request.raw.len() / 4 > 30_000 {
        let message = "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): \
                       Limit 30000. The input or output tokens must be reduced in order to run.";
        Some(Answer::error(429, "rate_limit_exceeded", message))
    } else if model.starts_with("gemma") && has_tools {
        invalid(&format!("registry.ollama.ai/library/{model} does not support tools"))
    } else {
        None
    }
}

fn is_unsigned(message: &Value) -> bool {
    let call = &message["tool_calls"][0];
    !call.is_null() && call["extra_content"]["google"]["thought_signature"].is_null()
}

/// Adds the provider's own fields to a Chat Completions reply.
pub(super) fn add_own_fields(request: &ModelRequest, completion: &mut Value) {
    let message = &mut completion["choices"][0]["message"];
    if request.model.starts_with("gemini")
        && let Some(call) = message.pointer_mut("/tool_calls/0")
    {
        let signature = format!("thought-{}", request.index);
        call["extra_content"] = json!({"google": {"thought_signature": signature}});
    }
    let Some(usage) = completion["usage"].as_object_mut() else { return };
    if request.model.starts_with("deepseek")
        && let Some(details) = usage.remove("prompt_tokens_details")
    {
        usage.insert("prompt_cache_hit_tokens".into(), details["cached_tokens"].clone());
    }
    if is_claude_at_gateway(request) {
        let tokens = |name: &str| usage[name].as_f64().unwrap_or(0.0);
        let cached = request.cached_tokens as f64;
        let fresh = tokens("prompt_tokens") - cached;
        let cost = (fresh * 3.0 + cached * 0.3 + tokens("completion_tokens") * 15.0) / 1e6;
        usage.insert("cost".into(), cost.into());
    }
}

fn is_claude_at_gateway(request: &ModelRequest) -> bool {
    request.protocol == Protocol::Chat && request.model.starts_with("anthropic/claude")
}

/// The tokens that a gateway reads from Claude's cache: those of the longest earlier request that
/// was marked at its end, if this one continues it and has a mark too.
pub(super) fn cached_tokens(request: &ModelRequest, earlier: &[ModelRequest]) -> u64 {
    let is_marked = |request: &ModelRequest| {
        let last = items(&request.body["messages"]).last().unwrap_or(&Value::Null);
        items(&last["content"]).iter().any(|part| part["cache_control"]["type"] == "ephemeral")
    };
    if !is_claude_at_gateway(request) || !is_marked(request) {
        return 0;
    }
    let is_continued = |it: &&ModelRequest| {
        (&it.model, &it.system, &it.tools) == (&request.model, &request.system, &request.tools)
            && <[RequestMessage]>::starts_with(&request.messages, &it.messages)
    };
    let written = earlier.iter().filter(is_continued).filter(|it| is_marked(it));
    written.map(|it| it.raw.len().min(request.raw.len()) as u64 / 4).max().unwrap_or(0)
}
