//! A result for each test, read from report files and never from what a test prints.
//!
//! It owns how each test runner is made to write a report, and the reports' formats. It runs
//! nothing, and must not know about the sandbox, plans or tasks.

mod collector;
mod files;
mod formats;
mod merge;
mod python;
mod scripts;

use serde::{Deserialize, Serialize};

pub use collector::ReportCollector;
pub use python::{PYTHON_HOOK_FILES, site_packages};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    /// As the runner's users write it, and the same in every run and in any folder.
    pub id: String,
    pub outcome: TestOutcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// Why it failed. The first line sums up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// The tests of one command, each id once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    pub tests: Vec<TestResult>,
}
