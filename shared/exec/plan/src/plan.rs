//! The build plan: what is installed and what is checked, and where each came from.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The repository's root. Every folder in a plan is relative to it.
pub const ROOT: &str = ".";
/// The variable that names a unit's own folder, outside the checkout. Its `bin` is first on `PATH`.
pub const UNIT_DIR_VARIABLE: &str = "HEDGEROW_ENV";
/// The variable that lists the folders of a unit's tools, as `PATH` does.
pub const TOOLS_VARIABLE: &str = "HEDGEROW_TOOLS";
/// The source of the steps that a model proposed.
pub const INFERRED_SOURCE: &str = "worked out by a model";

/// Environment variables, by name.
pub type StepEnv = BTreeMap<String, String>;

/// How to set up, format and check one commit of a repository.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildPlan {
    /// In a folder, the unit that runs its main tests comes first.
    pub units: Vec<BuildUnit>,
    /// The settings' `format` commands. All that they change is committed.
    pub format: Vec<String>,
    pub lock_files: Vec<LockFile>,
    pub left_out: Vec<SkippedStep>,
}

/// Checks that share one environment, as the steps of a CI job do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuildUnit {
    /// Unique in the plan, and short: `tests.yml: test`, `python/pyproject.toml`.
    pub name: String,
    /// The project's folder.
    pub dir: String,
    /// The projects that this unit does not use. A change confined to their folders skips it.
    pub independent_of: Vec<String>,
    /// The unit runs only if none of these units runs a test. Empty for a unit that always runs.
    pub fallback_for: Vec<String>,
    /// Programs that hedgerow cannot install. If one is missing, the unit's checks are left out.
    pub requires: Vec<String>,
    /// Makes the unit's own folder a virtual environment.
    pub python: Option<PythonEnv>,
    pub tools: Vec<ToolSpec>,
    /// For setup and checks. `$HEDGEROW_ENV`, `$GITHUB_WORKSPACE`, `$HOME` and `$PATH` are expanded
    /// in the values.
    pub env: StepEnv,
    /// Written into the unit's own folder before setup, by name.
    pub files: BTreeMap<String, String>,
    pub setup: Vec<SetupStep>,
    /// Run in order, on one checkout. One that fails does not stop the rest.
    pub checks: Vec<Check>,
}

/// The Python virtual environment of a [`BuildUnit`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PythonEnv {
    /// Such as `3.12`. `None` is the machine's `python3`.
    pub version: Option<String>,
    /// Whether to install a recent pip, which takes a few seconds and needs the network.
    pub with_pip: bool,
    /// Exposes the machine's packages, for scripts that declare no dependencies.
    pub system_packages: bool,
}

/// A tool, such as a linter, that is installed in hedgerow's cache rather than in the project. Its
/// programs come after the unit's on `PATH`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ToolSpec {
    pub installer: Installer,
    /// As the installer takes them: `ruff==0.12.0`, `pnpm@9`, `example.test/lint@v1`.
    pub packages: Vec<String>,
    /// For an unpinned tool: skip the install if the machine already has this program.
    pub unless_on_path: Option<String>,
}

/// The package manager that installs a [`ToolSpec`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Installer {
    Pip,
    Npm,
    Go,
    Cargo,
}

/// A shell command, with where it runs and where it was found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShellStep {
    pub command: String,
    pub dir: String,
    /// Overrides the unit's variables, and is expanded in the same way.
    pub env: StepEnv,
    /// Whether to run with `bash -e -o pipefail`, as CI does, instead of `sh`.
    pub bash: bool,
    /// Where the command was found, for display: `.github/workflows/ci.yml, job test`.
    pub source: String,
}

/// A command that prepares a unit's environment before its checks run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetupStep {
    #[serde(flatten)]
    pub step: ShellStep,
    pub mode: SetupMode,
    /// A command that downloads all that the step needs without running package scripts. The step
    /// then works offline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fetch: Option<String>,
}

/// When a setup step runs, whether it has the network, and whether it may fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetupMode {
    /// Runs with the network. Its result depends only on the manifests, and is cached.
    Install,
    /// Runs with the network. It may depend on any file, so it runs again for each commit.
    EachCommit,
    /// Runs with the network, and downloads what only some checks need. Its failure counts only if
    /// the tests then cannot run.
    Prefetch,
    /// Runs offline, and may fail. It compiles dependencies, so that the checks need not.
    WarmUp,
}

/// A command that verifies a commit, such as a test run or a linter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    #[serde(flatten)]
    pub step: ShellStep,
    /// What a person would type, where the command has options that only hedgerow needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown_as: Option<String>,
    pub kind: CheckKind,
    /// What else it verifies, where it calls several tools.
    pub also: Vec<CheckKind>,
    /// Whether it comes from the settings, in which case it is never left out.
    pub hand_written: bool,
    /// For a formatter's check: the command that formats, run as the check is.
    pub fix: Option<String>,
    pub linters: Vec<LinterCall>,
}

/// What a [`Check`] verifies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Test,
    Lint,
    Format,
    Types,
    Lock,
    Docs,
    /// Compiles or generates, often what a later check needs.
    Build,
    /// A command that the project or its settings call a check, of no known kind.
    #[default]
    Other,
}

/// How a check runs a linter that the audit also uses, so that both apply the same rules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinterCall {
    /// `ruff` or `clippy`.
    pub name: String,
    /// The shell text that starts the project's version of it, with the check's variables:
    /// `uv run --group dev ruff`, `.tox/lint/bin/ruff`, `cargo clippy`.
    pub program: String,
    pub dir: String,
    /// Its options and paths: what follows `ruff check` or `cargo clippy`.
    pub args: Vec<String>,
    /// pre-commit's `files` patterns, as Python regular expressions. A path must match all.
    pub only: Vec<String>,
    /// Its `exclude` patterns. A path must match none.
    pub except: Vec<String>,
}

/// A committed lock file, and the command that updates it after its manifests change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockFile {
    /// All that the command may rewrite: `uv.lock`, or `go.mod` and `go.sum`.
    pub paths: Vec<String>,
    /// The names of the manifests, in or below the command's folder, whose changes need an update.
    pub manifests: Vec<String>,
    /// The unit whose tools and variables it needs.
    pub unit: String,
    /// Upgrades as little as possible, and avoids running package scripts where it can.
    pub update: ShellStep,
}

/// A CI step, or a check, that hedgerow does not run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SkippedStep {
    pub command: String,
    pub source: String,
    /// A clause, such as `it needs a secret`.
    pub reason: String,
}

impl BuildPlan {
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.units.iter().flat_map(|unit| &unit.checks)
    }
}

impl BuildUnit {
    /// Whether a model chose its commands, and so the tools that they need.
    pub fn is_inferred(&self) -> bool {
        self.checks.iter().any(|check| check.step.source == INFERRED_SOURCE)
    }
}

impl Check {
    pub fn name(&self) -> &str {
        self.shown_as.as_ref().unwrap_or(&self.step.command)
    }

    pub fn kinds(&self) -> impl Iterator<Item = CheckKind> {
        [self.kind].into_iter().chain(self.also.iter().copied())
    }

    /// Whether it runs tests, or is of unknown kind.
    pub fn may_test(&self) -> bool {
        self.runs_tests() || self.kind == CheckKind::Other
    }

    pub fn runs_tests(&self) -> bool {
        self.kinds().any(|kind| kind == CheckKind::Test)
    }
}

impl fmt::Display for CheckKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Test => "test",
            Self::Lint => "lint",
            Self::Format => "format",
            Self::Types => "types",
            Self::Lock => "lock",
            Self::Docs => "docs",
            Self::Build => "build",
            Self::Other => "other",
        })
    }
}
