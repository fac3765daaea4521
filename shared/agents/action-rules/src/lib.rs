//! The rules that judge an agent's action before it runs.
//!
//! They call no model and run nothing; of the disk they read only links and folder listings. They
//! know nothing of strictness, tasks or settings: the caller says which paths are protected.

mod access;
mod code;
mod credential_values;
mod credentials;
mod places;
mod programs;
mod ruling;
mod shell;
#[cfg(test)]
mod tests;
mod text;
mod tools;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use credential_values::credential_values;
pub use credentials::may_hold_credentials;
pub use ruling::RuleVerdict;
pub use tools::Action;

#[derive(Clone)]
pub struct Rules {
    places: places::PathLocator,
}

impl Rules {
    /// `is_protected` is asked about paths relative to the root. `.git` is protected regardless.
    pub fn new(
        root: impl Into<PathBuf>,
        is_protected: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    ) -> Self {
        Self { places: places::PathLocator::new(root.into(), is_protected) }
    }

    /// `folder` is where an earlier command left the agent's shell, or empty for the root.
    pub fn judge_in(&self, folder: &Path, action: &Action) -> RuleVerdict {
        let mut walk = shell::ShellAnalyzer::new(&self.places);
        if !folder.as_os_str().is_empty() {
            walk.scope.folder = walk.absolute(&folder.to_string_lossy());
        }
        tools::judge(&mut walk, action);
        walk.findings.into_verdict()
    }
}
