//! Replaces the secrets in a request with placeholders, including in a relayed request.

use std::borrow::Cow;

use hedgerow_formats::Redactor;
use serde_json::Value;

/// These fields control the protocol, so they are never masked.
const PROTOCOL_FIELDS: [&str; 4] = ["model", "role", "type", "thought_signature"];
/// The model's own thinking, which the provider refuses if it has been changed.
const SIGNED_TYPES: [&str; 5] =
    ["thinking", "redacted_thinking", "reasoning", "reasoning.text", "reasoning.encrypted"];

/// Returns whether anything was replaced.
pub(crate) fn mask(value: &mut Value, redactor: &Redactor) -> bool {
    let mut any = false;
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = redactor.mask(text) {
                (*text, any) = (masked, true);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| any |= mask(item, redactor)),
        Value::Object(fields) => {
            let kind = fields.get("type").and_then(Value::as_str);
            if !kind.is_some_and(|kind| SIGNED_TYPES.contains(&kind)) {
                let fields = fields.iter_mut();
                let fields = fields.filter(|(name, _)| !PROTOCOL_FIELDS.contains(&name.as_str()));
                fields.for_each(|(_, field)| any |= mask(field, redactor));
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
    any
}

/// A body with no secret stays the same, byte for byte.
pub(crate) fn masked_body(body: Vec<u8>, redactor: &Redactor) -> Vec<u8> {
    let Ok(mut json) = serde_json::from_slice(&body) else {
        return redactor.mask_bytes(&body).into_owned();
    };
    if mask(&mut json, redactor) { json.to_string().into_bytes() } else { body }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_relayed_request_loses_its_secrets_and_keeps_its_signed_thinking() {
        let redactor = Redactor::new();
        redactor.add("a-known-secret");
        let thinking = json!({"type": "thinking", "thinking": "a-known-secret", "signature": "s"});
        let body = json!({"messages": [thinking, {"content": "is a-known-secret"}]});
        let sent = masked_body(body.to_string().into_bytes(), &redactor);
        let sent: Value = serde_json::from_slice(&sent).unwrap();
        assert_eq!(sent["messages"][0], thinking);
        assert_eq!(sent["messages"][1]["content"], *redactor.mask("is a-known-secret"));
        assert_ne!(sent, body);

        let clean = br#"{"z": 1,  "a": "nothing"}"#;
        assert_eq!(masked_body(clean.to_vec(), &redactor), clean);
    }
}
