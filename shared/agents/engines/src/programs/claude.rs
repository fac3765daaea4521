//! Claude Code, as `claude -p`.

use std::io;
use std::path::PathBuf;

use hedgerow_agent::{Action, AgentError, AgentHooks, Vetter};
use hedgerow_sandbox::CommandSpec;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    AgentProgram, EngineOutput, InstalledProgram, LaunchContext, ModelProvider, ProgramProfile,
    TOKEN_VARIABLE,
};
use crate::ModelAccess;

pub(crate) const HOOK_PATH: &str = "/hooks/pre-tool-use";
/// Longer than a model's review of an action can take.
const HOOK_TIMEOUT_SECONDS: u32 = 2 * 60 * 60;

/// With `dontAsk`, a tool that writes runs only if the hook allows it.
const ARGUMENTS: &str = "--print --output-format stream-json --verbose --permission-mode dontAsk \
    --strict-mcp-config --disable-slash-commands";
/// hedgerow supplies the default branch's instructions, and waits out outages itself.
const VARIABLES: [(&str, &str); 5] = [
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
];

pub const PROFILE: ProgramProfile = ProgramProfile {
    executable: "claude",
    provider: ModelProvider::Anthropic,
    takes_subscription: true,
    // Earlier versions ignore the hook's `onFailure`.
    oldest_version: Some("2.1.295"),
    new: |installed| Box::new(Claude(installed)),
};

struct Claude(InstalledProgram);

impl AgentProgram for Claude {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn command(&self, launch: &LaunchContext<'_>) -> io::Result<CommandSpec> {
        let mut command = (self.0.command().args(ARGUMENTS.split_whitespace()))
            // No settings file is read: neither the repository's, nor one that the model writes.
            .args(["--setting-sources", ""])
            .arg("--append-system-prompt-file")
            .arg(launch.write_prompt_file("system.md", launch.system)?)
            .env("CLAUDE_CODE_TMPDIR", launch.environment.home.join("tmp"))
            .stdin(launch.message.into());
        for (name, value) in VARIABLES {
            command = command.env(name, value);
        }
        command = if launch.environment.may_write {
            let settings = hook_settings(&launch.url).to_string();
            let tools = "Bash,Read,Edit,Write,Grep,Glob";
            command
                .args(["--tools", tools, "--settings", &settings])
                .env(TOKEN_VARIABLE, launch.token)
        } else {
            command.args(["--tools", "Read,Grep,Glob"])
        };
        if let Some(model) = launch.bare_model() {
            command = command.args(["--model", model]).env("ANTHROPIC_DEFAULT_HAIKU_MODEL", model);
        }
        if let Some(effort) = &launch.environment.options.effort {
            command = command.env("CLAUDE_CODE_EFFORT_LEVEL", effort.value);
        }
        if let Some(tokens) = &launch.environment.options.reply_tokens {
            command = command.env("CLAUDE_CODE_MAX_OUTPUT_TOKENS", tokens.value.to_string());
        }
        if let Some(session) = launch.resume {
            command = command.arg(format!("--resume={session}"));
        }
        let ModelAccess::Subscription { token, provider } = launch.access else {
            return Ok(command
                .env("ANTHROPIC_BASE_URL", &launch.url)
                .env("ANTHROPIC_API_KEY", launch.token));
        };
        let base_url = provider.as_str().trim_end_matches('/').trim_end_matches("/v1");
        Ok(command
            .env("ANTHROPIC_BASE_URL", base_url)
            // `claude` does not pass this token to the commands that it runs.
            .env("CLAUDE_CODE_OAUTH_TOKEN", token.expose_secret())
            .arg("--include-partial-messages"))
    }

    fn session_folder(&self) -> Option<&'static str> {
        Some(".claude/projects")
    }

    fn asks_before_acting(&self) -> bool {
        true
    }

    fn read(&self, line: &str, parsed: &mut EngineOutput) {
        let line: Value = serde_json::from_str(line).unwrap_or_default();
        if line["type"] != "result" {
            return;
        }
        parsed.session = line["session_id"].as_str().map(str::to_owned);
        parsed.answer = line["result"].as_str().unwrap_or_default().to_owned();
        // A failed turn can have the subtype `success`.
        parsed.succeeded = line["subtype"] == "success" && line["is_error"] != true;
        let why = [&line["result"], &line["errors"][0], &line["subtype"]];
        let why = why.into_iter().find_map(Value::as_str).filter(|_| !parsed.succeeded);
        parsed.failure = why.map(str::to_owned);
    }
}

/// The hook's settings. They are passed on the command line, where the model cannot change them.
fn hook_settings(url: &str) -> Value {
    let hook = json!({
        "type": "http",
        "url": format!("{url}{HOOK_PATH}"),
        "headers": {"authorization": format!("Bearer ${TOKEN_VARIABLE}")},
        "allowedEnvVars": [TOKEN_VARIABLE],
        "timeout": HOOK_TIMEOUT_SECONDS,
        "onFailure": "block",
    });
    json!({"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}})
}

/// The body of a PreToolUse hook's request: an action that has not run yet.
#[derive(Deserialize)]
pub(crate) struct ToolUse {
    tool_name: String,
    tool_input: Value,
    cwd: PathBuf,
}

/// Reviews the action, and returns the body of the hook's response.
pub(crate) async fn answer_hook(
    ToolUse { tool_name: tool, tool_input: arguments, cwd }: ToolUse,
    vetter: Option<&Vetter>,
    hooks: &dyn AgentHooks,
) -> Result<Value, AgentError> {
    let mut output = json!({"hookEventName": "PreToolUse", "permissionDecision": "deny"});
    if let Some(vetter) = vetter {
        let verdict = vetter.vet_in(&cwd, &Action { tool, arguments }, hooks).await?;
        hooks.after_review(&verdict).await?;
        if verdict.approved {
            hooks.before_tool(&verdict.description);
            output["permissionDecision"] = "allow".into();
        }
        if let Some(feedback) = verdict.feedback() {
            let field =
                if verdict.approved { "additionalContext" } else { "permissionDecisionReason" };
            output[field] = feedback.into();
        }
    }
    Ok(json!({"hookSpecificOutput": output}))
}
