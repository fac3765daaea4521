//! Finds the changed lines of tests that could change their results.

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use hedgerow_syntax::walk;

use super::diff::{DiffSide, SourceDiff, SourceLine, differences};
use super::equivalents::{bare_string, is_directive, literal};
use super::imports::{all_imported, imported, is_import, rebound};
use super::outline::UnitKind;
use super::source::{SourceText, is_comment};

/// The numbers of the removed lines, and of the added ones.
pub(super) fn changed_lines(before: &[u8], after: &[u8], deadline: Instant) -> [Vec<u32>; 2] {
    let [old, new] =
        [before, after].map(|it| Vec::from_iter(it.split_inclusive(|byte| *byte == b'\n')));
    let (edits, number) = (differences(&old, &new, deadline), |index| index as u32 + 1);
    [
        edits.iter().flat_map(|edit| edit.old.clone()).map(number).collect(),
        edits.iter().flat_map(|edit| edit.new.clone()).map(number).collect(),
    ]
}

/// The same, without blank lines, comments, imports and the outsides of whole groups. An import
/// counts if it gives an old name a new meaning.
pub(super) fn changed_statements(diff: &SourceDiff<'_>) -> [Vec<u32>; 2] {
    let imports = [&diff.old, &diff.new].map(|side| all_imported(side.source));
    let rebound = rebound(imports.each_ref().map(|side| side.iter().map(|(it, _)| it)));
    [(&diff.old, true), (&diff.new, false)].map(|(side, is_base)| {
        let rows = rows_with_code(side.source, &rebound, is_base);
        let counts = |line: &&SourceLine| {
            let has_code = rows.as_ref().map_or(!line.is_blank, |rows| rows.contains(&line.number));
            line.is_changed && has_code && !is_around_whole_group(side, line)
        };
        let mut numbers: Vec<_> =
            side.lines.iter().filter(counts).map(|line| line.number).collect();
        numbers.dedup();
        numbers
    })
}

fn is_around_whole_group(side: &DiffSide<'_>, line: &SourceLine) -> bool {
    let Some(index) = line.owner.filter(|it| side.units[*it].kind == UnitKind::Group) else {
        return false;
    };
    let mut functions = side.functions_in(index).map(|it| &it.range).peekable();
    functions.peek().is_some()
        && side.is_only_here(&side.units[index])
        && functions.all(|it| it.end <= line.range.start || line.range.end <= it.start)
}

/// `None` if the file has no tree.
fn rows_with_code(
    source: &SourceText,
    rebound: &BTreeSet<String>,
    is_base: bool,
) -> Option<HashSet<u32>> {
    let (mut nodes, mut rows) = (walk(source.root()?), HashSet::new());
    while let Some(node) = nodes.next() {
        let counts = if is_comment(node) {
            is_directive(source, node)
        } else if is_import(source, node) {
            // Removing `mod a;` removes the tests in it.
            is_base && node.kind() == "mod_item"
                || imported(source, node).iter().any(|(it, _)| rebound.contains(&it.name))
        } else if bare_string(source, node).is_some() || source.of(node) == "#[cfg(test)]" {
            false
        } else if node.child_count() == 0 || node.is_error() || literal(source, node).is_some() {
            !source.of(node).trim().is_empty()
        } else {
            continue;
        };
        nodes.skip_children();
        if counts {
            rows.extend(
                (node.start_position().row..=node.end_position().row).map(|row| row as u32 + 1),
            );
        }
    }
    Some(rows)
}
