//! Failed checks as an agent reads them: each failure once, and nothing about the tests that pass.

use std::collections::HashSet;

use hedgerow_formats::pattern;
use hedgerow_plan::CheckKind;

use crate::{CheckReport, CheckResult};

/// What pytest, unittest, Cargo, nextest, Go, TAP and the Node runners print for a passing test.
const PASSING_LINE: &str = r"(?x)
      \ \.\.\.\ ok$ | \ PASSED(\ +\[\ *\d+%\])?$ | ^PASSED\  | ^(\S+\ )?[.sx]+\ +\[\ *\d+%\]$
    | ^\s*(---\ PASS:|===\ (RUN|PAUSE|CONT)\ |PASS\ |[✓✔]\ |ok\ \d+\ )";

/// `output` without the lines that only say that a test passed. It says how many those were.
pub fn without_passing_tests(output: &str) -> String {
    let (passing, kept): (Vec<_>, Vec<_>) =
        output.trim_end().lines().partition(|line| pattern!(PASSING_LINE).is_match(line));
    match passing.len() {
        0 => kept.join("\n"),
        count => format!("[Lines left out, about tests that pass: {count}.]\n{}", kept.join("\n")),
    }
}

impl CheckResult {
    /// Like [`Self::explanation`], but with only the output that the tests' messages do not repeat.
    pub fn short_explanation(&self) -> String {
        self.explained_with(&self.further_output())
    }

    fn further_output(&self) -> String {
        let broken = self.newly_failing();
        // A message of one line has no traceback, or says only that the test did not finish.
        let has_details = |message: &String| message.lines().nth(1).is_some();
        let is_explained = self.kinds == [CheckKind::Test]
            && !self.timed_out()
            && !broken.is_empty()
            && broken.iter().all(|test| test.message.as_ref().is_some_and(has_details));
        if is_explained { String::new() } else { without_passing_tests(&self.output) }
    }
}

impl CheckReport {
    /// The checks that failed. A test that fails in several of them is explained once.
    pub fn failures_text(&self) -> String {
        let (mut told, mut parts) = (HashSet::new(), Vec::new());
        for result in self.results.iter().filter(|result| !result.passed) {
            let broken = result.newly_failing();
            let known = told.len();
            told.extend(broken.iter().map(|test| (&result.dir, &test.id)));
            let text = match told.len() == known && !broken.is_empty() {
                true => format!("The same tests fail.\n{}", result.further_output()),
                false => result.short_explanation(),
            };
            let text = format!("{} failed ({}):\n{text}", result.name(), result.exit);
            parts.push(text.trim_end().to_owned());
        }
        parts.join("\n\n")
    }
}

#[cfg(test)]
mod tests {
    use hedgerow_test_reports::{TestOutcome, TestResult, TestRun};

    use super::*;

    fn failed(command: &str, kinds: &[CheckKind]) -> CheckResult {
        let test = TestResult {
            id: "a.py::test_b".into(),
            outcome: TestOutcome::Failed,
            duration_ms: None,
            message: Some("assert 1 == 2\na.py:4: AssertionError".into()),
            failed_as_expected: false,
        };
        let output = "a.py::test_a PASSED [ 50%]\ntest c ... ok\nE assert 1 == 2\nF401 unused";
        let (kinds, tests) = (kinds.to_vec(), Some(TestRun { tests: vec![test] }));
        CheckResult { kinds, tests, ..CheckResult::failed(command, "exit code 1", output) }
    }

    #[test]
    fn a_failure_is_told_once_however_many_checks_have_it() {
        let results = ["pytest", "pytest -O"].map(|it| failed(it, &[CheckKind::Test])).into();
        let text = CheckReport { results, left_out: Vec::new() }.failures_text();
        assert_eq!(text.matches("assert 1 == 2").count(), 1, "{text}");
        assert!(
            text.ends_with("`pytest -O` failed (exit code 1):\nThe same tests fail."),
            "{text}"
        );
    }

    #[test]
    fn a_command_that_also_lints_keeps_its_output_without_the_passing_tests() {
        let text = failed("make", &[CheckKind::Test, CheckKind::Lint]).short_explanation();
        assert!(text.ends_with("tests that pass: 2.]\nE assert 1 == 2\nF401 unused"), "{text}");
    }
}
