//! Makes text from a model or a repository safe to post on a forge.
//!
//! Anything that a forge would act on, such as a mention or a closing keyword, is split by a
//! zero-width space. It looks the same, but has no effect.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Captures;

use crate::markdown::open_fence;
use crate::pattern;
use crate::text::{single_spaced, strip_control};

const SPLIT: char = '\u{200b}';
const MAX_PASSES: usize = 4;
/// How many bytes after a closing keyword are searched for an issue reference.
const REFERENCE_SEARCH_BYTES: usize = 400;

const CLOSING_KEYWORD: &str = concat!(
    r"(?i-u)(?:clos|resolv)(?:ing|e[sd]?)|fix(?:ing|e[sd])?",
    r"|(?:reopen|implement)(?:s|ed|ing)?",
);
const REFERENCE: &str = concat!(
    r"(?i)^[\s:*_`]+(?:issues?\s+)?",
    r"(?:\[.*\][(\[]|\S*(?:[#!]|gh-|/issues/|/pulls?/|/work_items/)[0-9])",
);
const COMMAND: &str = r"(?im)^([\s`]*/)(hedgerow)";
/// `[skip ci]` and its variants, as GitHub, GitLab, Gitea and CI services spell them.
const SKIP_CI: &str = concat!(
    r"(?i-u)(\[\s*)((?:(?:skip|no)[\s_-]+(?:ci|actions)|(?:ci|actions)[\s_-]+skip",
    r"|skip\s+[\w-]+|[\w-]+\s+skip)\s*\])",
);
const SKIP_AZURE: &str = r"(?i-u)(\*\*\*N)(O_CI\*\*\*)";
/// Trailers such as `Signed-off-by:`. A forge recognises some of them anywhere in a message.
const TRAILER: &str = concat!(
    r"(?i-u)\b[a-z]+(?:-[a-z]+)*-by[ \t]*:",
    r"|(?:on-behalf-of|skip-checks|request-checks|change-id|release-as|depends-on)[ \t]*:",
);
/// A line that git's autosquash, or hedgerow itself, would take for an instruction.
const INSTRUCTION: &str = r"(?m)^(?:(?:fixup|squash|amend)! |Task: +\S+ *$)";
const VERDICT: &str = r"(?i-u)(\[)(REVIEW_)";

/// Escapes Markdown for a comment or a description, so that it cannot mention anyone, close an
/// issue, render HTML, load an image, give a command or leave a fence open. Code is unchanged,
/// except for text that has an effect even in code.
pub fn escape_for_forge(markdown: &str) -> String {
    let mut text = split_in_code(&strip_control(markdown));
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

/// Escapes text for a commit message, where backticks have no meaning.
pub fn escape_for_commit(text: &str) -> String {
    let text = split(&split_in_code(&strip_control(text)), is_reference);
    pattern!(INSTRUCTION).replace_all(&text, after_first_letter).into_owned()
}

/// Formats a model's text as a block quote, so that none of its lines can be mistaken for
/// hedgerow's own text, a trailer or a command. The result is not yet escaped.
pub fn quoted(text: &str) -> String {
    let text = strip_control(text);
    let text = pattern!(VERDICT).replace_all(text.trim_matches('\n'), between_groups);
    let lines = text.lines().map(|line| format!("> {line}").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

/// Escapes text as one line that is safe in a title, a commit subject or Markdown.
pub fn escape_line(text: &str) -> String {
    let line = split(&escape_for_commit(&single_spaced(&strip_control(text))), acts_in_markdown);
    if open_fence(&line).is_some() { format!("{SPLIT}{line}") } else { line }
}

/// Keeps GitLab from running a line such as `/merge` or `/label ~bug` as a quick action. Code is not
/// exempt, because GitLab's versions differ in what they take for code. A path such as `/usr/bin` is
/// left as it is.
pub fn escape_quick_actions(text: &str) -> String {
    // GitLab drops these before it looks for commands.
    let text = text.replace('\r', "");
    let action = pattern!(r"(?m)((?:\A\s*|^)/)([\p{L}_]+(?:[^\S\n]|$))");
    action.replace_all(&text, between_groups).into_owned()
}

/// Formats `text` as inline code on one line, even if it contains backticks.
pub fn code_span(text: &str) -> String {
    let text = split_in_code(&strip_control(text).replace('\n', " "));
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let padded = text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let pad = if padded { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Formats `text` as a code block, even if it contains fences. Put the result at the start of a
/// line.
pub fn fenced(text: &str) -> String {
    let text = split_in_code(&strip_control(text));
    let fence = "`".repeat(longest_ticks(&text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Ends a code block that is left open, so that it cannot take in the text that follows.
pub fn close_fence(text: String) -> String {
    match open_fence(&text) {
        Some(fence) => format!("{}\n{fence}", text.trim_end_matches('\n')),
        None => text,
    }
}

/// Splits what has an effect even in code: hidden markers are searched for in the raw text, and a
/// squash merge turns a description into a commit message.
fn split_in_code(text: &str) -> String {
    let text = text.replace("<!--", &format!("<{SPLIT}!--"));
    let text = pattern!(COMMAND).replace_all(&text, between_groups);
    let text = pattern!(SKIP_CI).replace_all(&text, between_groups);
    let text = pattern!(SKIP_AZURE).replace_all(&text, between_groups);
    let text = pattern!(TRAILER).replace_all(&text, split_trailer);
    let split_keyword = |keyword: &Captures| {
        let after = &text[keyword.get_match().end()..];
        if pattern!(REFERENCE).is_match(&after[..after.floor_char_boundary(REFERENCE_SEARCH_BYTES)])
        {
            after_first_letter(keyword)
        } else {
            keyword[0].to_owned()
        }
    };
    pattern!(CLOSING_KEYWORD).replace_all(&text, split_keyword).into_owned()
}

fn after_first_letter(found: &Captures) -> String {
    format!("{}{SPLIT}{}", &found[0][..1], &found[0][1..])
}

/// Splits inside the key's last word, so that the text after the split is not a trailer either.
fn split_trailer(found: &Captures) -> String {
    let (start, end) = found[0].split_at(found[0].rfind('-').map_or(1, |dash| dash + 2));
    format!("{start}{SPLIT}{end}")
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

/// Inserts a zero-width space after each character for which `acts(before, character, after)` is
/// true.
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

/// Whether `c` begins a mention, or a reference to an issue or a pull request.
fn is_reference(before: &str, c: char, after: &str) -> bool {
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
        // A footnote is shown outside its quotation, and an alert looks like the forge's own.
        '[' => after.starts_with(['^', '!']),
        '<' => {
            let is_link = after.starts_with("https://") || after.starts_with("http://");
            !is_link && after.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c))
        }
        // An entity can spell `@`, `#` or a digit.
        '&' => ["#", "commat;", "num;", "excl;"].iter().any(|name| after.starts_with(name)),
        _ => is_reference(before, c, after),
    }
}
