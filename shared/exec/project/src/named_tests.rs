//! Runs the tests that an agent names, in its own workspace, and words their results.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hedgerow_formats::one_line;
use hedgerow_plan::{BuildUnit, Check, CheckKind};
use hedgerow_test_reports::{TestOutcome, TestResult, is_within};

use crate::{
    CheckResult, Project, ProjectError, TestCounts, TestRequest, name_list, without_passing_tests,
};

const MAX_LISTED: usize = 20;
const MAX_EXPLAINED: usize = 8;
const MAX_OUTPUT_LINES: usize = 60;

/// The checks in which an agent's tests are looked for, and what is known to fail in them.
#[derive(Clone, Debug, Default)]
pub struct TestSuites {
    /// Those that may run tests, and the builds that they may need, in the plan's order.
    checks: Vec<(BuildUnit, Check)>,
    failing_on_base: Vec<String>,
}

/// The outcome of [`TestSuites::run`].
#[derive(Debug, Default)]
pub struct NamedTestRun {
    tests: BTreeMap<String, TestResult>,
    /// The commands that failed, and gave no failing test that would explain it.
    failed_commands: Vec<CheckResult>,
    /// The commands that passed, and reported no tests.
    silent_commands: Vec<CheckResult>,
    /// The failing tests that fail on the base too, and were not named one by one.
    excused: BTreeSet<String>,
    /// The names that no test has, and some ids that do exist.
    unknown: Option<(Vec<String>, Vec<String>)>,
}

impl TestSuites {
    pub fn new(checks: &[(&BuildUnit, &Check)], failing_on_base: Vec<String>) -> Self {
        let is_needed = |at: usize, unit: &BuildUnit, check: &Check| {
            let has_later_tests =
                checks[at..].iter().any(|(other, it)| other.name == unit.name && it.may_test());
            check.may_test() || check.kind == CheckKind::Build && has_later_tests
        };
        let checks = checks.iter().enumerate().filter(|(at, it)| is_needed(*at, it.0, it.1));
        let checks = checks.map(|(_, (unit, check))| ((*unit).clone(), (*check).clone()));
        Self { checks: checks.collect(), failing_on_base }
    }

    pub fn is_empty(&self) -> bool {
        self.checks.is_empty()
    }

    /// A name is a test's id, a file, a folder or a part of an id. With no names, all tests run.
    pub async fn run(
        &self,
        project: &Project,
        names: &[String],
    ) -> Result<NamedTestRun, ProjectError> {
        let names = names.iter().map(|it| it.trim().trim_start_matches("./").trim_end_matches('/'));
        let mut names = Vec::from_iter(names.map(TestName::new));
        if names.iter().any(|name| matches!(name.written, "" | ".")) {
            names.clear();
        }
        let (mut run, mut missing) = (NamedTestRun::default(), Vec::from_iter(&names));
        let (mut others, mut ran_whole) = (Vec::new(), Vec::new());
        // Runners choose tests only by whole ids. Any other name is looked for in a full run.
        for is_narrowed in [true, false].into_iter().skip(usize::from(names.is_empty())) {
            for (at, (unit, check)) in self.checks.iter().enumerate() {
                let is_done = !names.is_empty() && missing.is_empty();
                if is_done || ran_whole.contains(&at) {
                    continue;
                }
                let ids = Vec::from_iter(missing.iter().flat_map(|name| name.ids.clone()));
                let request = TestRequest {
                    only: is_narrowed.then_some(&ids),
                    timeout: project.timeout,
                    order: None,
                };
                let result = project.run_tests(unit, check, &request).await?;
                for test in result.each_test() {
                    if names.is_empty() || names.iter().any(|name| name.covers(test)) {
                        run.add(test);
                    } else if !is_narrowed {
                        others.push(test.clone());
                    }
                }
                missing.retain(|name| !run.tests.values().any(|test| name.covers(test)));
                if result.tests.is_none() && result.passed {
                    // Cargo writes no report if none of its programs is chosen.
                    if !is_narrowed || check.kind != CheckKind::Test {
                        ran_whole.push(at);
                        run.silent_commands.extend(check.may_test().then_some(result));
                    }
                } else if result.timed_out() || !result.passed && result.counts().ran() == 0 {
                    ran_whole.push(at);
                    run.failed_commands.push(result);
                }
            }
        }
        // The ids of compiled tests do not have the file's name.
        let stands_for_all = |name: &&TestName<'_>| {
            !name.written.ends_with(".py") && project.dir().join(name.written).exists()
        };
        if missing.iter().any(stands_for_all) {
            others.iter().for_each(|test| run.add(test));
            missing.retain(|name| !stands_for_all(name));
        }
        let has_run = !others.is_empty() || !run.tests.is_empty();
        if has_run && !missing.is_empty() {
            let examples = others.iter().map(|test| test.id.clone()).take(3).collect();
            run.unknown = Some((missing.iter().map(|it| it.written.into()).collect(), examples));
        }
        let is_named = |id: &str| names.iter().any(|name| id.ends_with(name.written));
        run.excused = self.failing_on_base.iter().filter(|id| !is_named(id)).cloned().collect();
        Ok(run)
    }
}

/// What an agent wrote to choose tests.
struct TestName<'a> {
    written: &'a str,
    /// The ids that it may stand for. Runners ignore those that do not exist.
    ids: Vec<String>,
}

impl<'a> TestName<'a> {
    fn new(written: &'a str) -> Self {
        let (file, rest) = written.split_once("::").unwrap_or((written, ""));
        let mut ids = vec![written.to_owned()];
        if let Some(module) = file.strip_suffix(".py") {
            // unittest's ids are dotted, from whichever folder it starts in.
            let parts = module.split('/').chain(rest.split("::").filter(|it| !it.is_empty()));
            let (parts, folders) = (Vec::from_iter(parts), module.matches('/').count());
            ids.extend((0..=folders).map(|start| parts[start..].join(".")));
        }
        Self { written, ids }
    }

    fn covers(&self, test: &TestResult) -> bool {
        let (id, file) = (test.id.as_str(), Path::new(self.written));
        let is_rust = file.extension().is_some_and(|it| it == "rs");
        let module = file.file_stem().filter(|_| is_rust).and_then(|it| it.to_str());
        // A file that does not load has an id of its own.
        let is_unloaded = |own: &String| test.outcome == TestOutcome::Failed && is_within(own, id);
        self.ids.iter().any(|own| is_within(id, own) || is_unloaded(own))
            || has_words(id, module.unwrap_or(self.written))
    }
}

fn has_words(id: &str, words: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    id.match_indices(words).any(|(at, _)| {
        !id[..at].ends_with(is_in_word) && !id[at + words.len()..].starts_with(is_in_word)
    })
}

impl NamedTestRun {
    fn add(&mut self, test: &TestResult) {
        let known = self.tests.get(&test.id).map(|known| known.outcome);
        if matches!(known, None | Some(TestOutcome::Skipped)) || test.outcome == TestOutcome::Failed
        {
            self.tests.insert(test.id.clone(), test.clone());
        }
    }

    fn with_outcome(&self, outcome: TestOutcome) -> impl Iterator<Item = &TestResult> {
        self.tests.values().filter(move |test| test.outcome == outcome)
    }

    fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.with_outcome(TestOutcome::Failed).filter(|test| !self.excused.contains(&test.id))
    }

    /// `None` if a name matches no test, or nothing ran.
    pub fn passed(&self) -> Option<bool> {
        // Where the tests ran, the failure of a command of no known kind says nothing about them.
        let has_run = TestCounts::of(self.tests.values()).ran() > 0;
        let has_failed = self.failures().next().is_some()
            || self.failed_commands.iter().any(|it| !has_run || it.kinds != [CheckKind::Other]);
        let has_result = has_run || has_failed || !self.silent_commands.is_empty();
        (has_result && self.unknown.is_none()).then_some(!has_failed)
    }

    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        for test in self.failures().take(MAX_EXPLAINED) {
            let message = test.message.as_deref().unwrap_or("It gave no message.");
            lines.push(format!("FAILED {}\n    {}", test.id, message.replace('\n', "\n    ")));
        }
        let excused = self.with_outcome(TestOutcome::Failed);
        let excused = excused.filter(|test| self.excused.contains(&test.id));
        let (expected, skipped): (Vec<_>, Vec<_>) =
            self.with_outcome(TestOutcome::Skipped).partition(|test| test.failed_as_expected);
        let passed = Vec::from_iter(self.with_outcome(TestOutcome::Passed));
        for (label, tests) in [
            ("Also failed", self.failures().skip(MAX_EXPLAINED).collect()),
            ("Failed, as on the default branch", excused.collect()),
            ("Failed as expected", expected),
            ("Skipped", skipped),
            ("Passed", if passed.len() <= MAX_LISTED { passed } else { Vec::new() }),
        ] {
            let ids = name_list(tests.iter().map(|test| &test.id), MAX_LISTED);
            lines.extend((!tests.is_empty()).then(|| format!("{label}: {ids}.")));
        }
        for result in &self.failed_commands {
            let end = end_of(&without_passing_tests(&result.output));
            lines.push(format!("{} failed ({}):\n{end}", result.name(), result.exit));
        }
        for result in self.silent_commands.iter().filter(|_| self.tests.is_empty()) {
            lines.push(format!("{} passed. It gives no result for each test.", result.name()));
        }
        if let Some((names, examples)) = &self.unknown {
            lines.push(format!("No test matches {}.", name_list(names, MAX_LISTED)));
            let ids = name_list(examples, examples.len());
            lines.extend((!examples.is_empty()).then(|| format!("Ids here look like {ids}.")));
        }
        if !self.tests.is_empty() {
            lines.push(format!("Tests: {}.", TestCounts::of(self.tests.values())));
        }
        if lines.is_empty() { "No test ran.".to_owned() } else { lines.join("\n") }
    }
}

fn end_of(output: &str) -> String {
    let cut = output.lines().count().saturating_sub(MAX_OUTPUT_LINES);
    let note = (cut > 0).then(|| format!("[{cut} earlier lines are left out.]"));
    let shorter = |line: &str| if line.len() > 400 { one_line(line, 400) } else { line.to_owned() };
    Vec::from_iter(note.into_iter().chain(output.lines().skip(cut).map(shorter))).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_covers_the_tests_of_each_runner_and_no_longer_name() {
        for (name, id, is_covered) in [
            ("tests/test_a.py", "tests/test_a.py::test_b[1]", true),
            ("tests/test_a.py::A::test_b", "test_a.A.test_b", true),
            ("tests/test_a.py", "tests.test_a.A.test_b", true),
            ("tests", "tests/test_a.py::test_b", true),
            ("test_b", "tests/test_a.py::test_b[1]", true),
            ("test_b", "tests/test_a.py::test_bc", false),
            ("tests/test_a.py", "tests/test_ab.py::test_b", false),
            ("tests/parse.rs", "semver::parse simple", true),
            ("TestTen", "shop/price TestTen/kg", true),
        ] {
            let (outcome, id) = (TestOutcome::Passed, id.to_owned());
            let test = TestResult {
                id,
                outcome,
                duration_ms: None,
                message: None,
                failed_as_expected: false,
            };
            assert_eq!(TestName::new(name).covers(&test), is_covered, "{name}: {}", test.id);
        }
    }
}
