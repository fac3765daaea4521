//! Learns from a repository's files how it is set up and checked.
//!
//! It owns what CI files, task runners and manifests mean. It runs nothing, and must not know about
//! git, the sandbox or tasks.

mod ci_files;
mod commands;
mod draft;
mod ecosystems;
mod file_names;
mod hand_written;
mod independence;
mod installs;
mod learn;
mod manifests;
mod plan;
mod repeats;
mod repo;
mod runners;
mod shell;
mod text;
mod units;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use hedgerow_formats::yaml;

pub use file_names::{is_lock_file, is_manifest};
pub use learn::detect_plan;
pub use plan::{
    BuildPlan, BuildUnit, Check, CheckKind, INFERRED_SOURCE, Installer, LinterCall, LockFile,
    PythonEnv, ROOT, SetupMode, SetupStep, ShellStep, SkippedStep, StepEnv, ToolSpec,
    UNIT_DIR_VARIABLE,
};

/// One commit's files, named from the repository's root.
pub trait RepoFiles {
    /// In order.
    fn paths(&self) -> &[String];

    /// `None` for a file that is missing, is too large or is not text. Each call may start a program.
    fn read(&self, path: &str) -> Option<String>;
}

/// What the machine has, which decides among the versions that a CI matrix offers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstalledToolchains {
    /// Such as `3.12`. The first is that of `python3`.
    pub pythons: Vec<String>,
    /// The names of rustup's toolchains, without the platform: `stable`, `1.95.0`.
    pub rust_toolchains: BTreeSet<String>,
}

/// The repository's settings, as shell lines. `None` means that they are detected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConfiguredCommands {
    pub setup: Option<Vec<String>>,
    pub format: Vec<String>,
    pub checks: Option<Vec<String>>,
}
