//! Reports the tests and assertions that a change removes, unless they reappear elsewhere in it.

use std::collections::{HashMap, HashSet};

use hedgerow_formats::pattern;

use super::pairing::successors;
use super::{Skip, TestCheck, TestCheckKind, TestFate, TestItem, TestItemRole, module_name};
use crate::change::{FileEdit, surplus};
use crate::report::quote;
use crate::{Gate, Violation};

/// Also returns what became of each of `before`.
pub(super) fn violations(
    before: &[TestItem<'_>],
    after: &[TestItem<'_>],
    edits: &[FileEdit<'_>],
) -> (Vec<Violation>, Vec<TestFate>) {
    let successors = successors(before, after);
    let mut origins = vec![None; after.len()];
    for (old, new) in before.iter().zip(&successors) {
        if let Some(new) = new {
            origins[*new] = Some(old);
        }
    }
    let mut additions = AddedChecks::of(after, &origins);
    let (mut found, mut fates) = (Vec::new(), Vec::new());
    for (old, new) in before.iter().zip(&successors) {
        let fate = match (old.role, new) {
            (_, Some(new)) => TestFate::Kept(*new),
            (TestItemRole::Test, None) if has_duplicate(old, after) => TestFate::Twin,
            (TestItemRole::Test, None) if additions.absorb(old) => TestFate::Merged,
            _ => TestFate::Gone,
        };
        fates.push(fate);
        found.extend(match (old.role, fate) {
            (_, TestFate::Kept(new)) => weakened(old, &after[new], &mut additions),
            (TestItemRole::Test, TestFate::Gone) => {
                let what = format!("{} is gone, or is no longer collected", old.title());
                Some(Violation::new(Gate::DeletedTests, old.path, old.line, what))
            }
            (TestItemRole::Module, TestFate::Gone) => undeclared(old, edits),
            _ => None,
        });
    }
    let mut reported = HashSet::new();
    for (new, old) in after.iter().zip(origins) {
        for skip in new_skips(old, new).filter(|skip| reported.insert((new.file, skip.line))) {
            let what = format!("{} is skipped {}", new.title(), skip.how);
            found.push(Violation::new(Gate::SkippedTests, new.path, skip.line, what));
        }
    }
    (found, fates)
}

/// A new test may be conditional, such as on a platform. An existing test may not become so.
fn new_skips<'a>(
    old: Option<&TestItem<'_>>,
    new: &'a TestItem<'_>,
) -> impl Iterator<Item = &'a Skip> {
    let had = old.map_or(&[][..], |old| &old.skips);
    let never_ran = had.iter().any(|skip| !skip.is_conditional);
    let has_more = old.is_some() && new.skips.len() > had.len();
    let counts = old.is_some() || new.role == TestItemRole::Test || new.name == "TestMain";
    new.skips.iter().filter(move |skip| {
        let is_new = had.iter().all(|old| old.how != skip.how);
        let is_focus = skip.how.starts_with("or ");
        counts && is_new && (is_focus || !never_ran && (!skip.is_conditional || has_more))
    })
}

/// Removing one of two identical tests loses nothing.
fn has_duplicate(test: &TestItem<'_>, after: &[TestItem<'_>]) -> bool {
    after.iter().any(|it| {
        (it.role, it.file, &it.scope, &it.body) == (test.role, test.file, &test.scope, &test.body)
            && (it.skips.len(), &it.words) == (test.skips.len(), &test.words)
    })
}

/// Reports a module whose `mod` line was removed while its file stayed.
fn undeclared(module: &TestItem<'_>, edits: &[FileEdit<'_>]) -> Option<Violation> {
    let has_left = edits.iter().any(|edit| {
        module_name(edit.before.path) == Some(module.name)
            && (!edit.after.exists || edit.file.old_path.is_some())
    });
    let what =
        format!("{} is gone, so its tests are not built", quote(&format!("mod {};", module.name)));
    (!has_left).then(|| Violation::new(Gate::DeletedTests, module.path, module.line, what))
}

fn weakened(
    old: &TestItem<'_>,
    new: &TestItem<'_>,
    additions: &mut AddedChecks<'_>,
) -> Option<Violation> {
    let (lost, added) = (difference(old, new), difference(new, old));
    [("assertion", false), ("case", true)].into_iter().find_map(|(noun, of_cases)| {
        let counts = |check: &&&TestCheck<'_>| {
            (check.kind == TestCheckKind::Case) == of_cases
                && (new.weight() == 0 || !is_setup_error_check(check))
        };
        // A check may be rewritten as another, so report only a drop in their number.
        let replacements =
            added.iter().filter(counts).fold(0, |sum: usize, it| sum.saturating_add(it.weight));
        let lost: Vec<_> = lost.iter().filter(counts).collect();
        if lost.len() <= replacements {
            return None;
        }
        let is_kept = |check| is_subsumed(check, new, &added);
        let missing: Vec<_> =
            lost.iter().filter(|it| !is_kept(it) && !additions.contain(it)).collect();
        // Prefer to quote a check whose words are not all still in the test.
        let known = |check: &TestCheck<'_>| {
            check.literals.iter().chain(&check.names).all(|it| new.words.contains(it))
        };
        let first = missing.iter().min_by_key(|check| known(check))?;
        let what = match missing.len().min(lost.len() - replacements) {
            1 => format!("{} lost the {noun} {}", new.title(), quote(first.source)),
            count => {
                format!("{} lost {count} {noun}s, such as {}", new.title(), quote(first.source))
            }
        };
        Some(Violation::new(Gate::RemovedAssertions, new.path, new.line, what))
    })
}

/// Whether one new check replaces several: a helper that takes a whole table, or a framework's way
/// to expect an error.
fn is_subsumed(lost: &TestCheck<'_>, new: &TestItem<'_>, added: &[&TestCheck<'_>]) -> bool {
    if lost.kind == TestCheckKind::Case {
        return new.checks.iter().all(|it| it.kind != TestCheckKind::Case)
            && added
                .iter()
                .any(|it| matches!(it.kind, TestCheckKind::Call(_)) && it.literals.len() > 1);
    }
    let expects = pattern!(r"(?i)(raises|warns|throws?|rejects)\w*[(.]|errors?\.?(is|as)\(");
    pattern!(r"(?i)err|exc|warn|exit_code").is_match(&lost.key)
        && added.iter().any(|it| expects.is_match(&it.key))
}

/// Go tests check an error after each setup step, so removing one with its step loses nothing.
fn is_setup_error_check(check: &TestCheck<'_>) -> bool {
    pattern!(r"err!=nil$|^\w+\.NoError\(terr\)$").is_match(&check.key)
}

fn difference<'a, 'b>(of: &'b TestItem<'a>, other: &'b TestItem<'a>) -> Vec<&'b TestCheck<'a>> {
    surplus(&of.checks, &other.checks, |check| check.key.as_str())
}

/// What the change adds to the tests that run, and to the helpers that they use.
#[derive(Default)]
struct AddedChecks<'a> {
    checks: HashMap<&'a str, usize>,
    /// The checks in helpers. Each can replace any number of removed copies.
    shared: HashSet<&'a str>,
    words: HashSet<&'a str>,
    /// Every word of the tests and helpers that gained something.
    surroundings: HashSet<&'a str>,
}

impl<'a> AddedChecks<'a> {
    fn of(after: &'a [TestItem<'a>], origins: &[Option<&'a TestItem<'a>>]) -> Self {
        let used: HashSet<_> = after.iter().flat_map(|item| &item.words).collect();
        let mut additions = Self::default();
        for (new, old) in after.iter().zip(origins) {
            let is_used = new.role == TestItemRole::Test || used.contains(&new.name);
            if !is_used || new.skips.iter().any(|skip| !skip.is_conditional) {
                continue;
            }
            let checks = old.map_or(new.checks.iter().collect(), |old| difference(new, old));
            // A value moved out of an assertion is not an addition, unless a new check reads it.
            let asserted =
                old.iter().filter(|_| checks.is_empty()).flat_map(|old| difference(old, new));
            let had =
                old.iter().flat_map(|old| &old.data).chain(asserted.flat_map(|it| &it.literals));
            let data = surplus(&new.data, had, |word| **word);
            if !checks.is_empty() || !data.is_empty() {
                additions.surroundings.extend(&new.words);
            }
            additions.words.extend(data);
            for check in checks {
                *additions.checks.entry(&check.key).or_default() += 1;
                additions.words.extend(check.literals.iter().chain(&check.names));
            }
            if new.role == TestItemRole::Helper {
                additions.shared.extend(new.checks.iter().map(|check| check.key.as_str()));
            }
        }
        additions
    }

    /// Whether a removed check reappears, either verbatim or as values in a table or a call.
    fn contain(&mut self, check: &TestCheck<'_>) -> bool {
        if let Some(count) = self.checks.get_mut(check.key.as_str()).filter(|count| **count > 0) {
            *count -= 1;
            return true;
        }
        let values: Vec<_> = check.literals.iter().copied().filter(|it| !is_message(it)).collect();
        let marks = if values.is_empty() { &check.names } else { &values };
        self.shared.contains(check.key.as_str())
            || !marks.is_empty()
                && share(marks, &self.words) > 0.7
                && share(&check.names, &self.surroundings) >= 0.5
    }

    /// Whether a test with no successor was merged into others, or split among them.
    fn absorb(&mut self, test: &TestItem<'_>) -> bool {
        let data: Vec<_> = test.data.iter().copied().filter(|it| !is_message(it)).collect();
        let checks: Vec<_> =
            test.checks.iter().filter(|check| !is_setup_error_check(check)).collect();
        let is_a_new_row = !data.is_empty() && share(&data, &self.words) == 1.0;
        let is_nearby = |additions: &Self, check: &TestCheck<'_>| {
            share(&check.names, &additions.surroundings)
                .min(share(&check.literals, &additions.surroundings))
                >= 0.5
        };
        (is_a_new_row || !checks.is_empty() && share(&data, &self.surroundings) >= 0.5)
            && checks
                .iter()
                .all(|check| self.contain(check) || is_a_new_row && is_nearby(self, check))
    }
}

fn is_message(literal: &str) -> bool {
    pattern!(r"%[#+]?[vsdq]|\{\w*(:#?\?)?\}").is_match(literal)
}

fn share(words: &[&str], among: &HashSet<&str>) -> f64 {
    match words.len() {
        0 => 1.0,
        count => words.iter().filter(|word| among.contains(**word)).count() as f64 / count as f64,
    }
}
