//! `run_command`.

use std::path::Path;
use std::time::Duration;

use hedgerow_sandbox::{CommandExit, CommandSpec, Runner};

use super::ToolOutcome;

/// The runner, environment and time limit for the agent's commands.
#[derive(Clone)]
pub struct ShellConfig {
    pub runner: Runner,
    /// Added to what the runner gives every command.
    pub env: Vec<(String, String)>,
    pub timeout: Duration,
}

impl ShellConfig {
    pub(super) async fn run(&self, line: &str, root: &Path) -> ToolOutcome {
        let command = CommandSpec::shell(line).dir(root).timeout(self.timeout);
        let command =
            self.env.iter().fold(command, |command, (name, value)| command.env(name, value));
        let output = self.runner.run(command).await.map_err(|error| error.to_string())?;
        let mut text = output.text();
        // The runner writes this where it has truncated the output.
        if text.contains(" bytes left out …]\n") {
            text += "\n[To see the rest, pipe the command through grep, head or tail.]";
        }
        let end = match output.exit {
            CommandExit::TimedOut => format!("timed out after {:?}", self.timeout),
            exit => exit.to_string(),
        };
        let text = format!("{}\n[{end}]", text.trim_end()).trim_start_matches('\n').to_owned();
        if output.success() { Ok(text) } else { Err(text) }
    }
}
