//! Request parameters that differ between servers of one protocol, detected from their errors.

use crate::provider_error::ProviderError;

/// The longest reply asked for, thinking included.
const MAX_OUTPUT_TOKENS: u32 = 16_384;
const MIN_OUTPUT_TOKENS: u32 = 2_048;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ServerQuirks {
    pub output_tokens: u32,
    /// Ollama reads only `max_tokens`, and OpenAI's reasoning models refuse it.
    pub limit_field: &'static str,
    /// Recent OpenAI models take tools in Chat Completions only with reasoning turned off.
    pub reasoning_off: bool,
    pub stream_options: bool,
    pub encrypted_reasoning: bool,
}

impl Default for ServerQuirks {
    fn default() -> Self {
        Self {
            output_tokens: MAX_OUTPUT_TOKENS,
            limit_field: "max_tokens",
            reasoning_off: false,
            stream_options: true,
            encrypted_reasoning: true,
        }
    }
}

impl ServerQuirks {
    /// Changes the parameter that the server rejected, and returns whether it could. No change is
    /// ever undone, so the retries end.
    pub fn adapt(&mut self, provider_error: &ProviderError) -> bool {
        let names = |phrases: &[&str]| provider_error.mentions(phrases);
        if !matches!(provider_error.status, 400 | 422) {
            return false;
        }
        if self.limit_field == "max_tokens"
            && names(&["max_completion_tokens"])
            && names(&["unsupported", "not supported"])
        {
            self.limit_field = "max_completion_tokens";
        } else if !self.reasoning_off && names(&["reasoning_effort"]) {
            self.reasoning_off = true;
        } else if self.stream_options && names(&["stream_options"]) {
            self.stream_options = false;
        } else if self.encrypted_reasoning && names(&["encrypted content is not supported"]) {
            self.encrypted_reasoning = false;
        } else if self.output_tokens > MIN_OUTPUT_TOKENS
            && names(&[
                "max_tokens",
                "max_completion_tokens",
                "max_output_tokens",
                "in the completion",
                "requested output tokens",
            ])
        {
            self.output_tokens /= 2;
        } else {
            return false;
        }
        true
    }
}
