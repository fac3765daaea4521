//! The state of the shell in which a command would run: its folder, variables and wrappers.

use hedgerow_formats::{in_list, pattern};

use crate::repo::{RepoTree, join};
use crate::shell::expand;
use crate::text::{SECRET, UNKNOWN};
use crate::{SetupMode, SetupStep, ShellStep, StepEnv};

/// How far scripts, targets and wrappers are followed.
const MAX_DEPTH: usize = 10;
/// These would move or replace the environment that hedgerow makes, or turn its network back on.
const OWN_VARIABLES: &str = "HOME VIRTUAL_ENV UV_PYTHON UV_SYSTEM_PYTHON UV_PROJECT_ENVIRONMENT \
    UV_MANAGED_PYTHON UV_PYTHON_PREFERENCE UV_PYTHON_DOWNLOADS UV_NO_EDITABLE UV_NO_CACHE \
    UV_CACHE_DIR PIP_CACHE_DIR PIP_USER XDG_CACHE_HOME PRE_COMMIT_HOME POETRY_HOME POETRY_CACHE_DIR \
    POETRY_VIRTUALENVS_CREATE POETRY_VIRTUALENVS_IN_PROJECT CARGO_HOME RUSTUP_HOME \
    RUSTUP_TOOLCHAIN RUSTC_WRAPPER CARGO_TARGET_DIR GOPATH GOBIN GOPROXY GOCACHE GOMODCACHE \
    GOTOOLCHAIN GRADLE_USER_HOME BUNDLE_PATH GEM_HOME JAVA_HOME CMAKE_C_COMPILER_LAUNCHER \
    CMAKE_CXX_COMPILER_LAUNCHER";
/// These only fill the output with escape codes.
const COLOUR_VARIABLES: &str = "NO_COLOR FORCE_COLOR PY_COLORS CLICOLOR CLICOLOR_FORCE \
    CARGO_TERM_COLOR CARGO_TERM_VERBOSE MYPY_FORCE_COLOR PRE_COMMIT_COLOR";

#[derive(Clone)]
pub(crate) struct Context<'a> {
    pub repo: &'a RepoTree<'a>,
    pub dir: String,
    pub earlier_dirs: Vec<String>,
    /// The variables whose values are known.
    pub env: StepEnv,
    /// The variables whose values a command computes, as shell text.
    pub computed: StepEnv,
    /// What was written to `$GITHUB_ENV`.
    pub for_later_steps: StepEnv,
    /// The Python version of the unit's environment, if the machine has Python.
    pub python: Option<String>,
    /// The Rust toolchain that CI selected.
    pub rust: Option<String>,
    /// The repository's script that is being followed.
    pub script: Option<String>,
    /// Whether the command runs as it was written, so that it cannot be adapted.
    pub is_verbatim: bool,
    /// The prefix that runs a setup command in the same environment, such as `uv run `.
    pub wrapper: String,
    /// The prefix that starts a program installed in that environment, such as `.tox/lint/bin/`.
    pub launcher: String,
    depth: usize,
}

impl<'a> Context<'a> {
    pub fn new(repo: &'a RepoTree<'a>, dir: &str) -> Self {
        Self {
            repo,
            dir: dir.to_owned(),
            earlier_dirs: Vec::new(),
            env: StepEnv::new(),
            computed: StepEnv::new(),
            for_later_steps: StepEnv::new(),
            python: crate::ecosystems::python_version(repo, dir, None),
            rust: None,
            script: None,
            is_verbatim: false,
            wrapper: String::new(),
            launcher: String::new(),
            depth: 0,
        }
    }

    /// The context for the commands of a script or target. `None` at the depth limit.
    pub fn nested(&self) -> Option<Self> {
        let inner = || Self { depth: self.depth + 1, is_verbatim: true, ..self.clone() };
        (self.depth < MAX_DEPTH).then(inner)
    }

    /// For the command that follows a wrapper such as `uv run`.
    pub fn wrapped(&self, wrapper: &str) -> Self {
        let wrapper = format!("{}{wrapper} ", self.wrapper);
        Self { launcher: wrapper.clone(), wrapper, ..self.clone() }
    }

    /// For the commands that tox or nox runs in the virtual environment at `venv`.
    pub fn in_venv(&self, venv: &str) -> Self {
        let venv = format!("\"$GITHUB_WORKSPACE\"/{}", crate::text::quote(&join(&self.dir, venv)));
        let variables = format!("VIRTUAL_ENV={venv} PATH={venv}/bin:\"$PATH\"");
        let wrapper = format!("{}env {variables} ", self.wrapper);
        Self { launcher: format!("{venv}/bin/"), wrapper, ..self.clone() }
    }

    pub fn in_dir(&self, dir: Option<&str>) -> Self {
        Self { dir: join(&self.dir, dir.unwrap_or_default()), ..self.clone() }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.computed.remove(name);
        self.env.insert(name.to_owned(), value.to_owned());
    }

    /// Applies the shell assignment `name=raw`.
    pub fn assign(&mut self, name: &str, raw: &str) {
        let word = expand(raw, self);
        if word.is_known || word.text.contains(SECRET) || word.text.contains(UNKNOWN) {
            self.set(name, &word.text);
        } else if is_passed_on(name) {
            self.env.remove(name);
            self.computed.insert(name.to_owned(), raw.to_owned());
        }
    }

    /// The computed variables that `command` may use, as statements to put before it.
    pub fn preamble(&self, command: &str) -> String {
        // By convention, a lower-case variable is not meant for other programs.
        let is_used = |name: &str| command.contains(name) || name.to_uppercase() == name;
        let used = self.computed.iter().filter(|(name, _)| is_used(name));
        used.map(|(name, raw)| format!("export {name}={raw}; ")).collect()
    }

    pub fn setup(&self, command: impl std::fmt::Display, mode: SetupMode) -> SetupStep {
        let command = format!("{}{command}", self.wrapper);
        let preamble = if self.is_verbatim { String::new() } else { self.preamble(&command) };
        let step = ShellStep {
            command: preamble + &command,
            dir: self.dir.clone(),
            env: step_variables(&self.env),
            ..ShellStep::default()
        };
        SetupStep { step, mode, fetch: None }
    }
}

fn is_passed_on(name: &str) -> bool {
    pattern!(r"^[A-Za-z_]\w*$").is_match(name)
        && !in_list(OWN_VARIABLES, name)
        && !in_list(COLOUR_VARIABLES, name)
}

/// Filters CI's variables down to those that a step gets in hedgerow.
pub(crate) fn step_variables(env: &StepEnv) -> StepEnv {
    let variable = |(name, value): (&String, &String)| {
        let is_usable = ![SECRET, UNKNOWN, "$RUNNER_TEMP"].iter().any(|it| value.contains(it));
        // A versioned compiler is installed only in CI.
        let is_compiler = in_list("CC CXX", name) && value.contains(|c: char| c.is_ascii_digit());
        let hides_tools = name == "PATH" && !value.contains("$PATH");
        (is_passed_on(name) && is_usable && !is_compiler && !hides_tools)
            .then(|| (name.clone(), value.clone()))
    };
    env.iter().filter_map(variable).collect()
}
