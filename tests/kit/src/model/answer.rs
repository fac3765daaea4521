//! What a script answers with.

use std::time::Duration;

use serde_json::{Value, json};

/// A model's reply or failure, independent of the protocol.
#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) kind: Kind,
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) thinking: Option<String>,
    pub(super) text: String,
    /// Tool names, each with its arguments as text.
    pub(super) calls: Vec<(String, String)>,
    pub(super) cut_off: bool,
    pub(super) usage: Usage,
    pub(super) cached: u64,
    pub(super) thinking_tokens: u64,
    /// The category and the explanation.
    pub(super) refusal: Option<(String, String)>,
    pub(super) plain: bool,
    pub(super) ending: Ending,
    pub(super) delay: Duration,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Reply,
    Error { code: String, message: String },
    Overflow,
    Raw(String),
    Hang,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Usage {
    BySize,
    Exactly(u64, u64),
    Unreported,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Whole,
    Cut,
    Error,
    EarlyError,
    Stall,
}

impl Answer {
    fn new(kind: Kind, status: u16) -> Self {
        Self {
            kind,
            status,
            headers: Vec::new(),
            thinking: None,
            text: String::new(),
            calls: Vec::new(),
            cut_off: false,
            usage: Usage::BySize,
            cached: 0,
            thinking_tokens: 0,
            refusal: None,
            plain: false,
            ending: Ending::Whole,
            delay: Duration::ZERO,
        }
    }

    /// A text reply; `""` is an empty reply.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::new(Kind::Reply, 200) }
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::text("").and_call(tool, arguments)
    }

    /// A call of the `finish` tool.
    pub fn finish(summary: &str) -> Self {
        Self::call("finish", json!({"summary": summary}))
    }

    /// An HTTP error with an ordinary body.
    pub fn status(status: u16) -> Self {
        Self::error(status, "api_error", &format!("Scripted status {status}"))
    }

    /// An outage that the client may not retry in place, so the job waits at once.
    pub fn outage() -> Self {
        Self::status(429).header("x-should-retry", "false")
    }

    /// The model declines, and says why as far as the protocol lets it.
    pub fn refusal(category: &str, explanation: &str) -> Self {
        Self { refusal: Some((category.into(), explanation.into())), ..Self::text("") }
    }

    /// The stream opens, and reports an overload before the model has written anything.
    pub fn overloaded_in_stream() -> Self {
        Self { ending: Ending::EarlyError, ..Self::text("") }
    }

    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::new(Kind::Error { code: code.into(), message: message.into() }, status)
    }

    /// The provider's error for a conversation that is too long.
    pub fn overflow() -> Self {
        Self::new(Kind::Overflow, 400)
    }

    /// Exactly this body.
    pub fn raw(status: u16, body: impl Into<String>) -> Self {
        Self::new(Kind::Raw(body.into()), status)
    }

    /// No response, until the client disconnects.
    pub fn hang() -> Self {
        Self::new(Kind::Hang, 200)
    }

    pub fn and_call(self, tool: &str, arguments: Value) -> Self {
        self.and_raw_call(tool, &arguments.to_string())
    }

    /// A call whose arguments need not be JSON.
    pub fn and_raw_call(mut self, tool: &str, arguments: &str) -> Self {
        self.calls.push((tool.into(), arguments.into()));
        self
    }

    /// Adds thinking before the reply, signed if the protocol signs it.
    pub fn thinking(self, thinking: &str) -> Self {
        Self { thinking: Some(thinking.into()), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Reports that the token limit ended the reply.
    pub fn cut_off(self) -> Self {
        Self { cut_off: true, ..self }
    }

    /// Reports these counts, in place of a token for every four bytes.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Usage::Exactly(input, output), ..self }
    }

    /// Reports that this many of the input tokens were read from the cache.
    pub fn cached(self, cached: u64) -> Self {
        Self { cached, ..self }
    }

    /// Thinks for this long first. A request that allows no more is cut off with only the thinking.
    pub fn thinking_for(self, tokens: u64) -> Self {
        Self { thinking_tokens: tokens, ..self.thinking(&"Hmm ".repeat(tokens as usize)) }
    }

    pub(super) fn within(self, limit: Option<u64>) -> Self {
        if limit.is_none_or(|limit| limit > self.thinking_tokens) {
            return self;
        }
        Self { text: String::new(), calls: Vec::new(), cut_off: true, ..self }
    }

    pub fn without_usage(self) -> Self {
        Self { usage: Usage::Unreported, ..self }
    }

    /// One JSON document, though the client asked for a stream.
    pub fn plain(self) -> Self {
        Self { plain: true, ..self }
    }

    /// The stream ends half way, with no error.
    pub fn cut_stream(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// An error event follows the first half of the stream.
    pub fn error_in_stream(self) -> Self {
        Self { ending: Ending::Error, ..self }
    }

    /// The stream stalls half way, until the client disconnects.
    pub fn stall(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}
