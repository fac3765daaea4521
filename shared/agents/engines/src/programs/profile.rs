//! What is known about an external agent before it runs, and how to find its executable.

use std::path::{Path, PathBuf};

use hedgerow_formats::one_line;
use hedgerow_sandbox::{CommandOutput, CommandSpec};

use super::AgentProgram;
use crate::EngineError;

const MAX_QUOTED_CHARS: usize = 200;

/// Describes an external agent, so that a caller can check its settings before starting it.
pub struct ProgramProfile {
    /// Its name on PATH.
    pub(super) executable: &'static str,
    /// The provider whose models it can use.
    pub provider: ModelProvider,
    /// Whether it may be given `CLAUDE_CODE_OAUTH_TOKEN`.
    pub takes_subscription: bool,
    /// The first version with everything that hedgerow relies on, if that is known.
    pub(super) oldest_version: Option<&'static str>,
    pub(super) new: fn(InstalledProgram) -> Box<dyn AgentProgram>,
}

/// The API that an external agent calls.
#[derive(Clone, Copy)]
pub enum ModelProvider {
    Anthropic,
    OpenAi,
}

impl ModelProvider {
    /// The prefix of this provider's model names.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
        }
    }
}

impl ProgramProfile {
    /// Finds the executable at `path`, or on PATH if none is given.
    pub fn find(&self, path: Option<&str>) -> Result<Box<dyn AgentProgram>, EngineError> {
        InstalledProgram::find(path.unwrap_or(self.executable)).map(self.new)
    }

    /// The command whose output [`Self::version_in`] reads.
    pub fn version_command(&self, path: Option<&str>) -> Result<CommandSpec, EngineError> {
        Ok(InstalledProgram::find(path.unwrap_or(self.executable))?.command().arg("--version"))
    }

    pub fn version_in(&self, output: &CommandOutput) -> Result<String, EngineError> {
        let text = output.text();
        let version = text.split_whitespace().find(|word| numbers_in(word).len() >= 3);
        version.filter(|_| output.success()).map(str::to_owned).ok_or_else(|| {
            EngineError::Missing(format!(
                "`{} --version` gave no version ({}). Install what it needs, and name its folder \
                 in sandbox.read. It said: {}",
                self.executable,
                output.exit,
                one_line(&text, MAX_QUOTED_CHARS)
            ))
        })
    }

    pub fn upgrade_advice(&self, version: &str) -> Option<String> {
        let oldest = self.oldest_version.filter(|it| numbers_in(version) < numbers_in(it))?;
        Some(format!("Upgrade it to {oldest} or later."))
    }

    /// Names the variables that give the program access to a model, for error messages.
    pub fn required_variables(&self) -> String {
        let other = if self.takes_subscription { " or CLAUDE_CODE_OAUTH_TOKEN" } else { "" };
        format!("{}_API_KEY{other}", self.provider.as_str().to_uppercase())
    }
}

fn numbers_in(version: &str) -> Vec<u64> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

/// The canonical path of a program's executable.
pub(super) struct InstalledProgram(PathBuf);

impl InstalledProgram {
    fn find(program: &str) -> Result<Self, EngineError> {
        let path = which::which(program).ok().and_then(|path| path.canonicalize().ok());
        path.map(Self).ok_or_else(|| {
            EngineError::Missing(format!(
                "`{program}` was not found. Install it, or give its path as gardener.command or \
                 reviewer.command."
            ))
        })
    }

    /// A command that may read the executable and the package that contains it.
    pub(super) fn command(&self) -> CommandSpec {
        let is_package = |folder: &&Path| {
            folder.ends_with("node_modules") || folder.join("codex-package.json").is_file()
        };
        let package = self.0.ancestors().find(is_package);
        CommandSpec::program(&self.0).may_read(package.unwrap_or(&self.0))
    }
}
