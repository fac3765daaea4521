//! Builds and runs one git command, with the settings that make it safe and predictable.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hedgerow_sandbox::{CommandExit, CommandOutput, CommandSpec, RunError, Runner, TrustLevel};

use crate::object_cache::ObjectCache;
use crate::{GitError, Result};

/// The most that one git command may print.
pub(crate) const MAX_OUTPUT_BYTES: usize = 256 * 1024 * 1024;

/// Disables hooks, the file watcher, and background maintenance that could be killed halfway.
pub(crate) const NO_HOOKS_OR_MAINTENANCE: &[&str] =
    &["core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"];

const ENVIRONMENT: &[(&str, &str)] = &[
    // Errors are classified by their English text.
    ("LC_ALL", "C"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    // Without a terminal, ssh would open a password dialog.
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

const NO_USER_SETTINGS: &[(&str, &str)] = &[
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_CONFIG_COUNT", "0"),
    ("GIT_CONFIG_PARAMETERS", ""),
    ("GIT_ATTR_NOSYSTEM", "1"),
    // Git reads the user's `ignore` and `attributes` files from here even with no configuration.
    ("XDG_CONFIG_HOME", "/dev/null"),
];

#[derive(Clone)]
#[must_use]
pub(crate) struct GitCommand {
    runner: Runner,
    command: CommandSpec,
    name: &'static str,
    limit: usize,
    /// The subcommand, its arguments and its standard input.
    cache_key: Vec<u8>,
    cache: Option<ObjectCache>,
}

impl GitCommand {
    /// Runs in `dir` with the user's own git configuration.
    pub(crate) fn as_user(runner: &Runner, dir: &Path) -> Self {
        let command = CommandSpec::program("git").dir(dir).trust(TrustLevel::Host);
        let (runner, limit) = (runner.clone(), MAX_OUTPUT_BYTES);
        let command = Self { runner, command, name: "", limit, cache_key: Vec::new(), cache: None };
        command.settings(NO_HOOKS_OR_MAINTENANCE).envs(ENVIRONMENT)
    }

    /// Runs in `dir` with no user or system configuration. No filter or driver is defined, so
    /// attributes that name one run nothing.
    pub(crate) fn isolated(runner: &Runner, dir: &Path) -> Self {
        Self::as_user(runner, dir)
            .envs(NO_USER_SETTINGS)
            .settings(&["core.quotePath=false", "core.safecrlf=false"])
    }

    /// Adds `-c` settings. Call it before [`Self::git`].
    pub(crate) fn settings(self, settings: &[&str]) -> Self {
        settings.iter().fold(self, |command, setting| command.args(["-c", setting]))
    }

    /// Sets the subcommand and its fixed options, separated by spaces.
    pub(crate) fn git(mut self, words: &'static str) -> Self {
        self.name = words.split(' ').next().unwrap_or(words);
        self.cache_key.clear();
        self.args(words.split(' '))
    }

    /// Marks a command that starts no other program and never prompts, which is cheaper to run.
    pub(crate) fn short_lived(self) -> Self {
        Self { command: self.command.single_process(), ..self }
    }

    /// Caches the output. Only for a command whose successful output can never change.
    pub(crate) fn cached(self, cache: &ObjectCache) -> Self {
        Self { cache: Some(cache.clone()), ..self }
    }

    /// Adds other inputs that the output depends on to the cache key. Call it after [`Self::git`].
    pub(crate) fn also_keyed_by(mut self, inputs: &[u8]) -> Self {
        self.cache_key.extend(inputs);
        self
    }

    pub(crate) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for arg in args {
            self.cache_key.extend(arg.as_ref().as_bytes().iter().chain(b"\0"));
            self.command = self.command.arg(arg);
        }
        self
    }

    pub(crate) fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { command: self.command.env(name, value), ..self }
    }

    fn envs(self, variables: &[(&str, &str)]) -> Self {
        variables.iter().fold(self, |command, (name, value)| command.env(name, value))
    }

    pub(crate) fn dir(self, dir: &Path) -> Self {
        Self { command: self.command.dir(dir), ..self }
    }

    pub(crate) fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        let input = input.into();
        if self.cache.is_some() {
            self.cache_key.extend(&input);
        }
        Self { command: self.command.stdin(input), ..self }
    }

    pub(crate) fn timeout(self, timeout: Duration) -> Self {
        Self { command: self.command.timeout(timeout), ..self }
    }

    pub(crate) fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Runs the command. A non-zero exit is not an error.
    pub(crate) async fn output(self) -> Result<CommandOutput> {
        self.runner.run(self.command.whole_stdout(self.limit)).await.map_err(|error| match error {
            RunError::TooMuchOutput { limit, .. } => {
                GitError::TooLarge { what: format!("the output of `git {}`", self.name), limit }
            }
            other => other.into(),
        })
    }

    /// Returns standard output on success, and the whole output on a non-zero exit.
    pub(crate) async fn try_run(mut self) -> Result<Result<Vec<u8>, CommandOutput>> {
        let (cache, cache_key) = (self.cache.take(), std::mem::take(&mut self.cache_key));
        let known = cache.as_ref().and_then(|cache| cache.get(&cache_key));
        if let Some(stdout) = known.filter(|stdout| stdout.len() <= self.limit) {
            return Ok(Ok(stdout));
        }
        let output = self.output().await?;
        if !output.success() {
            return Ok(Err(output));
        }
        cache.iter().for_each(|cache| cache.insert(&cache_key, &output.stdout));
        Ok(Ok(output.stdout))
    }

    /// Returns standard output. A non-zero exit is an error.
    pub(crate) async fn run(self) -> Result<Vec<u8>> {
        let name = self.name;
        self.try_run().await?.map_err(|output| failure(name, &output))
    }

    /// Returns standard output, or `None` on exit code 1, which git uses for "no" or "not found".
    pub(crate) async fn run_optional(self) -> Result<Option<Vec<u8>>> {
        let name = self.name;
        match self.try_run().await? {
            Ok(printed) => Ok(Some(printed)),
            Err(output) if output.exit == CommandExit::Code(1) => Ok(None),
            Err(output) => Err(failure(name, &output)),
        }
    }
}

pub(crate) fn failure(command: &str, output: &CommandOutput) -> GitError {
    let message = format!("{} ({})", output.text().trim(), output.exit);
    GitError::Failed { command: command.to_owned(), message }
}

/// The fields of `-z` output.
pub(crate) fn fields(printed: &[u8]) -> impl Iterator<Item = &[u8]> {
    printed.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(crate) fn path_from(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Paths as `-z` input.
pub(crate) fn path_list(paths: &[PathBuf]) -> Vec<u8> {
    paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}
