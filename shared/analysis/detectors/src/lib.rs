//! Detectors find problems in a checkout, and fix those that they safely can.
//!
//! This crate owns the [`Detector`] trait, its implementations and the matching of findings between
//! runs. It must not know about tasks, git, forges or model APIs.
//!
//! A tool that prints SARIF needs no code: name its command in `audit.sarif`. To add a detector:
//! 1. Add a module here. For an external linter, implement `linter::Linter`, as `clippy` does, and
//!    list it in [`linters`]. For anything else, including a linter that has no fixes or no
//!    formatter, implement [`Detector`], as `sarif` does.
//! 2. Add its name to `DetectorName` in `hedgerow-settings`, so that `audit.detectors` accepts it.
//! 3. If it is not a linter, construct it in `RepoContext::detector` in `hedgerow-context`, and say
//!    when it runs in the auditor's `detection.rs`.
//! 4. To run a linter with a project's own options, have `hedgerow-plan` record a `LinterCall` for
//!    the checks that use it. To install it for other projects, extend
//!    `hedgerow_project::linters_unit`.
//! 5. If it has its own suppression comments or settings files, add them to `hedgerow-gates`, so
//!    that a change cannot pass by silencing it. The gates read comments only in the languages that
//!    `hedgerow-syntax` parses.
//! 6. Test it in `src/tests`, and describe it in `docs/concepts/audit.md`.

pub mod builtin;
mod clippy;
mod edits;
mod files;
mod finding;
mod fingerprint;
mod fix;
mod hook_patterns;
mod linter;
mod model_findings;
mod ruff;
mod sarif;
mod source_filter;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_project::Project;
use hedgerow_sandbox::RunError;
use hedgerow_syntax::tree_sitter::Node;

pub use self::builtin::BuiltinDetector;
pub use self::files::is_generated;
pub use self::finding::{Finding, ModelProposal, Severity, still_present, unresolved};
pub use self::model_findings::ModelFindings;
pub use self::ruff::unused_noqa;
pub use self::sarif::SarifDetector;
pub use self::source_filter::SourceFilter;

/// Every external linter. The other detectors need settings, so their callers construct them.
pub fn linters() -> Vec<Box<dyn Detector>> {
    vec![Box::new(clippy::Clippy), Box::new(ruff::Ruff)]
}

/// The names of the linters that apply to these files, whose paths are relative to the root.
pub fn linters_for(paths: &[impl AsRef<Path>]) -> Vec<&'static str> {
    let applies = |linter: &dyn Detector| {
        let mut paths = paths.iter().map(AsRef::as_ref);
        paths.any(|path| linter.applies_to(path) && files::is_own(path))
    };
    linters().iter().filter(|it| applies(it.as_ref())).map(|it| it.name()).collect()
}

/// [`linters_for`] the files of a checkout.
pub fn linters_in(dir: &Path) -> Vec<&'static str> {
    linters_for(&Vec::from_iter(files::own_files(dir)))
}

/// Finds problems in a checkout, and may fix them. The auditor makes tasks from its findings, and
/// the reviewer runs it again to check a change.
#[async_trait]
pub trait Detector: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether this file enables the detector in a project whose settings name no detectors.
    fn applies_to(&self, _path: &Path) -> bool {
        false
    }

    /// Whether a finding's absence proves that it was fixed. If not, a model reviews the change.
    fn can_judge(&self) -> bool {
        true
    }

    /// The findings in the project's own files, by path and line. It changes no source file.
    async fn find(&self, project: &Project) -> Result<Vec<Finding>>;

    /// Applies the linter's safe fixes for each finding's rule in that finding's file, and for any
    /// rule that only those fixes made the file break. Returns the paths that changed. After an
    /// error, every file is as it was.
    async fn fix(&self, _project: &Project, _findings: &[Finding]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

pub(crate) type Result<T, E = DetectorError> = std::result::Result<T, E>;

/// Why a detector produced no result. It never means that the project is clean.
#[derive(Debug, thiserror::Error)]
pub enum DetectorError {
    #[error("{detector} is not installed: {install}")]
    Missing { detector: &'static str, install: &'static str },
    #[error("{detector} failed: {reason}")]
    Failed { detector: &'static str, reason: String },
    #[error("the linter's own fix broke the project, and was undone. {0}")]
    BadFix(Box<DetectorError>),
    #[error("cannot read or write {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error(transparent)]
    Run(#[from] RunError),
}

fn text_of<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}
