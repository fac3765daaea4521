//! Removes secrets and control characters from an event before it is stored.

use hedgerow_formats::{Redactor, strip_control};
use serde_json::Value;

/// Fields that are used as lookup keys, and so must not be changed.
const IDENTIFIERS: [&str; 8] = ["type", "kind", "repo", "name", "path", "file", "files", "branch"];

pub(crate) fn redact_json(value: &mut Value, redactor: &Redactor) {
    match value {
        Value::String(text) => *text = redactor.redact(&strip_control(text)).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_json(item, redactor)),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| !IDENTIFIERS.contains(&key.as_str()))
            .for_each(|(_, field)| redact_json(field, redactor)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
