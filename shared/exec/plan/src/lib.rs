//! Detects from a repository's files how it is set up and checked.
//!
//! This crate owns the meaning of CI files, task runners and manifests. It runs nothing, and must
//! not know about git, the sandbox or tasks.
//!
//! In [`detect_plan`], `ci_files` and `ecosystems` supply shell scripts, `shell` splits them into
//! commands, and `commands` and `runners` classify each one. The results go into a `draft`.
//! `duplicates` removes repeated checks, `installs` adds missing installs, and `units` turns the
//! drafts into a [`BuildPlan`].

mod ci_files;
mod commands;
mod detect;
mod draft;
mod duplicates;
mod ecosystems;
mod file_names;
mod hand_written;
mod independence;
mod installs;
mod manifests;
mod plan;
mod repo;
mod runners;
mod shell;
mod text;
mod units;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use hedgerow_formats::yaml;

pub use detect::detect_plan;
pub use file_names::{is_lock_file, is_manifest};
pub use plan::{
    BuildPlan, BuildUnit, Check, CheckKind, INFERRED_SOURCE, Installer, LinterCall, LockFile,
    PythonEnv, ROOT, SetupMode, SetupStep, ShellStep, SkippedStep, StepEnv, TOOLS_VARIABLE,
    ToolSpec, UNIT_DIR_VARIABLE,
};

/// Paths within a repository, whose root is [`ROOT`].
pub mod repo_paths {
    pub use crate::ecosystems::is_member;
    pub use crate::file_names::is_own;
    pub use crate::repo::{ancestors, is_outside, is_within, join, parent};
}

/// One commit's files, named from the repository's root.
pub trait RepoFiles {
    /// Every file's path, sorted.
    fn paths(&self) -> &[String];

    /// `None` if the file is missing, too large or not text. Each call may start a program.
    fn read(&self, path: &str) -> Option<String>;
}

/// The installed Python and Rust versions, which decide which row of a CI matrix is used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstalledToolchains {
    /// Such as `3.12`. The first is that of `python3`.
    pub pythons: Vec<String>,
    /// The names of rustup's toolchains, without the platform: `stable`, `1.95.0`.
    pub rust_toolchains: BTreeSet<String>,
}

/// The shell commands that the repository's settings give. `None` means that they are detected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConfiguredCommands {
    pub setup: Option<Vec<String>>,
    pub format: Vec<String>,
    pub checks: Option<Vec<String>>,
}
