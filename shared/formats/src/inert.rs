//! Makes text from a model or a repository safe to post on a forge.
//!
//! Whatever a forge would act on is split by a zero-width space, so it reads the same and does
//! nothing.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::{Captures, Regex};

use crate::markdown::open_fence;
use crate::text::{pattern, plain, single_spaced};

const SPLIT: char = '\u{200b}';
const MAX_PASSES: usize = 4;
/// How far past a closing keyword its reference is sought, in bytes.
const REFERENCE_REACH: usize = 400;

static CLOSING_KEYWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?"));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^[\s:*_`]+(?:\[.*\][(\[]|\S*(?:[#!]|gh-|/issues/|/pulls?/)[0-9])")
});
static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^([\s`]*/)(hedgerow)"));
static SKIP_CI: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(\[)((?:(?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\])"));

/// For a comment or a description: nobody is pinged, nothing is closed, no HTML is rendered, no
/// image loads, no line is a command and no fence stays open. Code keeps its text, but for what
/// acts even there.
pub fn inert(markdown: &str) -> String {
    let mut text = split_in_code(&plain(markdown));
    // Splitting a tag changes where code begins and ends, so the result is read again.
    for _ in 0..MAX_PASSES {
        let next = split_outside_code(&text);
        if next == text {
            return close_fence(text);
        }
        text = next;
    }
    close_fence(split(&text, acts_in_markdown))
}

/// For a commit message, where backticks protect nothing and `[skip ci]` has an effect.
pub fn inert_plain(text: &str) -> String {
    let text = split(&split_in_code(&plain(text)), refers);
    SKIP_CI.replace_all(&text, between_groups).into_owned()
}

/// One line that is safe anywhere: as a title, as a commit's subject or within Markdown.
pub fn inert_line(text: &str) -> String {
    let line = split(&inert_plain(&single_spaced(&plain(text))), acts_in_markdown);
    if open_fence(&line).is_some() { format!("{SPLIT}{line}") } else { line }
}

/// `text` as inline code, on one line, whatever backticks it holds.
pub fn code_span(text: &str) -> String {
    let text = split_in_code(&plain(text).replace('\n', " "));
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let padded = text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let pad = if padded { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// `text` as a code block, whatever fences it holds. Put it at the start of a line.
pub fn fenced(text: &str) -> String {
    let text = split_in_code(&plain(text));
    let fence = "`".repeat(longest_ticks(&text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

fn close_fence(text: String) -> String {
    match open_fence(&text) {
        Some(fence) => format!("{}\n{fence}", text.trim_end_matches('\n')),
        None => text,
    }
}

/// What acts even in code: hidden markers are sought in the raw text, and a squash merge turns a
/// description into a commit message.
fn split_in_code(text: &str) -> String {
    let text = text.replace("<!--", &format!("<{SPLIT}!--"));
    let text = COMMAND.replace_all(&text, between_groups);
    let split_keyword = |keyword: &Captures| {
        let after = &text[keyword.get_match().end()..];
        let word = &keyword[0];
        if REFERENCE.is_match(&after[..after.floor_char_boundary(REFERENCE_REACH)]) {
            format!("{}{SPLIT}{}", &word[..1], &word[1..])
        } else {
            word.to_owned()
        }
    };
    CLOSING_KEYWORD.replace_all(&text, split_keyword).into_owned()
}

fn between_groups(found: &Captures) -> String {
    format!("{}{SPLIT}{}", &found[1], &found[2])
}

fn split_outside_code(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let mut done = 0;
    for code in code_ranges(text) {
        if code.start >= done {
            result.push_str(&split(&text[done..code.start], acts_in_markdown));
            done = code.end;
            result.push_str(&text[code]);
        }
    }
    result + &split(&text[done..], acts_in_markdown)
}

/// Indented code is left out: text placed before it can turn it into prose.
fn code_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let events = Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter();
    events.filter_map(|(event, range)| match event {
        Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => Some(range),
        _ => None,
    })
}

/// Splits after each character that `acts`, given the text before and after it.
fn split(text: &str, acts: fn(&str, char, &str) -> bool) -> String {
    let mut result = String::with_capacity(text.len());
    for (index, c) in text.char_indices() {
        result.push(c);
        let after = &text[index + c.len_utf8()..];
        if !after.starts_with(SPLIT) && acts(&text[..index], c, after) {
            result.push(SPLIT);
        }
    }
    result
}

/// A mention, or a reference to an issue or a pull request.
fn refers(before: &str, c: char, after: &str) -> bool {
    let number_follows = after.starts_with(|c: char| c.is_ascii_digit());
    match c {
        '@' => {
            let in_address = before.ends_with(|c: char| c.is_ascii_alphanumeric());
            !in_address && after.starts_with(|c: char| !c.is_whitespace())
        }
        '#' | '!' => number_follows,
        '-' => {
            number_follows
                && before.ends_with(['h', 'H'])
                && before[..before.len() - 1].ends_with(['g', 'G'])
        }
        _ => false,
    }
}

fn acts_in_markdown(before: &str, c: char, after: &str) -> bool {
    match c {
        '!' if after.starts_with('[') => true,
        '<' => {
            let is_link = after.starts_with("https://") || after.starts_with("http://");
            !is_link && after.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c))
        }
        // An entity can spell `@`, `#` or a digit.
        '&' => ["#", "commat;", "num;", "excl;"].iter().any(|name| after.starts_with(name)),
        _ => refers(before, c, after),
    }
}
