//! Collects a result for each test, from report files and never from what a test prints.
//!
//! This crate owns the hooks that make test runners write reports, and the report formats. It runs
//! nothing, and must not know about the sandbox, build plans or tasks.
//!
//! To add a test runner:
//! 1. Make it write `FORMAT.RANDOM` into the reports folder, with a wrapper in `scripts/path/` or a
//!    hook in `scripts/support/`. List the script in `scripts.rs`, where `activate` loads hooks.
//! 2. If it cannot write an existing format, add a parser in `formats/` and an arm to `read_report`
//!    in `collector.rs`. A hook can usually write the `lines` format.
//! 3. Test it against the real runner in `tests/runners/`, and list its test ids in the manual.
//! 4. If it can run single tests, make it read the file that `chosen.rs` writes.

mod chosen;
mod collector;
mod files;
mod formats;
mod merge;
mod probe_hits;
mod python;
mod scripts;

use serde::{Deserialize, Serialize};

pub use chosen::is_within;
pub use collector::ReportCollector;
pub use files::open_regular;
pub use probe_hits::ProbeHits;
pub use python::{PYTHON_HOOK_FILES, site_packages};

/// Whether a test passed, failed or was skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Passed,
    Failed,
    Skipped,
}

/// The result of one test in one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    /// The test's name as the runner's users write it. It is the same in every run and checkout.
    pub id: String,
    pub outcome: TestOutcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// Why the test failed. The first line is a summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// It is marked as failing, and did fail. Its outcome is `Skipped`, as it shows nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed_as_expected: bool,
}

/// The results of one command, with each test id once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    pub tests: Vec<TestResult>,
}
