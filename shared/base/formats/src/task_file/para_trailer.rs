//! Removes the instruction to run `para finish`, which ends task files written for the tool `para`.

use std::collections::VecDeque;

use crate::markdown::{MarkdownLine, lines, without_bullet};
use crate::pattern;

/// The sentence that contains the command. A full stop within quotes does not end it.
const SENTENCE: &str =
    r#"(?i)(?:[^.!?]|[.!?]\S)*\bpara\s+finish\b(?:"[^"]*"|[^.!?]|[.!?]\S)*[.!?]?"#;
const LEAD_IN: &str = r"(?i)^[#*_\s]*(?:(?:completion|finish)(?: command)?:?|(?:when|once|after|then|finally|run)\b[^.]*:|when (?:done|finished|complete))[*_\s]*$";

pub(super) fn remove_trailer(text: &str) -> String {
    let mut kept: Vec<String> = Vec::new();
    let mut rest: VecDeque<MarkdownLine> = lines(text).into();
    while let Some(MarkdownLine { text: line, in_code }) = rest.pop_front() {
        let found = pattern!(SENTENCE).find(line).filter(|_| !line.starts_with('#'));
        let Some(sentence) = found else {
            kept.push(line.to_owned());
            continue;
        };
        let mut last = line;
        while last.trim_end().ends_with('\\') {
            last = rest.pop_front().map_or("", |line| line.text);
        }
        let others = format!("{}{}", &line[..sentence.start()], &line[sentence.end()..]);
        if without_bullet(&others).is_empty() {
            drop_surroundings(&mut kept, &mut rest, in_code);
        } else {
            kept.push(others.trim_start().to_owned());
        }
    }
    kept.join("\n")
}

/// Removes the fence, lead-in and heading that contained nothing but the command.
fn drop_surroundings(kept: &mut Vec<String>, rest: &mut VecDeque<MarkdownLine>, in_code: bool) {
    let is_fence = |line: &str| line.trim().starts_with("```") || line.trim().starts_with("~~~");
    let last_text = |kept: &[String]| kept.iter().rposition(|line| !line.trim().is_empty());
    let next_text = rest.iter().position(|line| !line.text.trim().is_empty());
    if let (Some(before), Some(after)) = (last_text(kept), next_text) {
        if is_fence(&kept[before]) && is_fence(rest[after].text) && in_code {
            kept.truncate(before);
            rest.drain(..=after);
        } else if without_bullet(rest[after].text) != rest[after].text.trim() {
            return;
        }
    }
    while let Some(before) =
        last_text(kept).filter(|index| pattern!(LEAD_IN).is_match(&kept[*index]))
    {
        kept.truncate(before);
    }
}
