//! Which lines a comment, an attribute or a docstring is about.

use hedgerow_syntax::tree_sitter::Node;

use crate::builtin::excuses::is_file_wide;
use crate::builtin::outline::{first_line, last_line, text};

const WHOLE_FILE: (u32, u32) = (1, u32::MAX);
/// How far a heading is followed down to what it heads. Each step searches the tree.
const MOST_HEADING_NOTES: usize = 200;

/// A note at the end of a line is about that line, and one that opens a file and stands apart is
/// about the file. Any other is about what follows it.
pub(super) fn reach(note: Node<'_>, source: &str, opens_file: bool) -> (u32, u32) {
    let words = text(note, source);
    if is_file_wide(words) {
        return WHOLE_FILE;
    }
    if words.starts_with("#![") {
        return note.parent().map_or(WHOLE_FILE, lines_of);
    }
    let before = source.get(..note.start_byte()).unwrap_or_default();
    if !before.rsplit('\n').next().unwrap_or_default().trim().is_empty() {
        return lines_of(note);
    }
    let mut above = note;
    for _ in 0..MOST_HEADING_NOTES {
        let Some(next) = above.next_named_sibling() else { break };
        let stands_apart = first_line(next) > last_line(above) + 1;
        if opens_file && (stands_apart || next.kind() == "package_clause") {
            return WHOLE_FILE;
        }
        above = next;
        if !next.kind().ends_with("comment") && next.kind() != "attribute_item" {
            break;
        }
    }
    (first_line(note), last_line(above))
}

pub(super) fn lines_of(node: Node<'_>) -> (u32, u32) {
    (first_line(node), last_line(node))
}
