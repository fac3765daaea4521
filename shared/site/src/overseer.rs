//! Runs the built-in agent with the log as its supervisor.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use async_trait::async_trait;
use hedgerow_agent::{Agent, AgentError, Decider, Exchange, Finished, Halt, Supervisor, Vetting};
use hedgerow_domain::{ActionReview, Report, Scene, plural};
use hedgerow_formats::one_line;
use hedgerow_git::Workspace;
use hedgerow_model::{ModelError, Usage};
use hedgerow_runtime::{Assignment, Stop};
use hedgerow_settings::Role;
use serde::Serialize;

use crate::meter::{Meter, Ticket};
use crate::{Result, Site, Snag};

/// Tools that only look, the built-in agent's and Claude Code's.
const READING_TOOLS: [&str; 6] = ["read_file", "search", "list_files", "Read", "Grep", "Glob"];
const MOST_CONCERNS: usize = 5;
const MAX_CONCERN_CHARS: usize = 200;

impl Site {
    /// Runs a task's agent, whose model is that of `role`.
    pub async fn converse(
        &self,
        job: &Assignment,
        role: Role,
        agent: &mut Agent,
    ) -> Result<Finished> {
        self.converse_in(None, job, role, agent).await
    }

    /// `workspace`: where it works, if that is more than a checkout of the task's head.
    pub(crate) async fn converse_in(
        &self,
        workspace: Option<&Workspace>,
        job: &Assignment,
        role: Role,
        agent: &mut Agent,
    ) -> Result<Finished> {
        let mut overseer = Overseer::new(self, Some(job), role);
        if agent.is_fresh() {
            // Only a rerun needs it, so the work goes on without.
            match self.scene(&job.task()?, role, workspace).await {
                Ok(scene) => overseer.scene = Mutex::new(Some(scene)),
                Err(snag) => tracing::warn!("this conversation cannot be rerun later. {snag}"),
            }
        }
        overseer.explain(agent.run(&overseer).await)
    }

    /// Runs the auditor's agent, within the day's budget and the turn limit.
    pub async fn consult(&self, agent: &mut Agent) -> Result<Finished> {
        let overseer = Overseer::new(self, None, Role::Auditor);
        overseer.explain(agent.run(&overseer).await)
    }
}

#[derive(Serialize)]
struct Recorded<'a> {
    #[serde(flatten)]
    exchange: &'a Exchange,
    #[serde(skip_serializing_if = "Option::is_none")]
    scene: Option<Scene>,
}

pub(crate) struct Overseer<'a> {
    site: &'a Site,
    job: Option<&'a Assignment>,
    role: Role,
    /// Only for an agent with no task, whose turns the log does not count.
    turns: AtomicU32,
    ticket: Mutex<Option<Ticket>>,
    /// Until the first exchange has been recorded with it.
    scene: Mutex<Option<Scene>>,
    halted_by: OnceLock<Stop>,
}

impl<'a> Overseer<'a> {
    pub(crate) fn new(site: &'a Site, job: Option<&'a Assignment>, role: Role) -> Self {
        Self {
            site,
            job,
            role,
            turns: AtomicU32::new(0),
            ticket: Mutex::default(),
            scene: Mutex::default(),
            halted_by: OnceLock::new(),
        }
    }

    /// Puts an agent's outcome in the log's terms.
    pub(crate) fn explain<T>(&self, outcome: std::result::Result<T, AgentError>) -> Result<T> {
        outcome.map_err(|error| match error {
            AgentError::Halted => self.halted_by.get().cloned().unwrap_or(Stop::Finished).into(),
            AgentError::Model(error) => error.into(),
            AgentError::Stuck(reason) => Stop::escalate(reason).into(),
        })
    }

    fn halt(&self, Snag(stop): Snag) -> Halt {
        let _ = self.halted_by.set(stop);
        Halt
    }

    async fn open(&self, role: Role, estimate: u64) -> Result<()> {
        let limit = self.site.settings.limits.turns;
        if self.job.is_none() && self.turns.fetch_add(1, Ordering::Relaxed) >= limit {
            return Err(Stop::escalate(format!(
                "the model did not finish within {}",
                plural(limit, "turn")
            ))
            .into());
        }
        // With no model of its own, the action review borrows the agent's.
        let models = &self.site.settings.models;
        let model = models.for_role(role).or(models.for_role(self.role)).unwrap_or_default();
        let ticket =
            Meter::new(self.site, self.job).reserve(model, estimate, role == self.role).await?;
        *self.ticket.lock().unwrap_or_else(PoisonError::into_inner) = Some(ticket);
        Ok(())
    }

    async fn record(&self, vetting: &Vetting) -> Result<()> {
        let is_action = self.role == Role::Gardener && vetting.tool != "finish";
        let Some(job) = self.job.filter(|_| is_action) else { return Ok(()) };
        let feedback = match vetting.feedback() {
            Some(text) => {
                tracing::info!("\n{text}");
                Some(self.site.store.put_blob(text).await?)
            }
            None => None,
        };
        let concerns = vetting.warnings.iter().chain(&vetting.concerns).take(MOST_CONCERNS);
        let review = ActionReview {
            action: one_line(&vetting.description, MAX_CONCERN_CHARS),
            is_read: READING_TOOLS.contains(&vetting.tool.as_str()),
            approved: vetting.approved,
            by_model: vetting.decided_by == Decider::Model,
            concerns: concerns.map(|concern| one_line(concern, MAX_CONCERN_CHARS)).collect(),
            feedback,
        };
        Ok(job.report(Report::ActionReviewed(review)).await?)
    }

    async fn close(&self, exchange: &Exchange) -> Result<()> {
        let ticket = self.ticket.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(ticket) = ticket else { return Ok(()) };
        let outage =
            matches!(exchange.reply, Err(ModelError::Outage { .. } | ModelError::Denied(_)));
        let estimated = Usage { input: exchange.tokens, ..Usage::default() };
        let usage = exchange.reply.as_ref().map_or(&estimated, |reply| &reply.usage);
        let scene = self.scene.lock().unwrap_or_else(PoisonError::into_inner).take();
        let record = self.site.store.put_json(&Recorded { exchange, scene }).await?;
        Meter::new(self.site, self.job).settle(ticket, usage, outage, record).await
    }
}

#[async_trait]
impl Supervisor for Overseer<'_> {
    async fn before_call(&self, estimate: u64) -> std::result::Result<(), Halt> {
        self.acting("waiting for the model");
        self.open(self.role, estimate).await.map_err(|snag| self.halt(snag))
    }

    async fn after_call(&self, exchange: &Exchange) -> std::result::Result<(), Halt> {
        self.close(exchange).await.map_err(|snag| self.halt(snag))
    }

    async fn vetted(&self, vetting: &Vetting) -> std::result::Result<(), Halt> {
        self.record(vetting).await.map_err(|snag| self.halt(snag))
    }

    async fn before_vetting_call(&self, estimate: u64) -> std::result::Result<(), Halt> {
        self.acting("waiting for an action's review");
        self.open(Role::ActionReview, estimate).await.map_err(|snag| self.halt(snag))
    }

    async fn after_vetting_call(&self, exchange: &Exchange) -> std::result::Result<(), Halt> {
        self.after_call(exchange).await
    }

    fn acting(&self, description: &str) {
        self.job.inspect(|job| job.note(description));
    }
}
