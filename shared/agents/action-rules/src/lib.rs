//! The rules that judge an agent's action before it runs.
//!
//! They call no model, run nothing, and read only links and folder listings from disk. They must
//! not know about strictness, tasks or settings: the caller says which paths are protected.
//!
//! To add a rule for a program:
//! 1. Add its name to a table in `programs/`, or add a module there and list it in `FAMILIES`.
//! 2. Add example commands to the lists in `tests/`, such as `blocked.txt` and `ordinary.txt`.

mod access;
mod code_warnings;
mod credential_values;
mod credentials;
mod paths;
mod programs;
mod shell;
#[cfg(test)]
mod tests;
mod text;
mod tools;
mod verdict;

use std::path::{Path, PathBuf};

pub use credential_values::credential_values;
pub use credentials::may_hold_credentials;
pub use paths::IsProtected;
pub use tools::Action;
pub use verdict::RuleVerdict;

/// The action rules for one workspace.
#[derive(Clone)]
pub struct Rules {
    locator: paths::PathLocator,
}

impl Rules {
    /// `.git` is protected whatever `is_protected` says.
    pub fn new(root: impl Into<PathBuf>, is_protected: IsProtected) -> Self {
        Self { locator: paths::PathLocator::new(root.into(), is_protected) }
    }

    /// Judges an action. `folder` is the working directory of the agent's shell, or empty for the
    /// root.
    pub fn judge_in(&self, folder: &Path, action: &Action) -> RuleVerdict {
        let mut shell = shell::ShellAnalyzer::new(&self.locator);
        if !folder.as_os_str().is_empty() {
            shell.scope.folder = shell.absolute(&folder.to_string_lossy());
        }
        tools::judge(&mut shell, action);
        shell.findings.into_verdict()
    }
}
