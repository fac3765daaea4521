//! A conversation with whatever does a role's work.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use hedgerow_agent::{
    ActionReview, Agent, AgentAnswer, AgentSnapshot, Rules, ShellConfig, Strictness, Tools, Vetter,
};
use hedgerow_domain::WaitCause;
use hedgerow_engines::{EngineSession, Transcript};
use hedgerow_formats::{Redactor, strip_control};
use hedgerow_git::Workspace;
use hedgerow_model::Model;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::{self as settings, ModelRole, Settings};
use serde::{Deserialize, Serialize};

use crate::external_agent::ExternalAgent;
use crate::external_hooks::ExternalLoggingHooks;
use crate::hooks::run_agent_in;
use hedgerow_context::record_hosts;
use hedgerow_context::{BuildSlot, RepoContext, Result};

/// A program has no `finish` tool: its last message is its summary.
const WITHOUT_FINISH: [(&str, &str); 2] = [
    ("by calling `finish` with a summary", "with a summary"),
    ("call `finish` with a summary", "end with a summary"),
];
const INTERRUPTED: &str =
    "Work on this was interrupted. The workspace holds any edits made so far.";

/// What a role's work is done by.
pub struct ResolvedEngine {
    role: ModelRole,
    kind: EngineBackend,
}

enum EngineBackend {
    Agent(Model),
    Program(Box<ExternalAgent>),
}

pub struct AgentSession<'a> {
    context: &'a RepoContext,
    job: &'a ClaimedJob,
    role: ModelRole,
    system: String,
    transcript: Transcript,
    speaker: SessionBackend,
    /// Only if the role may write to it.
    workspace: Option<Workspace>,
    tools: Tools,
    redactor: Redactor,
}

enum SessionBackend {
    Agent(Box<Agent>),
    Program(Box<EngineSession>, Option<Box<Vetter>>),
}

/// All that another worker needs to carry a dialogue on, even with another engine.
#[derive(Serialize, Deserialize)]
pub struct SavedSession {
    system: String,
    transcript: Transcript,
    agent: Option<AgentSnapshot>,
}

pub enum SessionStart {
    New { system: String, message: String },
    Saved(SavedSession),
}

/// `None` if the role has to do without.
pub fn engine(context: &RepoContext, role: ModelRole) -> Result<Option<ResolvedEngine>> {
    let kind = match context.settings.engine(role).0 {
        settings::EngineName::Agent => context.model(role)?.map(EngineBackend::Agent),
        _ => ExternalAgent::of(context, role)?.map(|chosen| EngineBackend::Program(chosen.into())),
    };
    Ok(kind.map(|kind| ResolvedEngine { role, kind }))
}

/// The role's engine, or a wait that begins with `why` and says how to name a model.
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

/// With no model of its own, the action review borrows the gardener's.
fn gardeners_vetter(context: &RepoContext, rules: Rules, task: String) -> Result<Vetter> {
    let models = &context.settings.models;
    let name = models.for_role(ModelRole::ActionReview).or(models.for_role(ModelRole::Gardener));
    let name = name.filter(|_| context.settings.action_review.enabled);
    let model = name.map(|name| context.worker_context.model(name)).transpose()?;
    Ok(vetter(&context.settings, rules, model, task))
}

pub fn vetter(settings: &Settings, rules: Rules, model: Option<Model>, task: String) -> Vetter {
    let strictness = match settings.action_review.strictness {
        settings::Strictness::Lenient => Strictness::Lenient,
        settings::Strictness::Moderate => Strictness::Moderate,
        settings::Strictness::Strict => Strictness::Strict,
    };
    let enable_action_review = settings.action_review.enabled;
    Vetter::new(rules, ActionReview { enable_action_review, strictness, model, task })
}

impl ResolvedEngine {
    /// For a review to say who read the change.
    pub fn name(&self) -> String {
        match &self.kind {
            EngineBackend::Agent(model) => model.name().to_owned(),
            EngineBackend::Program(chosen) => chosen.name(),
        }
    }

    /// Only the gardener may write, and only its actions are reviewed.
    pub async fn open<'a>(
        self,
        context: &'a RepoContext,
        job: &'a ClaimedJob,
        slot: &BuildSlot<'_>,
        opening: SessionStart,
    ) -> Result<AgentSession<'a>> {
        let (project, settings) = (&slot.project, context.settings.clone());
        let (tools, vetter) = if self.role == ModelRole::Gardener {
            let timeout = settings.limits.command_timeout;
            let shell =
                ShellConfig { runner: project.runner().clone(), env: project.env(), timeout };
            let is_protected = Arc::new(move |path: &std::path::Path| settings.is_protected(path));
            let rules = Rules::new(project.dir(), is_protected.clone());
            let vetter = gardeners_vetter(context, rules, context.task_text(&job.task()?).await?)?;
            (Tools::full(project.dir(), shell, is_protected), Some(vetter))
        } else {
            (Tools::read_only(project.dir()), None)
        };
        let redactor = context.repository_redactor().await?;
        let (mut system, mut transcript, snapshot, message) = match opening {
            SessionStart::Saved(saved) => (saved.system, saved.transcript, saved.agent, None),
            SessionStart::New { system, message } => {
                // A program may talk to its provider directly, where nothing else masks its prompt.
                let mask = |text: String| redactor.mask(&text).into_owned();
                (mask(system), Transcript::default(), None, Some(mask(message)))
            }
        };
        let is_resumed = message.is_none();
        message.into_iter().for_each(|message| transcript.push_user(message));
        let speaker = match self.kind {
            EngineBackend::Agent(model) => {
                let is_new = snapshot.is_none();
                let mut agent = Agent::resume(
                    model,
                    system.clone(),
                    tools.clone(),
                    snapshot.unwrap_or_default(),
                );
                if is_new {
                    agent.push_user(transcript.as_prompt());
                }
                SessionBackend::Agent(vetter.into_iter().fold(agent, Agent::with_vetter).into())
            }
            EngineBackend::Program(chosen) => {
                system = without_finish(&system);
                if is_resumed && vetter.is_some() && !system.ends_with(INTERRUPTED) {
                    system = format!("{system}\n{INTERRUPTED}");
                }
                SessionBackend::Program(
                    chosen.open(context, slot, self.role).await?.into(),
                    vetter.map(Box::new),
                )
            }
        };
        let workspace = (self.role == ModelRole::Gardener).then(|| slot.workspace.clone());
        Ok(AgentSession {
            context,
            job,
            role: self.role,
            system,
            transcript,
            speaker,
            workspace,
            tools,
            redactor,
        })
    }
}

impl AgentSession<'_> {
    /// Goes on until the engine has answered all that it has been told.
    pub async fn answer(&mut self) -> Result<AgentAnswer> {
        let (context, job, redactor) = (self.context, self.job, &self.redactor);
        let finished = match (&mut self.speaker, self.transcript.last_answer()) {
            (SessionBackend::Agent(agent), _) => {
                run_agent_in(context, self.workspace.as_ref(), job, self.role, agent).await?
            }
            (SessionBackend::Program(..), Some(text)) => {
                AgentAnswer { text: text.to_owned(), cut_off: false }
            }
            (SessionBackend::Program(session, vetter), None) => {
                job.set_activity("running the engine");
                let mut warden = ExternalLoggingHooks {
                    context,
                    job,
                    redactor,
                    vetter: vetter.as_deref(),
                    ticket: None,
                };
                let text = session.answer(&self.system, &self.transcript, &mut warden).await;
                let recorded =
                    record_hosts(session.egress(), hedgerow_context::ProgressSink::Job(job)).await;
                AgentAnswer { text: text.and_then(|text| recorded.map(|()| text))?, cut_off: false }
            }
        };
        // Before it is cut to size anywhere, which could leave a part of a secret.
        let text = redactor.redact(&strip_control(&finished.text)).into_owned();
        self.transcript.push_assistant(text.clone());
        Ok(AgentAnswer { text, ..finished })
    }

    pub fn push_user(&mut self, text: impl Into<String>) {
        let text = self.redactor.mask(&text.into()).into_owned();
        match &mut self.speaker {
            SessionBackend::Agent(agent) => {
                agent.push_user(text.clone());
                self.transcript.push_user(text);
            }
            SessionBackend::Program(..) => self.transcript.push_user(without_finish(&text)),
        }
    }

    /// The files that the built-in agent wrote with its own tools, and not by a command.
    pub fn written(&self) -> BTreeSet<PathBuf> {
        self.tools.written()
    }

    pub fn save(&self) -> SavedSession {
        let agent = match &self.speaker {
            SessionBackend::Agent(agent) => Some(agent.snapshot()),
            SessionBackend::Program(..) => None,
        };
        SavedSession { system: self.system.clone(), transcript: self.transcript.clone(), agent }
    }
}

fn without_finish(text: &str) -> String {
    WITHOUT_FINISH.iter().fold(text.to_owned(), |text, (tool, words)| text.replace(tool, words))
}
