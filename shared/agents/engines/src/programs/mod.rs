//! One module for each external agent: how to start it, and how to read its output.

pub mod claude;
pub mod codex;
mod command;
mod profile;

use std::io;
use std::path::PathBuf;

use hedgerow_sandbox::CommandSpec;

pub(crate) use claude::{HOOK_PATH, answer_hook};
pub use command::CommandEngine;
use profile::InstalledProgram;
pub use profile::{ModelProvider, ProgramProfile};

use crate::{EngineEnv, ModelAccess};

/// Carries the loopback server's token, for programs that read it from a named variable.
const TOKEN_VARIABLE: &str = "HEDGEROW_JOB_TOKEN";

/// An external agent's command line and output format.
pub trait AgentProgram: Send + Sync {
    /// The engine's name in the settings.
    fn name(&self) -> &'static str;

    /// Builds the command for one run. Arguments and variables are too small to carry a prompt.
    fn command(&self, launch: &LaunchContext<'_>) -> io::Result<CommandSpec>;

    /// Whether the program reports success in its output. If so, a run without that report failed.
    fn reports_success(&self) -> bool {
        true
    }

    /// Where it keeps its conversations, relative to its home folder, if it can resume one.
    fn session_folder(&self) -> Option<&'static str> {
        None
    }

    /// Whether it asks for a review of every action, so that the caller sees when it may edit.
    fn asks_before_acting(&self) -> bool {
        false
    }

    /// Parses one line of the program's standard output.
    fn read(&self, line: &str, parsed: &mut EngineOutput);
}

/// Everything that an [`AgentProgram`] needs to build the command for one run.
pub struct LaunchContext<'a> {
    pub(crate) system: &'a str,
    pub(crate) message: &'a str,
    /// As `provider/NAME`.
    pub(crate) model: Option<&'a str>,
    pub(crate) access: &'a ModelAccess,
    pub(crate) resume: Option<&'a str>,
    pub(crate) environment: &'a EngineEnv,
    /// The loopback server's URL.
    pub(crate) url: String,
    pub(crate) token: &'a str,
}

impl LaunchContext<'_> {
    /// The model's name without the provider prefix.
    fn bare_model(&self) -> Option<&str> {
        Some(self.model?.split_once('/')?.1)
    }

    fn write_prompt_file(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.environment.prompt_dir.join(name);
        std::fs::write(&path, text).map(|()| path)
    }
}

/// What has been parsed from an external agent's standard output.
#[derive(Debug, Default, PartialEq)]
pub struct EngineOutput {
    pub(crate) answer: String,
    pub(crate) failure: Option<String>,
    pub(crate) succeeded: bool,
    pub(crate) session: Option<String>,
}
