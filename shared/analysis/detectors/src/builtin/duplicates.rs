//! Runs of statements that are the same, token for token, in two places.
//!
//! Each statement starts at most one window: the shortest run of statements above the minimum size.
//! One table of window hashes finds every repeat, with no pairwise comparison.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::builtin::tokens::TokenHashes;
use crate::builtin::{FileAnalysis, Smell, SmellRule, suppressions};

const MIN_TOKENS: usize = 70;
/// Counts nested statements too. One long call that is repeated does not justify a helper.
const MIN_STATEMENTS: usize = 8;
const MAX_WEIGHTED_LINES: u32 = 40;

/// A position in a file, as the number of tokens and statements before it.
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

/// A window's hash, first line, last line and function index. A tuple, to keep the cache small.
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
            after(*last).tokens - start.tokens >= MIN_TOKENS
                && after(*last).statements - start.statements >= MIN_STATEMENTS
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
    is_suppressed: bool,
}

/// For each file, one smell for each block that repeats an earlier block.
pub(super) fn find(files: &[(&str, &FileAnalysis)]) -> Vec<Vec<Smell>> {
    let mut originals = HashMap::new();
    for (hash, occurrence) in files.iter().flat_map(occurrences) {
        originals
            .entry(hash)
            .and_modify(|known| *known = occurrence.min(*known))
            .or_insert(occurrence);
    }
    let smells_of = |file| {
        let pairs = occurrences(file).map(|(hash, copy)| (copy, originals[&hash]));
        merge_overlapping(pairs.filter(|(copy, original)| !copy.overlaps(original)).collect())
    };
    files.iter().map(smells_of).collect()
}

fn occurrences<'a>(
    &(path, analysis): &(&'a str, &'a FileAnalysis),
) -> impl Iterator<Item = (u64, Occurrence<'a>)> {
    analysis.summary().into_iter().flat_map(move |summary| {
        summary.windows.iter().map(move |&StatementWindow(hash, first, last, function)| {
            let scope = summary.functions.get(function as usize).map_or("", |it| &it.name);
            let is_suppressed = suppressions::cover(
                &summary.suppressions,
                SmellRule::DuplicateBlock,
                (first, last),
            );
            (hash, Occurrence { path, scope, first, last, is_suppressed })
        })
    })
}

/// Joins the copies that overlap.
fn merge_overlapping(mut pairs: Vec<(Occurrence<'_>, Occurrence<'_>)>) -> Vec<Smell> {
    pairs.sort_by_key(|(copy, _)| (copy.first, std::cmp::Reverse(copy.last)));
    pairs.dedup_by(|(next, next_original), (copy, original)| {
        if next.overlaps(copy) && next_original.overlaps(original) {
            copy.last = copy.last.max(next.last);
            original.last = original.last.max(next_original.last);
            copy.is_suppressed |= next.is_suppressed || next_original.is_suppressed;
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
        // Copies in different folders are often separate on purpose, or have no shared home.
        let is_near = Path::new(self.path).parent() == Path::new(original.path).parent();
        let weight = (10 + lines.min(MAX_WEIGHTED_LINES) / 2) / if is_near { 1 } else { 3 };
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
            weight: if self.is_suppressed || original.is_suppressed { 0 } else { weight },
            identity: [self.scope, original.path, original.scope].join("\0"),
            original: Some((original.path.to_owned(), original.first)),
        }
    }
}
