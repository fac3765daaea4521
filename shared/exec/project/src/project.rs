//! A checkout, with the plan and the folders to build and test it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hedgerow_plan::{BuildPlan, BuildUnit, Check, LinterCall, ShellStep, StepEnv};
use hedgerow_proxy::{CodeTrust, Egress};
use hedgerow_sandbox::{CommandSpec, Runner, file_equals};

use crate::{CheckResult, HostTools, ProjectError};

/// The folders that a project's commands use. They must exist and be canonical. Commands may write
/// to all but `programs`.
#[derive(Clone, Debug)]
pub struct ProjectFolders {
    pub checkout: PathBuf,
    /// Downloads, tools and environments.
    pub cache: PathBuf,
    pub tmp: PathBuf,
    /// Where test runners write their reports.
    pub reports: PathBuf,
    /// What hedgerow itself puts on `PATH`.
    pub programs: PathBuf,
}

impl ProjectFolders {
    pub fn within(root: &Path) -> Self {
        Self {
            checkout: root.join("tree"),
            cache: root.join("cache"),
            tmp: root.join("tmp"),
            reports: root.join("reports"),
            programs: root.join("bin"),
        }
    }

    pub fn writable(&self) -> Vec<PathBuf> {
        [&self.checkout, &self.cache, &self.tmp, &self.reports].map(PathBuf::clone).into()
    }

    /// The part of the cache that depends on the manifests. The rest contains downloads and tools.
    pub fn environments(&self) -> PathBuf {
        self.cache.join("envs")
    }
}

/// A checkout and its build plan. Setup, checks, formatters and linters all run through it.
#[derive(Clone)]
pub struct Project {
    runner: Runner,
    pub(crate) folders: ProjectFolders,
    pub(crate) plan: Arc<BuildPlan>,
    pub(crate) host: HostTools,
    /// The time limit for each command.
    pub(crate) timeout: Duration,
    /// The unit whose environment is used for a command outside any unit, such as an agent's.
    pub(crate) main_unit: usize,
    pub(crate) egress: Arc<Egress>,
    /// Whether setup runs the default branch's code or a change's.
    pub(crate) trust: CodeTrust,
}

impl Project {
    pub fn new(
        (runner, egress): (Runner, Arc<Egress>),
        folders: ProjectFolders,
        plan: Arc<BuildPlan>,
        host: HostTools,
        timeout: Duration,
    ) -> Self {
        Self {
            runner,
            folders,
            plan,
            host,
            timeout,
            main_unit: 0,
            egress,
            trust: CodeTrust::Change,
        }
    }

    /// Trusts setup as the default branch's. Checkout and cache must contain nothing from a change.
    #[must_use]
    pub fn on_default_branch(self) -> Self {
        // A command inferred by a model could plant something for another unit's setup to run.
        let is_own = !self.plan.units.iter().any(BuildUnit::is_inferred);
        Self { trust: if is_own { CodeTrust::DefaultBranch } else { CodeTrust::Change }, ..self }
    }

    pub fn egress(&self) -> &Arc<Egress> {
        &self.egress
    }

    /// A private `CARGO_HOME`, needed only in the sandbox, where cargo cannot use its usual one.
    pub(crate) fn cargo_home(&self) -> Option<PathBuf> {
        self.runner.is_confined().then(|| self.folders.cache.join("cargo"))
    }

    pub fn main_unit(&self) -> usize {
        self.main_unit
    }

    pub fn set_main_unit(&mut self, index: usize) {
        self.main_unit = index;
    }

    pub fn dir(&self) -> &Path {
        &self.folders.checkout
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// A shell line at the root, with the main unit's variables.
    pub fn command(&self, line: impl AsRef<str>) -> CommandSpec {
        self.with_environment(CommandSpec::shell(line.as_ref()), self.env()).dir(self.dir())
    }

    pub fn program(&self, name: &str) -> CommandSpec {
        self.with_environment(CommandSpec::program(name), self.env()).dir(self.dir())
    }

    /// The distinct ways in which the checks run this linter.
    pub fn linter_calls(&self, name: &str) -> Vec<&LinterCall> {
        let mut calls = Vec::new();
        for call in self.linting_checks(name).flat_map(|(_, check)| &check.linters) {
            if call.name == name && !calls.contains(&call) {
                calls.push(call);
            }
        }
        calls
    }

    /// Starts a linter as its check does. The caller adds the arguments.
    pub fn linter(&self, call: &LinterCall) -> CommandSpec {
        let mut checks = self.linting_checks(&call.name);
        let env = match checks.find(|(_, check)| check.linters.contains(call)) {
            Some((unit, check)) => self.step_variables(unit, &check.step),
            None => self.env().into_iter().collect(),
        };
        let shell = CommandSpec::shell(format!("{} \"$@\"", call.program)).arg(&call.name);
        self.with_environment(shell, env).dir(self.dir().join(&call.dir))
    }

    /// The checks that run a linter, preferring those whose setup succeeded. If none did, all are
    /// returned, so that the machine's own version is not used in place of the project's.
    fn linting_checks(&self, name: &str) -> impl Iterator<Item = (&BuildUnit, &Check)> + use<'_> {
        let units = self.plan.units.iter().filter(|unit| unit.fallback_for.is_empty());
        let checks = units.flat_map(|unit| unit.checks.iter().map(move |check| (unit, check)));
        let checks = checks.filter(|(_, check)| check.linters.iter().any(|it| it.name == name));
        let (ready, others): (Vec<_>, _) = checks.partition(|(unit, _)| self.is_set_up(unit));
        if ready.is_empty() { others } else { ready }.into_iter()
    }

    /// Runs `line` in the step's folder, with no network.
    pub(crate) async fn run_step(
        &self,
        step: &ShellStep,
        line: &str,
        env: StepEnv,
    ) -> Result<CheckResult, ProjectError> {
        self.run_in_step_dir(step, self.with_environment(step_shell(step, line), env)).await
    }

    pub(crate) async fn run_in_step_dir(
        &self,
        step: &ShellStep,
        command: CommandSpec,
    ) -> Result<CheckResult, ProjectError> {
        let dir = self.dir().join(&step.dir);
        if !dir.is_dir() {
            return Ok(CheckResult::failed(&step.command, format!("{} is gone", step.dir), ""));
        }
        let output = self.runner.run(command.dir(dir)).await?;
        let mut result = CheckResult::new(&step.command, &output).within(&step.dir);
        // The checkout's own path means nothing to a reader.
        result.output = result.output.replace(&format!("{}/", self.dir().display()), "");
        Ok(result)
    }

    pub(crate) fn cache_error(&self, cause: io::Error) -> ProjectError {
        ProjectError::Cache { path: self.folders.cache.clone(), cause }
    }

    /// Writes from inside the sandbox, because the project may have put a link anywhere on the way.
    pub(crate) async fn write(&self, file: &Path, bytes: Vec<u8>) -> Result<(), ProjectError> {
        if file_equals(file, &bytes) {
            return Ok(());
        }
        let line = r#"mkdir -p "${0%/*}" && { [ ! -L "$0" ] || rm "$0"; } && cat > "$0""#;
        let output = self.runner.run(CommandSpec::shell(line).arg(file).stdin(bytes)).await?;
        if output.success() {
            return Ok(());
        }
        Err(self.cache_error(io::Error::other(output.text())))
    }

    pub(crate) fn with_environment(
        &self,
        command: CommandSpec,
        env: impl IntoIterator<Item = (String, String)>,
    ) -> CommandSpec {
        let named = self.egress.registries().cargo_folders().into_iter();
        let command = named.fold(command.timeout(self.timeout), CommandSpec::may_read);
        env.into_iter().fold(command, |command, (name, value)| command.env(name, value))
    }
}

pub(crate) fn step_shell(step: &ShellStep, line: &str) -> CommandSpec {
    match step.bash {
        true => CommandSpec::program("bash").args(["-e", "-o", "pipefail", "-c", line]),
        false => CommandSpec::shell(line),
    }
}

/// Makes text one word for the shell.
pub(crate) fn quote(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy().replace('\0', "");
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}
