//! How a workaround is taken out of a file, leaving the rest as it was.

use std::collections::BTreeMap;
use std::ops::Range;

use hedgerow_packages::DependencyEdit;
use hedgerow_syntax::Language;

use super::kind::Workaround;
use super::python_imports::without_orphaned_imports;
use super::snapshot::TextSnapshot;

/// An edit. Ranges are bytes of the snapshot's text.
#[derive(Clone)]
pub(super) enum Removal {
    Replace(Range<usize>, String),
    /// One of a list's `items`. If they all go, `whole` goes.
    ListItem {
        whole: Range<usize>,
        items: Vec<Range<usize>>,
        index: usize,
    },
    /// Made by the package manager, which keeps the lock file in step.
    Dependency(DependencyEdit),
}

impl Removal {
    pub fn delete(range: Range<usize>) -> Self {
        Self::Replace(range, String::new())
    }
}

/// The new text of each source file, without these workarounds.
pub(super) fn edited_texts(files: &TextSnapshot, all: &[Workaround]) -> BTreeMap<String, String> {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    for workaround in all {
        by_path.entry(&workaround.path).or_default().push(&workaround.removal);
    }
    let edited = by_path.into_iter().filter_map(|(path, removals)| {
        let before = files.text(path);
        let edits = removals.iter().filter_map(|it| edit_of(it, &removals));
        let mut text = spliced(before, edits.collect());
        if Language::of(path) == Some(Language::Python) {
            text = without_orphaned_imports(path, before, text);
        }
        (text != before).then(|| (path.clone(), text))
    });
    edited.collect()
}

pub(super) fn edit_of(removal: &Removal, all: &[&Removal]) -> Option<(Range<usize>, String)> {
    let (whole, items, index) = match removal {
        Removal::Replace(range, text) => return Some((range.clone(), text.clone())),
        Removal::ListItem { whole, items, index } => (whole, items, *index),
        Removal::Dependency(_) => return None,
    };
    let stays = |at: usize| {
        !all.iter().any(|it| {
            matches!(it, Removal::ListItem { whole: list, index, .. } if list == whole && *index == at)
        })
    };
    let range = if (index..items.len()).any(stays) {
        items[index].start..items[index + 1].start
    } else if (0..index).any(stays) {
        items[index - 1].end..items[index].end
    } else {
        whole.clone()
    };
    Some((range, String::new()))
}

/// Makes the edits. Where deleted lines leave two runs of blank lines together, the longer stays.
pub(super) fn spliced(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    edits.dedup();
    let (mut result, mut done) = (String::new(), 0);
    for (range, new) in edits {
        result += &text[done..range.start.max(done)];
        result += &new;
        done = done.max(range.end);
        let is_lines = line_start(text, range.start) == range.start && text[..done].ends_with('\n');
        if new.is_empty() && !is_lines && (done == text.len() || text[done..].starts_with('\n')) {
            result.truncate(result.trim_end_matches([' ', '\t']).len());
        }
        if !new.is_empty() || !is_lines {
            continue;
        }
        let before = (result.len() - result.trim_end_matches('\n').len()).saturating_sub(1);
        let after = text[done..].len() - text[done..].trim_start_matches('\n').len();
        if done + after == text.len() {
            result.truncate(result.len() - before);
        }
        let is_first = result.is_empty() || result.ends_with(":\n") || result.ends_with("{\n");
        done += if is_first { after } else { after.min(before) };
    }
    result + &text[done..]
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// Just after the newline.
pub(super) fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |end| at + end + 1)
}

/// The lines that a range touches.
pub(super) fn whole_lines(text: &str, range: Range<usize>) -> Range<usize> {
    let last = range.start + text[range.clone()].trim_end().len();
    line_start(text, range.start)..line_end(text, last)
}

/// A comment or attribute with the space that sets it off, or its lines if it has them to itself.
pub(super) fn with_spacing(text: &str, range: Range<usize>) -> Range<usize> {
    let lines = whole_lines(text, range.clone());
    let (before, after) =
        (&text[lines.start..range.start], &text[range.end.min(lines.end)..lines.end]);
    match (before.trim().is_empty(), after.trim().is_empty()) {
        (true, true) => lines,
        (false, true) => lines.start + before.trim_end().len()..range.end,
        (_, false) => range.start..lines.end - after.trim_start().len(),
    }
}

/// The ordinary comment lines just above the line that starts at `start`.
pub(super) fn comments_above(text: &str, start: usize) -> Range<usize> {
    let is_comment =
        |line: &&str| hedgerow_formats::pattern!(r"^\s*(#[^!\[]|//[^/!])").is_match(line);
    let lines = text[..start].split_inclusive('\n').rev().take_while(is_comment);
    start - lines.map(str::len).sum::<usize>()..start
}
