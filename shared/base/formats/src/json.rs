//! Finds the JSON in a model's reply.

use serde_json::Value;

use crate::thinking::strip_thinking;

/// The JSON object or array that a reply gives as its answer: bare, in a fence or within prose.
///
/// If there are several, the last one that is on lines of its own wins, or else the last one. If
/// that one is invalid or cut off, the result is `None`: never a fragment or an earlier example.
pub fn extract_json(reply: &str) -> Option<Value> {
    let reply = strip_thinking(reply.trim_start_matches('\u{feff}'));
    let mut answer: Option<(bool, &str)> = None;
    let mut at = 0;
    while let Some(offset) = reply[at..].find(['{', '[']) {
        let start = at + offset;
        at = start + 1;
        let Some(is_empty) = opens_json(&reply[start..]) else { continue };
        at = start + balanced_len(&reply[start..]);
        let before = reply[..start].trim_end_matches([' ', '\t']);
        let after = reply[at..].trim_start_matches([' ', '\t']);
        let alone = (before.is_empty() || before.ends_with('\n'))
            && (after.is_empty() || after.starts_with(['\r', '\n']));
        let is_subscript =
            reply[..start].ends_with(char::is_alphanumeric) && !before.ends_with("json");
        let is_prose = !alone && (is_empty || is_subscript);
        if !is_prose && answer.is_none_or(|(best_alone, _)| alone || !best_alone) {
            answer = Some((alone, &reply[start..at]));
        }
    }
    serde_json::from_str(answer?.1).ok()
}

/// `Some(is_empty)` if `text` starts like a JSON value. `None` for a bracket in prose, such as
/// `[1]` or `{name}`.
fn opens_json(text: &str) -> Option<bool> {
    match (text.as_bytes()[0], text[1..].trim_start().bytes().next()?) {
        (b'{', b'}') | (b'[', b']') => Some(true),
        (b'{', b'"' | b'\'') | (b'[', b'"' | b'{' | b'[') => Some(false),
        _ => None,
    }
}

/// The length up to the bracket that closes the first one, or all of it if none does.
fn balanced_len(text: &str) -> usize {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return index + 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}
