//! Normalises a task file's text, so that it is the same whichever editor saved it.

use super::{TaskFileError, para_trailer};
use crate::markdown::{lines, strip_outer_fence};
use crate::text::strip_control;

pub(super) fn normalise(text: &str) -> Result<String, TaskFileError> {
    let text = strip_control(text)
        .replace(['\u{a0}', '\u{2007}', '\u{2009}', '\u{202f}', '\u{3000}'], " ")
        .replace(['\u{feff}', '\u{200b}'], "");
    let text = strip_outer_fence(&dedent(&text), &["markdown", "md"]);
    if text.trim_start().starts_with("version https://git-lfs.github.com/spec/") {
        return Err(TaskFileError::LfsPointer);
    }
    if text.starts_with(r"{\rtf") {
        return Err(TaskFileError::RichText);
    }
    if let Some(index) =
        lines(&text).iter().position(|line| !line.in_code && is_conflict(line.text))
    {
        return Err(TaskFileError::Conflict(index + 1));
    }
    Ok(tidy(&para_trailer::remove_trailer(&text)))
}

/// A row of `=` is not treated as a conflict marker, because it also underlines a heading.
fn is_conflict(line: &str) -> bool {
    matches!(line.split(' ').next(), Some("<<<<<<<" | ">>>>>>>" | "|||||||"))
}

/// A file that is indented throughout would be one block of code.
fn dedent(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    text.lines().map(|line| &line[common.min(indent(line))..]).collect::<Vec<_>>().join("\n")
}

/// Drops trailing spaces and runs of blank lines. Code stays as it is.
fn tidy(text: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    for line in lines(text) {
        let text = if line.in_code { line.text } else { line.text.trim_end() };
        if line.in_code || !text.is_empty() || kept.last().is_some_and(|last| !last.is_empty()) {
            kept.push(text);
        }
    }
    format!("{}\n", kept.join("\n").trim_end())
}
