//! Matches text against patterns and word lists, makes it safe to store and show, and shortens it.

use regex::Regex;

use crate::decode::unix_lines;

/// Compiles a pattern that is written in the source code. Panics if it is invalid.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// A regular expression that is compiled once.
#[macro_export]
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::pattern($source));
        &*PATTERN
    }};
}

/// Whether `word` is one of the space-separated words of `list`.
pub fn in_list(list: &str, word: &str) -> bool {
    // This runs for every file, and the substring search rejects most of them quickly.
    list.contains(word) && list.split_whitespace().any(|entry| entry == word)
}

/// Drops terminal escapes, and control and direction characters other than newline and tab.
pub fn strip_control(text: &str) -> String {
    let mut text = unix_lines(&console::strip_ansi_codes(text));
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

/// [Safe](strip_control) text on one line, with single spaces, [shortened](shorten) to `max_chars`.
pub fn one_line(text: &str, max_chars: usize) -> String {
    shorten(&single_spaced(&strip_control(text)), max_chars)
}

/// The words of the text, joined by single spaces.
pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
