//! Messages, requests and replies, independent of any provider's format.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::wire::thinking;

const BYTES_PER_TOKEN: usize = 4;

pub(crate) fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

/// An append-only list of messages, so that each request has the previous one as its prefix.
///
/// Providers cache by that prefix, and tie the model's thinking to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Conversation(Vec<Message>);

/// One entry in a [`Conversation`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    Assistant(Turn),
    Result(ToolResult),
}

/// One message from the model: its text and its tool calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) verbatim: Option<ProviderTurn>,
}

/// A turn in its provider's format, thinking included. It is sent back only to the same model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProviderTurn {
    pub model: String,
    pub items: Vec<Value>,
    /// What the thinking in `items` adds to a prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub thinking_tokens: u64,
    /// Its thinking is tied to earlier messages, which have changed since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_stale: bool,
    /// It answered a request that had to leave out all earlier thinking. Its own thinking is valid
    /// only if later requests do the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restarts_thinking: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Exactly as the model wrote them, so they may not be valid JSON.
    pub arguments: String,
}

/// The output or error of a [`ToolCall`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    pub failed: bool,
}

/// Describes a tool to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

/// Everything that is sent to a model in one call.
#[derive(Clone, Copy, Debug)]
pub struct CompletionRequest<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolDefinition],
    pub conversation: &'a Conversation,
}

/// The result of a successful call to a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub turn: Turn,
    pub stop: StopReason,
    pub usage: TokenUsage,
    /// Why the model declined, in whole sentences. Asking again would not help.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

/// Why the model stopped writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    #[default]
    Complete,
    /// A token limit ended the reply; its calls may be partial.
    CutOff,
    /// The provider's filter ended the reply.
    Refused,
}

/// The tokens that one call used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenUsage {
    /// The whole prompt, cached or not.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// The server reported no count, so it was estimated from the size of the text.
    pub estimated: bool,
    /// What a gateway said that it charged, in millionths of a dollar.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub billed_micro_usd: Option<u64>,
}

impl TokenUsage {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

/// Messages exactly as they were sent. Use [`Conversation::rewritten`] for edited ones.
impl From<Vec<Message>> for Conversation {
    fn from(messages: Vec<Message>) -> Self {
        Self(messages)
    }
}

impl Conversation {
    /// Builds a conversation from messages that were removed or edited. Claude's thinking is tied to
    /// the old ones, so it is no longer sent. Other providers want theirs back.
    pub fn rewritten(mut messages: Vec<Message>) -> Self {
        for message in &mut messages {
            if let Message::Assistant(Turn { verbatim: Some(turn), .. }) = message
                && turn.items.iter().any(thinking::is_tied_to_history)
            {
                (turn.is_stale, turn.thinking_tokens) = (true, 0);
            }
        }
        Self(messages)
    }

    pub fn messages(&self) -> &[Message] {
        &self.0
    }

    /// Appends a message. Before a message that is not a result, pending calls fail as "Not run."
    pub fn push(&mut self, message: Message) {
        if !matches!(message, Message::Result(_)) {
            self.decline_calls("Not run.");
        }
        self.0.push(message);
    }

    /// The first call of the last turn that has no result yet.
    pub fn next_call(&self) -> Option<&ToolCall> {
        let results = self.0.iter().rev().take_while(|m| matches!(m, Message::Result(_))).count();
        match self.0.iter().rev().nth(results)? {
            Message::Assistant(turn) => turn.calls.get(results),
            _ => None,
        }
    }

    /// Answers every call that has no result yet with an error.
    pub fn decline_calls(&mut self, reason: &str) {
        while let Some(call) = self.next_call() {
            let result = ToolResult { call_id: call.id.clone(), text: reason.into(), failed: true };
            self.0.push(Message::Result(result));
        }
    }

    pub(crate) fn call_ids(&self) -> HashSet<String> {
        let calls = self.0.iter().flat_map(|message| match message {
            Message::Assistant(turn) => turn.calls.as_slice(),
            _ => &[],
        });
        calls.map(|call| call.id.clone()).collect()
    }
}

impl Message {
    /// Its size in a prompt, thinking included.
    pub fn bytes(&self) -> usize {
        match self {
            Self::User(text) | Self::Result(ToolResult { text, .. }) => text.len(),
            Self::Assistant(turn) => turn.bytes(),
        }
    }
}

impl Turn {
    pub(crate) fn bytes(&self) -> usize {
        let calls = self.calls.iter().map(|call| call.name.len() + call.arguments.len());
        let thinking = self.verbatim.as_ref().map_or(0, |turn| turn.thinking_tokens as usize);
        self.text.len() + calls.sum::<usize>() + thinking * BYTES_PER_TOKEN
    }

    /// The thinking that the provider shows as text, if any.
    pub fn thinking(&self) -> Option<&str> {
        self.verbatim.iter().flat_map(|turn| &turn.items).rev().find_map(thinking::text_in)
    }

    /// Call this after changing the text or the calls, so that the old ones are not sent.
    pub fn mark_edited(&mut self) {
        self.verbatim.take_if(|turn| !thinking::survives_edits(turn));
    }

    pub fn drop_thinking(&mut self) {
        self.verbatim = None;
    }
}

impl ToolCall {
    /// Parses the arguments as a JSON object. Some servers send "" for no arguments.
    pub fn parsed_arguments(&self) -> Result<Map<String, Value>, serde_json::Error> {
        match self.arguments.trim() {
            "" => Ok(Map::new()),
            arguments => serde_json::from_str(arguments),
        }
    }
}

impl CompletionRequest<'_> {
    /// A rough count of the prompt's tokens, from its size.
    pub fn estimated_tokens(&self) -> u64 {
        let tool = |tool: &ToolDefinition| {
            tool.name.len() + tool.description.len() + tool.parameters.to_string().len()
        };
        let tools: usize = self.tools.iter().map(tool).sum();
        let messages: usize = self.conversation.0.iter().map(Message::bytes).sum();
        tokens_in(self.system.len() + tools + messages)
    }
}
