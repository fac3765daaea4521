//! Runs an external agent for one job.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Json};
use hedgerow_agent::{AgentError, AgentHooks, ExternalCall, Vetter};
use hedgerow_formats::{one_line, strip_control, strip_thinking};
use hedgerow_model::{ModelOptions, Relay, TokenUsage};
use hedgerow_proxy::{Egress, EgressProxy};
use hedgerow_sandbox::{CommandExit, CommandOutput, CommandSpec, Runner};
use secrecy::SecretString;
use serde_json::json;
use tokio::sync::mpsc;
use url::Url;

use crate::loopback_server::{LoopbackRequest, LoopbackServer, not_served};
use crate::programs::{EngineOutput, HOOK_PATH, LaunchContext, answer_hook};
use crate::subscription::SubscriptionMeter;
use crate::{AgentProgram, EngineError, SessionFile, SessionFolder, Transcript, relay};

const GO_ON: &str = "You were interrupted. Go on from where you were.";
const LINES_IN_FLIGHT: usize = 64;
const MAX_ERROR_CHARS: usize = 500;
/// A shell's exit codes for a program that is not executable, or not found.
const CANNOT_RUN: [CommandExit; 2] = [CommandExit::Code(126), CommandExit::Code(127)];
/// How `claude` and `codex` start the error for an argument that they are too old to know.
const UNKNOWN_ARGUMENT: [&str; 2] = ["error: unknown option", "error: unexpected argument"];

/// How an external agent reaches a model.
pub enum ModelAccess {
    /// It uses no model, or brings its own.
    None,
    /// Through the loopback server, which adds the API key.
    Proxy(Relay),
    /// With its own token, through an egress proxy that allows only the provider.
    Subscription { token: SecretString, provider: Url },
}

/// The sandbox, folders and limits that an external agent runs with.
pub struct EngineEnv {
    pub runner: Runner,
    pub egress: Arc<Egress>,
    pub dir: PathBuf,
    /// An empty folder that the program may write.
    pub home: PathBuf,
    /// A folder for the prompt, which the program may not write.
    pub prompt_dir: PathBuf,
    pub env: Vec<(String, String)>,
    pub may_write: bool,
    /// Reviews the actions that the program asks about. With `None`, they are all denied.
    pub vetter: Option<Vetter>,
    pub timeout: Duration,
    /// The effort and the reply size, for a program that takes them.
    pub options: ModelOptions,
}

/// A conversation with an external agent. Each answer is one run of the program.
pub struct EngineSession {
    program: Box<dyn AgentProgram>,
    /// As `provider/NAME`.
    model: Option<String>,
    access: ModelAccess,
    environment: EngineEnv,
    server: LoopbackServer,
    /// The egress proxy, which only a subscription needs.
    proxy: Option<EgressProxy>,
    /// The program's id for the conversation, if it can resume one.
    resume: Option<String>,
    /// How many of the transcript's messages a restored conversation has.
    delivered: usize,
}

impl EngineSession {
    pub async fn open(
        program: Box<dyn AgentProgram>,
        model: Option<String>,
        mut access: ModelAccess,
        environment: EngineEnv,
    ) -> Result<Self, EngineError> {
        let listener = environment.runner.listen().await;
        let server =
            LoopbackServer::open(listener.map_err(|error| EngineError::Io(error.to_string()))?)?;
        let mut proxy = None;
        if let ModelAccess::Subscription { provider, .. } = &mut access {
            let opened = environment.egress.for_agent(&environment.runner, provider).await;
            let (opened, url) = opened.map_err(|error| EngineError::Io(error.to_string()))?;
            (proxy, *provider) = (Some(opened), url);
        }
        Ok(Self { program, model, access, environment, server, proxy, resume: None, delivered: 0 })
    }

    /// `None` for a program that cannot resume a conversation.
    pub fn session_folder(&self) -> Option<SessionFolder> {
        let folder = self.program.session_folder()?;
        Some(SessionFolder { home: self.environment.home.clone(), folder })
    }

    pub fn asks_before_acting(&self) -> bool {
        self.program.asks_before_acting()
    }

    /// Before the first run, has the program go on from a conversation that it had elsewhere.
    /// Returns false if `file` is another program's.
    pub fn restore(&mut self, file: &SessionFile, delivered: usize) -> Result<bool, EngineError> {
        let Some(folder) = self.session_folder() else { return Ok(false) };
        let failed = |error| EngineError::Io(format!("cannot restore a conversation: {error}"));
        (self.resume, self.delivered) = (folder.restore(file).map_err(failed)?, delivered);
        Ok(self.resume.is_some())
    }

    /// Has the next run start a new conversation, from the whole transcript.
    pub fn forget(&mut self) {
        (self.resume, self.delivered) = (None, 0);
    }

    pub fn egress(&self) -> &Egress {
        &self.environment.egress
    }

    /// Runs the program once, and returns its final message. The inner error is the program's own
    /// failure. The outer one means that a hook or a model error stopped it.
    pub async fn answer(
        &mut self,
        system: &str,
        transcript: &Transcript,
        hooks: &dyn AgentHooks,
    ) -> Result<Result<String, EngineError>, AgentError> {
        let name = self.program.name();
        let message = match self.resume.as_ref().map(|_| transcript.unanswered(self.delivered)) {
            Some(news) if news.is_empty() => GO_ON.to_owned(),
            Some(news) => news,
            None => transcript.as_prompt(),
        };
        let (sender, lines) = mpsc::channel(LINES_IN_FLIGHT);
        let command = match self.command(system, &message) {
            Ok(command) => command.lines(sender),
            Err(error) => return Ok(Err(error)),
        };
        let prompt = format!("{system}\n\n{message}");
        let meter = match self.access {
            ModelAccess::Subscription { .. } => {
                Some(SubscriptionMeter::open(name, self.model.as_deref(), &prompt, hooks).await?)
            }
            _ => None,
        };

        // If supervising fails, `try_join!` drops the run, which kills the program.
        let runner = self.environment.runner.clone();
        let run = async { Ok(runner.run(command).await) };
        let (output, (parsed, has_called)) =
            tokio::try_join!(run, self.supervise(lines, meter, hooks))?;
        let output = match output {
            Ok(output) => output,
            Err(error) => return Ok(Err(error.into())),
        };
        if !has_called {
            let exit = output.exit.to_string();
            let answer = json!({"output": parsed.answer, "errors": output.text(), "exit": exit});
            let call = ExternalCall::new(name, prompt.into(), answer, TokenUsage::default());
            hooks.after_external_call(&call).await?;
        }
        self.resume = parsed.session.clone();
        Ok(outcome(name, parsed, &output))
    }

    fn command(&self, system: &str, message: &str) -> Result<CommandSpec, EngineError> {
        let Self { environment, server, .. } = self;
        let launch = LaunchContext {
            system,
            message,
            model: self.model.as_deref(),
            access: &self.access,
            resume: self.resume.as_deref(),
            environment,
            url: server.url(),
            token: &server.token,
        };
        let command = self.program.command(&launch).map_err(|error: io::Error| {
            let folder = environment.prompt_dir.display();
            EngineError::Io(format!("cannot write in {folder}: {error}"))
        })?;
        let env = environment.env.iter().map(|(name, value)| (name.as_str(), Path::new(value)));
        let env = env.chain([("HOME", environment.home.as_path())]);
        let command = env.fold(command, |command, (name, value)| command.env(name, value));
        let command = self.proxy.iter().fold(command, |command, it| it.apply(command, None));
        Ok(command
            .dir(&environment.dir)
            .timeout(environment.timeout)
            .may_read(&environment.prompt_dir)
            .may_connect(server.port))
    }

    /// Handles output and requests one at a time, so that each model call is charged before the
    /// next starts. Also returns whether a model was called.
    async fn supervise(
        &mut self,
        mut lines: mpsc::Receiver<String>,
        mut meter: Option<SubscriptionMeter>,
        hooks: &dyn AgentHooks,
    ) -> Result<(EngineOutput, bool), AgentError> {
        let mut parsed =
            EngineOutput { succeeded: !self.program.reports_success(), ..EngineOutput::default() };
        let mut has_called = meter.is_some();
        loop {
            tokio::select! {
                biased;
                line = lines.recv() => {
                    let Some(line) = line else { break };
                    self.program.read(&line, &mut parsed);
                    if let Some(meter) = &mut meter {
                        meter.read(&line, hooks).await?;
                    }
                }
                Some(incoming) = self.server.requests.recv() => {
                    has_called |= self.serve(incoming, hooks).await?;
                }
            }
        }
        if let Some(meter) = &mut meter {
            meter.close(None, hooks).await?;
        }
        Ok((parsed, has_called))
    }

    /// Answers one request, and returns whether it was a model call.
    async fn serve(
        &self,
        incoming: LoopbackRequest,
        hooks: &dyn AgentHooks,
    ) -> Result<bool, AgentError> {
        if incoming.respond.is_closed() {
            return Ok(false);
        }
        let tool_use = (incoming.path == HOOK_PATH).then(|| serde_json::from_slice(&incoming.body));
        let response = match (tool_use, &self.access) {
            (Some(Ok(tool_use)), _) => {
                let vetter = self.environment.vetter.as_ref();
                Json(answer_hook(tool_use, vetter, hooks).await?).into_response()
            }
            (None, ModelAccess::Proxy(relay)) if relay.serves(&incoming.path) => {
                relay::relay_call(self.program.name(), relay, incoming, hooks).await?;
                return Ok(true);
            }
            _ => not_served(),
        };
        let _ = incoming.respond.send(response);
        Ok(false)
    }
}

/// An exit code of 0 is not enough: the program must also have said that it was done.
fn outcome(
    name: &str,
    parsed: EngineOutput,
    output: &CommandOutput,
) -> Result<String, EngineError> {
    if output.success() && parsed.succeeded {
        return Ok(strip_thinking(&strip_control(&parsed.answer)).trim().to_owned());
    }
    let said = [parsed.failure.unwrap_or_default(), output.text(), parsed.answer];
    let said = said.iter().find(|text| !text.trim().is_empty()).map_or("nothing", String::as_str);
    // The cause is usually at the end.
    let skipped = said.chars().count().saturating_sub(MAX_ERROR_CHARS);
    let said = one_line(&said.chars().skip(skipped).collect::<String>(), MAX_ERROR_CHARS);
    Err(if CANNOT_RUN.contains(&output.exit) {
        EngineError::Missing(format!(
            "The {name} engine cannot run. Install what it needs, and name its folder in sandbox.read. It said: {said}"
        ))
    } else if UNKNOWN_ARGUMENT.iter().any(|start| output.text().starts_with(start)) {
        EngineError::Missing(format!(
            "The {name} engine does not take its arguments. Upgrade it. It said: {said}"
        ))
    } else {
        EngineError::Failed(format!("The {name} engine failed ({}). It said: {said}", output.exit))
    })
}
