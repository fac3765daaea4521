//! Turns a word into the arguments that a program would get.

use super::heredoc::{here_document, with_plain_terminators};
use super::{ShellAnalyzer, braces};
use crate::text::{HOME, UNKNOWN, unescape};
use crate::verdict::Harm;

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    None,
    /// Unquoted, but not split: the value of an assignment.
    Whole,
    Double,
    Document,
}

#[derive(Default)]
struct WordFields {
    done: Vec<String>,
    open: Option<String>,
}

impl WordFields {
    fn push(&mut self, text: &str) {
        self.open.get_or_insert_default().push_str(text);
    }

    fn close(&mut self) {
        self.done.extend(self.open.take());
    }

    fn push_values(&mut self, values: &[String], quoting: Quoting) {
        let pieces: Vec<_> = match quoting {
            Quoting::None => values.iter().flat_map(|v| v.split([' ', '\t', '\n'])).collect(),
            _ => values.iter().map(String::as_str).collect(),
        };
        for (at, piece) in pieces.into_iter().enumerate() {
            if at > 0 {
                self.close();
            }
            if !piece.is_empty() {
                self.push(piece);
            }
        }
    }
}

impl ShellAnalyzer<'_> {
    pub(super) fn fields(&mut self, word: &str) -> Vec<String> {
        let Some(words) = braces::expand(word) else {
            self.findings.block(Harm::Hidden, "Its braces expand to too many words to follow.");
            return Vec::new();
        };
        words.iter().flat_map(|word| self.expand(word, Quoting::None)).collect()
    }

    pub(super) fn joined(&mut self, word: &str) -> String {
        self.expand(word, Quoting::Whole).join(" ")
    }

    pub(super) fn document(&mut self, text: &str) -> String {
        self.expand(text, Quoting::Document).join(" ")
    }

    fn expand(&mut self, word: &str, mut quoting: Quoting) -> Vec<String> {
        let mut fields = WordFields::default();
        let mut rest = word;
        if let Some(after) = word.strip_prefix('~').filter(|_| quoting != Quoting::Document) {
            let (user, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            match user {
                "" => fields.push(HOME),
                "+" => fields.push(&self.scope.folder),
                user => fields.push(&format!("/home/{user}")),
            }
            rest = path;
        }
        let outer = quoting;
        while let Some(first) = rest.chars().next() {
            let bare = matches!(quoting, Quoting::None | Quoting::Whole);
            let mut length = first.len_utf8();
            match (first, rest[length..].chars().next()) {
                ('"', _) if quoting != Quoting::Document => {
                    // An empty "$@" is no argument at all.
                    if word != "\"$@\"" {
                        fields.push("");
                    }
                    quoting = if bare { Quoting::Double } else { outer };
                }
                ('$', Some('"')) if bare => {}
                ('\\', Some(next)) if bare || "$`\\\n\"".contains(next) => {
                    length += next.len_utf8();
                    fields.push(rest[1..length].trim_matches('\n'));
                }
                ('\'', _) if bare => {
                    length = unit_length(rest);
                    fields.push(inner(rest, 1, length));
                }
                ('$', Some('\'')) if bare => {
                    length = unit_length(rest);
                    fields.push(&unescape(inner(rest, 2, length)));
                }
                ('`', _) | ('$', Some('(' | '{')) => {
                    length = unit_length(rest);
                    let values = self.substitute(rest, length);
                    fields.push_values(&values, quoting);
                }
                ('$', Some(next)) if next.is_ascii_alphanumeric() || "_@*#?$!-".contains(next) => {
                    length += super::variables::name_length(&rest[1..]);
                    let values = self.parameter(&rest[1..length]);
                    fields.push_values(&values, quoting);
                }
                _ => fields.push(&rest[..length]),
            }
            rest = &rest[length..];
        }
        fields.close();
        fields.done.into_iter().map(|field| self.bounded(field)).collect()
    }

    fn substitute(&mut self, text: &str, length: usize) -> Vec<String> {
        let script = if text.starts_with('`') {
            inner(text, 1, length).replace("\\`", "`")
        } else if text.starts_with("${") {
            return self.parameter(inner(text, 2, length));
        } else if text.starts_with("$((") && text[..length].ends_with("))") {
            self.nested(|shell| shell.document(inner(text, 2, length)));
            return vec![UNKNOWN.into()];
        } else {
            with_plain_terminators(inner(text, 2, length))
        };
        let output = self.subshell(|shell| shell.script(&script, ""));
        vec![output.trim_end_matches('\n').into()]
    }
}

/// The text of a quotation or substitution, without its delimiters.
fn inner(text: &str, opening: usize, length: usize) -> &str {
    text.get(opening..length - 1).unwrap_or_default()
}

/// The length of the quotation, substitution or single character that the text starts with.
pub(super) fn unit_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut closers = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let within = closers.last().copied();
        let quoted = within == Some(b'"');
        match (bytes[at], bytes.get(at + 1)) {
            (b'\\', _) => at += 1,
            (byte, _) if Some(byte) == within => drop(closers.pop()),
            _ if matches!(within, Some(b'`' | b'\'')) => {}
            (b'\'', _) if !quoted => at += text[at + 1..].find('\'').map_or(0, |end| end + 1),
            (b'$', Some(&open)) if b"({".contains(&open) || open == b'\'' && !quoted => {
                closers.push(match open {
                    b'(' => b')',
                    b'{' => b'}',
                    quote => quote,
                });
                at += 1;
            }
            (quote @ (b'"' | b'`'), _) => closers.push(quote),
            (b'(', _) if within == Some(b')') => closers.push(b')'),
            (b'<', Some(b'<')) if within == Some(b')') => {
                at += here_document(&text[at..]).map_or(0, |(_, end, _)| end - 1);
            }
            _ => {}
        }
        at += 1;
        if closers.is_empty() {
            break;
        }
    }
    text.ceil_char_boundary(at)
}
