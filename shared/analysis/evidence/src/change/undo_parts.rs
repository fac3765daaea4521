//! Splits a diff's edits by function and statement, and says which parts a test should notice.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Instant;

use hedgerow_syntax::Language;
use hedgerow_syntax::tree_sitter::Node;

use super::diff::{DiffSide, LineEdit, SourceDiff, differences};
use super::imports::all_imported;
use super::outline::{SourceUnit, UnitKind};
use super::source::{SourceText, words};
use super::stubs::{does_nothing, emptied};

/// The changed lines of one function or statement.
pub(super) struct UndoPart {
    pub edit: LineEdit,
    /// The units that its lines are in, on each side that has more than blank lines.
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// If not, it is only taken back when another part needs that.
    pub needs_test: bool,
}

struct Segment {
    lines: Range<usize>,
    unit: Option<usize>,
}

pub(super) fn undo_parts(
    diff: &SourceDiff<'_>,
    inert: &[LineEdit],
    deadline: Instant,
) -> Vec<UndoPart> {
    let old_owners = owners(&diff.old, |_| true);
    let new_owners = owners(&diff.new, |unit| !is_taken_by_function(&diff.new, unit));
    let mut head_words: HashSet<_> = words(&diff.new.source.text).collect();
    // A definition that is now imported has only moved.
    for (import, _) in all_imported(diff.new.source) {
        head_words.remove(import.name.as_str());
    }
    let mut parts = Vec::<UndoPart>::new();
    for edit in &diff.edits {
        let old = segments(&diff.old, &old_owners, &edit.old);
        let new = segments(&diff.new, &new_owners, &edit.new);
        let (mut at, mut follows_definition) = ((edit.old.start, edit.new.start), false);
        for (old, new) in paired(diff, &old, &new, deadline) {
            let end = (old.map_or(at.0, |it| it.lines.end), new.map_or(at.1, |it| it.lines.end));
            let (old, new) = (old.and_then(|it| it.unit), new.and_then(|it| it.unit));
            let lines = LineEdit { old: at.0..end.0, new: at.1..end.1 };
            let is_excused = match (old, new) {
                (Some(old), None) => is_dead_code(&diff.old, old, &head_words),
                (None, Some(new)) => is_covered_by_stubs(&diff.new, new),
                _ => false,
            };
            let needs_test = !is_excused && !inert.contains(edit);
            let is_definition = needs_test
                && old.is_none()
                && new.is_some_and(|unit| is_new_definition(&diff.new, unit));
            match parts.last_mut() {
                Some(last) if is_definition && follows_definition => last.edit.new.end = end.1,
                _ => {
                    let edits = by_statement(diff, lines).into_iter();
                    parts.extend(edits.map(|edit| UndoPart { edit, old, new, needs_test }));
                }
            }
            (at, follows_definition) = (end, is_definition);
        }
    }
    parts
}

/// Splits an edit whose statements are replaced one for one, so that a fix does not hide a second
/// change on the next line.
fn by_statement(diff: &SourceDiff<'_>, edit: LineEdit) -> Vec<LineEdit> {
    let starts_statement = |side: &DiffSide<'_>, index: usize| {
        let line = &side.lines[index].range;
        let at = line.end - side.source.text[line.clone()].trim_start().len();
        let first = side.source.root().and_then(|root| root.descendant_for_byte_range(at, at + 1));
        let nodes = std::iter::successors(first, Node::parent);
        let parents = nodes.take_while(|it| it.start_byte() == at).filter(Node::is_named);
        let mut parents = parents.filter_map(|it| it.parent());
        !side.lines[index].is_blank
            && parents.any(|it| it.kind().ends_with("block") || it.kind() == "statement_list")
    };
    let pairs = edit.old.clone().zip(edit.new.clone());
    let is_paired = edit.old.len() == edit.new.len()
        && edit.old.len() > 1
        && pairs
            .clone()
            .all(|it| starts_statement(&diff.old, it.0) && starts_statement(&diff.new, it.1));
    match is_paired {
        true => pairs.map(|(old, new)| LineEdit { old: old..old + 1, new: new..new + 1 }).collect(),
        false => vec![edit],
    }
}

/// Each line's unit. A unit that is changed as a whole takes the lines of those inside it.
fn owners(side: &DiffSide<'_>, may_take: impl Fn(usize) -> bool) -> Vec<Option<usize>> {
    let mut takers = Vec::<Option<usize>>::new();
    for (index, unit) in side.units.iter().enumerate() {
        let own = || (side.is_wholly_changed(unit) && may_take(index)).then_some(index);
        takers.push(unit.parent.and_then(|parent| takers[parent]).or_else(own));
    }
    side.lines.iter().map(|line| line.owner.map(|unit| takers[unit].unwrap_or(unit))).collect()
}

/// Whether it is a new class or the like, whose functions are undone one by one.
fn is_taken_by_function(side: &DiffSide<'_>, index: usize) -> bool {
    let unit = &side.units[index];
    // A trait's method cannot be removed alone.
    let is_indivisible = || side.functions_in(index).any(|it| emptied(side.source, it).is_none());
    unit.kind == UnitKind::Group
        && side.is_only_here(unit)
        && side.functions_in(index).next().is_some()
        && !(unit.is_trait_impl() && is_indivisible())
}

fn is_covered_by_stubs(side: &DiffSide<'_>, index: usize) -> bool {
    let unit = &side.units[index];
    let is_in_old_group = unit.parent.is_some_and(|it| !side.is_only_here(&side.units[it]));
    match unit.kind {
        // An empty method can still hide an inherited one, which only removing it shows.
        UnitKind::Function if is_in_old_group && does_nothing(side.source, unit) => false,
        UnitKind::Function => side.is_only_here(unit) && emptied(side.source, unit).is_some(),
        _ => is_taken_by_function(side, index),
    }
}

/// A new constant or type does nothing until other code uses it, so neighbours share an undo.
fn is_new_definition(side: &DiffSide<'_>, index: usize) -> bool {
    let unit = &side.units[index];
    let is_in_new_scope = unit.parent.is_none_or(|it| side.is_only_here(&side.units[it]));
    matches!(unit.kind, UnitKind::Named | UnitKind::Group)
        && is_plain_name(unit)
        && is_in_new_scope
        && side.is_only_here(unit)
}

fn is_plain_name(unit: &SourceUnit<'_>) -> bool {
    words(&unit.name).next() == Some(&unit.name)
}

/// Whether a removed definition only mattered to code that named it, and that is gone too.
fn is_dead_code(side: &DiffSide<'_>, index: usize, head_words: &HashSet<&str>) -> bool {
    let (unit, source) = (&side.units[index], side.source);
    let parent = unit.parent.map(|parent| &side.units[parent]);
    let is_remaining = |name: &str| words(name).next().is_some_and(|it| head_words.contains(it));
    let had_users = || {
        let around = [&source.text[..unit.range.start], &source.text[unit.range.end..]];
        around.into_iter().flat_map(words).any(|word| word == unit.name)
    };
    side.is_only_here(unit)
        && match (unit.kind, source.language) {
            (UnitKind::Import | UnitKind::Statement, _) => false,
            _ if parent.is_some_and(SourceUnit::is_trait_impl) => false,
            _ if unit.is_trait_impl() => !is_remaining(&unit.name),
            // The compiler finds a user that remains, and the API's comparison a public item.
            (_, Language::Rust) => true,
            _ if unit.node.kind() == "method_declaration" && !is_remaining(&unit.label) => true,
            (_, Language::Go) => unit.name != "init" && !unit.name.starts_with(char::is_uppercase),
            _ if is_remaining(&unit.name) || is_exported(source, unit) => false,
            _ if unit.name.starts_with("__") && unit.name.ends_with("__") => false,
            // A framework may read a setting, or call a function, that nothing here names.
            (UnitKind::Named, _) => had_users(),
            _ => {
                let is_decorated =
                    unit.node.parent().is_some_and(|it| it.kind() == "decorated_definition");
                let may_override = parent.is_some_and(|it| {
                    source.is_script() || it.node.child_by_field_name("superclasses").is_some()
                });
                !(is_decorated || may_override) || had_users()
            }
        }
}

fn is_exported(source: &SourceText, unit: &SourceUnit<'_>) -> bool {
    let mut above = std::iter::successors(Some(unit.node), Node::parent);
    let listed = format!("export {}", unit.name);
    source.is_script()
        && unit.parent.is_none()
        && (above.any(|it| it.kind() == "export_statement")
            || all_imported(source).iter().any(|(it, _)| it.name == listed))
}

/// Blank lines go with their neighbours.
fn segments(side: &DiffSide<'_>, owners: &[Option<usize>], lines: &Range<usize>) -> Vec<Segment> {
    let (mut segments, mut has_text) = (Vec::<Segment>::new(), false);
    for index in lines.clone() {
        let is_blank = side.lines[index].is_blank;
        let unit = owners[index].filter(|_| !is_blank);
        match segments.last_mut() {
            Some(last) if is_blank || last.unit == unit => last.lines.end += 1,
            Some(last) if !has_text => (last.lines.end, last.unit) = (index + 1, unit),
            _ => segments.push(Segment { lines: index..index + 1, unit }),
        }
        has_text |= !is_blank;
    }
    segments
}

/// Lines up the segments of the two sides, in order.
fn paired<'s>(
    diff: &SourceDiff<'_>,
    old: &'s [Segment],
    new: &'s [Segment],
    deadline: Instant,
) -> Vec<(Option<&'s Segment>, Option<&'s Segment>)> {
    let keys = |side: &DiffSide<'_>, segments: &[Segment]| -> Vec<Option<String>> {
        let key = |unit: &SourceUnit<'_>| match unit.kind {
            UnitKind::Statement => {
                let start = side.source.of(unit.node).split(['(', '=', '\n']).next();
                format!("{} {}", unit.key, start.unwrap_or_default())
            }
            _ => unit.key.clone(),
        };
        segments.iter().map(|it| it.unit.map(|unit| key(&side.units[unit]))).collect()
    };
    let is_loose = |side: &DiffSide<'_>, it: &Segment| {
        it.unit
            .is_some_and(|it| matches!(side.units[it].kind, UnitKind::Named | UnitKind::Statement))
    };
    let mut gaps = differences(&keys(&diff.old, old), &keys(&diff.new, new), deadline);
    gaps.push(LineEdit { old: old.len()..old.len(), new: new.len()..new.len() });
    let (mut pairs, mut at) = (Vec::new(), (0, 0));
    for gap in gaps {
        let same = old[at.0..gap.old.start].iter().zip(&new[at.1..gap.new.start]);
        pairs.extend(same.map(|(old, new)| (Some(old), Some(new))));
        at = (gap.old.end, gap.new.end);
        let (mut old, mut new) = (old[gap.old].iter().peekable(), new[gap.new].iter().peekable());
        while old.peek().is_some() || new.peek().is_some() {
            pairs.push(if let Some(alone) = old.next_if(|it| !is_loose(&diff.old, it)) {
                (Some(alone), None)
            } else if let Some(alone) = new.next_if(|it| !is_loose(&diff.new, it)) {
                (None, Some(alone))
            } else {
                (old.next(), new.next())
            });
        }
    }
    pairs
}
