//! Finds the parts of a review that can be placed on a line of the diff.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::markdown::{lines, without_bullet};
use crate::paths::{looks_like_path, repo_relative};
use crate::pattern;
use crate::verdict::without_verdict;

/// An item is parsed once for each list that contains it, so deep nesting (`- - - …`) needs a
/// limit.
const MAX_DEPTH: usize = 8;

/// `path:12`, either in backticks, where the path may contain spaces, or bare.
const CITATION: &str = concat!(
    r"`([^`\s:(][^`:(]*)(?::([0-9]+)[-:0-9]*`|`:([0-9]+))",
    r#"|(?:^|[\s(\[*`"'])([\w./\\@+-]+)(?::L?|#L)([0-9]+)"#,
);

/// A part of a review that cites `path:line`, and so can be posted as a comment on that line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CitedLine {
    /// Relative to the repository. The file may not exist.
    pub path: String,
    pub line: u32,
    /// The whole list item or paragraph. It is not yet [escaped](crate::escape_for_forge).
    pub text: String,
}

/// The list items and paragraphs that cite `path:line`, each with the first place that it cites.
pub fn cited_lines(review: &str) -> Vec<CitedLine> {
    let review = without_verdict(review);
    let mut cited = Vec::new();
    let (mut done, mut depth) = (0, 0);
    for (event, range) in Parser::new(&review).into_offset_iter() {
        match event {
            Event::Start(Tag::List(_)) => depth += 1,
            Event::End(TagEnd::List(_)) => depth -= 1,
            _ if range.start < done || depth > MAX_DEPTH => {}
            Event::Start(Tag::BlockQuote(_)) => done = range.end,
            Event::Start(Tag::Item | Tag::Paragraph) => {
                if let Some(finding) = finding(&review, range.clone()) {
                    cited.push(finding);
                    done = range.end;
                }
            }
            _ => {}
        }
    }
    cited
}

fn finding(review: &str, range: Range<usize>) -> Option<CitedLine> {
    let source = review[range].trim();
    let body = without_bullet(source);
    let indent = source.len() - body.len();
    let dedented = body.lines().map(|line| {
        let spaces = line.len() - line.trim_start_matches(' ').len();
        &line[spaces.min(indent)..]
    });
    let text = dedented.collect::<Vec<_>>().join("\n");
    // Ignore citations in a nested list: its items are separate findings.
    let own = lines(&text).into_iter().filter(|line| !line.in_code).map(|line| line.text);
    let (path, line) =
        own.take_while(|line| without_bullet(line) == line.trim()).find_map(place)?;
    Some(CitedLine { path, line, text })
}

fn place(line: &str) -> Option<(String, u32)> {
    pattern!(CITATION).captures_iter(line).find_map(|citation| {
        let mut parts = citation.iter().skip(1).flatten().map(|part| part.as_str());
        let path = parts.next().filter(|path| looks_like_path(path))?;
        let line = parts.next()?.parse().ok().filter(|line| *line > 0)?;
        Some((repo_relative(path)?, line))
    })
}
