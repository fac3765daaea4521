//! One run of the git program, with the settings that make it safe and predictable.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hedgerow_sandbox::{CommandExit, CommandOutput, CommandSpec, RunError, Runner, TrustLevel};

use crate::GitError;
use crate::memo::ObjectCache;

/// The most that one git command may print.
const MAX_OUTPUT_BYTES: usize = 256 * 1024 * 1024;

/// No hooks, no file watcher, and no housekeeping that would be killed halfway.
pub(crate) const NO_HOOKS_OR_MAINTENANCE: &[&str] =
    &["core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"];

const ENVIRONMENT: &[(&str, &str)] = &[
    // Failures are told apart by their English text.
    ("LC_ALL", "C"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    // With no terminal, ssh would ask in a window.
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

const NO_USER_SETTINGS: &[(&str, &str)] = &[
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_CONFIG_COUNT", "0"),
    ("GIT_CONFIG_PARAMETERS", ""),
    ("GIT_ATTR_NOSYSTEM", "1"),
    // The user's `ignore` and `attributes` files are read from here with no setting at all.
    ("XDG_CONFIG_HOME", "/dev/null"),
];

#[derive(Clone)]
#[must_use]
pub(crate) struct GitCommand {
    runner: Runner,
    command: CommandSpec,
    name: &'static str,
    limit: usize,
    /// The subcommand, its arguments and its input.
    question: Vec<u8>,
    memo: Option<ObjectCache>,
}

impl GitCommand {
    /// Git in `dir`, with the user's own settings.
    pub(crate) fn as_user(runner: &Runner, dir: &Path) -> Self {
        let command = CommandSpec::program("git").dir(dir).trust(TrustLevel::Host);
        let (runner, limit) = (runner.clone(), MAX_OUTPUT_BYTES);
        let call = Self { runner, command, name: "", limit, question: Vec::new(), memo: None };
        call.settings(NO_HOOKS_OR_MAINTENANCE).envs(ENVIRONMENT)
    }

    /// Git in `dir`, the same on every machine. No setting defines a filter or a driver, so
    /// attributes that name one run nothing.
    pub(crate) fn isolated(runner: &Runner, dir: &Path) -> Self {
        Self::as_user(runner, dir)
            .envs(NO_USER_SETTINGS)
            .settings(&["core.quotePath=false", "core.safecrlf=false"])
    }

    /// Goes before [`Self::git`].
    pub(crate) fn settings(self, settings: &[&str]) -> Self {
        settings.iter().fold(self, |call, setting| call.args(["-c", setting]))
    }

    /// The subcommand and its fixed options, parted by spaces.
    pub(crate) fn git(mut self, words: &'static str) -> Self {
        self.name = words.split(' ').next().unwrap_or(words);
        self.question.clear();
        self.args(words.split(' '))
    }

    /// For a git that starts no other program, and asks nobody anything.
    pub(crate) fn short_lived(self) -> Self {
        Self { command: self.command.single_process(), ..self }
    }

    /// For a question whose successful answer can never change.
    pub(crate) fn cached(self, memo: &ObjectCache) -> Self {
        Self { memo: Some(memo.clone()), ..self }
    }

    /// Names what else a remembered answer depends on. Goes after [`Self::git`].
    pub(crate) fn also_keyed_by(mut self, circumstances: &[u8]) -> Self {
        self.question.extend(circumstances);
        self
    }

    /// Remembers an answer that is known without asking.
    pub(crate) fn prime_cache(&self, answer: &[u8]) {
        self.memo.iter().for_each(|memo| memo.insert(&self.question, answer));
    }

    pub(crate) fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for arg in args {
            self.question.extend(arg.as_ref().as_bytes().iter().chain(b"\0"));
            self.command = self.command.arg(arg);
        }
        self
    }

    pub(crate) fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { command: self.command.env(name, value), ..self }
    }

    fn envs(self, variables: &[(&str, &str)]) -> Self {
        variables.iter().fold(self, |call, (name, value)| call.env(name, value))
    }

    pub(crate) fn dir(self, dir: &Path) -> Self {
        Self { command: self.command.dir(dir), ..self }
    }

    pub(crate) fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        let input = input.into();
        if self.memo.is_some() {
            self.question.extend(&input);
        }
        Self { command: self.command.stdin(input), ..self }
    }

    pub(crate) fn timeout(self, timeout: Duration) -> Self {
        Self { command: self.command.timeout(timeout), ..self }
    }

    pub(crate) fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Whatever the exit was.
    pub(crate) async fn output(self) -> Result<CommandOutput, GitError> {
        self.runner.run(self.command.whole_stdout(self.limit)).await.map_err(|error| match error {
            RunError::TooMuchOutput { limit, .. } => {
                GitError::TooLarge { what: format!("the output of `git {}`", self.name), limit }
            }
            other => other.into(),
        })
    }

    /// Standard output after a success, and the whole outcome after a failure.
    pub(crate) async fn try_run(mut self) -> Result<Result<Vec<u8>, CommandOutput>, GitError> {
        let (memo, question) = (self.memo.take(), std::mem::take(&mut self.question));
        let known = memo.as_ref().and_then(|memo| memo.get(&question));
        if let Some(answer) = known.filter(|answer| answer.len() <= self.limit) {
            return Ok(Ok(answer));
        }
        let output = self.output().await?;
        if !output.success() {
            return Ok(Err(output));
        }
        memo.iter().for_each(|memo| memo.insert(&question, &output.stdout));
        Ok(Ok(output.stdout))
    }

    /// Standard output, of a command that must succeed.
    pub(crate) async fn run(self) -> Result<Vec<u8>, GitError> {
        let name = self.name;
        self.try_run().await?.map_err(|output| failure(name, &output))
    }

    /// Standard output, or `None` from a command that says "no" by exit code 1.
    pub(crate) async fn run_optional(self) -> Result<Option<Vec<u8>>, GitError> {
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
