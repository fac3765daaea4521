//! The `command` engine: any shell command that reads a prompt and prints an answer.

use std::io;

use hedgerow_sandbox::CommandSpec;

use super::{AgentProgram, EngineOutput, LaunchContext};
use crate::ModelAccess;

/// A longer answer loses its start, because a verdict comes at the end.
const MAX_ANSWER_BYTES: usize = 256 << 10;

/// Runs the operator's shell command as an external agent.
pub struct CommandEngine(pub String);

impl AgentProgram for CommandEngine {
    fn name(&self) -> &'static str {
        "command"
    }

    fn command(&self, launch: &LaunchContext<'_>) -> io::Result<CommandSpec> {
        let prompt = format!("{}\n\n{}\n", launch.system.trim_end(), launch.message);
        let role = if launch.environment.may_write { "gardener" } else { "reviewer" };
        let command = CommandSpec::shell(&self.0)
            .env("HEDGEROW_PROMPT_FILE", launch.write_prompt_file("prompt.md", &prompt)?)
            .env("HEDGEROW_ROLE", role)
            .stdin(prompt.into_bytes());
        let (ModelAccess::Proxy(_), Some(model)) = (launch.access, launch.model) else {
            return Ok(command);
        };
        let command = command.env("HEDGEROW_MODEL", model);
        Ok(if model.to_ascii_lowercase().starts_with("anthropic/") {
            command.env("ANTHROPIC_BASE_URL", &launch.url).env("ANTHROPIC_API_KEY", launch.token)
        } else {
            let base_url = format!("{}/v1", launch.url);
            command.env("OPENAI_BASE_URL", base_url).env("OPENAI_API_KEY", launch.token)
        })
    }

    fn reports_success(&self) -> bool {
        false
    }

    fn read(&self, line: &str, parsed: &mut EngineOutput) {
        let answer = &mut parsed.answer;
        answer.extend([line, "\n"]);
        if answer.len() > MAX_ANSWER_BYTES {
            let cut = answer.ceil_char_boundary(answer.len() - MAX_ANSWER_BYTES / 2);
            answer.replace_range(..cut, "[… the start is left out …]\n");
        }
    }
}
