//! Detectors find work, and fix what they safely can.

mod builtin;
mod cited;
mod clippy;
mod fingerprint;
mod fix;
mod linter;
mod ruff;
mod rust_edits;
mod sarif;
mod sieve;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_sandbox::RunError;

pub use self::builtin::Builtin;
pub use self::cited::Cited;
use self::linter::Linter;
pub use self::sarif::Sarif;
pub use self::sieve::Sieve;
use crate::{Finding, Project};

macro_rules! registry {
    ($($name:literal => $linter:expr,)*) => {
        /// The linters. The other detectors are made by whoever has their settings.
        pub const DETECTOR_NAMES: &[&str] = &[$($name),*];

        pub fn detector(name: &str) -> Option<Box<dyn Detector>> {
            match name {
                $($name => Some(Box::new($linter)),)*
                _ => None,
            }
        }

        /// The names of the linters that have something to read in this checkout.
        pub fn detectors_for(dir: &Path) -> Vec<&'static str> {
            [$($linter.reads(dir).then_some($name)),*].into_iter().flatten().collect()
        }
    };
}

registry! {
    "clippy" => clippy::Clippy,
    "ruff" => ruff::Ruff,
}

/// With no such file, [`detectors_for`] finds nothing, and there is no need of a checkout to ask.
pub fn may_call_for_a_linter(path: &Path) -> bool {
    path.ends_with("Cargo.toml") || path.extension().is_some_and(|extension| extension == "py")
}

#[async_trait]
pub trait Detector: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether a finding's absence is what shows that it was mended. If not, a model must judge.
    fn can_judge(&self) -> bool {
        true
    }

    /// The findings in the project's own files, by path and line. It changes no source file.
    async fn find(&self, project: &Project) -> Result<Vec<Finding>, DetectorError>;

    /// Applies the linter's safe fixes for each finding's rule in that finding's file, and for any
    /// rule that only those fixes made the file break. Returns the paths that changed. After an
    /// error, every file is as it was.
    async fn fix(
        &self,
        _project: &Project,
        _findings: &[Finding],
    ) -> Result<Vec<String>, DetectorError> {
        Ok(Vec::new())
    }
}

/// A regular file under `dir`, if no link leads to it. It is cut off once it is too large to parse.
fn plain_file(dir: &Path, path: &Path) -> Result<Option<Vec<u8>>, DetectorError> {
    let path = dir.join(path);
    if !path.canonicalize().is_ok_and(|real| real == path) || !path.is_file() {
        return Ok(None);
    }
    let (mut bytes, limit) = (Vec::new(), hedgerow_smells::MAX_FILE_BYTES as u64 + 1);
    match std::fs::File::open(&path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Ok(_) => Ok(Some(bytes)),
        Err(cause) => Err(DetectorError::File { path, cause }),
    }
}

/// A detector gave no answer. That never means that the project is clean.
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
