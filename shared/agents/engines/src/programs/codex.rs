//! Codex, as `codex exec`.

use std::io;

use hedgerow_sandbox::CommandSpec;
use serde_json::{Value, json};

use super::{
    AgentProgram, EngineOutput, InstalledProgram, LaunchContext, ModelProvider, ProgramProfile,
    TOKEN_VARIABLE,
};

const ARGUMENTS: &str = "exec --json --skip-git-repo-check --ignore-user-config --ignore-rules";
/// hedgerow supplies the default branch's instructions, so `codex` must load none itself.
const SETTINGS: &str = "model_provider='hedgerow' approval_policy='never' web_search='disabled' \
    project_doc_max_bytes=0 check_for_update_on_startup=false analytics.enabled=false \
    allow_login_shell=false features.plugins=false features.apps=false features.hooks=false \
    features.multi_agent=false features.image_generation=false features.shell_snapshot=false \
    features.enable_request_compression=false features.unbounded_connection_retries=false";

pub const PROFILE: ProgramProfile = ProgramProfile {
    executable: "codex",
    provider: ModelProvider::OpenAi,
    takes_subscription: false,
    oldest_version: None,
    new: |installed| Box::new(Codex(installed)),
};

struct Codex(InstalledProgram);

impl AgentProgram for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn command(&self, launch: &LaunchContext<'_>) -> io::Result<CommandSpec> {
        let LaunchContext { environment, url, .. } = launch;
        let sandbox = match (environment.runner.is_confined(), environment.may_write) {
            // Its own sandbox cannot start inside ours.
            (true, _) => "danger-full-access",
            (false, true) => "workspace-write",
            (false, false) => "read-only",
        };
        let own = [
            format!("sandbox_mode='{sandbox}'"),
            format!(
                "model_providers.hedgerow={{name='hedgerow',base_url='{url}/v1',wire_api='responses',\
                 env_key='{TOKEN_VARIABLE}',request_max_retries=0,stream_max_retries=0}}"
            ),
            // The settings, hooks and MCP servers of an untrusted project are not loaded.
            format!(
                "projects={{{}={{trust_level='untrusted'}}}}",
                json!(environment.dir.to_string_lossy())
            ),
        ];
        let model = launch.bare_model().map(|model| format!("model={}", json!(model)));
        let effort = environment.options.effort.as_ref();
        let effort = effort.map(|effort| format!("model_reasoning_effort='{}'", effort.value));
        let settings =
            SETTINGS.split_whitespace().map(str::to_owned).chain(own).chain(model).chain(effort);
        let command = (self.0.command().args(ARGUMENTS.split_whitespace()))
            .args(settings.flat_map(|setting| ["--config".to_owned(), setting]))
            .env(TOKEN_VARIABLE, launch.token);
        Ok(match launch.resume {
            Some(thread) => {
                command.args(["resume", "--", thread, "-"]).stdin(launch.message.into())
            }
            None => {
                command.arg("-").stdin(format!("{}\n\n{}", launch.system, launch.message).into())
            }
        })
    }

    fn session_folder(&self) -> Option<&'static str> {
        Some(".codex/sessions")
    }

    fn read(&self, line: &str, parsed: &mut EngineOutput) {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        let text = |value: &Value| value.as_str().map(str::to_owned);
        match event["type"].as_str().unwrap_or_default() {
            "thread.started" => parsed.session = text(&event["thread_id"]),
            "item.completed" if event["item"]["type"] == "agent_message" => {
                parsed.answer = text(&event["item"]["text"]).unwrap_or_default();
            }
            "turn.completed" => (parsed.succeeded, parsed.failure) = (true, None),
            "turn.failed" => {
                (parsed.succeeded, parsed.failure) = (false, text(&event["error"]["message"]))
            }
            "error" => parsed.failure = text(&event["message"]),
            _ => {}
        }
    }
}
