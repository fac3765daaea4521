//! Detectors find work, and fix what they safely can.

mod clippy;
mod fingerprint;
mod fix;
mod linter;
mod ruff;
mod rust_edits;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_sandbox::RunError;

use crate::{Finding, Project};

macro_rules! registry {
    ($($name:literal => $detector:expr,)*) => {
        pub const DETECTOR_NAMES: &[&str] = &[$($name),*];
        const DETECTORS: &[&dyn Detector] = &[$(&$detector),*];
    };
}

registry! {
    "clippy" => clippy::Clippy,
    "ruff" => ruff::Ruff,
}

pub fn detector(name: &str) -> Option<&'static dyn Detector> {
    DETECTORS.iter().copied().find(|detector| detector.name() == name)
}

/// The names of the detectors that have something to read in this checkout.
pub fn detectors_for(dir: &Path) -> Vec<&'static str> {
    DETECTORS.iter().filter(|it| it.applies_to(dir)).map(|it| it.name()).collect()
}

#[async_trait]
pub trait Detector: Send + Sync {
    fn name(&self) -> &'static str;

    fn applies_to(&self, dir: &Path) -> bool;

    /// The findings in the project's own files, by path and line. It changes no source file.
    async fn find(&self, project: &Project) -> Result<Vec<Finding>, DetectorError>;

    /// Applies the linter's safe fixes for each finding's rule in that finding's file, and for any
    /// rule that only those fixes made the file break. Returns the paths that changed. After an
    /// error, every file is as it was.
    async fn fix(
        &self,
        project: &Project,
        findings: &[Finding],
    ) -> Result<Vec<String>, DetectorError>;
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
