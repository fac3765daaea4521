//! Runs the built-in agent with the log as its supervisor.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use async_trait::async_trait;
use hedgerow_agent::{
    ActionVerdict, Agent, AgentAnswer, AgentError, AgentHooks, DecidedBy, Exchange, Halt,
};
use hedgerow_domain::{ActionReviewRecord, ConversationStart, JobReport, plural};
use hedgerow_formats::one_line;
use hedgerow_git::Workspace;
use hedgerow_model::{ModelError, TokenUsage};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::ModelRole;
use serde::Serialize;

use crate::budget::{BudgetReservation, BudgetTracker};
use crate::conversation_start::conversation_start;
use hedgerow_context::{JobError, RepoContext, Result};

/// Tools that only look, the built-in agent's and Claude Code's.
const READING_TOOLS: [&str; 6] = ["read_file", "search", "list_files", "Read", "Grep", "Glob"];
const MOST_CONCERNS: usize = 5;
const MAX_CONCERN_CHARS: usize = 200;

/// Runs a task's agent, whose model is that of `role`.
pub async fn run_agent(
    context: &RepoContext,
    job: &ClaimedJob,
    role: ModelRole,
    agent: &mut Agent,
) -> Result<AgentAnswer> {
    run_agent_in(context, None, job, role, agent).await
}

/// `workspace`: where it works, if that is more than a checkout of the task's head.
pub(crate) async fn run_agent_in(
    context: &RepoContext,
    workspace: Option<&Workspace>,
    job: &ClaimedJob,
    role: ModelRole,
    agent: &mut Agent,
) -> Result<AgentAnswer> {
    let mut overseer = LoggingHooks::new(context, Some(job), role);
    if agent.is_unrecorded() {
        // Only a rerun needs it, so the work goes on without.
        match conversation_start(context, &job.task()?, role, workspace).await {
            Ok(scene) => overseer.scene = Mutex::new(Some(scene)),
            Err(error) => tracing::warn!("this conversation cannot be rerun later. {error}"),
        }
    }
    overseer.to_job_error(agent.run(&overseer).await)
}

/// Runs the auditor's agent, within the day's budget and the turn limit.
pub async fn run_auditor_agent(context: &RepoContext, agent: &mut Agent) -> Result<AgentAnswer> {
    let overseer = LoggingHooks::new(context, None, ModelRole::Auditor);
    overseer.to_job_error(agent.run(&overseer).await)
}

#[derive(Serialize)]
struct ExchangeRecord<'a> {
    #[serde(flatten)]
    exchange: &'a Exchange,
    #[serde(skip_serializing_if = "Option::is_none")]
    scene: Option<ConversationStart>,
}

pub(crate) struct LoggingHooks<'a> {
    context: &'a RepoContext,
    job: Option<&'a ClaimedJob>,
    role: ModelRole,
    /// Only for an agent with no task, whose turns the log does not count.
    turns: AtomicU32,
    ticket: Mutex<Option<BudgetReservation>>,
    /// Until the first exchange has been recorded with it.
    scene: Mutex<Option<ConversationStart>>,
    halted_by: OnceLock<JobExit>,
}

impl<'a> LoggingHooks<'a> {
    pub(crate) fn new(
        context: &'a RepoContext,
        job: Option<&'a ClaimedJob>,
        role: ModelRole,
    ) -> Self {
        Self {
            context,
            job,
            role,
            turns: AtomicU32::new(0),
            ticket: Mutex::default(),
            scene: Mutex::default(),
            halted_by: OnceLock::new(),
        }
    }

    /// Puts an agent's outcome in the log's terms.
    pub(crate) fn to_job_error<T>(&self, outcome: std::result::Result<T, AgentError>) -> Result<T> {
        outcome.map_err(|error| match error {
            AgentError::Halted => self.halted_by.get().cloned().unwrap_or(JobExit::Over).into(),
            AgentError::Model(error) => error.into(),
            AgentError::Stuck(reason) => JobExit::escalate(reason).into(),
        })
    }

    fn halt(&self, JobError(stop): JobError) -> Halt {
        let _ = self.halted_by.set(stop);
        Halt
    }

    async fn open(&self, role: ModelRole, estimate: u64) -> Result<()> {
        let limit = self.context.settings.limits.turns;
        if self.job.is_none() && self.turns.fetch_add(1, Ordering::Relaxed) >= limit {
            return Err(JobExit::escalate(format!(
                "the model did not finish within {}",
                plural(limit, "turn")
            ))
            .into());
        }
        // With no model of its own, the action review borrows the agent's.
        let models = &self.context.settings.models;
        let model = models.for_role(role).or(models.for_role(self.role)).unwrap_or_default();
        let ticket = BudgetTracker::new(self.context, self.job)
            .reserve(model, estimate, role == self.role)
            .await?;
        *self.ticket.lock().unwrap_or_else(PoisonError::into_inner) = Some(ticket);
        Ok(())
    }

    async fn record(&self, vetting: &ActionVerdict) -> Result<()> {
        let is_action = self.role == ModelRole::Gardener && vetting.tool != "finish";
        let Some(job) = self.job.filter(|_| is_action) else { return Ok(()) };
        let feedback = match vetting.feedback() {
            Some(text) => {
                tracing::info!("\n{text}");
                Some(self.context.store.put_blob(text).await?)
            }
            None => None,
        };
        let concerns = vetting.warnings.iter().chain(&vetting.concerns).take(MOST_CONCERNS);
        let review = ActionReviewRecord {
            action: one_line(&vetting.description, MAX_CONCERN_CHARS),
            is_read: READING_TOOLS.contains(&vetting.tool.as_str()),
            approved: vetting.approved,
            by_model: vetting.decided_by == DecidedBy::Model,
            concerns: concerns.map(|concern| one_line(concern, MAX_CONCERN_CHARS)).collect(),
            feedback,
        };
        Ok(job.report(JobReport::ActionReviewed(review)).await?)
    }

    async fn close(&self, exchange: &Exchange) -> Result<()> {
        let ticket = self.ticket.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(ticket) = ticket else { return Ok(()) };
        let outage =
            matches!(exchange.reply, Err(ModelError::Outage { .. } | ModelError::Denied(_)));
        let estimated = TokenUsage { input: exchange.tokens, ..TokenUsage::default() };
        let usage = exchange.reply.as_ref().map_or(&estimated, |reply| &reply.usage);
        let scene = self.scene.lock().unwrap_or_else(PoisonError::into_inner).take();
        let record = self.context.store.put_json(&ExchangeRecord { exchange, scene }).await?;
        BudgetTracker::new(self.context, self.job).settle(ticket, usage, outage, record).await
    }
}

#[async_trait]
impl AgentHooks for LoggingHooks<'_> {
    async fn before_call(&self, estimate: u64) -> std::result::Result<(), Halt> {
        self.before_tool("waiting for the model");
        self.open(self.role, estimate).await.map_err(|error| self.halt(error))
    }

    async fn after_call(&self, exchange: &Exchange) -> std::result::Result<(), Halt> {
        self.close(exchange).await.map_err(|error| self.halt(error))
    }

    async fn after_review(&self, vetting: &ActionVerdict) -> std::result::Result<(), Halt> {
        self.record(vetting).await.map_err(|error| self.halt(error))
    }

    async fn before_review_call(&self, estimate: u64) -> std::result::Result<(), Halt> {
        self.before_tool("waiting for an action's review");
        self.open(ModelRole::ActionReview, estimate).await.map_err(|error| self.halt(error))
    }

    async fn after_review_call(&self, exchange: &Exchange) -> std::result::Result<(), Halt> {
        self.after_call(exchange).await
    }

    fn before_tool(&self, description: &str) {
        self.job.inspect(|job| job.set_activity(description));
    }
}
