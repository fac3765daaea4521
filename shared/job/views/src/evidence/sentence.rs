//! Splits a remark into prose and code, so that each output can escape them in its own way.

use std::fmt;

use hedgerow_formats::{code_span, escape_for_forge, one_line};
use pulldown_cmark::{Event, Parser};

const MAX_CHARS: usize = 4000;
/// `code_span` inserts it for a forge's sake. Elsewhere it would spoil a copied name.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// One remark, on one line. Code spans are its only markup.
pub struct EvidenceSentence {
    pub parts: Vec<SentencePart>,
}

/// A run of prose, or the content of a code span.
pub struct SentencePart {
    pub is_code: bool,
    pub text: String,
}

impl EvidenceSentence {
    pub fn parse(remark: &str) -> Self {
        let line = one_line(&remark.replace(ZERO_WIDTH_SPACE, ""), MAX_CHARS);
        // The parser sees only the backticks, so nothing else in the line can act as markup.
        let masked = line.bytes().map(|byte| if byte == b'`' { '`' } else { 'x' });
        let masked = String::from_iter(['x'].into_iter().chain(masked));
        let (mut parts, mut done) = (Vec::new(), 0);
        let mut add = |is_code, text: &str| {
            parts.extend((!text.is_empty()).then(|| SentencePart { is_code, text: text.into() }));
        };
        for (event, range) in Parser::new(&masked).into_offset_iter() {
            if matches!(event, Event::Code(_)) {
                add(false, &line[done..range.start - 1]);
                done = range.end - 1;
                add(true, line[range.start - 1..done].trim_matches('`').trim());
            }
        }
        add(false, &line[done..]);
        Self { parts }
    }

    /// Safe to post, but not in a table's cell.
    pub fn markdown(&self) -> String {
        let parts = self.parts.iter().map(|SentencePart { is_code, text }| match is_code {
            true => code_span(text),
            false => escape_prose(text),
        });
        let mut line = String::from_iter(parts);
        // In a list, these would begin a heading, a quotation or another list.
        let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
        if rest.starts_with(['#', '>', '-', '+', '.', ')']) {
            line.insert(line.len() - rest.len(), '\\');
        }
        escape_for_forge(&line.replace("[REVIEW_", &format!("[{ZERO_WIDTH_SPACE}REVIEW_")))
    }
}

impl fmt::Display for EvidenceSentence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts.iter().try_for_each(|SentencePart { is_code, text }| match is_code {
            true => write!(f, "`{text}`"),
            false => f.write_str(text),
        })
    }
}

/// Puts a backslash before each character that inline Markdown would act on.
pub(super) fn escape_prose(text: &str) -> String {
    let mut escaped = String::new();
    for (index, c) in text.char_indices() {
        let is_in_word = || {
            text[..index].ends_with(char::is_alphanumeric)
                && text[index + 1..].starts_with(char::is_alphanumeric)
        };
        if r"\`*[]<&|~$".contains(c) || c == '_' && !is_in_word() {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
