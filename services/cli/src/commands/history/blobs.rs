//! Prints blobs: the attachments of an event in `log`, and `blob`.

use std::io::{IsTerminal, Write};

use console::style;
use hedgerow_agent::Exchange;
use hedgerow_domain::{BlobId, TaskEvent};
use hedgerow_formats::strip_control;
use hedgerow_model::{Message, StopReason, Turn};
use hedgerow_store::{Store, StoreError};
use serde::Serialize;
use serde_json::Value;

use crate::context::CliContext;
use crate::data_folder::make_stdout_private;
use crate::error::{CommandError, Result};
use crate::output::print;

/// The kinds that may be JSON. A review or a diff is text, whatever it looks like.
const STRUCTURED: [&str; 4] = ["exchange", "check output", "findings", "checkpoint"];

/// A blob that an event refers to, as readable text.
#[derive(Serialize)]
pub struct Attachment {
    pub kind: &'static str,
    pub hash: BlobId,
    pub text: String,
}

pub async fn attachments(store: &Store, event: &TaskEvent) -> Result<Vec<Attachment>> {
    let mut attachments = Vec::new();
    for (kind, hash) in event.blobs() {
        let text = match store.text(hash).await {
            Err(error @ StoreError::NoSuchBlob(_)) => format!("[{error}]"),
            read => read?,
        };
        let text = match serde_json::from_str::<Exchange>(&text) {
            _ if !STRUCTURED.contains(&kind) => text,
            Ok(exchange) => transcript(&exchange),
            Err(_) => serde_json::from_str(&text).map_or(text, |value| outline(&value)),
        };
        attachments.push(Attachment { kind, hash: hash.clone(), text: strip_control(&text) });
    }
    Ok(attachments)
}

/// The bar stops text from a model or a repository from being mistaken for hedgerow's own.
pub fn print_quoted(heading: &str, text: &str) -> Result<()> {
    print(style(format!("     ┌ {heading}")).dim())?;
    let text = strip_control(text);
    text.trim_end().lines().try_for_each(|line| print(format!("     {} {line}", style("│").dim())))
}

fn indented(text: &str) -> String {
    text.trim_end().lines().map(|line| format!("  {line}\n")).collect()
}

fn section(heading: &str, text: &str) -> String {
    format!("{heading}:\n{}", indented(text))
}

fn transcript(Exchange { model, system, added, reply, .. }: &Exchange) -> String {
    let mut text: String = system.iter().map(|system| section("System prompt", system)).collect();
    text.extend(added.iter().map(message));
    text + &match reply {
        Ok(reply) => {
            let end = match reply.stop {
                StopReason::Complete => "",
                StopReason::CutOff => ", cut off",
                StopReason::Refused => ", stopped by the provider's filter",
            };
            let (read, written) = (reply.usage.input, reply.usage.output);
            turn(&format!("Reply of {model} ({read} tokens in, {written} out{end})"), &reply.turn)
        }
        Err(error) => section(&format!("The call to {model} failed"), &error.to_string()),
    }
}

pub fn message(message: &Message) -> String {
    match message {
        Message::User(text) => section("Prompt", text),
        Message::Assistant(earlier) => turn("Earlier reply", earlier),
        Message::Result(result) if result.failed => section("Tool result (failed)", &result.text),
        Message::Result(result) => section("Tool result", &result.text),
    }
}

fn turn(heading: &str, turn: &Turn) -> String {
    let calls = turn.calls.iter().map(|call| {
        let arguments = call.parsed_arguments().map(|arguments| outline(&arguments.into()));
        section(&format!("Calls {}", call.name), arguments.as_ref().unwrap_or(&call.arguments))
    });
    section(heading, &turn.text) + &indented(&calls.collect::<String>())
}

/// JSON without its quotes and escapes, so that code and output read as they were written.
fn outline(value: &Value) -> String {
    let member = |label: String, value: &Value| match outline(value).trim_end() {
        text if text.contains('\n') || value.is_object() || value.is_array() => {
            format!("{label}\n{}", indented(text))
        }
        text => format!("{label} {text}\n"),
    };
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            (1..).zip(items).map(|(number, item)| member(format!("{number}."), item)).collect()
        }
        Value::Object(fields) => (fields.iter().filter(|(_, field)| !field.is_null()))
            .map(|(key, field)| member(format!("{key}:"), field))
            .collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

pub async fn blob(app: &CliContext, hash: &str) -> Result<()> {
    make_stdout_private();
    let id = match &app.store().blobs_starting(hash).await?[..] {
        [] => BlobId::new(hash),
        [id] => id.clone(),
        _ => {
            return Err(CommandError::usage(format!("more than one blob begins with `{hash}`"))
                .hint("Give more of its hash."));
        }
    };
    let content = app.store().blob_unless_pruned(&id).await?.ok_or_else(|| {
        CommandError::failure(format!("blob {id} was pruned"))
            .hint("To restore it, import an export that contains it.")
    })?;
    match std::io::stdout().is_terminal() {
        true => print(strip_control(&String::from_utf8_lossy(&content))),
        false => Ok(std::io::stdout().write_all(&content)?),
    }
}
