//! Removes a model's reasoning from its reply.

use std::sync::LazyLock;

use regex::Regex;

use crate::markdown::open_fence;
use crate::text::pattern;

/// Each tag costs one parse of the reply. Only a model that is stuck in a loop writes more than
/// this.
const MAX_TAGS: usize = 200;

static TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)<(/?)(think|thinking|thought|reasoning)>"));

/// Removes `<think>` blocks and similar ones, including a block that was cut off. A tag that is
/// only quoted, in code or in a string, is kept. A reply with hundreds of tags becomes empty.
pub fn strip_thinking(text: &str) -> String {
    if TAG.find_iter(text).nth(MAX_TAGS).is_some() {
        return String::new();
    }
    let mut kept = String::new();
    let mut rest = text;
    while let Some(tag) = TAG.captures(rest) {
        let whole = tag.get_match();
        kept.push_str(&rest[..whole.start()]);
        rest = &rest[whole.end()..];
        let line = kept.rsplit('\n').next().unwrap_or_default();
        let starts_line = line.trim().is_empty();
        let ends_line = rest.lines().next().is_none_or(|after| after.trim().is_empty());
        let is_closer = !tag[1].is_empty();

        if is_quoted(line) || open_fence(&kept).is_some() {
            kept.push_str(whole.as_str());
        } else if is_closer && (starts_line || ends_line) {
            // Some servers put the opening tag in the prompt, so the reply has only the closing one.
            kept.clear();
        } else if !is_closer && let Some(after) = after_closer(rest, &tag[2]) {
            rest = after;
        } else if !is_closer && starts_line {
            rest = "";
        } else {
            kept.push_str(whole.as_str());
        }
    }
    kept.push_str(rest);
    kept.trim().to_owned()
}

fn is_quoted(line_so_far: &str) -> bool {
    let is_open = |mark| line_so_far.matches(mark).count() % 2 == 1;
    is_open('`') || is_open('"') || line_so_far.trim_start().starts_with('>')
}

fn after_closer<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut tags = TAG.captures_iter(text);
    let closer = tags.find(|tag| !tag[1].is_empty() && tag[2].eq_ignore_ascii_case(name))?;
    Some(&text[closer.get_match().end()..])
}
