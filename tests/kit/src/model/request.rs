//! A request as a script sees it, whichever protocol carried it.

use axum::http::{HeaderMap, Uri};
use serde_json::Value;

use crate::forge::items;

/// The API that a request used: Anthropic Messages, OpenAI Chat Completions or OpenAI Responses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Messages,
    Chat,
    Responses,
}

impl Protocol {
    /// Besides each provider's own paths, it serves a gateway's under `/api`, and Azure's deployments.
    pub(super) fn at(uri: &Uri) -> Option<Self> {
        let path = uri.path();
        if let Some(deployment) = path.strip_prefix("/openai/deployments/") {
            let has_version = uri.query().is_some_and(|query| query.starts_with("api-version="));
            let is_chat = deployment.split_once('/')?.1 == "chat/completions";
            return (has_version && is_chat).then_some(Self::Chat);
        }
        match path.strip_prefix("/api").unwrap_or(path) {
            "/v1/messages" => Some(Self::Messages),
            "/v1/chat/completions" => Some(Self::Chat),
            "/v1/responses" => Some(Self::Responses),
            _ => None,
        }
    }
}

/// One request to the model, parsed alike for every protocol.
#[derive(Clone, Debug)]
pub struct ModelRequest {
    pub protocol: Protocol,
    /// How many valid requests the server had before this one.
    pub index: usize,
    /// The model's name as sent, so without its provider.
    pub model: String,
    pub system: String,
    pub tools: Vec<String>,
    pub messages: Vec<RequestMessage>,
    /// The number of assistant turns in the conversation so far.
    pub turn: usize,
    pub key: Option<String>,
    pub headers: HeaderMap,
    pub body: Value,
    pub raw: String,
    /// What a gateway read from Claude's cache for this request.
    pub cached_tokens: u64,
}

/// One message of a request's conversation.
#[derive(Clone, Debug, PartialEq)]
pub enum RequestMessage {
    User(String),
    Assistant { text: String, calls: Vec<RequestToolCall> },
    Result { id: String, text: String },
}

/// A tool call that the model made earlier in the conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestToolCall {
    pub id: String,
    pub name: String,
    /// Null when what was sent is not JSON.
    pub arguments: Value,
}

impl RequestMessage {
    pub fn text(&self) -> String {
        match self {
            Self::User(text) | Self::Result { text, .. } => text.clone(),
            Self::Assistant { text, calls } => calls
                .iter()
                .fold(text.clone(), |all, call| format!("{all}\n{} {}", call.name, call.arguments)),
        }
    }
}

impl ModelRequest {
    /// The system prompt and every message.
    pub fn text(&self) -> String {
        format!("{}\n{}", self.system, joined(&self.messages))
    }

    /// What came after the model's last turn: tool results and user messages.
    pub fn last_text(&self) -> String {
        let last_turn = self.messages.iter().rposition(is_assistant);
        joined(&self.messages[last_turn.map_or(0, |at| at + 1)..])
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool == name)
    }

    pub fn effort(&self) -> Option<&str> {
        let fields = ["/output_config/effort", "/reasoning_effort", "/reasoning/effort"];
        fields.iter().find_map(|field| self.body.pointer(field)?.as_str())
    }

    /// The most tokens that the reply may have.
    pub fn reply_tokens(&self) -> Option<u64> {
        let fields = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        fields.iter().find_map(|field| self.body[field].as_u64())
    }

    pub(super) fn read(protocol: Protocol, headers: &HeaderMap, raw: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(raw).unwrap_or_default();
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let key = header("x-api-key").or_else(|| header("authorization")?.strip_prefix("Bearer "));
        let tool_name = |tool: &Value| text_of(&tool.get("function").unwrap_or(tool)["name"]);
        let mut request = Self {
            protocol,
            index: 0,
            model: text_of(&body["model"]),
            system: text_of(body.get("system").unwrap_or(&body["instructions"])),
            tools: items(&body["tools"]).iter().map(tool_name).collect(),
            messages: Vec::new(),
            turn: 0,
            key: key.map(str::to_owned),
            headers: headers.clone(),
            body: Value::Null,
            cached_tokens: 0,
            raw: String::from_utf8_lossy(raw).into_owned(),
        };
        match body.get("messages").unwrap_or(&body["input"]) {
            Value::String(text) => request.messages.push(RequestMessage::User(text.clone())),
            input => items(input).iter().for_each(|item| request.add(item)),
        }
        request.turn = request.messages.iter().filter(|message| is_assistant(message)).count();
        Self { body, ..request }
    }

    /// Adds a message, a content block or an input item: their shapes don't overlap.
    fn add(&mut self, item: &Value) {
        let content = &item["content"];
        match item["role"].as_str().or(item["type"].as_str()).unwrap_or_default() {
            "system" | "developer" => self.system += &text_of(content),
            "user" if content.is_string() => {
                self.messages.push(RequestMessage::User(text_of(content)))
            }
            "user" => items(content).iter().for_each(|block| self.add(block)),
            "text" | "input_text" => {
                self.messages.push(RequestMessage::User(text_of(&item["text"])))
            }
            "assistant" => {
                self.add_to_turn(&text_of(content), None);
                let uses = items(content).iter().filter(|block| block["type"] == "tool_use");
                uses.chain(items(&item["tool_calls"])).for_each(|call| self.add(call));
            }
            "tool_use" => self.add_call(&item["id"], item, item["input"].clone()),
            "function" => {
                let function = &item["function"];
                self.add_call(&item["id"], function, parsed(&function["arguments"]));
            }
            "function_call" => self.add_call(&item["call_id"], item, parsed(&item["arguments"])),
            "tool_result" => self.add_result(&item["tool_use_id"], content),
            "tool" => self.add_result(&item["tool_call_id"], content),
            "function_call_output" => self.add_result(&item["call_id"], &item["output"]),
            _ => {}
        }
    }

    fn add_call(&mut self, id: &Value, named: &Value, arguments: Value) {
        let call = RequestToolCall { id: text_of(id), name: text_of(&named["name"]), arguments };
        self.add_to_turn("", Some(call));
    }

    fn add_to_turn(&mut self, more: &str, call: Option<RequestToolCall>) {
        if let Some(RequestMessage::Assistant { text, calls }) = self.messages.last_mut() {
            text.push_str(more);
            calls.extend(call);
        } else {
            self.messages
                .push(RequestMessage::Assistant { text: more.into(), calls: Vec::from_iter(call) });
        }
    }

    fn add_result(&mut self, id: &Value, content: &Value) {
        self.messages.push(RequestMessage::Result { id: text_of(id), text: text_of(content) });
    }
}

fn is_assistant(message: &RequestMessage) -> bool {
    matches!(message, RequestMessage::Assistant { .. })
}

fn joined(messages: &[RequestMessage]) -> String {
    messages.iter().map(RequestMessage::text).collect::<Vec<_>>().join("\n")
}

fn parsed(arguments: &Value) -> Value {
    serde_json::from_str(&text_of(arguments)).unwrap_or_default()
}

/// A string, or the text in a list of content blocks.
pub(super) fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        blocks => items(blocks).iter().filter_map(|block| block["text"].as_str()).collect(),
    }
}
