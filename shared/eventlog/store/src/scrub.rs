//! Takes secrets and control characters out of an event before it is stored.

use hedgerow_formats::{Redactor, strip_control};
use serde_json::Value;

/// Fields by which things are looked up, and which must therefore stay as they are.
const IDENTIFIERS: [&str; 8] = ["type", "kind", "repo", "name", "path", "file", "files", "branch"];

pub(crate) fn scrub(value: &mut Value, redactor: &Redactor) {
    match value {
        Value::String(text) => *text = redactor.redact(&strip_control(text)).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, redactor)),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| !IDENTIFIERS.contains(&key.as_str()))
            .for_each(|(_, field)| scrub(field, redactor)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
