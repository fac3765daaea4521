//! The results of a commit's checks, and their wording for people and models.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use hedgerow_formats::{code_span, one_line};
use hedgerow_plan::{CheckKind, SkippedStep};
use hedgerow_sandbox::RunError;
use hedgerow_test_reports::TestOutcome;
use serde::{Deserialize, Serialize};

use crate::{CheckResult, TestCounts};

const MAX_NAMED_TESTS: usize = 10;

/// The results of all of a commit's checks. It displays as plain text for a model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckReport {
    pub results: Vec<CheckResult>,
    /// The plan's checks that were skipped, or whose results say nothing about this commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<SkippedStep>,
}

impl From<CheckResult> for CheckReport {
    fn from(result: CheckResult) -> Self {
        Self { results: vec![result], left_out: Vec::new() }
    }
}

impl CheckReport {
    /// True also where no check ran.
    pub fn passed(&self) -> bool {
        self.failure().is_none()
    }

    pub fn failure(&self) -> Option<&CheckResult> {
        self.results.iter().find(|result| !result.passed)
    }

    /// One sentence on the first failure.
    pub fn summary(&self) -> String {
        self.failure().map(CheckResult::summary).unwrap_or_default()
    }

    /// The commands that succeeded, without those that only fail as on the default branch.
    pub fn succeeded(&self) -> Vec<String> {
        let results = self.results.iter().filter(|result| result.passed && !result.fails_on_base);
        results.map(|result| result.command.clone()).collect()
    }

    /// A test that several checks run counts once, by its worst result.
    pub fn counts(&self) -> TestCounts {
        let mut outcomes = BTreeMap::new();
        for result in &self.results {
            for test in result.each_test() {
                let known = outcomes.entry((&result.dir, &test.id)).or_insert(test);
                if known.outcome == TestOutcome::Skipped || test.outcome == TestOutcome::Failed {
                    *known = test;
                }
            }
        }
        TestCounts::of(outcomes.into_values())
    }

    pub fn failing_tests(&self) -> Vec<String> {
        distinct(self.results.iter().flat_map(|result| result.ids(TestOutcome::Failed)))
    }

    pub fn flaky_tests(&self) -> Vec<String> {
        distinct(self.results.iter().flat_map(|result| &result.flaky).map(String::as_str))
    }

    /// Whether a test ran, or a command that may be one but gives no results.
    pub fn may_have_tested(&self) -> bool {
        let has_no_report = |result: &CheckResult| {
            let may_test = |kind: &CheckKind| matches!(kind, CheckKind::Test | CheckKind::Other);
            result.tests.is_none() && result.kinds.iter().any(may_test)
        };
        self.counts().ran() > 0 || self.results.iter().any(has_no_report)
    }

    /// Sentences to show beside the list of checks: test counts, flaky tests and checks left out.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::from_iter(match self.counts() {
            counts if counts.ran() > 0 => Some(format!("Tests: {counts}.")),
            _ if self.may_have_tested() => None,
            _ => Some("No test ran.".to_owned()),
        });
        let mut previous: &[String] = &[];
        for result in &self.results {
            let name = result.name();
            if result.fails_on_base {
                remarks.push(match result.already_failing.as_slice() {
                    [] => format!("{name} fails as on the default branch, though no test does."),
                    tests if tests == previous => format!("{name} fails only in the same tests."),
                    tests => format!(
                        "{name} fails only in tests that fail on the default branch: {}.",
                        name_list(tests, MAX_NAMED_TESTS)
                    ),
                });
                previous = &result.already_failing;
            }
            if result.fails_on_base && result.kinds.len() > 1 {
                remarks.push(format!("Whatever {name} runs after its tests may not have run."));
            }
            if !result.flaky.is_empty() {
                let tests = name_list(&result.flaky, MAX_NAMED_TESTS);
                remarks.push(format!("Flaky, having both failed and passed: {tests}."));
            } else if result.passed_on_rerun {
                remarks.push(format!("{name} failed, and passed when it was run again."));
            }
        }
        remarks.extend(self.left_out_sentences());
        remarks
    }

    pub fn left_out_sentences(&self) -> impl Iterator<Item = String> {
        self.left_out.iter().map(|SkippedStep { command, reason, .. }| {
            format!("Left out: `{}`, as {}.", one_line(command, 200), reason.trim_end_matches('.'))
        })
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.results.is_empty() && self.left_out.is_empty() {
            return f.write_str("No checks ran: none were detected, and `checks` names none.");
        }
        // The failures come last, where a reader looks first.
        let (passed, failed): (Vec<_>, Vec<_>) = self.results.iter().partition(|it| it.passed);
        let mut lines: Vec<_> = passed.iter().map(ToString::to_string).collect();
        if !passed.is_empty() || failed.is_empty() {
            lines.extend(self.remarks());
        }
        lines.extend(failed.iter().map(ToString::to_string));
        f.write_str(&lines.join("\n"))
    }
}

fn distinct<'a>(ids: impl Iterator<Item = &'a str>) -> Vec<String> {
    BTreeSet::from_iter(ids).into_iter().map(str::to_owned).collect()
}

/// The first few names in backticks, and how many more there are.
pub fn name_list(names: impl IntoIterator<Item = impl AsRef<str>>, max: usize) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(max).map(|name| one_line(name.as_ref(), 200));
    let shown = Vec::from_iter(shown.map(|name| code_span(&name)));
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Why setup or formatting did not finish, a service ended, or the checks could not start.
#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("{0}")]
    Command(Box<CheckResult>),
    #[error(
        "the service `{}` ended ({}), but has to keep running in the foreground:\n{}",
        .0.command,
        .0.exit,
        .0.output.trim_end()
    )]
    Service(Box<CheckResult>),
    /// A registry is unavailable. This is a transient failure, and no fault of the change.
    #[error("{host} is down or busy, so {command} could not finish.")]
    Outage { host: String, command: String },
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("cannot prepare the build cache at {}: {cause}", path.display())]
    Cache { path: PathBuf, cause: std::io::Error },
}
