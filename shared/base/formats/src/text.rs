//! Makes text safe to store and to show, and shortens it.

use std::sync::LazyLock;

use regex::Regex;

use crate::decode::unix_lines;

/// Compiles a pattern that is written in this crate.
pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the crate's own patterns are valid")
}

/// Control sequences, terminated strings (titles, links) and two-character escapes.
static TERMINAL_ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]",
        r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)",
        r"|\x1b[ -/]*[0-~]",
    ))
});

/// Drops terminal escapes, and control and direction characters other than newline and tab.
pub fn strip_control(text: &str) -> String {
    let mut text = unix_lines(&TERMINAL_ESCAPE.replace_all(text, ""));
    text.retain(|c| matches!(c, '\n' | '\t') || !(c.is_control() || sets_direction(c)));
    text.replace(['\u{2028}', '\u{2029}'], "\n")
}

fn sets_direction(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most `max_chars` characters, of which the last is `…` if any were cut.
pub fn shorten(text: &str, max_chars: usize) -> String {
    if text.chars().nth(max_chars).is_none() {
        return text.to_owned();
    }
    let Some(kept) = max_chars.checked_sub(1) else { return String::new() };
    let kept: String = text.chars().take(kept).collect();
    format!("{}…", kept.trim_end())
}

/// [`plain`] text on one line, with single spaces, [shortened](shorten) to `max_chars`.
pub fn one_line(text: &str, max_chars: usize) -> String {
    shorten(&single_spaced(&strip_control(text)), max_chars)
}

pub(crate) fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
