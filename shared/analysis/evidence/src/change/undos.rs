//! Makes the versions of a file that each lack one part of the change.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Instant;

use hedgerow_syntax::Language;

use super::diff::{DiffSide, LineEdit, SourceDiff};
use super::doc_tests::{DocTestChange, with_doc_tests_of};
use super::equivalents::Strictness;
use super::imports::{all_imported, unused_go_imports};
use super::meaning::SourceMeaning;
use super::outline::UnitKind;
use super::source::{SourceText, words};
use super::stubs::emptied;
use super::undo_parts::{UndoPart, undo_parts};
use super::{FileEdits, Undo};

/// How far to look for the part that closes what another opens, before merging whole runs.
const NEAR_PARTS: usize = 5;

pub(super) fn undos(
    diff: &SourceDiff<'_>,
    path: &str,
    inert: &[LineEdit],
    deadline: Instant,
) -> Vec<Undo> {
    let (base, head) = (diff.old.source, diff.new.source);
    let maker = UndoMaker { diff, parts: undo_parts(diff, inert, deadline), deadline };
    let meaning = |source: &SourceText| SourceMeaning::of(source, path, Strictness::Testable);
    let (head_meaning, doc_tests) = (meaning(head), DocTestChange::of(base, head));
    let removed_names = maker.removed_names();
    let mut undos = Vec::new();
    let mut add = |(first_line, last_line), bytes| {
        let edits = FileEdits::from([(path.to_owned(), Some(bytes))]);
        undos.push(Undo { path: path.to_owned(), first_line, last_line, edits });
    };
    let is_testable = |variant: &SourceText| match (&head_meaning, meaning(variant)) {
        (Some(head), Some(variant)) => head.differs_from(&variant),
        _ => true,
    };

    let mut merged = HashSet::new();
    for group in maker.groups() {
        if group.iter().all(|index| merged.contains(index)) {
            continue;
        }
        if Instant::now() > deadline {
            add(maker.lines_of(&group), diff.undoing(maker.edits_of(&group)));
            continue;
        }
        let (group, mut variant) = maker.widened(group);
        if group.len() > 1 {
            merged.extend(group.iter().copied().filter(|it| !maker.parses(&maker.variant(&[*it]))));
        }
        if !is_testable(&variant) {
            continue;
        }
        variant = maker.with_needed_names(&group, &removed_names).unwrap_or(variant);
        if head.language == Language::Go {
            variant =
                SourceText::new(head.language, variant.spliced(unused_go_imports(&variant, head)));
        }
        let bytes = match doc_tests.has_new || doc_tests.has_edit {
            true => with_doc_tests_of(&variant, head, |own, other| own != other),
            false => variant.bytes,
        };
        add(maker.lines_of(&group), bytes);
    }

    let side = &diff.new;
    let is_new = |index: usize| {
        side.units[index].kind == UnitKind::Function && side.is_only_here(&side.units[index])
    };
    for (index, unit) in side.units.iter().enumerate() {
        let is_outermost = is_new(index) && !side.enclosing(unit.parent).any(is_new);
        let Some(splice) = is_outermost.then(|| emptied(head, unit)).flatten() else { continue };
        let bytes = head.spliced(vec![splice]);
        if Instant::now() > deadline || is_testable(&SourceText::new(head.language, bytes.clone()))
        {
            let rows = (unit.node.start_position().row, unit.node.end_position().row);
            add((rows.0 as u32 + 1, rows.1 as u32 + 1), bytes);
        }
    }
    undos.sort_by_key(|undo| (undo.first_line, undo.last_line));
    undos
}

struct UndoMaker<'a> {
    diff: &'a SourceDiff<'a>,
    parts: Vec<UndoPart>,
    deadline: Instant,
}

impl UndoMaker<'_> {
    /// The parts that need a test, each alone or with the other end of its move.
    fn groups(&self) -> Vec<Vec<usize>> {
        let (old, new) = (&self.diff.old, &self.diff.new);
        let wanted = (0..self.parts.len()).filter(|index| self.parts[*index].needs_test);
        let (mut removals, others): (Vec<_>, Vec<_>) =
            wanted.partition(|index| new.is_blank(&self.parts[*index].edit.new));
        let mut groups = Vec::new();
        for index in others {
            let added = &self.parts[index];
            let is_source = |removal: &usize| {
                let removed = &self.parts[*removal];
                let units = removed.old.zip(added.new).map(|(a, b)| (&old.units[a], &new.units[b]));
                let is_same_unit = units.is_some_and(|(a, b)| {
                    !matches!(a.kind, UnitKind::Import | UnitKind::Statement)
                        && a.key == b.key
                        && old.is_wholly_changed(a)
                        && new.is_wholly_changed(b)
                });
                is_same_unit || trimmed(old, &removed.edit.old).eq(trimmed(new, &added.edit.new))
            };
            let source = old.is_blank(&added.edit.old).then(|| removals.iter().position(is_source));
            let source = source.flatten().map(|at| removals.remove(at));
            groups.push(source.into_iter().chain([index]).collect());
        }
        groups.extend(removals.into_iter().map(|index| vec![index]));
        groups.sort();
        groups
    }

    fn edits_of(&self, group: &[usize]) -> impl Iterator<Item = &LineEdit> {
        group.iter().map(|index| &self.parts[*index].edit)
    }

    fn variant(&self, group: &[usize]) -> SourceText {
        SourceText::new(self.diff.new.source.language, self.diff.undoing(self.edits_of(group)))
    }

    fn parses(&self, variant: &SourceText) -> bool {
        variant.faults <= self.diff.old.source.faults.max(self.diff.new.source.faults)
    }

    /// Adds as few neighbours as it takes for the result to parse. All the parts give the base.
    fn widened(&self, group: Vec<usize>) -> (Vec<usize>, SourceText) {
        let (at, count) = (group[0], self.parts.len());
        let near = (1..=NEAR_PARTS).flat_map(|far| [Some(at + far), at.checked_sub(far)]).flatten();
        let runs = (3..=NEAR_PARTS)
            .flat_map(|size| (0..size).filter_map(move |back| Some((at.checked_sub(back)?, size))));
        let reaches = (2..usize::BITS - count.leading_zeros()).map(|power| 1 << power);
        let additions = std::iter::once(0..0)
            .chain(near.map(|other| other..other + 1))
            .chain(runs.map(|(start, size)| start..start + size))
            .filter(|run| run.end <= count)
            .chain(reaches.map(|reach| at.saturating_sub(reach)..count.min(at + reach)));
        for run in additions.take_while(|run| run.is_empty() || Instant::now() < self.deadline) {
            let wider: Vec<_> =
                group.iter().copied().filter(|it| !run.contains(it)).chain(run.clone()).collect();
            let variant = self.variant(&wider);
            if self.parses(&variant) {
                return (wider, variant);
            }
        }
        let all = Vec::from_iter(0..count);
        let variant = self.variant(&all);
        (all, variant)
    }

    /// The imports and definitions that the change removes, each with the edit that restores it.
    fn removed_names(&self) -> Vec<(String, LineEdit)> {
        let (old, new) = (&self.diff.old, &self.diff.new);
        let (old_imports, new_imports) = (all_imported(old.source), all_imported(new.source));
        let mut names = Vec::new();
        for part in &self.parts {
            let Some(unit) = part.old.map(|unit| &old.units[unit]) else { continue };
            if unit.kind != UnitKind::Import {
                let is_removed = part.new.is_none() && old.is_only_here(unit);
                names.extend(is_removed.then(|| (unit.name.clone(), part.edit.clone())));
                continue;
            }
            let is_in = |side: &DiffSide<'_>, lines: &Range<usize>, bytes| {
                lines.contains(&side.lines_of(&bytes).start)
            };
            let mut edit = part.edit.clone();
            // Where the line now imports something else, both lines are needed.
            let mut now =
                new_imports.iter().filter(|(_, node)| is_in(new, &edit.new, node.byte_range()));
            if now.any(|(it, _)| old_imports.iter().all(|(other, _)| other != it)) {
                edit.new.end = edit.new.start;
            }
            for (it, node) in &old_imports {
                let is_gone = || new_imports.iter().all(|(other, _)| other.name != it.name);
                if is_in(old, &edit.old, node.byte_range()) && is_gone() {
                    names.push((it.name.clone(), edit.clone()));
                }
            }
        }
        names
    }

    /// Also restores what the old lines refer to, or any test that ran them would fail for that.
    fn with_needed_names(
        &self,
        group: &[usize],
        removed: &[(String, LineEdit)],
    ) -> Option<SourceText> {
        let mut edits: Vec<_> = self.edits_of(group).collect();
        let mut read = 0;
        while let Some(edit) = edits.get(read) {
            let used: HashSet<_> = self.diff.old.text_of(&edit.old).flat_map(words).collect();
            for (name, edit) in removed {
                if used.contains(name.as_str()) && edits.iter().all(|it| it.old != edit.old) {
                    edits.push(edit);
                }
            }
            read += 1;
        }
        let bytes = (edits.len() > group.len()).then(|| self.diff.undoing(edits))?;
        Some(SourceText::new(self.diff.new.source.language, bytes)).filter(|it| self.parses(it))
    }

    fn lines_of(&self, group: &[usize]) -> (u32, u32) {
        let side = &self.diff.new;
        let lines = self.edits_of(group).flat_map(|edit| &side.lines[edit.new.clone()]);
        let numbers: Vec<_> = lines.filter(|line| !line.is_blank).map(|line| line.number).collect();
        let last = side.source.text.lines().count().max(1) as u32;
        let place = side.number_at(self.parts[group[0]].edit.new.start).min(last);
        (*numbers.iter().min().unwrap_or(&place), *numbers.iter().max().unwrap_or(&place))
    }
}

fn trimmed<'a>(side: &DiffSide<'a>, lines: &Range<usize>) -> impl Iterator<Item = &'a str> {
    side.text_of(lines).map(str::trim).filter(|line| !line.is_empty())
}
