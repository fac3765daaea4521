//! Finds what each test has become, wherever it moved and whatever it is now called.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::{TestItem, TestItemRole};

/// The share of their words that two tests must have in common to be one test, renamed.
const LIKENESS: f64 = 0.6;
/// Beyond this many comparisons, only tests that kept their name or their words are paired.
const MOST_COMPARISONS: usize = 1_000_000;

/// For each unit before the change, its index among those after.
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
        for (new, unit) in after.iter().enumerate().filter(|(new, _)| !is_taken[*new]) {
            free.entry((unit.role, key(unit))).or_default().push_back(new);
        }
        for (unit, successor) in before.iter().zip(&mut successors).filter(|(_, it)| it.is_none()) {
            let alike = key(unit).and_then(|key| free.get_mut(&(unit.role, Some(key))));
            *successor = alike.and_then(VecDeque::pop_front).inspect(|new| is_taken[*new] = true);
        }
    }

    let olds = (0..before.len())
        .filter(|old| successors[*old].is_none() && before[*old].role == TestItemRole::Test);
    let news: Vec<_> = (0..after.len())
        .filter(|new| !is_taken[*new] && after[*new].role == TestItemRole::Test)
        .collect();
    let pairs = olds.flat_map(|old| news.iter().map(move |new| (old, *new))).take(MOST_COMPARISONS);
    let scored =
        pairs.map(|(old, new)| (likeness(&before[old].words, &after[new].words), old, new));
    let mut scored: Vec<_> = scored.filter(|(score, ..)| *score >= LIKENESS).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, old, new) in scored {
        if successors[old].is_none() && !is_taken[new] {
            (successors[old], is_taken[new]) = (Some(new), true);
        }
    }
    successors
}

fn likeness(a: &BTreeSet<&str>, b: &BTreeSet<&str>) -> f64 {
    2.0 * a.intersection(b).count() as f64 / (a.len() + b.len()).max(1) as f64
}
