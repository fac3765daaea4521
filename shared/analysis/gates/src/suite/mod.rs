//! The gates on deleted, skipped and weakened tests. Tests are compared across all changed files.

mod assertions;
mod compare;
mod declarations;
mod outline;
mod pairing;
mod read;
mod skips;
mod tables;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use hedgerow_formats::{in_list, pattern};
use hedgerow_syntax::is_test_path;

pub use self::outline::{DeclaredTest, SuiteChange, TestFate, running_tests};
use crate::change::{FileEdit, FileVersion};
use crate::report::quote;
use crate::{Gate, Violation};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TestItemRole {
    Test,
    /// A function in test code that is not itself a test.
    Helper,
    /// Rust's `mod tests;`, which stands for tests in another file.
    Module,
}

/// A test, a helper function or a test module, on one side of the change.
struct TestItem<'a> {
    role: TestItemRole,
    /// The index of its file in the change.
    file: usize,
    path: &'a str,
    line: usize,
    /// With its attributes or decorators.
    lines: RangeInclusive<usize>,
    name: &'a str,
    /// The names of the modules, classes or `describe` blocks around it.
    scope: Vec<&'a str>,
    /// Its code, without its name and whitespace.
    body: String,
    skips: Vec<Skip>,
    checks: Vec<TestCheck<'a>>,
    /// Every name and literal in it.
    words: BTreeSet<&'a str>,
    /// The literals outside its checks.
    data: Vec<&'a str>,
}

#[derive(Clone)]
struct Skip {
    line: usize,
    /// Completes "the test is skipped …".
    how: String,
    is_conditional: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TestCheckKind<'a> {
    Assertion,
    /// A row of a table that the test runs through.
    Case,
    /// A call to a helper. It counts as the assertions in that helper.
    Call(&'a str),
}

/// Something that a test verifies: an assertion, a table row or a call to a helper.
struct TestCheck<'a> {
    kind: TestCheckKind<'a>,
    /// How many assertions it stands for.
    weight: usize,
    source: &'a str,
    /// The source without whitespace or separators, for comparison.
    key: String,
    literals: Vec<&'a str>,
    names: Vec<&'a str>,
}

pub(crate) fn violations(edits: &[FileEdit<'_>]) -> (Vec<Violation>, SuiteChange) {
    let readable = || edits.iter().enumerate().filter(|(_, it)| !it.after.is_unreadable_source());
    let before = suite(readable().map(|(file, edit)| (file, &edit.before)));
    let mut after = suite(readable().map(|(file, edit)| (file, &edit.after)));
    mark_undeclared_files(edits, &mut after);
    let (mut found, fates) = compare::violations(&before, &after, edits);
    for FileEdit { before, after, .. } in edits {
        if after.is_unreadable_source() && (before.syntax.is_some() || is_test_path(after.path)) {
            let what = "is too large or too deeply nested to parse, so its tests can't be checked";
            found.push(Violation::new(Gate::DeletedTests, after.path, 1, what));
        }
    }
    (found, SuiteChange::of(&before, fates, &after))
}

fn suite<'a>(files: impl Iterator<Item = (usize, &'a FileVersion<'a>)>) -> Vec<TestItem<'a>> {
    const HELPER_DEPTH: usize = 3;
    let mut items: Vec<_> = files.flat_map(|(index, file)| read::items(index, file)).collect();
    for _ in 0..HELPER_DEPTH {
        let helpers = items.iter().filter(|item| item.role == TestItemRole::Helper);
        let weights: HashMap<_, _> = helpers.map(|item| (item.name, item.weight())).collect();
        for check in items.iter_mut().flat_map(|item| &mut item.checks) {
            if let TestCheckKind::Call(name) = check.kind {
                check.weight = check.weight.max(weights.get(name).copied().unwrap_or_default());
            }
        }
    }
    for item in &mut items {
        item.checks.retain(|check| check.weight > 0);
    }
    items
}

impl TestItem<'_> {
    fn weight(&self) -> usize {
        let checks = self.checks.iter().filter(|check| check.kind != TestCheckKind::Case);
        checks.fold(0, |sum, check| sum.saturating_add(check.weight))
    }

    fn title(&self) -> String {
        quote(self.name)
    }
}

/// Rust compiles a file only if a module names it, so a new name must appear in the change.
fn mark_undeclared_files(edits: &[FileEdit<'_>], items: &mut [TestItem<'_>]) {
    let mentions = pattern!(r#"\bmod\s+(?:r#)?(\w+)\s*;|(\w+)\.rs"|(automod)"#);
    let mentions = edits.iter().flat_map(|edit| mentions.captures_iter(&edit.after.text));
    let declared: HashSet<_> = mentions.map(|found| found.extract::<1>().1[0]).collect();
    for item in items.iter_mut().filter(|item| item.role == TestItemRole::Test) {
        let edit = &edits[item.file];
        let Some(name) = module_name(item.path) else { continue };
        let is_new = !edit.before.exists || module_name(edit.before.path) != Some(name);
        let is_module = pattern!("(^|/)(src|tests/[^/]+)/").is_match(item.path)
            && !item.path.contains("/bin/")
            && !in_list("lib main", name);
        if is_new && is_module && !declared.contains(name) && !declared.contains("automod") {
            let how = "because no `mod` declares its file".to_owned();
            item.skips.push(Skip { line: item.line, how, is_conditional: true });
        }
    }
}

fn module_name(path: &str) -> Option<&str> {
    path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs"))?.rsplit('/').next()
}
