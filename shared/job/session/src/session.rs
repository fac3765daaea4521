//! A conversation with the built-in agent or an external agent, behind one interface.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hedgerow_agent::{Agent, AgentAnswer, AgentProgress, AgentStop, Rules, Tools};
use hedgerow_context::{BuildSlot, JobError, ProgressSink, RepoContext, Result, record_hosts};
use hedgerow_domain::{BlobId, ConversationStart, WaitCause};
use hedgerow_engines::{EngineError, EngineSession, Transcript};
use hedgerow_formats::{Redactor, strip_control};
use hedgerow_git::Workspace;
use hedgerow_model::Model;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::{self as settings, ModelRole};

use crate::checkpoint::{SavedSession, SavedWork};
use crate::checkpoint_writer::{CheckpointChain, CheckpointWriter, WorkSaver, keep_saving};
use crate::conversation_start::{conversation_start, speaker_of};
use crate::external_agent::ExternalAgent;
use crate::hooks::LoggingHooks;
use crate::role_tools::{gardeners_tools, gardeners_vetter, protected_paths};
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
/// log, from where any worker can go on with it.
pub struct AgentSession<'a> {
    context: &'a RepoContext,
    job: &'a ClaimedJob,
    role: ModelRole,
    system: String,
    transcript: Transcript,
    backend: SessionBackend,
    /// `None` if the role may not write to the workspace.
    workspace: Option<Workspace>,
    chain: CheckpointChain,
    /// Whether an external agent has been given a conversation that it has not gone on with yet.
    is_restored: bool,
    tools: Tools,
    redactor: Redactor,
}

enum SessionBackend {
    BuiltIn(Box<Agent>),
    External(Box<EngineSession>),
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
        _ => ExternalAgent::of(&context.worker_context, &context.settings, role)?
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

impl ResolvedEngine {
    pub fn built_in(role: ModelRole, model: Model) -> Self {
        Self { role, kind: EngineBackend::BuiltIn(model) }
    }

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
        } else if self.role == ModelRole::Planner {
            (Tools::read_only(project.dir()), None)
        } else {
            (Tools::reviewing(project.dir()), None)
        };
        let redactor = context.repository_redactor().await?;
        // An external agent may call its provider directly, so its prompt is masked here.
        let mask = |text: &str| redactor.mask(text).into_owned();
        let is_resumed = matches!(start, SessionStart::Saved(_));
        let saved = match start {
            SessionStart::Saved(saved) => *saved,
            SessionStart::New { system, message } => {
                let mut transcript = Transcript::default();
                transcript.push_user(mask(&message));
                SavedSession { system, transcript, ..SavedSession::default() }
            }
        };
        let SavedSession { system, transcript, agent: snapshot, .. } = saved;
        let mut chain = CheckpointChain {
            // The checkpoints of one kind of engine cannot build on the other's.
            latest: saved.latest.filter(|_| snapshot.is_some() == self.is_built_in()),
            transcript: transcript.clone(),
            work: saved.work,
            session_file: saved.session_file,
            action_reviews: saved.action_reviews,
            ..CheckpointChain::default()
        };
        let mut is_restored = false;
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
                let may_write = vetter.is_some();
                let mut session = external.open(context, slot, self.role, vetter).await?;
                chain.edits_unseen = may_write && !session.asks_before_acting();
                if let Some(saved) = &chain.session_file {
                    is_restored = session.restore(&saved.file, saved.delivered)?;
                }
                // A restored conversation keeps its prompt, for the provider's cache.
                if is_resumed && may_write && !is_restored {
                    mention_interruption(&mut system);
                }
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
            chain,
            is_restored,
            tools,
            redactor,
        })
    }
}

impl AgentSession<'_> {
    /// Runs the engine until it has answered every message, or until a tool call needs the caller.
    /// Meet such a need with [`Self::give_result`] or [`Self::move_to`], and call this again.
    pub async fn answer(&mut self, work: &mut dyn WorkSaver) -> Result<AgentStop> {
        let is_built_in = matches!(self.backend, SessionBackend::BuiltIn(_));
        let stop = match self.transcript.last_answer() {
            _ if is_built_in => self.run_agent(work).await?,
            Some(text) => AgentStop::Answered(AgentAnswer::new(text)),
            None => AgentStop::Answered(AgentAnswer::new(self.run_program(work).await?)),
        };
        let AgentStop::Answered(answer) = stop else { return Ok(stop) };
        // Redact before any truncation, which could leave part of a secret unrecognised.
        let answer = answer.cleaned(|text| self.redactor.redact(&strip_control(text)).into_owned());
        self.transcript.push_assistant(answer.text.clone());
        if is_built_in {
            return Ok(AgentStop::Answered(answer));
        }
        self.save(work).await?;
        Ok(AgentStop::Answered(match self.role {
            ModelRole::Gardener => AgentAnswer::from_tags(&answer.text),
            _ => answer,
        }))
    }

    pub fn give_result(&mut self, outcome: std::result::Result<String, String>) {
        if let SessionBackend::BuiltIn(agent) = &mut self.backend {
            let mask = |text: String| self.redactor.mask(&text).into_owned();
            agent.give_result(outcome.map(mask).map_err(mask));
            (self.chain.has_acted, self.chain.may_have_edits) = (true, true);
        }
    }

    /// From now on, the agent's tools work in the workspace of `copy`.
    pub fn move_to(&mut self, copy: Tools) {
        if let SessionBackend::BuiltIn(agent) = &mut self.backend {
            agent.move_to(copy);
        }
    }

    /// Whether it already has the answer that [`Self::answer`] would give.
    pub fn has_answer(&self) -> bool {
        match &self.backend {
            SessionBackend::BuiltIn(agent) => agent.has_answer(),
            SessionBackend::External(_) => self.transcript.last_answer().is_some(),
        }
    }

    /// Whether a message to the agent began with `start`, even before an interruption.
    pub fn was_told(&self, start: &str) -> bool {
        self.transcript.user_messages().any(|text| text.starts_with(start))
    }

    /// Adds a message that the agent must respond to.
    pub fn push_user(&mut self, text: impl Into<String>) {
        let text = self.redactor.mask(&text.into()).into_owned();
        if let SessionBackend::BuiltIn(agent) = &mut self.backend {
            agent.tell(text.clone());
        }
        self.transcript.push_user(text);
    }

    /// Adds a message for the agent's next call, if it makes one.
    pub fn remark(&mut self, text: String) {
        let text = self.redactor.mask(&text).into_owned();
        match &mut self.backend {
            SessionBackend::BuiltIn(agent) => agent.remark(text.clone()),
            SessionBackend::External(_) if self.transcript.last_answer().is_some() => return,
            SessionBackend::External(_) => {}
        }
        self.transcript.push_user(text);
    }

    /// The files that the built-in agent wrote with its own tools, and not by a command.
    pub fn written(&self) -> BTreeSet<PathBuf> {
        self.tools.written()
    }

    /// Records a checkpoint. Each model call is one, so this only keeps what the caller has done
    /// since from being done, or counted, again.
    pub async fn save(&mut self, work: &mut dyn WorkSaver) -> Result<()> {
        let (_storing, progress) = (self.job.storing(), self.progress());
        self.writer(work).0.save(progress).await.map(drop)
    }

    /// Saves the work if `outcome` is a failure, after which the job may be tried again.
    pub async fn saving_on_failure<T>(
        &mut self,
        outcome: Result<T>,
        work: &mut dyn WorkSaver,
    ) -> Result<T> {
        if let Err(JobError(JobExit::Failed(_))) = &outcome
            && let Err(error) = self.save(work).await
        {
            tracing::debug!("the work goes on from an earlier checkpoint. {error}");
        }
        outcome
    }

    /// Stores a checkpoint for the report that ends the job.
    pub async fn last_checkpoint(&mut self, work: &mut dyn WorkSaver) -> Result<BlobId> {
        let progress = self.progress();
        self.writer(work).0.last(progress).await
    }

    async fn run_agent(&mut self, work: &mut dyn WorkSaver) -> Result<AgentStop> {
        let (context, role) = (self.context, self.role);
        let mut start = None;
        if matches!(&self.backend, SessionBackend::BuiltIn(agent) if agent.is_unrecorded()) {
            start = conversation_start_of(context, self.job, role, self.workspace.as_ref()).await;
        } else if self.chain.latest.is_none() {
            // Release 0.1 saved this conversation, in a form that no checkpoint can build on.
            self.save(work).await?;
        }
        let (writer, SessionBackend::BuiltIn(agent)) = self.writer(work) else {
            return Err(JobExit::crash("the engine is not the built-in agent").into());
        };
        let hooks = LoggingHooks::for_session(context, role, writer, start);
        hooks.to_job_error(agent.run_until_stop(&hooks).await)
    }

    async fn run_program(&mut self, work: &mut dyn WorkSaver) -> Result<String> {
        let mut outcome = self.run_program_once(work).await?;
        if let (Err(EngineError::Failed(reason)), SessionBackend::External(session)) =
            (&outcome, &mut self.backend)
            && self.is_restored
            && self.chain.replies == 0
        {
            tracing::warn!("the conversation cannot be resumed, so a new one starts. {reason}");
            session.forget();
            if self.role == ModelRole::Gardener {
                mention_interruption(&mut self.system);
            }
            outcome = self.run_program_once(work).await?;
        }
        self.is_restored = false;
        Ok(outcome?)
    }

    async fn run_program_once(
        &mut self,
        work: &mut dyn WorkSaver,
    ) -> Result<std::result::Result<String, EngineError>> {
        let (context, job, role) = (self.context, self.job, self.role);
        job.set_activity("running the engine");
        self.chain.replies = 0;
        let (writer, SessionBackend::External(session)) = self.writer(work) else {
            return Err(JobExit::crash("the engine is not an external agent").into());
        };
        let (system, transcript) = (writer.system, writer.transcript);
        // Such a program may never call its model through hedgerow.
        let needs_timer = writer.chain.edits_unseen && writer.session_folder.is_none();
        let hooks = LoggingHooks::for_session(context, role, writer, None);
        let text = tokio::select! {
            text = session.answer(system, transcript, &hooks) => text,
            error = keep_saving(job, &hooks), if needs_timer => return Err(error),
        };
        let recorded = record_hosts(session.egress(), ProgressSink::Job(job)).await;
        let text = hooks.to_job_error(text)?;
        if text.is_ok() {
            recorded?;
        }
        Ok(text)
    }

    fn progress(&self) -> Option<AgentProgress> {
        match &self.backend {
            SessionBackend::BuiltIn(agent) => Some(agent.progress(self.chain.latest.is_none())),
            SessionBackend::External(_) => None,
        }
    }

    fn writer<'w>(
        &'w mut self,
        saver: &'w mut dyn WorkSaver,
    ) -> (CheckpointWriter<'w>, &'w mut SessionBackend) {
        let session_folder = match &self.backend {
            SessionBackend::BuiltIn(_) => None,
            SessionBackend::External(session) => session.session_folder(),
        };
        let writer = CheckpointWriter {
            job: self.job,
            role: speaker_of(self.role),
            chain: &mut self.chain,
            saver,
            system: &self.system,
            transcript: &self.transcript,
            tools: &self.tools,
            redactor: &self.redactor,
            session_folder,
            work_at_call: SavedWork::default(),
        };
        (writer, &mut self.backend)
    }
}

fn mention_interruption(system: &mut String) {
    if !system.ends_with(INTERRUPTED) {
        *system = format!("{system}\n{INTERRUPTED}");
    }
}

/// Only a rerun needs this record, so a failure does not stop the job.
async fn conversation_start_of(
    context: &RepoContext,
    job: &ClaimedJob,
    role: ModelRole,
    workspace: Option<&Workspace>,
) -> Option<ConversationStart> {
    let start = conversation_start(context, &job.task().ok()?, role, workspace).await;
    start
        .inspect_err(|error| tracing::warn!("this conversation cannot be rerun later. {error}"))
        .ok()
}
