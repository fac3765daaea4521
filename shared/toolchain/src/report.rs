//! What came of a project's commands, for the log, a person or a model.

use std::fmt;
use std::path::PathBuf;

use hedgerow_sandbox::{Output, RunError};
use serde::{Deserialize, Serialize};

/// One command that ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    pub passed: bool,
    /// In words: "exit code 1", "timed out".
    pub exit: String,
    /// The start and end of what it printed.
    pub output: String,
}

impl CheckResult {
    pub(crate) fn new(command: &str, output: &Output) -> Self {
        Self {
            command: command.to_owned(),
            passed: output.success(),
            exit: output.exit.to_string(),
            output: output.text(),
        }
    }
}

impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.passed {
            return write!(f, "`{}` passed", self.command);
        }
        write!(f, "`{}` failed ({})", self.command, self.exit)?;
        match self.output.trim_end() {
            "" => Ok(()),
            output => write!(f, ":\n{output}"),
        }
    }
}

/// The checks that ran, up to the first that failed. It displays as plain text for a model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckReport {
    pub results: Vec<CheckResult>,
}

impl CheckReport {
    /// True also where the project has no checks.
    pub fn passed(&self) -> bool {
        self.failure().is_none()
    }

    pub fn failure(&self) -> Option<&CheckResult> {
        self.results.iter().find(|result| !result.passed)
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.results.is_empty() {
            return f.write_str("No checks ran: none were detected, and `checks` names none.");
        }
        let lines: Vec<_> = self.results.iter().map(ToString::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// Why setup or formatting did not finish, a service ended, or the checks could not start.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Command(CheckResult),
    #[error(
        "the service `{}` ended ({}), but has to keep running in the foreground:\n{}",
        .0.command,
        .0.exit,
        .0.output.trim_end()
    )]
    Service(CheckResult),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("cannot prepare the build cache at {}: {cause}", path.display())]
    Cache { path: PathBuf, cause: std::io::Error },
}
