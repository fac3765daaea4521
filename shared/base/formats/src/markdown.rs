//! Finds the code blocks, fences and list items in Markdown.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

pub(crate) struct MarkdownLine<'a> {
    pub text: &'a str,
    /// Part of a code block, its fences included.
    pub in_code: bool,
}

pub(crate) fn lines(text: &str) -> Vec<MarkdownLine<'_>> {
    let mut blocks = code_blocks(text).into_iter().map(|(range, _)| range).peekable();
    let mut start = 0;
    let mut lines = Vec::new();
    for line in text.split('\n') {
        while blocks.next_if(|block| block.end <= start).is_some() {}
        let end = start + line.len();
        let in_code = blocks.peek().is_some_and(|block| block.start <= end);
        lines.push(MarkdownLine { text: line, in_code });
        start = end + 1;
    }
    lines
}

/// The fence that is still open at the end of `text`, and would turn any appended text into code.
pub(crate) fn open_fence(text: &str) -> Option<String> {
    let probe = format!("{text}\n\nprobe");
    let (range, fenced) = code_blocks(&probe).pop()?;
    if !fenced || range.end < probe.len() {
        return None;
    }
    let block = probe[range].trim_start();
    let mark = block.chars().next()?;
    Some(block.chars().take_while(|c| *c == mark).collect())
}

/// Removes a fence that encloses all of `text`, if its language is one of `languages`. Copying from
/// a web page or a chat often leaves one. Line numbers are preserved.
pub fn strip_outer_fence(text: &str, languages: &[&str]) -> String {
    let inner = || {
        let (opener, rest) = text.trim().split_once('\n')?;
        let (body, closer) = rest.rsplit_once('\n')?;
        let language = opener.strip_prefix(closer)?.trim().to_lowercase();
        let is_fence = closer.len() >= 3 && closer.bytes().all(|byte| byte == b'`');
        let leading = &text[..text.len() - text.trim_start().len()];
        (is_fence && languages.contains(&language.as_str())).then(|| format!("{leading}\n{body}\n"))
    };
    inner().unwrap_or_else(|| text.to_owned())
}

/// Each code block, and whether it is fenced.
fn code_blocks(text: &str) -> Vec<(Range<usize>, bool)> {
    // Models wrap replies in tags, and the parser does not see a fence inside an HTML block.
    let text = text.replace('<', "(");
    let block = |(event, range)| match event {
        Event::Start(Tag::CodeBlock(kind)) => Some((range, kind != CodeBlockKind::Indented)),
        _ => None,
    };
    Parser::new(&text).into_offset_iter().filter_map(block).collect()
}

/// An item's text without its bullet or number and its task-list box.
pub(crate) fn without_bullet(line: &str) -> &str {
    let line = line.trim();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[char] = if after_number == line { &['-', '*', '+'] } else { &['.', ')'] };
    let is_apart = |rest: &&str| rest.is_empty() || rest.starts_with(char::is_whitespace);
    let Some(item) = after_number.strip_prefix(marks).filter(is_apart) else { return line };
    let item = item.trim_start();
    let mut boxes = ["[ ]", "[x]", "[X]", "[]"].into_iter();
    boxes.find_map(|mark| item.strip_prefix(mark).filter(is_apart)).unwrap_or(item).trim_start()
}
