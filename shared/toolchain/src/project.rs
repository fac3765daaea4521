//! A checkout, with the commands and the environment to build and test it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hedgerow_plan::LinterCall;
use hedgerow_sandbox::{Command, DEFAULT_TIMEOUT, Reach, Runner, file_holds};

use crate::ecosystems::{self, Ecosystem, cargo_home};
use crate::{CheckReport, CheckResult, Failure};

/// A project's commands, as shell lines. `None` means that they are detected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub setup: Option<Vec<String>>,
    pub format: Vec<String>,
    pub checks: Option<Vec<String>>,
    /// For each command.
    pub timeout: Duration,
}

impl Default for Recipe {
    fn default() -> Self {
        Self { setup: None, format: Vec::new(), checks: None, timeout: DEFAULT_TIMEOUT }
    }
}

#[derive(Clone)]
pub struct Project {
    runner: Runner,
    dir: PathBuf,
    cache: PathBuf,
    recipe: Recipe,
    ecosystems: Vec<&'static dyn Ecosystem>,
    checks: Vec<String>,
    pub(crate) linters: Vec<LinterCall>,
    /// Only in the sandbox, where cargo cannot use its usual home.
    cargo_settings: Option<Arc<cargo_home::Settings>>,
}

impl Project {
    /// `dir` holds a fresh checkout. `cache_dir` is kept between jobs, always for the same `dir`,
    /// and the caller locks it. The checks are settled here, so later edits cannot change them.
    pub fn new(
        runner: Runner,
        dir: impl AsRef<Path>,
        cache_dir: impl AsRef<Path>,
        recipe: Recipe,
    ) -> Self {
        // `setup` reports a cache that cannot be written.
        let _ = make_private_folders(cache_dir.as_ref());
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let (dir, cache) = (real(dir.as_ref()), real(cache_dir.as_ref()));
        let ecosystems = ecosystems::detect(&dir, recipe.checks.is_none());
        let detected = || ecosystems.iter().flat_map(|found| found.checks(&dir)).collect();
        let checks = recipe.checks.clone().unwrap_or_else(detected);
        let cargo_settings = runner.is_confined().then(|| cargo_home::Settings::of_user().into());
        Self { runner, dir, cache, recipe, ecosystems, checks, linters: Vec::new(), cargo_settings }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    pub fn checks(&self) -> &[String] {
        &self.checks
    }

    /// The variables that every command in this project gets, over the runner's own.
    pub fn env(&self) -> Vec<(String, String)> {
        let cached = |name| self.cache.join(name).to_string_lossy().into_owned();
        let common = [
            ("HOME", cached("home")),
            ("TMPDIR", cached("tmp")),
            ("CARGO_TARGET_DIR", cached("target")),
            // Python would take old bytecode for an edit of the same size in the same second.
            ("PYTHONDONTWRITEBYTECODE", "1".to_owned()),
        ];
        // pip, uv, Go and npm keep their downloads under `HOME`.
        let cargo =
            self.cargo_settings.as_ref().map(|_| ("CARGO_HOME", cached(cargo_home::FOLDER)));
        let own = self.ecosystems.iter().flat_map(|ecosystem| ecosystem.env(&self.cache));
        common
            .into_iter()
            .chain(cargo)
            .chain(own)
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }

    /// A shell line with the same folder, environment and time limit as the checks.
    pub(crate) fn command(&self, line: impl AsRef<str>) -> Command {
        self.place(Command::shell(line.as_ref()))
    }

    /// Installs dependencies. Call it before anything else, and again after a manifest changes.
    pub async fn setup(&self) -> Result<(), Failure> {
        // An earlier job's read-only leftovers are no reason to stop this one.
        let _ = remove_folder(&self.cache.join("tmp"));
        make_private_folders(&self.cache).map_err(|cause| self.cache_failure(cause))?;
        if let Some(settings) = &self.cargo_settings {
            let file = self.cache.join(cargo_home::FOLDER).join("config.toml");
            self.write(&file, settings.text().into_bytes()).await?;
        }
        match &self.recipe.setup {
            None => {
                for ecosystem in &self.ecosystems {
                    ecosystem.setup(self).await?;
                }
            }
            Some(lines) if lines.is_empty() => {}
            Some(lines) => {
                for ecosystem in &self.ecosystems {
                    ecosystem.before_own_setup(self).await?;
                }
                self.install_all(lines).await?;
            }
        }
        Ok(())
    }

    pub async fn format(&self) -> Result<(), Failure> {
        self.require_all(&self.recipe.format, Reach::Work).await
    }

    /// Runs the checks until one fails. A failing check is a report, not an error.
    pub async fn check(&self) -> Result<CheckReport, Failure> {
        self.run_lines(&self.checks, Reach::Work).await
    }

    pub(crate) fn cache(&self) -> &Path {
        &self.cache
    }

    pub(crate) fn cache_failure(&self, cause: io::Error) -> Failure {
        Failure::Cache { path: self.cache.clone(), cause }
    }

    pub(crate) fn program(&self, name: &str) -> Command {
        self.place(Command::program(name))
    }

    /// Empty if no check runs that linter.
    pub(crate) fn linter_calls(&self, name: &str) -> Vec<&LinterCall> {
        self.linters.iter().filter(|call| call.name == name).collect()
    }

    /// Starts the call's program in its folder. The caller adds the arguments.
    pub(crate) fn linter(&self, call: &LinterCall) -> Command {
        let command = self.command(format!(r#"{} "$@""#, call.program));
        command.arg(&call.name).dir(self.dir.join(&call.dir))
    }

    /// Writes from inside the sandbox, because the project may have put a link anywhere on the way.
    pub(crate) async fn write(&self, file: &Path, bytes: Vec<u8>) -> Result<(), Failure> {
        if file_holds(file, &bytes) {
            return Ok(());
        }
        let line = r#"mkdir -p "${0%/*}" && { [ ! -L "$0" ] || rm "$0"; } && cat > "$0""#;
        let output = self.runner.run(Command::shell(line).arg(file).stdin(bytes)).await?;
        if output.success() {
            return Ok(());
        }
        Err(self.cache_failure(io::Error::other(output.text())))
    }

    pub(crate) async fn install(&self, line: &str) -> Result<(), Failure> {
        self.install_all(&[line.to_owned()]).await
    }

    pub(crate) async fn install_all(&self, lines: &[String]) -> Result<(), Failure> {
        self.require_all(lines, Reach::Setup).await
    }

    fn place(&self, command: Command) -> Command {
        let command = command.dir(&self.dir).timeout(self.recipe.timeout);
        let named = self.cargo_settings.iter().flat_map(|settings| settings.paths());
        let command = named.fold(command, Command::may_read);
        self.env().into_iter().fold(command, |command, (name, value)| command.env(name, value))
    }

    async fn require_all(&self, lines: &[String], reach: Reach) -> Result<(), Failure> {
        let report = self.run_lines(lines, reach).await?;
        report.failure().map_or(Ok(()), |failed| Err(Failure::Command(failed.clone())))
    }

    async fn run_lines(&self, lines: &[String], reach: Reach) -> Result<CheckReport, Failure> {
        let mut report = CheckReport::default();
        for line in lines {
            let output = self.runner.run(self.command(line).reach(reach)).await?;
            report.results.push(CheckResult::new(line, &output));
            if !output.success() {
                break;
            }
        }
        Ok(report)
    }
}

fn make_private_folders(cache: &Path) -> io::Result<()> {
    ["home", "tmp"].iter().try_for_each(|name| std::fs::create_dir_all(cache.join(name)))
}

pub(crate) fn remove_folder(path: &Path) -> io::Result<()> {
    if path.exists() { std::fs::remove_dir_all(path) } else { Ok(()) }
}
