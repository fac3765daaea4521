//! Shortens titles, bodies and comments to a forge's limits, and adds comment and draft markers.

use std::collections::HashSet;

use hedgerow_formats::escape_for_forge;
use pulldown_cmark::{Event, Parser};

use crate::providers::models::ApiUser;

/// GitHub's limit on a comment or a body.
pub(crate) const MAX_TEXT_CHARS: usize = 65_536;
/// Gitea cuts a title at 255 bytes, and GitHub refuses one over 256 characters.
const MAX_TITLE_BYTES: usize = 240;
const MAX_LAST_LINE_CHARS: usize = 2_000;
const SHORTENED_NOTE: &str = "*Shortened to fit. hedgerow's log has the whole text.*";

/// A comment whose hidden first line contains its key.
pub(crate) fn marked(key: &str, body: &str) -> String {
    let marker = format!("<!-- hedgerow:{key} -->\n");
    marker.clone() + &shorten_to_fit(body, MAX_TEXT_CHARS.saturating_sub(marker.len()))
}

pub(crate) fn marker_key(comment: &str) -> Option<&str> {
    comment.lines().next()?.trim_end().strip_prefix("<!-- hedgerow:")?.strip_suffix(" -->")
}

/// The ids of `login`'s posts that repeat the key of an earlier one.
pub(crate) fn duplicate_posts<'a>(
    login: &str,
    posts: impl Iterator<Item = (u64, &'a ApiUser, &'a str)>,
) -> Vec<u64> {
    let own = posts.filter(|(_, author, _)| author.is(login));
    let mut keyed: Vec<_> = own.filter_map(|(id, _, body)| Some((id, marker_key(body)?))).collect();
    keyed.sort_unstable();
    keyed.dedup();
    let mut seen = HashSet::new();
    keyed.into_iter().filter(|(_, key)| !seen.insert(*key)).map(|(id, _)| id).collect()
}

/// The title prefixes that make a pull request a draft. hedgerow writes the first.
#[derive(Clone, Copy)]
pub(crate) struct DraftMarks(pub &'static [&'static str]);

impl DraftMarks {
    /// Gitea's, which also serve where GitHub has no drafts.
    pub const WIP: Self = Self(&["WIP:", "[WIP]"]);

    pub fn is_on(self, title: &str) -> bool {
        self.strip(title).is_some()
    }

    fn strip(self, title: &str) -> Option<&str> {
        self.0.iter().find_map(|mark| {
            let (start, rest) = title.trim_start().split_at_checked(mark.len())?;
            start.eq_ignore_ascii_case(mark).then_some(rest)
        })
    }

    /// `text` as a title that fits, with one mark or none.
    pub fn title(self, text: &str, is_draft: bool) -> String {
        let bare =
            std::iter::successors(Some(text), |text| self.strip(text)).last().unwrap_or(text);
        let mut title =
            Some(bare.trim()).filter(|bare| !bare.is_empty()).unwrap_or("Untitled").to_owned();
        if title.len() > MAX_TITLE_BYTES {
            title.truncate(title.floor_char_boundary(MAX_TITLE_BYTES - '…'.len_utf8()));
            title.push('…');
        }
        if is_draft { format!("{} {title}", self.0[0]) } else { title }
    }
}

/// Shortens `text` to `max_chars`. The last line is kept, because it contains a review's verdict.
pub(crate) fn shorten_to_fit(text: &str, max_chars: usize) -> String {
    if text.chars().count() <= max_chars {
        return text.to_owned();
    }
    let last_line = text.trim_end().lines().next_back().unwrap_or_default();
    let start = last_line.char_indices().nth_back(MAX_LAST_LINE_CHARS).map_or(0, |(at, _)| at);
    let last_line = escape_for_forge(&last_line[start..]);
    let mut length = max_chars;
    loop {
        let end = text.char_indices().nth(length).map_or(text.len(), |(at, _)| at);
        // Escape the last block again: the cut can leave a fence open, or expose a mention in code.
        let (whole, cut) = text[..end].split_at(block_starts(&text[..end]).pop().unwrap_or(0));
        let short = format!(
            "{whole}{}\n\n{SHORTENED_NOTE}\n\n{}",
            escape_for_forge(cut),
            last_line.trim_end()
        );
        let excess = short.chars().count().saturating_sub(max_chars);
        if excess == 0 || length == 0 {
            return short;
        }
        length -= excess.min(length.div_ceil(2));
    }
}

/// The starts of the lines on which the outermost blocks begin.
pub(crate) fn block_starts(markdown: &str) -> Vec<usize> {
    let (mut depth, mut starts) = (0, Vec::new());
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        if depth == 0 {
            starts.push(markdown[..range.start].rfind('\n').map_or(0, |newline| newline + 1));
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    starts
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::TagEnd;

    use super::*;

    #[test]
    fn wherever_the_cut_falls_the_last_line_stays_last_and_outside_code() {
        let text = "Año `@team` one.\n\n````rust\nlet a = 1;\n```\nb\n````\n\n- item\n  ~~~\n  c\n  ~~~\n\n"
            .repeat(8)
            + "[REVIEW_FAILED]\n";
        for max_chars in 100..400 {
            let short = shorten_to_fit(&text, max_chars);
            assert!(short.chars().count() <= max_chars);
            assert!(short.ends_with("\n[REVIEW_FAILED]"), "{short}");
            assert_eq!(Parser::new(&short).last(), Some(Event::End(TagEnd::Paragraph)), "{short}");
            let pings = |event| matches!(event, Event::Text(text) if text.contains("@team"));
            assert!(!Parser::new(&short).any(pings), "{short}");
        }
    }

    #[test]
    fn one_long_line_keeps_its_end_and_a_text_that_fits_is_untouched() {
        let short = marked("k", &("é".repeat(70_000) + " [REVIEW_PASSED]"));
        assert!(short.chars().count() <= MAX_TEXT_CHARS && short.ends_with("[REVIEW_PASSED]"));
        assert_eq!(marker_key(&short), Some("k"));
        let exact = "é".repeat(MAX_TEXT_CHARS);
        assert_eq!(shorten_to_fit(&exact, MAX_TEXT_CHARS), exact);
    }

    #[test]
    fn a_title_is_marked_once_and_fits_either_way() {
        let title = |text: &str, is_draft| DraftMarks::WIP.title(text, is_draft);
        assert_eq!(title("[wip] WIP: Fix add", true), "WIP: Fix add");
        assert_eq!(title("wip: Fix add", false), "Fix add");
        assert_eq!(title("Wipe the cache", false), "Wipe the cache");
        let long = title(&"é".repeat(300), true);
        assert!(long.len() <= 255);
        assert_eq!(title(&title(&long, false), true), long);
    }
}
