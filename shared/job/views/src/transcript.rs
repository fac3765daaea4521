//! A task's transcript: each model call, and the feedback on each action.

use anyhow::Result;
use hedgerow_domain::{BlobId, Spend, TaskEvent};
use hedgerow_formats::{one_line, shorten, strip_control};
use hedgerow_store::{EventRecord, Store};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::excerpt::BlobExcerpt;
use crate::task_at_version::TaskAtVersion;

const ENTRIES_PER_PAGE: usize = 25;
/// A larger exchange is not parsed, and its start is shown as text.
pub const MAX_EXCHANGE_BYTES: u32 = 2 << 20;
const MAX_PART_CHARS: usize = 6000;
const MAX_PARTS: usize = 40;

/// One model call, or one reviewed action.
#[derive(Serialize)]
pub struct TranscriptEntry {
    pub version: i64,
    pub at: Timestamp,
    pub actor: String,
    pub spent: Option<Spend>,
    /// The blob that contains the untruncated record.
    pub blob: Option<BlobId>,
    pub parts: Vec<TranscriptPart>,
}

/// One message, tool call or result in a transcript entry.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct TranscriptPart {
    /// `system`, `input`, `reply_parts`, `call`, `result`, `failed`, `blocked` or `warned`.
    pub kind: &'static str,
    pub heading: String,
    pub text: String,
}

impl TranscriptPart {
    /// Whether the page starts with this part collapsed: a system prompt, or a long input.
    pub fn is_collapsed(&self) -> bool {
        let is_input = matches!(self.kind, "told" | "result");
        self.kind == "system" || (is_input && self.text.lines().nth(6).is_some())
    }

    pub fn preview(&self) -> String {
        one_line(&shorten(&self.text, 400), 160)
    }
}

/// The events in the transcript. An action that was allowed without feedback is left out, because
/// its model call already shows it.
fn transcript_events(task: &TaskAtVersion) -> Vec<&(EventRecord, TaskEvent)> {
    let is_shown = |event: &TaskEvent| match event {
        TaskEvent::ActionReviewed { review } => !review.approved || review.feedback.is_some(),
        _ => matches!(event, TaskEvent::TurnEnded { .. }),
    };
    task.events.iter().filter(|(_, event)| is_shown(event)).collect()
}

/// How many pages the transcript has.
pub fn pages(task: &TaskAtVersion) -> usize {
    transcript_events(task).len().div_ceil(ENTRIES_PER_PAGE)
}

/// Pages are counted from 1.
pub async fn page(
    store: &Store,
    task: &TaskAtVersion,
    page: usize,
) -> Result<Vec<TranscriptEntry>> {
    let mut entries = Vec::new();
    let all = transcript_events(task);
    let events = all.chunks(ENTRIES_PER_PAGE).nth(page.saturating_sub(1)).unwrap_or_default();
    for (EventRecord { version, at, actor, .. }, event) in events {
        let (spent, blob, mut parts) = match event {
            TaskEvent::TurnEnded { spent, exchange, .. } => {
                let raw = BlobExcerpt::read(store, exchange, MAX_EXCHANGE_BYTES).await?.raw;
                let parts = parts(&raw).unwrap_or_else(|| vec![part("told", "Record", &raw)]);
                (Some(*spent), Some(exchange.clone()), parts)
            }
            TaskEvent::ActionReviewed { review } => {
                let feedback = match &review.feedback {
                    Some(id) => BlobExcerpt::read(store, id, 4 * MAX_PART_CHARS as u32).await?.raw,
                    None => review.concerns.join("\n"),
                };
                let (kind, verdict) =
                    if review.approved { ("warned", "Allowed") } else { ("blocked", "Blocked") };
                let by = if review.by_model { "the model" } else { "the rules" };
                let heading = format!("{verdict} by {by}: {}", review.action);
                (None, review.feedback.clone(), vec![part(kind, &heading, &feedback)])
            }
            _ => continue,
        };
        parts.drain(..parts.len().saturating_sub(MAX_PARTS));
        parts.iter_mut().for_each(|part| part.text = shorten(&part.text, MAX_PART_CHARS));
        entries.push(TranscriptEntry {
            version: *version,
            at: *at,
            actor: actor.clone(),
            spent,
            blob,
            parts,
        });
    }
    Ok(entries)
}

/// Parses the record of a model call by the built-in agent or an external agent. It goes by the
/// shape of the JSON, because external agents share no format.
pub fn parts(record: &str) -> Option<Vec<TranscriptPart>> {
    let call: Value = serde_json::from_str(record).ok()?;
    let (by, system, input, answer, error) = match call.get("program") {
        Some(program) => {
            let input = call["told"].get("messages").unwrap_or(&call["told"]);
            (program, &call["told"]["system"], input, &call["answer"], &call["error"])
        }
        None => {
            let reply = call.get("reply")?;
            (&call["model"], &call["system"], &call["added"], &reply["Ok"]["turn"], &reply["Err"])
        }
    };
    let (by, mut parts) = (by.as_str()?, vec![part("system", "Instructions", &readable(system))]);
    for message in input.as_array().map_or(std::slice::from_ref(input), Vec::as_slice) {
        match (message.get("assistant"), message.get("result")) {
            (Some(turn), _) => parts.extend(reply_parts("Said earlier", turn)),
            (_, Some(result)) if result["failed"] == true => {
                parts.push(part("failed", "Failed", &readable(result)));
            }
            (_, Some(result)) => parts.push(part("result", "Result", &readable(result))),
            _ => parts.push(part("told", "Told", &readable(message))),
        }
    }
    parts.extend(reply_parts(by, answer));
    parts.push(part("failed", "The call failed", &readable(error)));
    parts.retain(|part| part.kind == "call" || !part.text.is_empty());
    Some(parts)
}

/// The parts of a model's reply: its text, then its tool calls.
fn reply_parts(by: &str, turn: &Value) -> Vec<TranscriptPart> {
    let calls = turn["calls"].as_array().into_iter().flatten().map(|call| {
        let (name, written) = (readable(&call["name"]), readable(&call["arguments"]));
        let Ok(Value::Object(mut arguments)) = serde_json::from_str(&written) else {
            return part("call", &name, &written);
        };
        let fits = |value: &Value| value.as_str().is_some_and(|it| one_line(it, 120) == it);
        let subject = ["command", "pattern", "path", "file_path"]
            .into_iter()
            .find(|key| arguments.get(*key).is_some_and(fits))
            .and_then(|key| arguments.remove(key));
        let heading = format!("{name} {}", readable(&subject.unwrap_or_default()));
        match arguments.values().next().filter(|_| arguments.len() == 1) {
            Some(Value::String(only)) => part("call", &heading, only),
            _ => part("call", &heading, &fields(&arguments)),
        }
    });
    [part("said", by, &readable(turn))].into_iter().chain(calls).collect()
}

fn readable(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(readable).collect::<Vec<_>>().join("\n\n"),
        Value::Object(object) => {
            let keys = ["text", "content", "output", "user", "message"];
            keys.iter().find_map(|key| object.get(*key)).map_or_else(|| fields(object), readable)
        }
        other => other.to_string(),
    }
}

fn fields(object: &serde_json::Map<String, Value>) -> String {
    let field = |(key, value): (&String, &Value)| {
        let text = readable(value);
        format!("{key}:{}{text}", if text.contains('\n') { '\n' } else { ' ' })
    };
    object.iter().map(field).collect::<Vec<_>>().join("\n")
}

fn part(kind: &'static str, heading: &str, text: &str) -> TranscriptPart {
    let text = strip_control(text).trim_start_matches('\n').trim_end().to_owned();
    TranscriptPart { kind, heading: one_line(heading, 240), text }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    fn read(record: serde_json::Value) -> Vec<String> {
        let parts = super::parts(&record.to_string()).unwrap_or_default().into_iter();
        parts.map(|part| format!("{}|{}|{}", part.kind, part.heading, part.text)).collect()
    }

    #[test]
    fn calls_by_the_agent_and_by_programs_read_alike() {
        let calls = [("write_file", r#"{"path": "a", "content": "b\n"}"#), ("finish", "{cut")];
        let calls = calls.map(|(name, arguments)| json!({ "name": name, "arguments": arguments }));
        let turn = json!({ "text": "So\u{1b}[2J.", "calls": calls });
        let expected = [
            "system|Instructions|Be good.",
            "told|Told|Go.",
            "said|m|So.",
            "call|write_file a|b",
            "call|finish|{cut",
        ];
        let (added, reply) = (json!([{ "user": "Go." }]), json!({ "Ok": { "turn": turn } }));
        let agents = json!({ "model": "m", "system": "Be good.", "added": added, "reply": reply });
        assert_eq!(read(agents), expected);
        let messages = json!([{ "role": "user", "content": [{ "type": "text", "text": "Go." }] }]);
        let input = json!({ "system": [{ "text": "Be good." }], "messages": messages });
        assert_eq!(read(json!({ "program": "m", "told": input, "answer": turn })), expected);

        let failed = json!({ "model": "m", "reply": { "Err": { "denied": "No key." } } });
        assert_eq!(read(failed), ["failed|The call failed|denied: No key."]);
        assert_eq!(read(json!([1])), [""; 0]);
    }
}
