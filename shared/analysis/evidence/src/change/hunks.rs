//! Turns a diff into hunks, and finds those that are inert.

use std::ops::Range;
use std::time::Instant;

use super::Hunk;
use super::diff::{DiffSide, LineEdit, SourceDiff};
use super::equivalents::Strictness;
use super::meaning::SourceMeaning;
use super::outline::UnitKind;
use super::source::SourceText;

/// The most hunks that one reformatted statement is expected to be split into.
const MAX_REFORMATTED_HUNKS: usize = 8;

/// Edits that can all be taken back together without changing the program. Those that there was
/// no time to try are left out.
pub(super) fn inert_edits(diff: &SourceDiff<'_>, path: &str, deadline: Instant) -> Vec<LineEdit> {
    let meaning = |source: &SourceText| SourceMeaning::of(source, path, Strictness::Behaviour);
    let Some(head) = meaning(diff.new.source) else { return Vec::new() };
    let all = Vec::from_iter(0..diff.edits.len());
    let mut groups = vec![all.clone()];
    if all.len() > 1 {
        groups.extend(all.iter().map(|index| vec![*index]));
        let is_of_imports = |index: &usize| {
            let edit = &diff.edits[*index];
            has_only_imports(&diff.old, &edit.old) && has_only_imports(&diff.new, &edit.new)
        };
        groups.push(all.iter().copied().filter(is_of_imports).collect());
        let windows = (2..=MAX_REFORMATTED_HUNKS).flat_map(|size| all.windows(size));
        groups.extend(windows.filter(|it| has_same_words(diff, it)).map(<[usize]>::to_vec));
        if all.len() <= MAX_REFORMATTED_HUNKS {
            groups.extend(all.iter().map(|fix| [&all[..*fix], &all[fix + 1..]].concat()));
        }
    }
    let mut is_inert = vec![false; all.len()];
    for group in groups {
        if group.iter().all(|index| is_inert[*index]) || Instant::now() > deadline {
            continue;
        }
        let chosen = all.iter().filter(|index| is_inert[**index] || group.contains(index));
        let undone = diff.undoing(chosen.map(|index| &diff.edits[*index]));
        let undone = meaning(&SourceText::new(diff.new.source.language, undone));
        if undone.is_some_and(|undone| head.follows_from(&undone)) {
            group.iter().for_each(|index| is_inert[*index] = true);
        }
    }
    all.iter().filter(|index| is_inert[**index]).map(|index| diff.edits[*index].clone()).collect()
}

fn has_only_imports(side: &DiffSide<'_>, lines: &Range<usize>) -> bool {
    let is_import = |unit: usize| side.units[unit].kind == UnitKind::Import;
    side.lines[lines.clone()].iter().all(|line| line.is_blank || line.owner.is_some_and(is_import))
}

/// A quick test of whether neighbouring edits may only be a change of layout.
fn has_same_words(diff: &SourceDiff<'_>, edits: &[usize]) -> bool {
    let (first, last) = (&diff.edits[edits[0]], &diff.edits[edits[edits.len() - 1]]);
    let (old, new) = (first.old.start..last.old.end, first.new.start..last.new.end);
    let [old, new] = [diff.old.text_of(&old), diff.new.text_of(&new)]
        .map(|lines| lines.flat_map(str::chars).filter(|c| c.is_alphanumeric()));
    old.eq(new)
}

/// An edit becomes several hunks if Rust's test items lie between its lines.
pub(super) fn hunks(diff: &SourceDiff<'_>, inert: &[LineEdit]) -> Vec<Hunk> {
    let runs = |side: &DiffSide<'_>, lines: &Range<usize>| -> Vec<Range<u32>> {
        let runs = side.lines[lines.clone()].chunk_by(|a, b| b.number <= a.number + 1);
        runs.map(|run| run[0].number..run[run.len() - 1].number + 1).collect()
    };
    let mut hunks = Vec::new();
    for edit in &diff.edits {
        let (old, new) = (runs(&diff.old, &edit.old), runs(&diff.new, &edit.new));
        let (old_end, new_end) =
            (diff.old.number_at(edit.old.end), diff.new.number_at(edit.new.end));
        hunks.extend((0..old.len().max(new.len())).map(|index| Hunk {
            before: old.get(index).cloned().unwrap_or(old_end..old_end),
            after: new.get(index).cloned().unwrap_or(new_end..new_end),
            is_inert: inert.contains(edit),
        }));
    }
    hunks
}
