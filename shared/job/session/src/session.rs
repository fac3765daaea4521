//! A conversation with the built-in agent or an external agent, behind one interface.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use hedgerow_action_rules::IsProtected;
use hedgerow_agent::{
    ActionReview, Agent, AgentAnswer, AgentSnapshot, Rules, ShellConfig, Strictness, Tools, Vetter,
};
use hedgerow_context::{BuildSlot, ProgressSink, RepoContext, Result, record_hosts};
use hedgerow_domain::WaitCause;
use hedgerow_engines::{EngineSession, Transcript};
use hedgerow_formats::{Redactor, strip_control};
use hedgerow_git::Workspace;
use hedgerow_model::Model;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::{self as settings, ModelRole, Settings};
use serde::{Deserialize, Serialize};

use crate::external_agent::ExternalAgent;
use crate::hooks::{LoggingHooks, run_agent_in};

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
    Saved(SavedSession),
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

pub(crate) fn protected_paths(context: &RepoContext) -> IsProtected {
    let settings = context.settings.clone();
    Arc::new(move |path| settings.is_protected(path))
}

pub(crate) fn gardeners_tools(context: &RepoContext, slot: &BuildSlot<'_>) -> Tools {
    let (project, timeout) = (&slot.project, context.settings.limits.command_timeout);
    let shell = ShellConfig { runner: project.runner().clone(), env: project.env(), timeout };
    Tools::full(project.dir(), shell, protected_paths(context))
}

/// Action review uses the gardener's model if it has none of its own.
fn gardeners_vetter(context: &RepoContext, rules: Rules, task: String) -> Result<Vetter> {
    let models = &context.settings.models;
    let name = models.for_role(ModelRole::ActionReview).or(models.for_role(ModelRole::Gardener));
    let name = name.filter(|_| context.settings.action_review.enabled);
    let model = name.map(|name| context.worker_context.model(name)).transpose()?;
    Ok(vetter(&context.settings, rules, model, task))
}

/// Builds a [`Vetter`] from the `action_review` settings.
pub fn vetter(settings: &Settings, rules: Rules, model: Option<Model>, task: String) -> Vetter {
    let strictness = match settings.action_review.strictness {
        settings::Strictness::Lenient => Strictness::Lenient,
        settings::Strictness::Moderate => Strictness::Moderate,
        settings::Strictness::Strict => Strictness::Strict,
    };
    let enable_action_review = settings.action_review.enabled;
    Vetter::new(rules, ActionReview { enable_action_review, strictness, model, task })
}

impl SavedSession {
    /// Replaces the system prompt if the built-in agent saved this session, because its prompt
    /// mentions a tool that an external agent lacks.
    pub fn for_external_agent(self, system: String) -> Self {
        if self.agent.is_some() { Self { system, ..self } } else { self }
    }
}

impl ResolvedEngine {
    /// Whether the agent ends with a `finish` call. An external agent ends with a plain message.
    pub fn has_finish_tool(&self) -> bool {
        matches!(self.kind, EngineBackend::BuiltIn(_))
    }

    /// The model or program, as a review names it.
    pub fn name(&self) -> String {
        match &self.kind {
            EngineBackend::BuiltIn(model) => model.name().to_owned(),
            EngineBackend::External(external) => external.name(),
        }
    }

    /// Starts a session. Only the gardener may write, and only its actions are reviewed.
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
            let vetter = gardeners_vetter(context, rules, context.task_text(&job.task()?).await?)?;
            (gardeners_tools(context, slot), Some(vetter))
        } else {
            (Tools::read_only(project.dir()), None)
        };
        let redactor = context.repository_redactor().await?;
        // An external agent may call its provider directly, so its prompt is masked here.
        let mask = |text: &str| redactor.mask(text).into_owned();
        let is_resumed = matches!(start, SessionStart::Saved(_));
        let SavedSession { system, transcript, agent: snapshot } = match start {
            SessionStart::Saved(saved) => saved,
            SessionStart::New { system, message } => {
                let mut transcript = Transcript::default();
                transcript.push_user(mask(&message));
                SavedSession { system, transcript, agent: None }
            }
        };
        // A snapshot's prompt is masked already, and must stay exactly as it was.
        let keeps_prompt = snapshot.is_some() && self.has_finish_tool();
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
            tools,
            redactor,
        })
    }
}

impl AgentSession<'_> {
    /// Runs the engine until it has answered every message.
    pub async fn answer(&mut self) -> Result<AgentAnswer> {
        let (context, job, redactor) = (self.context, self.job, &self.redactor);
        let answer = match (&mut self.backend, self.transcript.last_answer()) {
            (SessionBackend::BuiltIn(agent), _) => {
                run_agent_in(context, self.workspace.as_ref(), job, self.role, agent).await?
            }
            (SessionBackend::External(_), Some(text)) => {
                AgentAnswer { text: text.to_owned(), cut_off: false }
            }
            (SessionBackend::External(session), None) => {
                job.set_activity("running the engine");
                let mut hooks = LoggingHooks::new(context, Some(job), self.role);
                hooks.redactor = redactor;
                let text = session.answer(&self.system, &self.transcript, &hooks).await;
                let recorded = record_hosts(session.egress(), ProgressSink::Job(job)).await;
                let text = hooks.to_job_error(text)??;
                recorded?;
                AgentAnswer { text, cut_off: false }
            }
        };
        // Redact before any truncation, which could leave part of a secret unrecognised.
        let text = redactor.redact(&strip_control(&answer.text)).into_owned();
        self.transcript.push_assistant(text.clone());
        Ok(AgentAnswer { text, ..answer })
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
