//! Puts the parts of a description into a repository's pull request template.

use hedgerow_formats::{close_fence, escape_for_commit, pattern, strip_control};

/// A question that a description answers, in the order of a description with no template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptionPart {
    Change,
    Reason,
    /// The lines that close issues.
    Issues,
    Checks,
}

impl DescriptionPart {
    fn asked_by(heading: &str) -> Option<Self> {
        let tests = [
            (
                pattern!(
                    r"(?i)check\s?list|\b(?:types?|kind|before|breaking|change\s?log|notes?)\b"
                ),
                None,
            ),
            (pattern!(r"(?i)\b(?:test|verif|validat|checks\b)"), Some(Self::Checks)),
            (pattern!(r"(?i)\b(?:problem|motivation|rationale)"), Some(Self::Reason)),
            (pattern!(r"(?i)\b(?:descri|summary|solution|overview)"), Some(Self::Change)),
            (pattern!(r"(?i)\b(?:issue|ticket|closes\b|fixes\b)"), Some(Self::Issues)),
            (pattern!(r"(?i)\b(?:what\b|changes?\b)"), Some(Self::Change)),
            (pattern!(r"(?i)\b(?:why|context|background)\b"), Some(Self::Reason)),
        ];
        tests.into_iter().find(|(test, _)| test.is_match(heading))?.1
    }

    fn with_heading(self, text: &str) -> String {
        match self {
            Self::Change => format!("## What changed\n\n{text}"),
            Self::Reason => format!("## Why\n\n{text}"),
            Self::Issues => text.to_owned(),
            Self::Checks => format!("## Checks\n\n{text}"),
        }
    }
}

/// Each part goes under the first heading that asks for it, or else gets a heading of its own. The
/// parts must already be escaped, and `template` may be empty. No box is ticked: each is a
/// contributor's own statement, whose meaning hedgerow cannot check.
pub fn fill_template(template: &str, parts: &[(DescriptionPart, String)]) -> String {
    let mut left = Vec::from_iter(parts.iter().filter(|(_, text)| !text.is_empty()));
    let (mut filled, mut after_change) = (Vec::new(), 0);
    for (asked, section) in sections(&cleaned(template)) {
        filled.push(section.trim_matches('\n').to_owned());
        if let Some(at) = left.iter().position(|(part, _)| Some(*part) == asked) {
            filled.push(left.remove(at).1.clone());
            if asked == Some(DescriptionPart::Change) {
                after_change = filled.len();
            }
        }
    }
    let (checks, others): (Vec<_>, Vec<_>) =
        left.into_iter().partition(|(part, _)| *part == DescriptionPart::Checks);
    let own = |(part, text): &(DescriptionPart, String)| part.with_heading(text);
    filled.splice(after_change..after_change, others.into_iter().map(own));
    filled.extend(checks.into_iter().map(own));
    filled.retain(|text| !text.trim().is_empty());
    filled.join("\n\n")
}

/// Removes the front matter, the hidden instructions, the ticks, and lines such as "Fixes #(issue)".
/// What remains must not close an example's issue or mention anyone, but keeps its HTML.
fn cleaned(template: &str) -> String {
    let text = strip_control(template);
    let text = pattern!(r"(?s)\A---\n\w+:.*?\n---\n|<!--.*?(?:-->|\z)").replace_all(&text, "");
    let text =
        pattern!(r"(?im)^[-* ]*(?:fixes|closes|resolves):? *(?:#.{0,24})?$").replace_all(&text, "");
    let text = pattern!(r"(?m)^([\s>]*(?:[-*+]|\d+[.)]) +)\[[xX]\]").replace_all(&text, "$1[ ]");
    close_fence(escape_for_commit(&pattern!(r"\n(?:[ \t]*\n)+").replace_all(&text, "\n\n")))
}

/// Splits the text before each heading. A line that is all in bold serves as one too.
fn sections(text: &str) -> Vec<(Option<DescriptionPart>, String)> {
    let mut sections = vec![(None, String::new())];
    let (mut lines, mut is_in_code) = (text.lines().peekable(), false);
    while let Some(line) = lines.next() {
        is_in_code ^= pattern!(r"^ *(?:```|~~~)").is_match(line);
        let is_underlined = line.starts_with(char::is_alphabetic)
            && lines.peek().is_some_and(|next| pattern!(r"^(?:===+|---+) *$").is_match(next));
        if !is_in_code && (is_underlined || pattern!(r"^#+ |^\*\*[^*]+\*\*:? *$").is_match(line)) {
            sections.push((DescriptionPart::asked_by(line), String::new()));
        }
        if let Some((_, section)) = sections.last_mut() {
            section.extend([line, "\n"]);
        }
    }
    sections
}
