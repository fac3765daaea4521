//! TODO and FIXME comments.

use hedgerow_formats::pattern;

use crate::builtin::tokens::hash;
use crate::builtin::{Smell, SmellRule};

const MARKERS: [&str; 2] = ["TODO", "FIXME"];
/// A TODO with one of these words waits for something or is speculative, so it is not actionable.
const HEDGES: &str = "when once until if next major breaking msrv maybe perhaps might could \
    consider possible possibly probably ideally eventually someday workaround";
/// A shorter TODO, counting its marker, does not say what to do.
const MIN_WORDS: usize = 3;
const MAX_COMMENT_CHARS: usize = 200;

/// The first date in a comment, as YYYY-MM-DD.
pub fn due_date(note: &str) -> Option<&str> {
    Some(pattern!(r"\b(19|20)[0-9]{2}-[01][0-9]-[0-3][0-9]\b").find(note)?.as_str())
}

/// Each smell's message is the comment's text. A TODO that links to an issue is skipped as already
/// tracked, unless it has a date.
pub(super) fn in_comment(comment: &str, first_line: u32, scope: &str) -> Vec<Smell> {
    let smell = |(line, text): (u32, &str)| {
        let note = text.trim_start_matches(|c: char| c.is_whitespace() || "/#*!@-".contains(c));
        let rest = MARKERS.iter().find_map(|marker| note.strip_prefix(marker))?;
        let is_dated = due_date(rest).is_some();
        let is_tracked = pattern!(r"#[0-9]|https?://").is_match(rest);
        if rest.starts_with(|c: char| c.is_alphanumeric() || c == '_') || is_tracked && !is_dated {
            return None;
        }
        let note = note.trim_end().trim_end_matches("*/").trim_end();
        let mut words = note.split(|c: char| !c.is_alphabetic());
        let is_hedge = |word| HEDGES.split_whitespace().any(|it| it.eq_ignore_ascii_case(word));
        let is_vague = note.contains('?')
            || note.split_whitespace().count() < MIN_WORDS
            || words.any(is_hedge);
        let opening: String = note.split_whitespace().take(5).collect();
        Some(Smell {
            rule: SmellRule::Todo,
            line,
            last: line,
            size: 0,
            scope: scope.to_owned(),
            message: note.chars().take(MAX_COMMENT_CHARS).collect(),
            weight: match (is_dated, is_vague) {
                (true, _) => 10,
                (false, false) => 3,
                (false, true) => 0,
            },
            // Only the opening words, as a formatter may wrap the rest.
            identity: hash(opening.as_bytes()).to_string(),
            original: None,
        })
    };
    (first_line..).zip(comment.lines()).filter_map(smell).collect()
}
