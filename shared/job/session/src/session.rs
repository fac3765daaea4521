//! A conversation with the built-in agent or an external agent, behind one interface.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hedgerow_agent::{Agent, AgentAnswer, AgentSnapshot, AgentStop, Rules, ToolNeed, Tools};
use hedgerow_context::{BuildSlot, Checker, ProgressSink, RepoContext, Result, record_hosts};
use hedgerow_domain::WaitCause;
use hedgerow_engines::{EngineSession, Transcript};
use hedgerow_formats::{Redactor, strip_control};
use hedgerow_git::Workspace;
use hedgerow_model::Model;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::{self as settings, ModelRole};
use serde::{Deserialize, Serialize};

use crate::external_agent::ExternalAgent;
use crate::hooks::{LoggingHooks, run_until_stop};
use crate::role_tools::{copy_of_head, gardeners_tools, gardeners_vetter, protected_paths};
use crate::task_context::all_asked;

const INTERRUPTED: &str =
    "Work on this was interrupted. The workspace holds any edits made so far.";

/// The engine that the settings choose for a role, with its model or program resolved.
pub struct ResolvedEngine {
    role: ModelRole,
    kind: EngineBackend,
}

enum EngineBackend {
    BuiltIn(Model),
    External(Box<ExternalAgent>),
}

/// A job's conversation with its engine. It is charged to the budgets and recorded in the event
/// log.
pub struct AgentSession<'a> {
    context: &'a RepoContext,
    job: &'a ClaimedJob,
    role: ModelRole,
    system: String,
    transcript: Transcript,
    backend: SessionBackend,
    /// `None` if the role may not write to the workspace.
    workspace: Option<Workspace>,
    /// Holds the slot in which a reviewer's commands run, from its first command.
    copy: Option<Box<Checker<'a>>>,
    tools: Tools,
    redactor: Redactor,
}

enum SessionBackend {
    BuiltIn(Box<Agent>),
    External(Box<EngineSession>),
}

/// The state that another worker needs to resume a session, even with a different engine.
#[derive(Serialize, Deserialize)]
pub struct SavedSession {
    system: String,
    transcript: Transcript,
    agent: Option<AgentSnapshot>,
}

/// How a session starts: from a new prompt, or from a checkpoint.
pub enum SessionStart {
    New { system: String, message: String },
    Saved(Box<SavedSession>),
}

/// Resolves the role's engine. `None` if no model is configured for it.
pub fn engine(context: &RepoContext, role: ModelRole) -> Result<Option<ResolvedEngine>> {
    let kind = match context.settings.engine(role).0 {
        settings::EngineName::Agent => context.model(role)?.map(EngineBackend::BuiltIn),
        _ => ExternalAgent::of(context, role)?
            .map(|external| EngineBackend::External(external.into())),
    };
    Ok(kind.map(|kind| ResolvedEngine { role, kind }))
}

/// Resolves the role's engine. With no model, the job waits, with `why` as the start of the reason.
pub fn required_engine(
    context: &RepoContext,
    role: ModelRole,
    why: &str,
) -> Result<ResolvedEngine> {
    engine(context, role)?.ok_or_else(|| {
        let retired = context.worker_context.environment.retired_variables();
        let why = retired.map_or(why.to_owned(), |retired| format!("{why} {retired}"));
        let engine = context.settings.engine(role).0;
        let Some(profile) = crate::external_agent::profile(engine) else {
            return RepoContext::no_model(&why);
        };
        let needs =
            format!("The {} engine needs {}.", engine.as_str(), profile.required_variables());
        JobExit::wait(WaitCause::NoModel, format!("{why} {needs}")).into()
    })
}

impl SavedSession {
    /// Replaces the system prompt if the built-in agent saved this session, because its prompt
    /// mentions a tool that an external agent lacks.
    pub fn for_external_agent(self, system: String) -> Self {
        if self.agent.is_some() { Self { system, ..self } } else { self }
    }
}

impl ResolvedEngine {
    /// Whether the agent has hedgerow's tools, such as `finish`. An external agent has its own.
    pub fn is_built_in(&self) -> bool {
        matches!(self.kind, EngineBackend::BuiltIn(_))
    }

    /// The model or program, as a review names it.
    pub fn name(&self) -> String {
        match &self.kind {
            EngineBackend::BuiltIn(model) => model.name().to_owned(),
            EngineBackend::External(external) => external.name(),
        }
    }

    /// Starts a session. Only the gardener may write, and only its actions can be judged by a model.
    pub async fn open<'a>(
        self,
        context: &'a RepoContext,
        job: &'a ClaimedJob,
        slot: &BuildSlot<'_>,
        start: SessionStart,
    ) -> Result<AgentSession<'a>> {
        let project = &slot.project;
        let (tools, vetter) = if self.role == ModelRole::Gardener {
            let rules = Rules::new(project.dir(), protected_paths(context));
            let vetter = gardeners_vetter(context, rules, all_asked(context, &job.task()?).await?)?;
            (gardeners_tools(context, slot), Some(vetter))
        } else {
            (Tools::reviewing(project.dir()), None)
        };
        let redactor = context.repository_redactor().await?;
        // An external agent may call its provider directly, so its prompt is masked here.
        let mask = |text: &str| redactor.mask(text).into_owned();
        let is_resumed = matches!(start, SessionStart::Saved(_));
        let SavedSession { system, transcript, agent: snapshot } = match start {
            SessionStart::Saved(saved) => *saved,
            SessionStart::New { system, message } => {
                let mut transcript = Transcript::default();
                transcript.push_user(mask(&message));
                SavedSession { system, transcript, agent: None }
            }
        };
        // A snapshot's prompt is masked already, and must stay exactly as it was.
        let keeps_prompt = snapshot.is_some() && self.is_built_in();
        let mut system = if keeps_prompt { system } else { mask(&system) };
        let backend = match self.kind {
            EngineBackend::BuiltIn(model) => {
                let is_new = snapshot.is_none();
                let snapshot = snapshot.unwrap_or_default();
                let mut agent = Agent::resume(model, system.clone(), tools.clone(), snapshot);
                if is_new {
                    agent.push_user(transcript.as_prompt());
                }
                SessionBackend::BuiltIn(vetter.into_iter().fold(agent, Agent::with_vetter).into())
            }
            EngineBackend::External(external) => {
                if is_resumed && vetter.is_some() && !system.ends_with(INTERRUPTED) {
                    system = format!("{system}\n{INTERRUPTED}");
                }
                let session = external.open(context, slot, self.role, vetter).await?;
                SessionBackend::External(session.into())
            }
        };
        let workspace = (self.role == ModelRole::Gardener).then(|| slot.workspace.clone());
        Ok(AgentSession {
            context,
            job,
            role: self.role,
            system,
            transcript,
            backend,
            workspace,
            copy: None,
            tools,
            redactor,
        })
    }
}

impl AgentSession<'_> {
    /// Runs the engine until it has answered every message. `None` if it first asks for the
    /// evidence: call [`Self::give_evidence`], and then this again.
    pub async fn answer(&mut self) -> Result<Option<AgentAnswer>> {
        let (context, job, redactor) = (self.context, self.job, &self.redactor);
        let answer = match (&mut self.backend, self.transcript.last_answer()) {
            (SessionBackend::BuiltIn(agent), _) => loop {
                match run_until_stop(context, self.workspace.as_ref(), job, self.role, agent)
                    .await?
                {
                    AgentStop::Answered(answer) => break answer,
                    AgentStop::Needs(ToolNeed::Evidence) => return Ok(None),
                    AgentStop::Needs(ToolNeed::Copy) => {
                        let (checker, tools) = Box::pin(copy_of_head(context, job)).await?;
                        self.copy = Some(checker);
                        agent.move_to(tools);
                    }
                }
            },
            (SessionBackend::External(_), Some(text)) => AgentAnswer::new(text),
            (SessionBackend::External(session), None) => {
                job.set_activity("running the engine");
                let mut hooks = LoggingHooks::new(context, Some(job), self.role);
                hooks.redactor = redactor;
                let text = session.answer(&self.system, &self.transcript, &hooks).await;
                let recorded = record_hosts(session.egress(), ProgressSink::Job(job)).await;
                let text = hooks.to_job_error(text)??;
                recorded?;
                AgentAnswer::new(text)
            }
        };
        // Redact before any truncation, which could leave part of a secret unrecognised.
        let answer = answer.cleaned(|text| redactor.redact(&strip_control(text)).into_owned());
        self.transcript.push_assistant(answer.text.clone());
        let has_tags =
            self.role == ModelRole::Gardener && matches!(self.backend, SessionBackend::External(_));
        Ok(Some(if has_tags { AgentAnswer::from_tags(&answer.text) } else { answer }))
    }

    pub fn give_evidence(&mut self, text: &str) {
        if let SessionBackend::BuiltIn(agent) = &mut self.backend {
            agent.give_evidence(self.redactor.mask(text).into_owned());
        }
    }

    /// Whether a message to the agent began with `start`, even before an outage.
    pub fn was_told(&self, start: &str) -> bool {
        self.transcript.user_messages().any(|text| text.starts_with(start))
    }

    pub fn push_user(&mut self, text: impl Into<String>) {
        let text = self.redactor.mask(&text.into()).into_owned();
        if let SessionBackend::BuiltIn(agent) = &mut self.backend {
            agent.push_user(text.clone());
        }
        self.transcript.push_user(text);
    }

    /// The files that the built-in agent wrote with its own tools, and not by a command.
    pub fn written(&self) -> BTreeSet<PathBuf> {
        self.tools.written()
    }

    pub fn save(&self) -> SavedSession {
        let agent = match &self.backend {
            SessionBackend::BuiltIn(agent) => Some(agent.snapshot()),
            SessionBackend::External(_) => None,
        };
        SavedSession { system: self.system.clone(), transcript: self.transcript.clone(), agent }
    }
}
