//! Anthropic Messages.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    Decoder, RawReply, append, arguments_text, billed_micro_usd, count, list, mark_for_cache,
    not_blank, sendable_name, sendable_text, string, thinking,
};
use crate::endpoint::Endpoint;
use crate::quirks::ServerQuirks;
use crate::{CompletionRequest, Message, StopReason, TokenUsage, ToolCall, ToolDefinition, Turn};

pub(super) fn encode(
    endpoint: &Endpoint,
    request: &CompletionRequest,
    quirks: ServerQuirks,
) -> Value {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for (message, items) in thinking::with_items(request.conversation, endpoint, quirks) {
        let (role, blocks) = match message {
            Message::User(text) => ("user", vec![text_block(not_blank(text))]),
            Message::Assistant(turn) => {
                ("assistant", items.map_or_else(|| blocks(turn), Vec::from))
            }
            Message::Result(result) => {
                let block = json!({
                    "type": "tool_result", "tool_use_id": sendable_id(&result.call_id),
                    "content": not_blank(&result.text), "is_error": result.failed,
                });
                ("user", vec![block])
            }
        };
        match messages.last_mut() {
            Some((last, content)) if *last == role => content.extend(blocks),
            _ => messages.push((role, blocks)),
        }
    }
    // Mark the last two user messages. The last mark writes the cache, and the one before it reads
    // the previous request's entry, however many blocks lie between them.
    let from_user = messages.iter_mut().rev().filter(|(role, _)| *role == "user");
    from_user.take(2).filter_map(|(_, content)| content.last_mut()).for_each(mark_for_cache);

    let message = |(role, content)| json!({"role": role, "content": content});
    let mut body = json!({
        "model": endpoint.model, "max_tokens": quirks.reply_tokens(), "stream": true,
        "messages": messages.into_iter().map(message).collect::<Value>(),
    });
    if !request.system.trim().is_empty() {
        body["system"] = json!([text_block(request.system)]);
        mark_for_cache(&mut body["system"][0]);
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    match quirks.effort {
        Some("none") => body["thinking"] = json!({"type": "disabled"}),
        Some(effort) => {
            body["output_config"] = json!({ "effort": effort });
            if quirks.adaptive_thinking {
                body["thinking"] = json!({"type": "adaptive"});
            }
        }
        None => {}
    }
    body
}

fn tool(tool: &ToolDefinition) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn blocks(turn: &Turn) -> Vec<Value> {
    let calls = turn.calls.iter().map(|call| {
        json!({
            "type": "tool_use", "id": sendable_id(&call.id), "name": sendable_name(call),
            "input": call.parsed_arguments().unwrap_or_default(),
        })
    });
    sendable_text(turn).map(text_block).into_iter().chain(calls).collect()
}

/// Ids from other providers can contain characters that Anthropic refuses.
fn sendable_id(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

#[derive(Default)]
pub(super) struct MessagesDecoder {
    /// By index: each block, and the pieces of its input so far.
    blocks: BTreeMap<u64, (Value, String)>,
    usage: Map<String, Value>,
    billed_micro_usd: Option<u64>,
    stop_reason: Option<String>,
    stop_details: Value,
}

impl MessagesDecoder {
    fn start_block(&mut self, index: u64, block: &Value) {
        if block.is_object() {
            self.blocks.insert(index, (block.clone(), String::new()));
        }
    }

    fn add_usage(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, n)| count(n) > 0);
        self.usage.extend(counts.map(|(name, number)| (name.clone(), number.clone())));
        self.billed_micro_usd = billed_micro_usd(usage).or(self.billed_micro_usd);
    }
}

impl Decoder for MessagesDecoder {
    fn event(&mut self, event: &Value) -> bool {
        let (index, delta) = (count(&event["index"]), &event["delta"]);
        match string(&event["type"]) {
            "message_start" => self.add_usage(&event["message"]["usage"]),
            "content_block_start" => self.start_block(index, &event["content_block"]),
            "content_block_delta" => {
                let Some((block, input)) = self.blocks.get_mut(&index) else { return false };
                input.push_str(string(&delta["partial_json"]));
                for field in ["text", "thinking", "signature"] {
                    if let Some(piece) = delta[field].as_str() {
                        append(&mut block[field], piece);
                    }
                }
            }
            "message_delta" => {
                self.add_usage(&event["usage"]);
                if let Some(reason) = delta["stop_reason"].as_str() {
                    self.stop_reason = Some(reason.into());
                    self.stop_details = delta["stop_details"].clone();
                }
            }
            "message_stop" => {
                self.stop_reason.get_or_insert_default();
                return true;
            }
            _ => {}
        }
        false
    }

    fn whole(&mut self, reply: &Value) {
        for (index, block) in (0..).zip(list(&reply["content"])) {
            self.start_block(index, block);
        }
        self.add_usage(&reply["usage"]);
        self.stop_details = reply["stop_details"].clone();
        self.stop_reason =
            reply["content"].is_array().then(|| string(&reply["stop_reason"]).into());
    }

    fn finish(self: Box<Self>) -> Option<RawReply> {
        let stop_reason = self.stop_reason?;
        let refusal = (stop_reason == "refusal").then(|| reason_in(&self.stop_details));
        let stop = match stop_reason.as_str() {
            "max_tokens" | "model_context_window_exceeded" | "pause_turn" => StopReason::CutOff,
            "refusal" | "schema_enforcement_failed" => StopReason::Refused,
            _ => StopReason::Complete,
        };
        let (mut text, mut calls, mut items) = (String::new(), Vec::new(), Vec::new());
        for (mut block, input) in self.blocks.into_values() {
            match string(&block["type"]) {
                "text" if string(&block["text"]).trim().is_empty() => continue,
                "text" => text.push_str(string(&block["text"])),
                "thinking" if string(&block["signature"]).is_empty() => continue,
                "tool_use" => {
                    let call = ToolCall {
                        id: string(&block["id"]).into(),
                        name: string(&block["name"]).into(),
                        arguments: if input.is_empty() {
                            arguments_text(&block["input"])
                        } else {
                            input
                        },
                    };
                    block["id"] = sendable_id(&call.id).into();
                    block["input"] = call.parsed_arguments().unwrap_or_default().into();
                    calls.push(call);
                }
                _ => {}
            }
            items.push(block);
        }
        let used = |name| self.usage.get(name).map_or(0, count);
        let cache_read = used("cache_read_input_tokens");
        let cache_write = used("cache_creation_input_tokens");
        let input = used("input_tokens").saturating_add(cache_read).saturating_add(cache_write);
        let output = used("output_tokens");
        let (estimated, billed_micro_usd) = (false, self.billed_micro_usd);
        let usage =
            TokenUsage { input, cache_read, cache_write, output, estimated, billed_micro_usd };
        Some(RawReply { text, calls, items, stop, usage, refusal })
    }
}

fn reason_in(stop_details: &Value) -> String {
    let explanation = string(&stop_details["explanation"]);
    match string(&stop_details["category"]) {
        "" => explanation.to_owned(),
        category => format!("the policy category is \"{category}\". {explanation}"),
    }
}
