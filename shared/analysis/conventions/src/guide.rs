//! Reads what a guide for contributors says about commits and the changelog.

use hedgerow_formats::{pattern, shorten, strip_control};
use regex::Regex;

const MAX_EXCERPT_CHARS: usize = 2000;

pub(crate) fn asks_for_conventional_commits(guide: &str) -> bool {
    asks_for(guide, pattern!(r"(?i)conventional[\s-]*commits?|commitlint"))
}

pub(crate) fn asks_for_sign_off(guide: &str) -> bool {
    asks_for(guide, pattern!(r"\bDCO\b|(?i)signed-off-by|certificate\s+of\s+origin|--signoff"))
}

/// Whether a sentence names the practice, and none turns it down.
fn asks_for(guide: &str, practice: &Regex) -> bool {
    let refusal = pattern!(concat!(
        r"(?i)(?:\bnot|n['’]t|\bnever|\bno)\s+(?:longer\s+)?",
        r"(?:use|follow|require|need|enforce)",
    ));
    let sentences = pattern!(r"[.!]\s|\n\n").split(guide).filter(|it| practice.is_match(it));
    let sentences = Vec::from_iter(sentences);
    !sentences.is_empty() && !sentences.iter().any(|sentence| refusal.is_match(sentence))
}

/// The paragraphs and list items that are about those subjects, or under a heading that is.
pub(crate) fn excerpt(guide: &str) -> String {
    let subject = pattern!(concat!(
        r"(?i)commit\s+(?:messages?|guidelines|style)|conventional\s+commit|change\s?log",
        r"|changeset|news\s+(?:fragment|entry|file)|(?:PR|pull\s+request)\s+title|(?-i:CHANGES)",
    ));
    let guide = strip_control(guide);
    let guide = pattern!(r"(?m)^([-*+]|\d+\.) ").replace_all(&guide, "\n$0");
    let (mut kept, mut is_in_section) = (Vec::new(), false);
    for block in guide.split("\n\n").map(str::trim).filter(|block| !block.is_empty()) {
        if pattern!(r"^#+ |^.+\n[-=~^]{3,}(?:\n|$)").is_match(block) {
            is_in_section = subject.is_match(block.lines().next().unwrap_or_default());
        }
        if is_in_section || subject.is_match(block) {
            kept.push(block);
        }
    }
    shorten(&kept.join("\n"), MAX_EXCERPT_CHARS)
}
