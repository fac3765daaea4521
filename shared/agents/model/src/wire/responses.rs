//! OpenAI Responses, with nothing stored on the server.

use serde_json::{Value, json};

use super::{
    Decoder, RawReply, arguments_text, list, mark_for_cache, not_blank, openai_usage,
    sendable_arguments, sendable_name, sendable_text, string, thinking,
};
use crate::endpoint::Endpoint;
use crate::quirks::ServerQuirks;
use crate::{CompletionRequest, Message, StopReason, ToolCall, ToolDefinition, Turn};

pub(super) fn encode(
    endpoint: &Endpoint,
    request: &CompletionRequest,
    quirks: ServerQuirks,
) -> Value {
    let mut input = Vec::new();
    for (message, original) in thinking::with_items(request.conversation, endpoint, quirks) {
        match message {
            Message::User(text) => input.push(json!({"role": "user", "content": not_blank(text)})),
            Message::Assistant(turn) => {
                input.extend(original.map_or_else(|| items(turn), Vec::from));
            }
            Message::Result(result) => input.push(json!({
                "type": "function_call_output", "call_id": result.call_id,
                "output": not_blank(&result.text),
            })),
        }
    }
    let mut body = json!({
        "model": endpoint.model, "input": input, "stream": true, "store": false,
        "max_output_tokens": quirks.reply_tokens(),
    });
    if !request.system.trim().is_empty() {
        body["instructions"] = json!(request.system);
    }
    if let Some(effort) = quirks.effort {
        body["reasoning"] = json!({ "effort": effort });
    }
    if quirks.cache_marks {
        mark_for_cache(&mut body);
    }
    if quirks.encrypted_reasoning {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    body
}

/// Turns off `strict`, which is this API's default and makes every optional argument required.
fn tool(tool: &ToolDefinition) -> Value {
    json!({
        "type": "function", "name": tool.name, "description": tool.description,
        "parameters": tool.parameters, "strict": false,
    })
}

fn items(turn: &Turn) -> Vec<Value> {
    let message = sendable_text(turn).map(|text| {
        let content = json!([{"type": "output_text", "text": text}]);
        json!({"type": "message", "role": "assistant", "content": content})
    });
    let calls = turn.calls.iter().map(|call| {
        json!({
            "type": "function_call", "call_id": call.id, "name": sendable_name(call),
            "arguments": sendable_arguments(call),
        })
    });
    message.into_iter().chain(calls).collect()
}

#[derive(Default)]
pub(super) struct ResponsesDecoder {
    /// For servers that don't repeat the output in their last event.
    streamed: Vec<Value>,
    response: Option<Value>,
}

impl Decoder for ResponsesDecoder {
    fn event(&mut self, event: &Value) -> bool {
        match string(&event["type"]) {
            "response.output_item.done" => self.streamed.push(event["item"].clone()),
            "response.completed" | "response.incomplete" => {
                self.response = Some(event["response"].clone());
                return true;
            }
            _ => {}
        }
        false
    }

    fn whole(&mut self, reply: &Value) {
        self.response = reply["output"].is_array().then(|| reply.clone());
    }

    fn finish(self: Box<Self>) -> Option<RawReply> {
        let response = self.response?;
        let reason = string(&response["incomplete_details"]["reason"]);
        let mut stop = match string(&response["status"]) {
            "completed" | "" => StopReason::Complete,
            _ if reason == "content_filter" => StopReason::Refused,
            _ => StopReason::CutOff,
        };
        let output = list(&response["output"]);
        let output = if output.is_empty() { self.streamed } else { output.to_vec() };
        let (mut texts, mut calls, mut items) = (Vec::new(), Vec::new(), Vec::new());
        let mut refusal = None;
        for mut item in output.into_iter().filter(Value::is_object) {
            match string(&item["type"]) {
                "message" => {
                    let mut text = String::new();
                    for part in list(&item["content"]) {
                        text.push_str(string(&part["text"]));
                        if part["type"] == "refusal" {
                            stop = StopReason::Refused;
                            refusal = Some(string(&part["refusal"]).to_owned());
                        }
                    }
                    texts.push(text);
                }
                "function_call" => {
                    let call = ToolCall {
                        id: string(&item["call_id"]).into(),
                        name: string(&item["name"]).into(),
                        arguments: arguments_text(&item["arguments"]),
                    };
                    item["arguments"] = sendable_arguments(&call).into();
                    calls.push(call);
                }
                // With no content, the item refers to reasoning that was never stored.
                "reasoning"
                    if string(&item["encrypted_content"]).is_empty()
                        && list(&item["content"]).is_empty() =>
                {
                    continue;
                }
                _ => {}
            }
            items.push(item);
        }
        // The API refuses a reasoning item that no message or call follows.
        while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
        let usage = openai_usage(&response["usage"], "input_tokens", "output_tokens");
        Some(RawReply { text: texts.join("\n\n"), calls, items, stop, usage, refusal })
    }
}
