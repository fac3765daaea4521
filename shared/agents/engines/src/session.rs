//! One program at work on one job.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Json};
use hedgerow_formats::{one_line, strip_control, strip_thinking};
use hedgerow_model::{Relay, TokenUsage};
use hedgerow_proxy::{Egress, EgressProxy};
use hedgerow_sandbox::{CommandExit, CommandOutput, CommandSpec, RunError, Runner};
use secrecy::SecretString;
use serde_json::json;
use tokio::sync::mpsc;
use url::Url;

use crate::door::{LoopbackRequest, LoopbackServer, not_served};
use crate::programs::{EngineOutput, HOOK_PATH, LaunchContext, hook_answer};
use crate::subscription::SubscriptionMeter;
use crate::{AgentProgram, EngineError, ExternalAgentHooks, ExternalCall, Transcript, proxy};

const LINES_IN_FLIGHT: usize = 64;
const MAX_ERROR_CHARS: usize = 500;
/// How a shell says that it found no such program, or may not run it.
const CANNOT_RUN: [CommandExit; 2] = [CommandExit::Code(126), CommandExit::Code(127)];

/// How a program reaches a model.
pub enum ModelAccess {
    None,
    Proxy(Relay),
    /// Directly, through a proxy that leads nowhere else.
    Subscription {
        token: SecretString,
        provider: Url,
    },
}

pub struct EngineEnv {
    pub runner: Runner,
    pub egress: Arc<Egress>,
    pub dir: PathBuf,
    /// An empty folder that the program may write.
    pub home: PathBuf,
    /// A folder for the prompt, which the program may not write.
    pub briefing: PathBuf,
    pub env: Vec<(String, String)>,
    pub may_write: bool,
    pub timeout: Duration,
}

pub struct EngineSession {
    program: Box<dyn AgentProgram>,
    /// With its provider.
    model: Option<String>,
    access: ModelAccess,
    place: EngineEnv,
    door: LoopbackServer,
    /// Only with a subscription.
    proxy: Option<EgressProxy>,
    /// The program's own name for the conversation, if it keeps one.
    resume: Option<String>,
}

impl EngineSession {
    pub async fn open(
        program: Box<dyn AgentProgram>,
        model: Option<String>,
        mut access: ModelAccess,
        place: EngineEnv,
    ) -> Result<Self, EngineError> {
        let listener = place.runner.listen().await;
        let door =
            LoopbackServer::open(listener.map_err(|error| EngineError::Io(error.to_string()))?)?;
        let mut proxy = None;
        if let ModelAccess::Subscription { provider, .. } = &mut access {
            let opened = place.egress.for_agent(&place.runner, provider).await;
            let (opened, url) = opened.map_err(|error| EngineError::Io(error.to_string()))?;
            (proxy, *provider) = (Some(opened), url);
        }
        Ok(Self { program, model, access, place, door, proxy, resume: None })
    }

    pub fn egress(&self) -> &Egress {
        &self.place.egress
    }

    /// Runs the program once, and returns its last words.
    pub async fn answer<W: ExternalAgentHooks>(
        &mut self,
        system: &str,
        transcript: &Transcript,
        warden: &mut W,
    ) -> Result<String, W::Stop> {
        let name = self.program.name();
        let message =
            if self.resume.is_some() { transcript.unanswered() } else { transcript.as_prompt() };
        let (sender, lines) = mpsc::channel(LINES_IN_FLIGHT);
        let command = self.command(system, &message)?.lines(sender);
        let prompt = format!("{system}\n\n{message}");
        let tally = match self.access {
            ModelAccess::Subscription { .. } => {
                Some(SubscriptionMeter::open(name, self.model.as_deref(), &prompt, warden).await?)
            }
            _ => None,
        };

        // An error in attending to the program drops its run, which kills it.
        let runner = self.place.runner.clone();
        let run = async { Ok(runner.run(command).await) };
        let (output, (heard, has_called)) =
            tokio::try_join!(run, self.supervise(lines, tally, warden))?;
        let output = output.map_err(|error| match error {
            RunError::NotFound { .. } => EngineError::Missing(error.to_string()),
            RunError::TooMuchOutput { .. } => EngineError::Failed(error.to_string()),
            RunError::NoFolder { .. } | RunError::Io { .. } => EngineError::Io(error.to_string()),
        })?;
        if !has_called {
            let exit = output.exit.to_string();
            let answer = json!({"output": heard.answer, "errors": output.text(), "exit": exit});
            warden
                .after_call(&ExternalCall::new(name, prompt.into(), answer, TokenUsage::default()))
                .await?;
        }
        self.resume = heard.session.clone();
        Ok(outcome(name, heard, &output)?)
    }

    fn command(&self, system: &str, message: &str) -> Result<CommandSpec, EngineError> {
        let Self { place, door, .. } = self;
        let launch = LaunchContext {
            system,
            message,
            model: self.model.as_deref(),
            access: &self.access,
            resume: self.resume.as_deref(),
            place,
            url: door.url(),
            token: &door.token,
        };
        let command = self.program.command(&launch).map_err(|error: io::Error| {
            EngineError::Io(format!("cannot write in {}: {error}", place.briefing.display()))
        })?;
        let env = place.env.iter().map(|(name, value)| (name.as_str(), Path::new(value)));
        let env = env.chain([("HOME", place.home.as_path())]);
        let command = env.fold(command, |command, (name, value)| command.env(name, value));
        let command = self.proxy.iter().fold(command, |command, it| it.apply(command, None));
        Ok(command
            .dir(&place.dir)
            .timeout(place.timeout)
            .may_read(&place.briefing)
            .may_connect(door.port))
    }

    /// Takes one thing at a time, so that each call is paid for before the next is allowed.
    /// Also says whether a model was called.
    async fn supervise<W: ExternalAgentHooks>(
        &mut self,
        mut lines: mpsc::Receiver<String>,
        mut tally: Option<SubscriptionMeter>,
        warden: &mut W,
    ) -> Result<(EngineOutput, bool), W::Stop> {
        let mut heard =
            EngineOutput { succeeded: !self.program.reports_success(), ..EngineOutput::default() };
        let mut has_called = tally.is_some();
        loop {
            tokio::select! {
                biased;
                line = lines.recv() => {
                    let Some(line) = line else { break };
                    self.program.read(&line, &mut heard);
                    if let Some(tally) = &mut tally {
                        tally.read(&line, warden).await?;
                    }
                }
                Some(visit) = self.door.visits.recv() => has_called |= self.serve(visit, warden).await?,
            }
        }
        if let Some(tally) = &mut tally {
            tally.close(None, warden).await?;
        }
        Ok((heard, has_called))
    }

    /// Says whether it was a call to a model.
    async fn serve<W: ExternalAgentHooks>(
        &self,
        visit: LoopbackRequest,
        warden: &mut W,
    ) -> Result<bool, W::Stop> {
        if visit.respond.is_closed() {
            return Ok(false);
        }
        let tool_use = (visit.path == HOOK_PATH).then(|| serde_json::from_slice(&visit.body));
        let response = match (tool_use, &self.access) {
            (Some(Ok(tool_use)), _) => {
                Json(hook_answer(warden.vet(tool_use).await?)).into_response()
            }
            (None, ModelAccess::Proxy(relay)) if relay.serves(&visit.path) => {
                return proxy::pass(self.program.name(), relay, visit, warden).await.map(|()| true);
            }
            _ => not_served(),
        };
        let _ = visit.respond.send(response);
        Ok(false)
    }
}

/// An exit code of 0 is not enough: the program must also have said that it was done.
fn outcome(name: &str, heard: EngineOutput, output: &CommandOutput) -> Result<String, EngineError> {
    if output.success() && heard.succeeded {
        return Ok(strip_thinking(&strip_control(&heard.answer)).trim().to_owned());
    }
    let said = [heard.failure.unwrap_or_default(), output.text(), heard.answer];
    let said = said.iter().find(|text| !text.trim().is_empty()).map_or("nothing", String::as_str);
    // The cause is usually at the end.
    let skipped = said.chars().count().saturating_sub(MAX_ERROR_CHARS);
    let said = one_line(&said.chars().skip(skipped).collect::<String>(), MAX_ERROR_CHARS);
    Err(if CANNOT_RUN.contains(&output.exit) {
        EngineError::Missing(format!(
            "The {name} engine cannot run. Install what it needs, and name its folder in sandbox.read. It said: {said}"
        ))
    } else {
        EngineError::Failed(format!("The {name} engine failed ({}). It said: {said}", output.exit))
    })
}
