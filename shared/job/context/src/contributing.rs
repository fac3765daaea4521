//! The part of a repository's guide for contributors that bears on writing a change.

use std::ops::Range;

use hedgerow_formats::{one_line, pattern};
use pulldown_cmark::{Event, Parser, Tag};

use crate::{RepoContext, Result};

const MAX_GUIDE_BYTES: usize = 256 * 1024;
const MAX_QUOTED_BYTES: usize = 500;
const MAX_POINTERS: usize = 4;
const RELEVANT_TOPIC: &str = r"(?i)\b(test|style|convention|standard|guideline|coding|format|lint|change ?log|release notes|news|pull request|patch|checklist|documentation)";

impl RepoContext {
    /// A section of a prompt. Empty if there is no guide.
    pub async fn advice_for_contributors(&self) -> Result<String> {
        let guide = self.named_community_file("contributing", MAX_GUIDE_BYTES).await?;
        Ok(guide.map(|(path, text)| advice(&path, &text)).unwrap_or_default())
    }
}

/// Quotes the relevant sections that fit, and points to the others.
fn advice(path: &str, text: &str) -> String {
    let quote = |text: &str| match text.trim() {
        "" => String::new(),
        text => format!("\nFrom {path}:\n<guidance>\n{text}\n</guidance>\n"),
    };
    if text.trim().len() <= MAX_QUOTED_BYTES && pattern!(RELEVANT_TOPIC).is_match(text) {
        return quote(text);
    }
    let (mut quoted, mut pointers) = (String::new(), Vec::new());
    for section in sections(path, text) {
        let body = &text[section.clone()];
        let heading = body.lines().next().unwrap_or_default().trim_matches(['#', '=', ' ']);
        if !pattern!(RELEVANT_TOPIC).is_match(heading) {
            continue;
        }
        if quoted.len() + body.len() <= MAX_QUOTED_BYTES {
            quoted += body;
        } else if pointers.len() < MAX_POINTERS {
            let first = text[..section.start].lines().count() + 1;
            let last = first + body.trim_end().lines().count() - 1;
            pointers.push(format!("{} (lines {first}-{last})", one_line(heading, 50)));
        }
    }
    quote(&quoted)
        + &match (pointers.is_empty(), quoted.is_empty()) {
            (true, true) => format!("\n{path} is the guide for contributors.\n"),
            (true, false) => String::new(),
            _ => format!("\n{path} has sections on: {}.\n", pointers.join(", ")),
        }
}

/// Each heading with its text, up to the next heading.
fn sections(path: &str, text: &str) -> Vec<Range<usize>> {
    let starts: Vec<_> = if path.to_lowercase().ends_with(".md") {
        let events = Parser::new(text).into_offset_iter();
        let headings = events.filter(|(it, _)| matches!(it, Event::Start(Tag::Heading { .. })));
        headings.map(|(_, range)| range.start).collect()
    } else {
        // reStructuredText underlines a heading, and AsciiDoc puts `=` before it.
        let heading = pattern!(r#"(?m)^(\w.*\n[=~^"*+#-]{3,}$|=+ \w)"#);
        heading.find_iter(text).map(|found| found.start()).collect()
    };
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts.iter().zip(ends).map(|(start, end)| *start..end).collect()
}

#[cfg(test)]
mod tests {
    use super::advice;

    #[test]
    fn a_long_guide_gives_its_short_relevant_sections_and_points_to_the_long_ones() {
        let long = "Words.\n".repeat(200);
        for (path, [conduct, style, tests]) in [
            ("CONTRIBUTING.md", ["# Conduct\n", "## Code style\n", "## Tests\n"]),
            (
                "docs/contributing.rst",
                ["Conduct\n=======", "Code style\n~~~~~~~~~~", "Tests\n-----"],
            ),
        ] {
            let text =
                advice(path, &format!("{conduct}\nBe kind.\n{style}\nNo tabs.\n{tests}\n{long}"));
            assert!(text.contains("No tabs.") && text.contains("Tests (lines 7-208)"), "{text}");
            assert!(!text.contains("Be kind") && !text.contains("Words"), "{text}");
        }
    }
}
