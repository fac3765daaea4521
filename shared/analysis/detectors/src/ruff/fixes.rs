//! Applies the edits in ruff's diagnostics. `ruff check --fix` would fix a rule throughout a file,
//! including lines that must not change.

use std::collections::HashMap;

use hedgerow_syntax::tree_sitter::Node;
use hedgerow_syntax::{Language, parse};

use super::report::RuffEdit;
use super::rules::{REDEFINITION, UNUSED_IMPORT};
use crate::edits::{self, ByteEdit};
use crate::linter::{LintedFile, Position};

/// A file's lines as ruff counts them: after any byte-order mark, and ended by LF, CRLF or CR.
pub(super) struct LineIndex<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> LineIndex<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        let first = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        let ends = text.match_indices(['\n', '\r']).map(|(at, _)| at);
        let ends = ends.filter(|at| !text[*at..].starts_with("\r\n"));
        Self { text, starts: [first].into_iter().chain(ends.map(|at| at + 1)).collect() }
    }

    pub(super) fn line(&self, row: usize) -> &str {
        let start = |row: usize| self.starts.get(row).copied().unwrap_or(self.text.len());
        &self.text[start(row.saturating_sub(1))..start(row)]
    }

    pub(super) fn offset(&self, (row, column): Position) -> Option<usize> {
        let (start, line) = (self.starts.get(row.checked_sub(1)?)?, self.line(row));
        let mut columns = line.char_indices().map(|(at, _)| at).chain([line.len()]);
        Some(start + columns.nth(column.checked_sub(1)?)?)
    }

    fn edit(&self, change: &RuffEdit) -> Option<ByteEdit> {
        let [start, end] =
            [change.location, change.end_location].map(|it| self.offset(it.position()));
        let bytes = Some(start?..end?).filter(|bytes| bytes.start <= bytes.end)?;
        Some(ByteEdit { bytes, text: change.content.clone().unwrap_or_default() })
    }
}

/// Returns the file with every fix that does not conflict. The rest wait for the next round.
pub(super) fn apply(file: &LintedFile<Vec<RuffEdit>>) -> Vec<u8> {
    let Ok(text) = str::from_utf8(&file.bytes) else { return file.bytes.clone() };
    let (lines, tree) = (LineIndex::of(text), parse(Language::Python, text));
    // A repeated import has both lints, and applying both fixes would remove both copies.
    let drops_imports = file.lints.iter().any(|lint| lint.rule == UNUSED_IMPORT);
    let lints = file.lints.iter().filter(|lint| !drops_imports || lint.rule != REDEFINITION);

    let (mut accepted, mut deletions) = (Vec::<ByteEdit>::new(), HashMap::new());
    for fix in lints.filter_map(|lint| lint.fix.as_ref()) {
        let edits: Option<Vec<_>> = fix.iter().map(|change| lines.edit(change)).collect();
        // Several fixes may add the same import.
        let edits: Vec<_> =
            edits.into_iter().flatten().filter(|it| !accepted.contains(it)).collect();
        if edits.iter().any(|edit| accepted.iter().any(|other| conflict(edit, other))) {
            continue;
        }
        // One fix never leaves a block empty, but several together might.
        let removed = edits.iter().filter(|edit| edit.text.is_empty());
        let empties_block =
            removed.filter_map(|it| block_of(tree.as_ref()?.root_node(), it)).any(|block| {
                let count = deletions.entry(block.id()).or_insert(0);
                *count += 1;
                *count > 1 && *count >= statements_in(block)
            });
        if !empties_block {
            accepted.extend(edits);
        }
    }
    edits::splice(&file.bytes, accepted.iter().collect())
}

/// As in ruff, edits that touch conflict, except that two deletions can be made together.
fn conflict(a: &ByteEdit, b: &ByteEdit) -> bool {
    let touch = a.bytes.end == b.bytes.start || b.bytes.end == a.bytes.start;
    a.collides(b) || touch && !(a.text.is_empty() && b.text.is_empty())
}

/// The innermost block with a statement that the edit removes whole.
fn block_of<'tree>(root: Node<'tree>, edit: &ByteEdit) -> Option<Node<'tree>> {
    let mut node = root;
    loop {
        let mut cursor = node.walk();
        let mut children = node.named_children(&mut cursor).filter(|it| !it.is_extra());
        let child = children.find(|it| it.end_byte() > edit.bytes.start)?;
        if node.kind() == "block"
            && edit.bytes.start <= child.start_byte()
            && child.end_byte() <= edit.bytes.end
        {
            return Some(node);
        }
        node = child;
    }
}

fn statements_in(block: Node) -> usize {
    block.named_children(&mut block.walk()).filter(|child| !child.is_extra()).count()
}
