//! What differs from one program to the next: how it is started, and how its output is read.

pub mod claude;
pub mod codex;
mod profile;
mod shell_line;

use std::io;
use std::path::PathBuf;

use hedgerow_sandbox::CommandSpec;

pub(crate) use claude::{HOOK_PATH, hook_answer};
use profile::InstalledProgram;
pub use profile::{ModelProvider, ProgramProfile};
pub use shell_line::CommandEngine;

use crate::{EngineEnv, ModelAccess};

/// Holds the door's token, for a program whose settings name a variable.
const TOKEN_VARIABLE: &str = "HEDGEROW_JOB_TOKEN";

pub trait AgentProgram: Send + Sync {
    /// As the settings name it.
    fn name(&self) -> &'static str;

    /// No prompt may go in an argument or a variable, as their size is limited.
    fn command(&self, launch: &LaunchContext<'_>) -> io::Result<CommandSpec>;

    /// Whether it says in its output that its turn went well, so that silence is a failure.
    fn reports_success(&self) -> bool {
        true
    }

    /// Takes a line of its standard output.
    fn read(&self, line: &str, heard: &mut EngineOutput);
}

pub struct LaunchContext<'a> {
    pub(crate) system: &'a str,
    pub(crate) message: &'a str,
    /// With its provider.
    pub(crate) model: Option<&'a str>,
    pub(crate) access: &'a ModelAccess,
    pub(crate) resume: Option<&'a str>,
    pub(crate) place: &'a EngineEnv,
    /// Of the door.
    pub(crate) url: String,
    pub(crate) token: &'a str,
}

impl LaunchContext<'_> {
    /// As its provider knows it.
    fn bare_model(&self) -> Option<&str> {
        Some(self.model?.split_once('/')?.1)
    }

    fn write_prompt_file(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.place.briefing.join(name);
        std::fs::write(&path, text).map(|()| path)
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct EngineOutput {
    pub(crate) answer: String,
    pub(crate) failure: Option<String>,
    pub(crate) succeeded: bool,
    pub(crate) session: Option<String>,
}
