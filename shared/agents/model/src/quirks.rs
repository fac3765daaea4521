//! Request parameters that differ between servers of one protocol, detected from their errors.

use crate::endpoint::Endpoint;
use crate::provider_error::ProviderError;
use crate::wire::Protocol;
use crate::{CompletionRequest, Message, ModelOptions};

/// Thinking counts against the limit. Halving this fits under the models' usual maximums.
const DEFAULT_REPLY_TOKENS: u32 = 64_000;
const MIN_REPLY_TOKENS: u32 = 2_000;
/// A long conversation is compacted before it is left less room than this for the reply.
const USEFUL_REPLY_TOKENS: u32 = 16_000;

const REPLY_LIMIT: &[&str] = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
    "maxoutputtokens",
    "max tokens",
    "maximum tokens you requested",
];
const EFFORT: &[&str] = &["effort", "reasoning", "thinking", "output_config"];
const NEEDS_RESPONSES: &[&str] = &[
    "v1/responses",
    "responses api",
    "not a chat model",
    "unsupported_api_for_model",
    "chatcompletion operation does not work",
];
const THINKING_IS_MISSING: &[&str] = &["must be passed back", "reasoning_content is missing"];
const SIGNATURE_IS_MISSING: &[&str] = &["missing a thought_signature", "missing a `thought_sig"];
const THINKING_IS_INVALID: &[&str] = &[
    "bound to a different conversation",
    "invalid `signature`",
    "blocks in the latest assistant message cannot be modified",
    "invalid_encrypted_content",
    "corrupted thought signature",
    "thought signature is not valid",
];
const CLAUDE: &[&str] = &["claude", "anthropic", "opus", "sonnet", "haiku"];

/// The API through which an `openai/` model is called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OpenAiApi {
    Chat,
    /// The server said that the model needs it.
    Responses,
    /// The model needs Responses to reason, and the server lacks it.
    ChatOnly,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ServerQuirks {
    pub api: OpenAiApi,
    output_tokens: u32,
    /// A lower limit, for this request only, so that the reply fits beside its prompt.
    fitted_tokens: Option<u32>,
    /// Ollama reads only `max_tokens`, and OpenAI's reasoning models refuse it.
    pub limit_field: &'static str,
    pub effort: Option<&'static str>,
    /// Older Claude models take an effort, but not adaptive thinking.
    pub adaptive_thinking: bool,
    pub stream_options: bool,
    pub encrypted_reasoning: bool,
    /// A gateway caches Claude's prompts only where they are marked.
    pub cache_marks: bool,
    /// DeepSeek and Kimi refuse a turn that comes back without thinking.
    pub wants_thinking: bool,
    /// Gemini refuses a call that comes back without a signature.
    pub wants_signatures: bool,
    /// For this request only: the server no longer accepts the thinking in the conversation.
    pub drops_thinking: bool,
}

impl ServerQuirks {
    pub fn new(endpoint: &Endpoint, options: &ModelOptions) -> Self {
        let (model, limit) = (endpoint.model.to_lowercase(), options.reply_tokens.as_ref());
        Self {
            api: OpenAiApi::Chat,
            output_tokens: limit.map_or(DEFAULT_REPLY_TOKENS, |limit| limit.value),
            fitted_tokens: None,
            limit_field: "max_tokens",
            effort: options.effort.as_ref().map(|effort| effort.value),
            adaptive_thinking: true,
            stream_options: true,
            encrypted_reasoning: true,
            cache_marks: CLAUDE.iter().any(|name| model.contains(name)),
            wants_thinking: false,
            wants_signatures: false,
            drops_thinking: false,
        }
    }

    pub fn reply_tokens(&self) -> u32 {
        self.fitted_tokens.unwrap_or(self.output_tokens)
    }

    /// What holds for the next request too.
    pub fn lasting(self) -> Self {
        Self { fitted_tokens: None, drops_thinking: false, ..self }
    }

    /// Changes the parameter that the server rejected, and returns whether it could. It overrules
    /// none of `options`. No change is ever undone, so the retries end.
    pub fn adapt(
        &mut self,
        error: &ProviderError,
        protocol: Protocol,
        options: &ModelOptions,
        request: &CompletionRequest,
    ) -> bool {
        let names = |phrases: &[&str]| error.mentions(phrases);
        if error.counts_the_reply() {
            let half = self.reply_tokens() / 2;
            self.fitted_tokens = Some(half);
            return half >= least_reply_tokens(request);
        }
        if protocol == Protocol::Chat
            && self.api == OpenAiApi::Chat
            && needs_responses(error, options)
        {
            self.api = OpenAiApi::Responses;
            return true;
        }
        if !error.is_bad_request() || error.is_overflow() {
            return false;
        }
        if self.limit_field == "max_tokens"
            && names(&["max_completion_tokens"])
            && names(&["unsupported", "not supported"])
        {
            self.limit_field = "max_completion_tokens";
        } else if self.stream_options && names(&["stream_options"]) {
            self.stream_options = false;
        } else if self.cache_marks && names(&["cache_control"]) {
            self.cache_marks = false;
        } else if self.encrypted_reasoning && names(&["encrypted content is not supported"]) {
            self.encrypted_reasoning = false;
        } else if self.adaptive_thinking && self.effort.is_some() && names(&["adaptive"]) {
            self.adaptive_thinking = false;
        } else if !self.wants_thinking && names(THINKING_IS_MISSING) {
            self.wants_thinking = true;
        } else if !self.wants_signatures && names(SIGNATURE_IS_MISSING) {
            self.wants_signatures = true;
        } else if !self.drops_thinking && names(THINKING_IS_INVALID) {
            self.drops_thinking = true;
        } else if options.reply_tokens.is_none()
            && self.reply_tokens() > MIN_REPLY_TOKENS
            && names(REPLY_LIMIT)
        {
            (self.output_tokens, self.fitted_tokens) = (self.reply_tokens() / 2, None);
        } else {
            return false;
        }
        true
    }

    /// Goes back to Chat Completions, where recent models take tools only with reasoning off.
    pub fn without_responses(&mut self) {
        (self.api, self.effort) = (OpenAiApi::ChatOnly, self.effort.or(Some("none")));
    }

    /// What the operator must change, if a setting is why the server rejected the request.
    pub fn setting_at_fault(
        &self,
        error: &ProviderError,
        options: &ModelOptions,
    ) -> Option<String> {
        let is_about_history = [THINKING_IS_MISSING, SIGNATURE_IS_MISSING, THINKING_IS_INVALID]
            .into_iter()
            .any(|phrases| error.mentions(phrases));
        if self.api == OpenAiApi::ChatOnly && needs_responses(error, options) {
            let key = options.name_key();
            return Some(format!(
                "The model needs the Responses API, which this server lacks. \
                 Change OPENAI_BASE_URL, or name another model in {key}."
            ));
        }
        if let Some(limit) = options.reply_tokens.as_ref().filter(|_| error.mentions(REPLY_LIMIT)) {
            return Some(format!("Lower {} from {}, or remove it.", limit.key, limit.value));
        }
        let effort =
            options.effort.as_ref().filter(|_| error.mentions(EFFORT) && !is_about_history);
        effort.map(|it| format!("Change {} from \"{}\", or remove it.", it.key, it.value))
    }
}

fn needs_responses(error: &ProviderError, options: &ModelOptions) -> bool {
    // With no effort set, the complaint is that the model reasons by default.
    (error.is_bad_request() || error.status == 404)
        && (error.mentions(NEEDS_RESPONSES)
            || options.effort.is_none() && error.mentions(&["reasoning_effort"]))
}

/// Below this, a shorter conversation serves better than a shorter reply.
fn least_reply_tokens(request: &CompletionRequest) -> u32 {
    let messages = request.conversation.messages();
    let can_compact = messages.iter().any(|message| matches!(message, Message::Assistant(_)));
    let share = if can_compact { request.estimated_tokens() / 4 } else { 0 };
    u32::try_from(share).unwrap_or(u32::MAX).clamp(MIN_REPLY_TOKENS, USEFUL_REPLY_TOKENS)
}
