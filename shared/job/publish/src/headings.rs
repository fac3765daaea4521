//! Keeps the headings in a task or a model's text smaller than those of the post that contains it.

use hedgerow_formats::{escape_for_forge, quoted, strip_control};
use pulldown_cmark::{Event, HeadingLevel, Parser, Tag};

/// A forge shows it in bold, at the size of ordinary text.
const SMALL: &str = "####";

/// [`inert`] text, with no heading larger than [`SMALL`].
pub(crate) fn demote_headings(markdown: &str) -> String {
    let text = strip_control(markdown);
    // `inert` turns HTML into text, so a heading within it is one too.
    let without_html = text.replace('<', "(");
    let (mut result, mut done) = (String::new(), 0);
    for (event, range) in Parser::new(&without_html).into_offset_iter() {
        if matches!(event, Event::Start(Tag::Heading { level, .. }) if level < HeadingLevel::H4) {
            let heading = text[range.clone()].trim_end();
            let words = match heading.rsplit_once('\n') {
                Some((words, _underline)) => words,
                None => heading.trim_start().trim_start_matches('#'),
            };
            result += &format!("{}{SMALL} {}", &text[done..range.start], words.trim());
            done = range.start + heading.len();
        }
    }
    escape_for_forge(&(result + &text[done..]))
}

/// A task's or a model's text, as an inert quotation. Quoting can change where code begins, so the result is
/// made inert again.
pub fn quotation(markdown: &str) -> String {
    escape_for_forge(&quoted(&demote_headings(markdown)))
}

/// The text before the first heading that is not nested in anything, and the rest.
pub(crate) fn split_at_first_heading(markdown: &str) -> (&str, &str) {
    let first = Parser::new(markdown).into_offset_iter().find(|(event, range)| {
        let starts_line = range.start == 0 || markdown[..range.start].ends_with('\n');
        starts_line && matches!(event, Event::Start(Tag::Heading { .. }))
    });
    markdown.split_at(first.map_or(markdown.len(), |(_, range)| range.start))
}

#[cfg(test)]
mod tests {
    use super::demote_headings;

    #[test]
    fn large_headings_become_small_and_code_stays_as_it_is() {
        for (text, expected) in [
            ("Why.\n\n## Files\n- a\n# Año", "Why.\n\n#### Files\n- a\n#### Año"),
            ("Steps\n=====\n1. Add", "#### Steps\n1. Add"),
            ("> ### Quoted\n\n##### Small", "> #### Quoted\n\n##### Small"),
            ("```sh\n# a comment\n```", "```sh\n# a comment\n```"),
            ("<div>\n## For @all", "<\u{200b}div>\n#### For @\u{200b}all"),
        ] {
            assert_eq!(demote_headings(text), expected);
        }
    }
}
