//! Detectors find work, and fix what they safely can.

pub mod builtin;
mod cited;
mod clippy;
mod edits;
mod files;
mod finding;
mod fingerprint;
mod fix;
mod linter;
mod ruff;
mod sarif;
mod scope;
mod sieve;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_sandbox::RunError;

pub use self::builtin::BuiltinDetector;
pub use self::cited::ModelFindings;
pub use self::finding::{Finding, ModelProposal, Severity, still_present, unresolved};
pub use self::sarif::SarifDetector;
pub use self::sieve::SourceFilter;
use hedgerow_project::Project;

/// The other detectors are made by whoever has their settings.
pub fn linters() -> Vec<Box<dyn Detector>> {
    vec![Box::new(clippy::Clippy), Box::new(ruff::Ruff)]
}

/// The names of the linters that these files, named from the repository's root, call for.
pub fn linters_for(paths: &[impl AsRef<Path>]) -> Vec<&'static str> {
    let is_called_for = |linter: &dyn Detector| {
        let mut paths = paths.iter().map(AsRef::as_ref);
        paths.any(|path| linter.is_called_for_by(path) && files::is_own(path))
    };
    linters().iter().filter(|it| is_called_for(it.as_ref())).map(|it| it.name()).collect()
}

/// [`linters_for`] the files of a checkout.
pub fn linters_in(dir: &Path) -> Vec<&'static str> {
    linters_for(&Vec::from_iter(files::own_files(dir)))
}

#[async_trait]
pub trait Detector: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether a project that has this file, and names no detectors, gets this one.
    fn is_called_for_by(&self, _path: &Path) -> bool {
        false
    }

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
    let (mut bytes, limit) = (Vec::new(), crate::builtin::MAX_FILE_BYTES as u64 + 1);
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
