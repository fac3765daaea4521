//! How each kind of project is set up and checked when its settings do not say.

mod cargo;
pub(crate) mod cargo_home;
mod go;
mod npm;
mod python;
mod python_needs;
mod python_tests;

use std::path::Path;

use async_trait::async_trait;

use crate::{Failure, Project, files};

const ECOSYSTEMS: &[&dyn Ecosystem] = &[&cargo::Cargo, &python::Python, &go::Go, &npm::Npm];

#[async_trait]
pub(crate) trait Ecosystem: Sync {
    fn has_manifest(&self, dir: &Path) -> bool;

    fn checks(&self, dir: &Path) -> Vec<String>;

    fn env(&self, _cache: &Path) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    async fn setup(&self, project: &Project) -> Result<(), Failure>;

    /// Prepares a place for the project's own `setup` lines to install into.
    async fn before_own_setup(&self, _project: &Project) -> Result<(), Failure> {
        Ok(())
    }
}

/// The ecosystems with a manifest at the root. Python needs none, so where checks are to be
/// detected, loose scripts count if they have unit tests or are all that there is.
pub(crate) fn detect(dir: &Path, detect_checks: bool) -> Vec<&'static dyn Ecosystem> {
    let mut found: Vec<_> = ECOSYSTEMS.iter().copied().filter(|it| it.has_manifest(dir)).collect();
    if detect_checks
        && !python::Python.has_manifest(dir)
        && files::python_files(dir)
            .any(|file| found.is_empty() || python_tests::is_unittest(dir, &file))
    {
        found.push(&python::Python);
    }
    found
}

/// Makes text from a repository one word for the shell.
fn quote(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}
