//! Runs of statements that are the same, token for token, in two places.
//!
//! Each statement begins at most one window, the shortest run that is long enough to matter. One
//! table of the windows' hashes finds every repeat, so no two places are ever compared.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::builtin::tokens::TokenHashes;
use crate::builtin::{FileAnalysis, Smell, SmellRule, excuses};

const LEAST_TOKENS: usize = 70;
/// Nested ones included. One long call, repeated, is not worth a helper.
const LEAST_STATEMENTS: usize = 8;
const WORST_LINES: u32 = 40;

/// How many tokens and statements of the file come before a place.
#[derive(Clone, Copy)]
pub(super) struct TokenOffset {
    pub tokens: usize,
    pub statements: usize,
}

pub(super) struct StatementSpan {
    pub start: TokenOffset,
    pub first: u32,
    pub last: u32,
}

/// Its hash, first and last lines, and function. A tuple, as there are many to store.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct StatementWindow(u64, u32, u32, u32);

pub(super) fn windows(
    block: &[StatementSpan],
    end: TokenOffset,
    tokens: &TokenHashes,
    function: usize,
) -> Vec<StatementWindow> {
    let mut windows = Vec::new();
    let mut last = 0;
    for (at, StatementSpan { start, first, .. }) in block.iter().enumerate() {
        let after = |last: usize| block.get(last + 1).map_or(end, |next| next.start);
        let is_enough = |last: &usize| {
            after(*last).tokens - start.tokens >= LEAST_TOKENS
                && after(*last).statements - start.statements >= LEAST_STATEMENTS
        };
        let Some(enough) = (last.max(at)..block.len()).find(is_enough) else { break };
        last = enough;
        let hash = tokens.hash_of(start.tokens, after(last).tokens);
        windows.push(StatementWindow(hash, *first, block[last].last, function as u32));
    }
    windows
}

/// Ordered by name before line, so that moving a function does not change which is the original.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence<'a> {
    path: &'a str,
    scope: &'a str,
    first: u32,
    last: u32,
    is_excused: bool,
}

/// For each file, a smell for each stretch that repeats an earlier one.
pub(super) fn find(files: &[(&str, &FileAnalysis)]) -> Vec<Vec<Smell>> {
    let mut originals = HashMap::new();
    for (hash, place) in files.iter().flat_map(places) {
        originals.entry(hash).and_modify(|known| *known = place.min(*known)).or_insert(place);
    }
    let smells_of = |file| {
        let pairs = places(file).map(|(hash, copy)| (copy, originals[&hash]));
        stretches(pairs.filter(|(copy, original)| !copy.overlaps(original)).collect())
    };
    files.iter().map(smells_of).collect()
}

fn places<'a>(
    &(path, reading): &(&'a str, &'a FileAnalysis),
) -> impl Iterator<Item = (u64, Occurrence<'a>)> {
    reading.outline().into_iter().flat_map(move |outline| {
        outline.windows.iter().map(move |&StatementWindow(hash, first, last, function)| {
            let scope = outline.functions.get(function as usize).map_or("", |it| &it.name);
            let is_excused =
                excuses::cover(&outline.excuses, SmellRule::DuplicateBlock, (first, last));
            (hash, Occurrence { path, scope, first, last, is_excused })
        })
    })
}

/// Joins the copies that overlap.
fn stretches(mut pairs: Vec<(Occurrence<'_>, Occurrence<'_>)>) -> Vec<Smell> {
    pairs.sort_by_key(|(copy, _)| (copy.first, std::cmp::Reverse(copy.last)));
    pairs.dedup_by(|(next, next_original), (copy, original)| {
        if next.overlaps(copy) && next_original.overlaps(original) {
            copy.last = copy.last.max(next.last);
            original.last = original.last.max(next_original.last);
            copy.is_excused |= next.is_excused || next_original.is_excused;
        }
        next.overlaps(copy)
    });
    pairs.into_iter().map(|(copy, original)| copy.repeats(original)).collect()
}

impl Occurrence<'_> {
    fn overlaps(&self, other: &Self) -> bool {
        self.path == other.path && self.first <= other.last && other.first <= self.last
    }

    fn repeats(self, original: Self) -> Smell {
        let lines = self.last - self.first + 1;
        // Code in two folders is often kept apart on purpose, or has no place to share.
        let is_near = Path::new(self.path).parent() == Path::new(original.path).parent();
        let weight = (10 + lines.min(WORST_LINES) / 2) / if is_near { 1 } else { 3 };
        let within = |scope: &str| match scope {
            "" => String::new(),
            _ => format!(" in `{scope}`"),
        };
        Smell {
            rule: SmellRule::DuplicateBlock,
            line: self.first,
            last: self.last,
            size: 0,
            scope: self.scope.to_owned(),
            message: format!(
                "{lines} lines{} repeat those at {}:{}{}",
                within(self.scope),
                original.path,
                original.first,
                within(original.scope)
            ),
            weight: if self.is_excused || original.is_excused { 0 } else { weight },
            identity: [self.scope, original.path, original.scope].join("\0"),
            original: Some((original.path.to_owned(), original.first)),
        }
    }
}
