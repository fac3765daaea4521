//! The result of one command, with a result for each of its tests.

use std::collections::HashSet;
use std::fmt;

use hedgerow_formats::one_line;
use hedgerow_plan::{CheckKind, ROOT};
use hedgerow_sandbox::{CommandExit, CommandOutput};
use hedgerow_test_reports::{TestOutcome, TestResult, TestRun};
use serde::{Deserialize, Serialize};

use crate::name_list;

/// How many failing tests are shown with their messages.
const MAX_EXPLAINED_TESTS: usize = 10;

/// The result of one check or setup command. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    /// Also true of a check that fails only as it does on the default branch.
    pub passed: bool,
    /// In words: "exit code 1", "timed out".
    pub exit: String,
    /// The start and end of what it printed.
    pub output: String,
    /// Where it ran, unless that is the root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<CheckKind>,
    /// The command failed, but it fails on the default branch too, and no additional test fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fails_on_base: bool,
    /// The tests that fail here and on the default branch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub already_failing: Vec<String>,
    /// The command failed, and passed when it was run again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passed_on_rerun: bool,
    /// The tests that both passed and failed on this tree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<String>,
    /// A clause for each act of hedgerow's that may explain the failure, such as blocking a host.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// `None` if no test runner wrote a report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestRun>,
}

/// How many tests passed, failed and were skipped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub failed_as_expected: usize,
}

impl TestCounts {
    pub(crate) fn of<'a>(tests: impl Iterator<Item = &'a TestResult>) -> Self {
        let mut counts = Self::default();
        for test in tests {
            match test.outcome {
                TestOutcome::Skipped if test.failed_as_expected => counts.failed_as_expected += 1,
                TestOutcome::Passed => counts.passed += 1,
                TestOutcome::Failed => counts.failed += 1,
                TestOutcome::Skipped => counts.skipped += 1,
            }
        }
        counts
    }

    pub fn ran(self) -> usize {
        self.passed + self.failed
    }
}

impl fmt::Display for TestCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)?;
        match self.failed_as_expected {
            0 => Ok(()),
            count => write!(f, ", {count} failed as expected"),
        }
    }
}

impl CheckResult {
    pub(crate) fn new(command: &str, output: &CommandOutput) -> Self {
        Self { passed: output.success(), ..Self::failed(command, output.exit, output.text()) }
    }

    /// A failed result that has no process behind it. `why` takes the place of the exit status.
    pub fn failed(command: &str, why: impl ToString, output: impl Into<String>) -> Self {
        let (command, exit, output) = (command.to_owned(), why.to_string(), output.into());
        Self { command, exit, output, ..Self::default() }
    }

    pub(crate) fn within(self, dir: &str) -> Self {
        Self { dir: (dir != ROOT).then(|| dir.to_owned()), ..self }
    }

    pub fn counts(&self) -> TestCounts {
        TestCounts::of(self.each_test())
    }

    pub fn timed_out(&self) -> bool {
        self.exit == CommandExit::TimedOut.to_string()
    }

    pub fn each_test(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().flat_map(|run| &run.tests)
    }

    pub(crate) fn ids(&self, outcome: TestOutcome) -> impl Iterator<Item = &str> {
        self.each_test().filter(move |test| test.outcome == outcome).map(|test| test.id.as_str())
    }

    /// The tests that fail here, and not on the default branch.
    pub fn newly_failing(&self) -> Vec<&TestResult> {
        let known: HashSet<_> = self.already_failing.iter().collect();
        let failed = self.each_test().filter(|test| test.outcome == TestOutcome::Failed);
        failed.filter(|test| !known.contains(&test.id)).collect()
    }

    /// Merges in an earlier, failed run on the same tree. A test counts as failed only if it passed
    /// in neither run.
    #[must_use]
    pub fn merged_with_earlier_run(mut self, earlier: &Self) -> Self {
        let failed_before: HashSet<_> = earlier.ids(TestOutcome::Failed).collect();
        let passed_before: HashSet<_> = earlier.ids(TestOutcome::Passed).collect();
        let (mut flaky, mut has_flaky_failure) = (earlier.flaky.clone(), false);
        for test in self.tests.iter_mut().flat_map(|run| &mut run.tests) {
            let id = test.id.as_str();
            if test.outcome == TestOutcome::Failed && passed_before.contains(id) {
                (test.outcome, has_flaky_failure) = (TestOutcome::Passed, true);
            } else if test.outcome != TestOutcome::Passed || !failed_before.contains(id) {
                continue;
            }
            flaky.push(test.id.clone());
        }
        flaky.sort();
        flaky.dedup();
        // Flaky tests cannot explain an earlier run in which no test failed. And a command that
        // does more than test may not have reached its later steps.
        let is_only_tests = self.kinds == [CheckKind::Test] && !self.timed_out();
        self.passed |= has_flaky_failure
            && is_only_tests
            && self.counts().failed == 0
            && !failed_before.is_empty();
        Self { passed_on_rerun: self.passed, flaky, ..self }
    }

    /// The command, and where it ran.
    pub fn name(&self) -> String {
        let command = one_line(&self.command, 200);
        self.dir.as_ref().map_or(format!("`{command}`"), |dir| format!("`{command}` in {dir}/"))
    }

    /// Summarises a failure in one sentence: the failing tests, or else the likeliest error line.
    pub fn summary(&self) -> String {
        let detail = match self.newly_failing().as_slice() {
            [] if !self.remarks.is_empty() => {
                let line = self.likely_error_line().map(|line| one_line(line, 200));
                let printed = line.map(|line| format!(". It said: {line}")).unwrap_or_default();
                Some(self.remarks.join("; ") + &printed)
            }
            [] => self.likely_error_line().map(|line| one_line(line, 200)),
            [test] => {
                let why = test.message.as_deref().and_then(|message| message.lines().next());
                let why = why.map(|why| format!(": {}", one_line(why, 200)));
                Some(format!("{} fails{}", one_line(&test.id, 200), why.unwrap_or_default()))
            }
            tests => Some(format!("{} fail", name_list(tests.iter().map(|test| &test.id), 3))),
        };
        let detail = detail.map(|detail| format!(": {}", detail.trim_end_matches('.')));
        format!("{} failed ({}){}.", self.name(), self.exit, detail.unwrap_or_default())
    }

    /// Each test that fails with its message, and then the output.
    pub fn explanation(&self) -> String {
        self.explained_with(&self.output)
    }

    pub(crate) fn explained_with(&self, output: &str) -> String {
        let (broken, mut text) = (self.newly_failing(), String::new());
        for test in broken.iter().take(MAX_EXPLAINED_TESTS) {
            let message = test.message.as_deref().unwrap_or("It gave no message.").trim_end();
            text += &format!("{} fails:\n    {}\n", test.id, message.replace('\n', "\n    "));
        }
        if let Some(rest) = broken.get(MAX_EXPLAINED_TESTS..).filter(|rest| !rest.is_empty()) {
            text +=
                &format!("These fail too: {}.\n", name_list(rest.iter().map(|test| &test.id), 30));
        }
        if !self.already_failing.is_empty() {
            let known = name_list(&self.already_failing, 30);
            text += &format!("These fail on the default branch too, and do not count: {known}.\n");
        }
        for remark in &self.remarks {
            text += &format!("Note: {remark}.\n");
        }
        if !text.is_empty() && !output.is_empty() {
            text += "\nIt printed:\n";
        }
        (text + output).trim_end().to_owned()
    }

    /// The output line that most likely explains the failure, for a command with no test report.
    pub fn likely_error_line(&self) -> Option<&str> {
        let mut lines = self.output.lines().map(str::trim).filter(|line| !line.is_empty());
        let with =
            |signs: &[&str]| lines.clone().find(|it| signs.iter().any(|sign| it.contains(sign)));
        with(&["FAILED", "FAIL:"])
            .or(with(&["error: ", "error[", "error ", "Error: ", "ERROR"]))
            .or(lines.next_back())
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.passed {
            write!(f, "{} failed ({})", self.name(), self.exit)?;
            return match self.explanation().as_str() {
                "" => Ok(()),
                explanation => write!(f, ":\n{explanation}"),
            };
        }
        let verdict = match self.fails_on_base {
            true => "fails as on the default branch",
            false => "passed",
        };
        write!(f, "{} {verdict}", self.name())?;
        match self.tests {
            Some(_) => write!(f, " (tests: {})", self.counts()),
            None => Ok(()),
        }
    }
}
