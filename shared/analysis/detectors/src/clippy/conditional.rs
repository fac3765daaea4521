//! Filters lints near `#[cfg]`. The compiler drops disabled code before clippy runs, so such a lint
//! may be wrong for another feature or platform.

use std::ops::Range;

use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, parse, walk};

use crate::Severity;
use crate::edits::ByteEdit;
use crate::linter::LintedFile;

/// What is unused in one build may be needed in another, anywhere in the file.
const UNUSED: [&str; 5] =
    ["unused_imports", "unused_mut", "unused_variables", "unused_assignments", "dead_code"];
const CONDITIONS: [&[u8]; 3] = [b"cfg", b"cfg_if", b"cfg_select"];
/// The nodes whose children are statements or items.
const LISTS: [&str; 3] = ["block", "declaration_list", "source_file"];

/// Drops the lints and fixes that disabled code could make wrong. `saw_tests` says whether clippy
/// also compiled the tests.
pub(super) fn filter_lints(source: &mut LintedFile<Vec<ByteEdit>>, saw_tests: bool) {
    let text = String::from_utf8_lossy(&source.bytes);
    let unseen =
        if saw_tests { text.replace("cfg(test)", "") } else { text.replace("#[test]", "cfg(") };
    if ["cfg(", "cfg_attr(", "cfg_if!", "cfg_select!"].iter().any(|sign| unseen.contains(sign)) {
        source.lints.retain(|lint| !UNUSED.contains(&lint.rule.as_str()));
    }
    if !text.contains("cfg") {
        return;
    }
    let tree = parse(Language::Rust, &source.bytes);
    let root = tree.as_ref().map(|tree| tree.root_node());
    let conditions = root.map(|root| conditions(root, &source.bytes)).unwrap_or_default();
    source.lints.retain_mut(|lint| {
        let Some(edits) = &lint.fix else { return true };
        let extent = root.and_then(|root| extent(root, edits));
        if extent.is_some_and(|extent| !conditions.iter().any(|at| extent.contains(at))) {
            return true;
        }
        // A model would be asked to make the same mistake, so only a likely bug is still reported.
        lint.fix = None;
        lint.severity == Severity::Error
    });
}

/// Where each `cfg(…)`, `cfg!` and the like begins, in attributes and in macros' arguments.
fn conditions(root: Node, source: &[u8]) -> Vec<usize> {
    let is_condition = |node: &Node| {
        node.kind() == "identifier"
            && CONDITIONS.contains(&&source[node.byte_range()])
            && matches!(source[node.end_byte()..].trim_ascii_start().first(), Some(b'(' | b'!'))
    };
    walk(root).filter(is_condition).map(|node| node.start_byte()).collect()
}

/// The bytes from the first statement that a fix touches to the last.
fn extent(root: Node, edits: &[ByteEdit]) -> Option<Range<usize>> {
    let start = edits.iter().map(|edit| edit.bytes.start).min()?;
    let end = edits.iter().map(|edit| edit.bytes.end).max()?;
    let mut extent = start..end;
    let touched = edits.iter().flat_map(|it| [it.bytes.start, it.bytes.end.saturating_sub(1)]);
    for statement in touched.filter_map(|byte| statement_at(root, byte)) {
        extent = extent.start.min(statement.start_byte())..extent.end.max(statement.end_byte());
        // Clippy treats a statement as the last in its block if the next one is disabled.
        if end >= statement.end_byte() && statement.parent()?.kind() == "block" {
            let after =
                std::iter::successors(statement.next_named_sibling(), Node::next_named_sibling);
            let attributes = after.take_while(|it| it.is_extra() || it.kind() == "attribute_item");
            extent.end = attributes.fold(extent.end, |end, it| end.max(it.end_byte()));
        }
    }
    Some(extent)
}

/// `None` between statements.
fn statement_at(root: Node<'_>, byte: usize) -> Option<Node<'_>> {
    let node = root.descendant_for_byte_range(byte, byte + 1)?;
    if LISTS.contains(&node.kind()) {
        return None;
    }
    let is_in_list = |node: &Node| node.parent().is_some_and(|it| LISTS.contains(&it.kind()));
    std::iter::successors(Some(node), Node::parent).find(|it| it.is_named() && is_in_list(it))
}
