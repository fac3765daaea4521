//! Sets each test's result beside the base's, follows the tests that moved, and chooses the tests
//! that each further question needs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hedgerow_gates::{DeclaredTest, SuiteChange, TestFate};
use hedgerow_syntax::Language;
use hedgerow_test_reports::{TestOutcome, TestResult};

use crate::TestFileEdit;
use crate::test_ids::{declaration_of, doc_test, is_from_file, plain_name, without_case};

/// Results by test id.
#[derive(Clone, Debug, Default)]
pub struct TestResults(BTreeMap<String, TestResult>);

impl TestResults {
    /// A test that runs more than once counts by its worst result, and a pass wins over a skip.
    pub fn add<'a>(&mut self, results: impl Iterator<Item = &'a TestResult>) {
        for result in results {
            let known = self.outcome(&result.id);
            if known.is_none_or(|it| it == TestOutcome::Skipped)
                || result.outcome == TestOutcome::Failed
            {
                self.0.insert(result.id.clone(), result.clone());
            }
        }
    }

    pub fn get(&self, id: &str) -> Option<&TestResult> {
        self.0.get(id)
    }

    pub fn outcome(&self, id: &str) -> Option<TestOutcome> {
        self.get(id).map(|result| result.outcome)
    }

    pub fn passed(&self, id: &str) -> bool {
        self.outcome(id) == Some(TestOutcome::Passed)
    }

    pub fn with(&self, outcome: TestOutcome) -> impl Iterator<Item = &String> + Clone {
        self.0.iter().filter(move |(_, result)| result.outcome == outcome).map(|(id, _)| id)
    }
}

/// The two runs, and what the change's text says about its tests.
pub struct TestSides<'a> {
    pub base: &'a TestResults,
    pub head: &'a TestResults,
    pub suite: &'a SuiteChange,
    pub edits: &'a [TestFileEdit],
    pub added_files: &'a BTreeSet<String>,
    pub removed_functions: &'a BTreeSet<String>,
}

/// A test that passed on the base, and is now skipped or does not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingTest {
    pub id: String,
    /// Its declaration, if the change removed that.
    pub removed: Option<DeclaredTest>,
    /// Whether it is gone, as opposed to skipped or deselected.
    pub is_deleted: bool,
    /// Whether it is a removed example, or a case of a test whose other cases still run.
    pub is_case: bool,
}

/// What became of the tests. The lists hold ids.
#[derive(Debug, Default)]
pub struct TestComparison {
    pub missing: Vec<MissingTest>,
    pub retired: Vec<String>,
    pub followed: usize,
    /// They pass, and the base has no test that they come from.
    pub new: Vec<String>,
    /// They pass, and their own code changed.
    pub edited: Vec<String>,
    /// They pass, and something that they may use changed: a helper, a fixture or a setting.
    pub affected: Vec<String>,
    /// They passed on the base, and were edited, merged or removed.
    pub old_edited: Vec<String>,
    /// They passed on the base, and something that they may use changed.
    pub old_affected: Vec<String>,
    /// The new tests that have no assertion.
    pub without_assertions: Vec<String>,
}

impl TestSides<'_> {
    pub fn compare(&self) -> TestComparison {
        let mut found = TestComparison::default();
        let (before, after) = (&self.suite.before, &self.suite.after);
        let old_tests = || before.iter().map(|(test, _)| test);
        let passing = self.head.with(TestOutcome::Passed);
        let declared = Vec::from_iter(passing.map(|id| (id, declaration_of(id, after.iter()))));
        let origins: HashMap<_, _> = (before.iter())
            .filter_map(|(old, fate)| match fate {
                TestFate::Kept(new) => Some((*new, old)),
                _ => None,
            })
            .collect();
        let cases_of = |test| declared.iter().filter(move |(_, it)| *it == Some(test));
        let mut unclaimed: BTreeSet<&String> =
            declared.iter().map(|(id, _)| *id).filter(|id| self.base.get(id).is_none()).collect();

        let mut successors = BTreeSet::new();
        let has_passing_twin = |old: &DeclaredTest| {
            declared.iter().filter_map(|it| it.1).any(|new| after[new].body == old.body)
        };

        let passed = self.base.with(TestOutcome::Passed);
        let passed = Vec::from_iter(passed.map(|id| (id, declaration_of(id, old_tests()))));
        for &(id, index) in &passed {
            let (test, fate) = index.map(|it| (&before[it].0, before[it].1)).unzip();
            let is_edited = match test.zip(fate) {
                Some((old, TestFate::Kept(new))) => self.differ(old, &after[new]),
                Some(_) => true,
                None => self.is_doc_test_of(id, |edit| edit.has_doc_test_edit),
            };
            found.old_edited.extend(is_edited.then(|| id.clone()));
            let outcome = self.head.outcome(id);
            if outcome.is_some_and(|it| it != TestOutcome::Skipped) {
                continue;
            }
            let is_followed = match fate {
                _ if outcome.is_some() => false,
                Some(TestFate::Kept(new)) if cases_of(new).next().is_some() => {
                    let had = passed.iter().filter(|(_, it)| *it == index).count();
                    if let Some((id, _)) = cases_of(new).find(|(id, _)| unclaimed.contains(id)) {
                        unclaimed.remove(id);
                    }
                    is_edited || cases_of(new).count() >= had
                }
                Some(TestFate::Merged) => declared.iter().any(|(_, test)| test.is_some()),
                Some(TestFate::Twin) if test.is_some_and(has_passing_twin) => {
                    found.retired.push(id.clone());
                    continue;
                }
                Some(TestFate::Gone | TestFate::Twin) => false,
                Some(TestFate::Kept(_)) | None => self
                    .claim_successor(id, &mut unclaimed)
                    .map(|it| successors.insert(it))
                    .is_some(),
            };
            if is_followed {
                found.followed += 1;
            } else if doc_test(id).is_some_and(|(_, item)| self.removed_functions.contains(item)) {
                found.retired.push(id.clone());
            } else {
                let removed = test.filter(|_| fate == Some(TestFate::Gone)).cloned();
                let is_deleted = removed.is_some()
                    || outcome.is_none() && fate.is_none() && self.may_be_deleted(id);
                let is_case = outcome.is_none()
                    && !self.edits.iter().any(|edit| edit.is_settings)
                    && (doc_test(id).is_some()
                        || declared.iter().any(|it| without_case(it.0) == without_case(id)));
                found.missing.push(MissingTest { id: id.clone(), removed, is_deleted, is_case });
            }
        }

        for &(id, index) in &declared {
            let is_edited =
                |new: usize| origins.get(&new).is_none_or(|old| self.differ(old, &after[new]));
            if unclaimed.contains(id) {
                found.new.push(id.clone());
                let is_empty = index.is_some_and(|it| checks_nothing(&after[it]));
                found.without_assertions.extend(is_empty.then(|| id.clone()));
            } else if index.is_some_and(is_edited)
                || successors.contains(id)
                || self.is_doc_test_of(id, |it| it.has_doc_test_edit || it.has_new_doc_test)
            {
                found.edited.push(id.clone());
            }
        }
        found.affected = self.affected(self.head, |_| true);
        found.old_affected = self.affected(self.base, |edit| {
            // A new helper or fixture matters only to a test that was edited to use it.
            edit.is_settings
                || edit.path.ends_with("conftest.py")
                || !self.added_files.contains(&edit.path)
        });
        found
    }

    fn differ(&self, old: &DeclaredTest, new: &DeclaredTest) -> bool {
        let is_touched = |edit: &TestFileEdit| {
            edit.path == new.path && edit.added.iter().any(|line| new.lines.contains(line))
        };
        (&old.body, &old.words) != (&new.body, &new.words)
            || (old.path == new.path && old.name == new.name && self.edits.iter().any(is_touched))
    }

    fn is_doc_test_of(&self, id: &str, is_wanted: impl Fn(&TestFileEdit) -> bool) -> bool {
        // pytest names a doc test by its file, as it does any other test.
        let file = doc_test(id).map(|(file, _)| file).or(id.split_once("::").map(|(file, _)| file));
        let mut edits = self.edits.iter().filter(|edit| is_wanted(edit));
        file.is_some_and(|file| edits.any(|edit| edit.path.ends_with(file)))
    }

    /// Pairs a test whose declaration is unknown with a new id, if one can be the same test.
    fn claim_successor<'i>(
        &self,
        id: &str,
        unclaimed: &mut BTreeSet<&'i String>,
    ) -> Option<&'i String> {
        let first =
            |is_like: &dyn Fn(&str) -> bool| unclaimed.iter().copied().find(|it| is_like(it));
        let successor = first(&|new| without_case(new) == without_case(id))
            .or_else(|| first(&|new| doc_test(new).is_some() && doc_test(id).is_some()))
            .or_else(|| first(&|new| plain_name(new) == plain_name(id)))
            .or_else(|| first(&|_| true).filter(|_| self.may_be_deleted(id)));
        successor.filter(|new| unclaimed.remove(*new))
    }

    /// Whether the change removes lines from a file that may declare the test.
    fn may_be_deleted(&self, id: &str) -> bool {
        let mut edits = self.edits.iter().filter(|it| !it.is_settings && !it.removed.is_empty());
        doc_test(id).is_some()
            || edits
                .any(|it| Language::of(&it.old_path).is_none() || is_from_file(id, &it.old_path))
    }

    /// The passing tests in each file that changed outside its tests. All of them, if a file with
    /// no test of its own changed.
    fn affected(&self, side: &TestResults, counts: impl Fn(&TestFileEdit) -> bool) -> Vec<String> {
        let is_outside = |edit: &&TestFileEdit| {
            let old = || self.suite.before.iter().map(|(test, _)| test);
            let is_in = |test: &DeclaredTest, path: &str, line| {
                test.path == path && test.lines.contains(line)
            };
            edit.is_settings
                || edit.removed.iter().any(|it| !old().any(|test| is_in(test, &edit.old_path, it)))
                || (edit.added.iter())
                    .any(|it| !self.suite.after.iter().any(|test| is_in(test, &edit.path, it)))
        };
        let mut ids = BTreeSet::new();
        for edit in self.edits.iter().filter(is_outside).filter(|edit| counts(edit)) {
            let is_own =
                |id: &&String| is_from_file(id, &edit.path) || is_from_file(id, &edit.old_path);
            let passing = side.with(TestOutcome::Passed);
            if edit.is_settings
                || !self.base.0.keys().chain(self.head.0.keys()).any(|it| is_own(&it))
            {
                return passing.cloned().collect();
            }
            ids.extend(passing.filter(is_own).cloned());
        }
        ids.into_iter().collect()
    }
}

/// A test with no assertion may still check that something succeeds, or that it panics.
fn checks_nothing(test: &DeclaredTest) -> bool {
    let checks = ["unwrap", "unwrap_err", "should_panic"].iter().any(|it| test.words.contains(*it));
    test.asserted.is_none() && !checks && !test.body.contains(".expect(")
}

/// Those of `tests` that were seen to pass.
pub fn passing_declarations(results: &TestResults, tests: Vec<DeclaredTest>) -> Vec<DeclaredTest> {
    let passed = results.with(TestOutcome::Passed);
    let indexes: BTreeSet<_> = passed.filter_map(|id| declaration_of(id, tests.iter())).collect();
    indexes.into_iter().map(|index| tests[index].clone()).collect()
}
