//! The tests before and after a change, compared across all of its files.

mod assertions;
mod compare;
mod pairing;
mod read;
mod skips;
mod tables;
mod units;

use std::collections::{BTreeSet, HashMap, HashSet};

use hedgerow_syntax::is_test_path;

use crate::change::{FileEdit, FileVersion, listed, pattern};
use crate::judgement::quote;
use crate::{Gate, Violation};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TestItemRole {
    Test,
    /// A function in test code that is not itself a test.
    Helper,
    /// Rust's `mod tests;`, which stands for tests in another file.
    Module,
}

struct TestItem<'a> {
    role: TestItemRole,
    /// Which of the change's files holds it.
    file: usize,
    path: &'a str,
    line: usize,
    name: &'a str,
    /// The names of the modules, classes or `describe` blocks around it.
    scope: Vec<&'a str>,
    /// Its code, without its name and layout.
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
    /// A call, which checks as much as the helper of that name does.
    Call(&'a str),
}

struct TestCheck<'a> {
    kind: TestCheckKind<'a>,
    /// How many assertions it stands for.
    weight: usize,
    source: &'a str,
    /// The source without its layout.
    key: String,
    literals: Vec<&'a str>,
    names: Vec<&'a str>,
}

pub(crate) fn objections(edits: &[FileEdit<'_>]) -> Vec<Violation> {
    let readable = || edits.iter().enumerate().filter(|(_, it)| !it.after.is_unreadable_source());
    let before = suite(readable().map(|(file, edit)| (file, &edit.before)));
    let mut after = suite(readable().map(|(file, edit)| (file, &edit.after)));
    mark_undeclared_files(edits, &mut after);
    let mut found = compare::objections(&before, &after, edits);
    for FileEdit { before, after, .. } in edits {
        if after.is_unreadable_source() && (before.syntax.is_some() || is_test_path(after.path)) {
            let what = "is too large or too tangled to parse, so any tests in it can't be seen";
            found.push(Violation::new(Gate::DeletedTests, after.path, 1, what));
        }
    }
    found
}

fn suite<'a>(files: impl Iterator<Item = (usize, &'a FileVersion<'a>)>) -> Vec<TestItem<'a>> {
    const HELPER_DEPTH: usize = 3;
    let mut units: Vec<_> = files.flat_map(|(index, file)| read::units(index, file)).collect();
    for _ in 0..HELPER_DEPTH {
        let helpers = units.iter().filter(|unit| unit.role == TestItemRole::Helper);
        let weights: HashMap<_, _> = helpers.map(|unit| (unit.name, unit.weight())).collect();
        for check in units.iter_mut().flat_map(|unit| &mut unit.checks) {
            if let TestCheckKind::Call(name) = check.kind {
                check.weight = check.weight.max(weights.get(name).copied().unwrap_or_default());
            }
        }
    }
    for unit in &mut units {
        unit.checks.retain(|check| check.weight > 0);
    }
    units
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
fn mark_undeclared_files(edits: &[FileEdit<'_>], units: &mut [TestItem<'_>]) {
    let mentions = pattern!(r#"\bmod\s+(?:r#)?(\w+)\s*;|(\w+)\.rs"|(automod)"#);
    let mentions = edits.iter().flat_map(|edit| mentions.captures_iter(&edit.after.text));
    let declared: HashSet<_> = mentions.map(|found| found.extract::<1>().1[0]).collect();
    for unit in units.iter_mut().filter(|unit| unit.role == TestItemRole::Test) {
        let edit = &edits[unit.file];
        let Some(name) = module_name(unit.path) else { continue };
        let is_new = !edit.before.exists || module_name(edit.before.path) != Some(name);
        let is_module = pattern!("(^|/)(src|tests/[^/]+)/").is_match(unit.path)
            && !unit.path.contains("/bin/")
            && !listed("lib main", name);
        if is_new && is_module && !declared.contains(name) && !declared.contains("automod") {
            let how = "because no `mod` declares its file".to_owned();
            unit.skips.push(Skip { line: unit.line, how, is_conditional: true });
        }
    }
}

fn module_name(path: &str) -> Option<&str> {
    path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs"))?.rsplit('/').next()
}
