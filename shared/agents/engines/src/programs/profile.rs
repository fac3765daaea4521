//! What is known of an agent program before it runs, and where it is installed.

use std::path::{Path, PathBuf};

use hedgerow_sandbox::CommandSpec;

use super::AgentProgram;
use crate::EngineError;

pub struct ProgramProfile {
    /// Its name on PATH.
    pub(super) executable: &'static str,
    /// Whose models it speaks to.
    pub provider: ModelProvider,
    /// Whether it may be given `CLAUDE_CODE_OAUTH_TOKEN`.
    pub takes_subscription: bool,
    pub(super) new: fn(InstalledProgram) -> Box<dyn AgentProgram>,
}

#[derive(Clone, Copy)]
pub enum ModelProvider {
    Anthropic,
    OpenAi,
}

impl ModelProvider {
    /// What the names of its models begin with.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
        }
    }
}

impl ProgramProfile {
    /// At that path, or else on PATH.
    pub fn find(&self, path: Option<&str>) -> Result<Box<dyn AgentProgram>, EngineError> {
        InstalledProgram::find(path.unwrap_or(self.executable)).map(self.new)
    }

    /// The variables that give it a way to a model, for messages.
    pub fn required_variables(&self) -> String {
        let other = if self.takes_subscription { " or CLAUDE_CODE_OAUTH_TOKEN" } else { "" };
        format!("{}_API_KEY{other}", self.provider.as_str().to_uppercase())
    }
}

/// A program's file, with its links followed.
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

    /// The sandbox is opened to the program and to the package that it came in.
    pub(super) fn command(&self) -> CommandSpec {
        let is_package = |folder: &&Path| {
            folder.ends_with("node_modules") || folder.join("codex-package.json").is_file()
        };
        let package = self.0.ancestors().find(is_package);
        CommandSpec::program(&self.0).may_read(package.unwrap_or(&self.0))
    }
}
