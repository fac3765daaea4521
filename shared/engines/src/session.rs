//! One program at work on one job.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Json};
use hedgerow_formats::{one_line, plain, strip_thinking};
use hedgerow_model::{Relay, Usage};
use hedgerow_proxy::{Egress, Proxy};
use hedgerow_sandbox::{Command, Exit, Output, RunError, Runner};
use secrecy::SecretString;
use serde_json::json;
use tokio::sync::mpsc;
use url::Url;

use crate::door::{Door, Visit, not_served};
use crate::programs::{HOOK_PATH, Heard, Launch, hook_answer};
use crate::subscription::Tally;
use crate::{Call, EngineError, Program, Transcript, Warden, proxy};

const LINES_IN_FLIGHT: usize = 64;
const MAX_COMPLAINT_CHARS: usize = 500;
/// How a shell says that it found no such program, or may not run it.
const CANNOT_RUN: [Exit; 2] = [Exit::Code(126), Exit::Code(127)];

/// How a program reaches a model.
pub enum Access {
    None,
    Proxy(Relay),
    /// Directly, through a proxy that leads nowhere else.
    Subscription {
        token: SecretString,
        provider: Url,
    },
}

pub struct Workplace {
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

pub struct Session {
    program: Box<dyn Program>,
    /// With its provider.
    model: Option<String>,
    access: Access,
    place: Workplace,
    door: Door,
    /// Only with a subscription.
    proxy: Option<Proxy>,
    /// The program's own name for the conversation, if it keeps one.
    resume: Option<String>,
}

impl Session {
    pub async fn open(
        program: Box<dyn Program>,
        model: Option<String>,
        mut access: Access,
        place: Workplace,
    ) -> Result<Self, EngineError> {
        let listener = place.runner.listen().await;
        let door = Door::open(listener.map_err(|error| EngineError::Io(error.to_string()))?)?;
        let mut proxy = None;
        if let Access::Subscription { provider, .. } = &mut access {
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
    pub async fn answer<W: Warden>(
        &mut self,
        system: &str,
        transcript: &Transcript,
        warden: &mut W,
    ) -> Result<String, W::Stop> {
        let name = self.program.name();
        let message =
            if self.resume.is_some() { transcript.unanswered() } else { transcript.retold() };
        let (sender, lines) = mpsc::channel(LINES_IN_FLIGHT);
        let command = self.command(system, &message)?.lines(sender);
        let prompt = format!("{system}\n\n{message}");
        let tally = match self.access {
            Access::Subscription { .. } => {
                Some(Tally::open(name, self.model.as_deref(), &prompt, warden).await?)
            }
            _ => None,
        };

        // An error in attending to the program drops its run, which kills it.
        let runner = self.place.runner.clone();
        let run = async { Ok(runner.run(command).await) };
        let (output, (heard, has_called)) =
            tokio::try_join!(run, self.attend(lines, tally, warden))?;
        let output = output.map_err(|error| match error {
            RunError::NotFound { .. } => EngineError::Missing(error.to_string()),
            RunError::TooMuchOutput { .. } => EngineError::Failed(error.to_string()),
            RunError::NoFolder { .. } | RunError::Io { .. } => EngineError::Io(error.to_string()),
        })?;
        if !has_called {
            let exit = output.exit.to_string();
            let answer = json!({"output": heard.answer, "errors": output.text(), "exit": exit});
            warden.after_call(&Call::new(name, prompt.into(), answer, Usage::default())).await?;
        }
        self.resume = heard.session.clone();
        Ok(outcome(name, heard, &output)?)
    }

    fn command(&self, system: &str, message: &str) -> Result<Command, EngineError> {
        let Self { place, door, .. } = self;
        let launch = Launch {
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
    async fn attend<W: Warden>(
        &mut self,
        mut lines: mpsc::Receiver<String>,
        mut tally: Option<Tally>,
        warden: &mut W,
    ) -> Result<(Heard, bool), W::Stop> {
        let mut heard = Heard { succeeded: !self.program.reports_success(), ..Heard::default() };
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
    async fn serve<W: Warden>(&self, visit: Visit, warden: &mut W) -> Result<bool, W::Stop> {
        if visit.respond.is_closed() {
            return Ok(false);
        }
        let tool_use = (visit.path == HOOK_PATH).then(|| serde_json::from_slice(&visit.body));
        let response = match (tool_use, &self.access) {
            (Some(Ok(tool_use)), _) => {
                Json(hook_answer(warden.vet(tool_use).await?)).into_response()
            }
            (None, Access::Proxy(relay)) if relay.serves(&visit.path) => {
                return proxy::pass(self.program.name(), relay, visit, warden).await.map(|()| true);
            }
            _ => not_served(),
        };
        let _ = visit.respond.send(response);
        Ok(false)
    }
}

/// An exit code of 0 is not enough: the program must also have said that it was done.
fn outcome(name: &str, heard: Heard, output: &Output) -> Result<String, EngineError> {
    if output.success() && heard.succeeded {
        return Ok(strip_thinking(&plain(&heard.answer)).trim().to_owned());
    }
    let said = [heard.failure.unwrap_or_default(), output.text(), heard.answer];
    let said = said.iter().find(|text| !text.trim().is_empty()).map_or("nothing", String::as_str);
    // The cause is usually at the end.
    let skipped = said.chars().count().saturating_sub(MAX_COMPLAINT_CHARS);
    let said = one_line(&said.chars().skip(skipped).collect::<String>(), MAX_COMPLAINT_CHARS);
    Err(if CANNOT_RUN.contains(&output.exit) {
        EngineError::Missing(format!(
            "The {name} engine cannot run. Install what it needs, and name its folder in sandbox.read. It said: {said}"
        ))
    } else {
        EngineError::Failed(format!("The {name} engine failed ({}). It said: {said}", output.exit))
    })
}
