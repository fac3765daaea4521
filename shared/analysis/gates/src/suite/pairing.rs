//! Matches each test before a change with the same test after it, even if it moved or was renamed.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::{TestItem, TestItemRole};

/// The share of their words that two tests must have in common to be one test, renamed.
const MIN_SIMILARITY: f64 = 0.6;
/// Beyond this many comparisons, only tests that kept their name or their words are paired.
const MAX_COMPARISONS: usize = 1_000_000;

/// For each item before the change, its index in `after`, if it has a match.
pub(super) fn successors(before: &[TestItem<'_>], after: &[TestItem<'_>]) -> Vec<Option<usize>> {
    let mut successors = vec![None; before.len()];
    let mut is_taken = vec![false; after.len()];
    let keys: [fn(&TestItem<'_>) -> Option<String>; 6] = [
        |it| Some(format!("{} {:?} {} {:?}", it.file, it.scope, it.name, it.words)),
        |it| Some(format!("{} {:?}", it.name, it.words)),
        |it| Some(format!("{} {:?} {}", it.file, it.scope, it.name)),
        |it| (!it.words.is_empty()).then(|| format!("{:?}", it.words)),
        |it| Some(format!("{} {}", it.file, it.name)),
        |it| Some(it.name.to_owned()),
    ];
    for key in keys {
        let mut free = HashMap::<_, VecDeque<_>>::new();
        for (new, item) in after.iter().enumerate().filter(|(new, _)| !is_taken[*new]) {
            free.entry((item.role, key(item))).or_default().push_back(new);
        }
        for (item, successor) in before.iter().zip(&mut successors).filter(|(_, it)| it.is_none()) {
            let alike = key(item).and_then(|key| free.get_mut(&(item.role, Some(key))));
            *successor = alike.and_then(VecDeque::pop_front).inspect(|new| is_taken[*new] = true);
        }
    }

    let olds = (0..before.len())
        .filter(|old| successors[*old].is_none() && before[*old].role == TestItemRole::Test);
    let news: Vec<_> = (0..after.len())
        .filter(|new| !is_taken[*new] && after[*new].role == TestItemRole::Test)
        .collect();
    let pairs = olds.flat_map(|old| news.iter().map(move |new| (old, *new))).take(MAX_COMPARISONS);
    let scored =
        pairs.map(|(old, new)| (similarity(&before[old].words, &after[new].words), old, new));
    let mut scored: Vec<_> = scored.filter(|(score, ..)| *score >= MIN_SIMILARITY).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, old, new) in scored {
        if successors[old].is_none() && !is_taken[new] {
            (successors[old], is_taken[new]) = (Some(new), true);
        }
    }
    successors
}

fn similarity(a: &BTreeSet<&str>, b: &BTreeSet<&str>) -> f64 {
    2.0 * a.intersection(b).count() as f64 / (a.len() + b.len()).max(1) as f64
}
