//! A result for each test, read from report files and never from what a test prints.
//!
//! It owns how each test runner is made to write a report, and the reports' formats. It runs
//! nothing, and must not know about the sandbox, plans or tasks.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResult {
    /// As the runner's users write it, and the same in every run and in any folder.
    pub id: String,
    pub outcome: Outcome,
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

/// Gathers the reports of one shell command, whatever that calls.
pub struct Collector;

impl Collector {
    /// `scratch` is a new folder that the command may write and run. `dir` is where it runs.
    pub fn new(_scratch: &Path, _checkout: &Path, _dir: &Path) -> io::Result<Self> {
        Ok(Self)
    }

    /// Changes the command's variables, which hold its `PATH`, and returns the command to run.
    pub fn instrument(&self, command: &str, _env: &mut BTreeMap<String, String>) -> String {
        command.to_owned()
    }

    /// Call it after the command has ended. `None` if no runner wrote a report.
    pub fn read(self) -> Option<TestRun> {
        None
    }
}

/// What each Python virtual environment needs in its `site-packages`: names and contents.
pub const PYTHON_HOOK_FILES: &[(&str, &str)] = &[];

/// The `site-packages` folders of the virtual environments in or just below these folders.
pub fn site_packages(_folders: &[PathBuf]) -> Vec<PathBuf> {
    Vec::new()
}
