//! Compares two versions of a file by lines. A line only matches a line of the same function or
//! class, so a new function never borrows the closing brace or attribute of its neighbour.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::Range;
use std::time::Instant;

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::outline::{SourceUnit, UnitKind, outline};
use super::source::{SourceText, Splice};

/// Each new definition is compared with at most this many removed ones.
const MAX_RENAME_CANDIDATES: usize = 200;

/// Items of the old side that items of the new side replace, by index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct LineEdit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The runs that differ. After the deadline they are still right, but may be longer than needed.
pub(super) fn differences<T: Hash + Ord>(old: &[T], new: &[T], deadline: Instant) -> Vec<LineEdit> {
    let (mut edits, mut at) = (Vec::<LineEdit>::new(), (0, 0));
    for step in capture_diff_slices_deadline(Algorithm::Patience, old, new, Some(deadline)) {
        let end = (at.0 + step.old_range().len(), at.1 + step.new_range().len());
        match edits.last_mut() {
            _ if step.tag() == DiffTag::Equal => {}
            Some(last) if (last.old.end, last.new.end) == at => (last.old.end, last.new.end) = end,
            _ => edits.push(LineEdit { old: at.0..end.0, new: at.1..end.1 }),
        }
        at = end;
    }
    edits
}

/// Which lines of a Rust file to compare.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineChoice {
    Code,
    Tests,
    All,
}

/// A line, or the part of one that is all code or all test.
pub(super) struct SourceLine {
    pub range: Range<usize>,
    pub number: u32,
    /// The innermost unit in which it starts.
    pub owner: Option<usize>,
    pub is_blank: bool,
    pub is_changed: bool,
}

pub(super) struct DiffSide<'a> {
    pub source: &'a SourceText,
    pub units: Vec<SourceUnit<'a>>,
    pub lines: Vec<SourceLine>,
    /// The keys of the other side's units.
    other_keys: HashSet<String>,
}

impl<'a> DiffSide<'a> {
    fn new(source: &'a SourceText, choice: LineChoice) -> Self {
        let units = outline(source);
        let tests = outermost_tests(&units).map(|unit| source.whole_lines(&unit.range));
        let bounds: Vec<_> = tests.flat_map(|range| [range.start, range.end]).collect();
        let (mut lines, mut starts, mut at, mut number) =
            (Vec::new(), Vec::new(), source.start(), 1);
        while at < source.text.len() {
            let passed = bounds.partition_point(|bound| *bound <= at);
            let rest = &source.text[at..*bounds.get(passed).unwrap_or(&source.text.len())];
            let text = rest.split_inclusive('\n').next().unwrap_or(rest);
            if choice == LineChoice::All || (choice == LineChoice::Tests) == (passed % 2 == 1) {
                let (range, is_blank) = (at..at + text.len(), text.trim().is_empty());
                starts.push(if is_blank { at } else { range.end - text.trim_start().len() });
                lines.push(SourceLine { range, number, owner: None, is_blank, is_changed: false });
            }
            (at, number) = (at + text.len(), number + u32::from(text.ends_with('\n')));
        }
        for (index, unit) in units.iter().enumerate() {
            let [first, end] = [unit.range.start, unit.range.end]
                .map(|at| starts.partition_point(|start| *start < at));
            lines[first..end].iter_mut().for_each(|line| line.owner = Some(index));
        }
        Self { source, units, lines, other_keys: HashSet::new() }
    }

    /// The lines that have any of a range of bytes.
    pub fn lines_of(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = self.lines.partition_point(|line| line.range.end <= bytes.start);
        first..self.lines.partition_point(|line| line.range.start < bytes.end).max(first)
    }

    pub fn is_wholly_changed(&self, unit: &SourceUnit<'_>) -> bool {
        let lines = &self.lines[self.lines_of(&unit.range)];
        !lines.is_empty() && lines.iter().all(|line| line.is_changed || line.is_blank)
    }

    /// Whether the unit is wholly new, or wholly removed.
    pub fn is_only_here(&self, unit: &SourceUnit<'_>) -> bool {
        !self.other_keys.contains(&unit.key) && self.is_wholly_changed(unit)
    }

    /// The unit at an index and those around it, from the inside out.
    pub fn enclosing(&self, unit: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(unit, |unit| self.units[*unit].parent)
    }

    /// The functions in a unit, or the unit if it is one.
    pub fn functions_in(&self, index: usize) -> impl Iterator<Item = &SourceUnit<'a>> {
        let inside =
            self.units[index..].iter().take_while(move |it| self.units[index].contains(it));
        inside.filter(|it| it.kind == UnitKind::Function)
    }

    pub fn text_of(&self, lines: &Range<usize>) -> impl Iterator<Item = &'a str> {
        self.lines[lines.clone()].iter().map(|line| &self.source.text[line.range.clone()])
    }

    pub fn is_blank(&self, lines: &Range<usize>) -> bool {
        self.lines[lines.clone()].iter().all(|line| line.is_blank)
    }

    /// The number of the line before which something would be inserted at an index.
    pub fn number_at(&self, index: usize) -> u32 {
        index.checked_sub(1).map_or(1, |previous| self.lines[previous].number + 1)
    }

    /// Line endings are left out: converting them does not change a line.
    fn keyed_lines(&self, has_keys: bool) -> Vec<(&str, &[u8])> {
        let keyed = |line: &SourceLine| {
            let bytes = &self.source.bytes[line.range.clone()];
            let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
            let key = line.owner.filter(|_| has_keys).map_or("", |unit| &self.units[unit].key);
            (key, bytes.strip_suffix(b"\r").unwrap_or(bytes))
        };
        self.lines.iter().map(keyed).collect()
    }

    fn keys(&self) -> HashSet<String> {
        self.units.iter().map(|unit| unit.key.clone()).collect()
    }

    fn body_lines(&self, unit: &SourceUnit<'_>) -> HashSet<&'a str> {
        let lines = self.source.of(unit.body().unwrap_or(unit.node)).lines().map(str::trim);
        lines.filter(|line| line.contains(char::is_alphanumeric)).collect()
    }
}

pub(super) fn outermost_tests<'u, 'a>(
    units: &'u [SourceUnit<'a>],
) -> impl Iterator<Item = &'u SourceUnit<'a>> {
    units.iter().filter(|unit| unit.is_test && unit.parent.is_none_or(|it| !units[it].is_test))
}

pub(super) struct SourceDiff<'a> {
    pub old: DiffSide<'a>,
    pub new: DiffSide<'a>,
    pub edits: Vec<LineEdit>,
}

impl<'a> SourceDiff<'a> {
    pub fn new(
        old: &'a SourceText,
        new: &'a SourceText,
        choice: LineChoice,
        deadline: Instant,
    ) -> Self {
        // A new syntax error can change the outline of lines that are the same.
        let has_keys = old.faults == new.faults;
        let (mut old, mut new) = (DiffSide::new(old, choice), DiffSide::new(new, choice));
        follow_renames(&old, &mut new);
        (old.other_keys, new.other_keys) = (new.keys(), old.keys());
        let edits = differences(&old.keyed_lines(has_keys), &new.keyed_lines(has_keys), deadline);
        for edit in &edits {
            let lines =
                old.lines[edit.old.clone()].iter_mut().chain(&mut new.lines[edit.new.clone()]);
            lines.for_each(|line| line.is_changed = true);
        }
        Self { old, new, edits }
    }

    /// The new version, with some edits taken back.
    pub fn undoing<'e>(&self, edits: impl IntoIterator<Item = &'e LineEdit>) -> Vec<u8> {
        let mut edits: Vec<_> = edits.into_iter().collect();
        edits.sort_by_key(|edit| (edit.old.start, edit.new.start));
        self.new.source.spliced(edits.into_iter().flat_map(|edit| self.splices(edit)).collect())
    }

    fn splices(&self, edit: &LineEdit) -> Vec<Splice> {
        let (old, new) = (self.old.source, self.new.source);
        let replaced = &self.new.lines[edit.new.clone()];
        let previous = edit.new.start.checked_sub(1).map(|index| self.new.lines[index].range.end);
        let at = replaced.first().map_or(previous.unwrap_or(new.start()), |line| line.range.start);
        let lines = &self.old.lines[edit.old.clone()];
        let mut bytes: Vec<u8> =
            lines.iter().flat_map(|line| &old.bytes[line.range.clone()]).copied().collect();
        // Either side's last line may have no ending.
        let end = replaced.last().map_or(at, |line| line.range.end);
        if !bytes.is_empty() && !bytes.ends_with(b"\n") && end < new.bytes.len() {
            bytes.extend(new.newline().bytes());
        }
        if !bytes.is_empty() && at == new.bytes.len() && new.indent_at(at) != Some("") {
            bytes.splice(0..0, new.newline().bytes());
        }
        let removals = replaced.iter().map(|line| (line.range.clone(), Vec::new()));
        std::iter::once((at..at, bytes)).chain(removals).collect()
    }
}

/// Gives each new definition the key of a removed one that has most of its lines.
fn follow_renames(old: &DiffSide<'_>, new: &mut DiffSide<'_>) {
    let (old_keys, new_keys) = (old.keys(), new.keys());
    let removed = old.units.iter().filter(|it| !it.label.is_empty() && !new_keys.contains(&it.key));
    let mut removed: Vec<_> =
        removed.take(MAX_RENAME_CANDIDATES).map(|it| (it, old.body_lines(it))).collect();
    let mut renamed = HashMap::new();
    for index in 0..new.units.len() {
        let unit = &new.units[index];
        let mut key = format!("{}{}", unit.parent.map_or("", |it| &new.units[it].key), unit.label);
        if !old_keys.contains(&key) && !removed.is_empty() && !unit.label.is_empty() {
            let lines = new.body_lines(unit);
            let shared = |(it, others): &(&SourceUnit<'_>, HashSet<&str>)| {
                let count = lines.intersection(others).count();
                let is_most = count * 2 > lines.len().max(others.len());
                (it.kind == unit.kind && is_most).then_some(count)
            };
            let best = removed.iter().filter_map(|it| Some((shared(it)?, &it.0.key))).max();
            if let Some((_, found)) = best {
                key = renamed.entry(key).or_insert_with(|| found.clone()).clone();
            }
        }
        removed.retain(|(it, _)| it.key != key);
        new.units[index].key = key;
    }
}
