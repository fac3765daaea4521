//! The tests that a change's files declare, and what became of each, for use outside the gates.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::{TestCheckKind, TestItem, TestItemRole, suite};
use crate::change::FileVersion;
use crate::{ChangedFile, FileContent};

/// A test as its source declares it. A runner may report it as several, one for each case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeclaredTest {
    pub path: String,
    /// The modules, classes or `describe` blocks around it.
    pub scope: Vec<String>,
    pub name: String,
    /// The line that names it.
    pub line: u32,
    /// With its attributes or decorators.
    pub lines: RangeInclusive<u32>,
    /// Its code, without its name and whitespace.
    pub body: String,
    /// Every name and literal in it.
    pub words: BTreeSet<String>,
    /// The names in its assertions. `None` if it has no assertion.
    pub asserted: Option<BTreeSet<String>>,
}

/// What a change did with one of the base's tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestFate {
    /// It is now this one of [`SuiteChange::after`], perhaps moved, renamed or edited.
    Kept(usize),
    /// Its assertions went into other tests.
    Merged,
    /// An identical test remains beside it.
    Twin,
    Gone,
}

/// The tests in a change's files, before and after.
#[derive(Clone, Debug, Default)]
pub struct SuiteChange {
    pub before: Vec<(DeclaredTest, TestFate)>,
    pub after: Vec<DeclaredTest>,
}

impl SuiteChange {
    /// `fates` has one item for each of `before`, with indexes into `after`.
    pub(super) fn of(
        before: &[TestItem<'_>],
        fates: Vec<TestFate>,
        after: &[TestItem<'_>],
    ) -> Self {
        let mut tests = Vec::new();
        let mut places = Vec::new();
        for item in after {
            places.push(tests.len());
            tests.extend(item.as_test());
        }
        let before = before.iter().zip(fates).filter_map(|(item, fate)| match fate {
            TestFate::Kept(index) => Some((item.as_test()?, TestFate::Kept(places[index]))),
            _ => Some((item.as_test()?, fate)),
        });
        Self { before: before.collect(), after: tests }
    }
}

/// The tests in one file that nothing skips.
pub fn running_tests(path: &str, source: Vec<u8>) -> Vec<DeclaredTest> {
    let (before, after) = (FileContent::Absent, FileContent::Bytes(source));
    let file =
        ChangedFile { path: path.into(), old_path: None, before, after, added: 0, removed: 0 };
    let version = FileVersion::of(&file.path, &file.after);
    let items = suite([(0, &version)].into_iter());
    items.iter().filter(|item| item.skips.is_empty()).filter_map(TestItem::as_test).collect()
}

impl TestItem<'_> {
    fn as_test(&self) -> Option<DeclaredTest> {
        let assertions = self.checks.iter().filter(|check| check.kind != TestCheckKind::Case);
        let asserted = assertions.flat_map(|check| &check.names).map(ToString::to_string);
        let scope = self.scope.iter().filter(|name| !name.is_empty());
        (self.role == TestItemRole::Test).then(|| DeclaredTest {
            path: self.path.to_owned(),
            scope: scope.map(ToString::to_string).collect(),
            name: self.name.to_owned(),
            line: self.line as u32,
            lines: *self.lines.start() as u32..=*self.lines.end() as u32,
            body: self.body.clone(),
            words: self.words.iter().map(ToString::to_string).collect(),
            asserted: (self.weight() > 0).then(|| asserted.collect()),
        })
    }
}
