//! The agent hooks that enforce budgets, and record calls and reviews in the event log.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use async_trait::async_trait;
use hedgerow_agent::{
    ActionVerdict, Agent, AgentAnswer, AgentError, AgentHooks, AgentProgress, DecidedBy, Exchange,
    ExternalCall, Halt, NearLimit,
};
use hedgerow_context::{JobError, RepoContext};
use hedgerow_domain::{ActionReviewRecord, ConversationStart, JobReport, Spend, plural};
use hedgerow_formats::{Redactor, one_line};
use hedgerow_model::{ModelError, Reply, TokenUsage};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::ModelRole;
use tokio::sync::{Mutex as AsyncMutex, MutexGuard as AsyncMutexGuard};

use crate::budget::{BudgetReservation, BudgetTracker};
use crate::checkpoint_writer::{CheckpointWriter, ExchangeRecord};

/// The read-only tools of the built-in agent and of Claude Code.
const READING_TOOLS: [&str; 6] = ["read_file", "search", "list_files", "Read", "Grep", "Glob"];
const MAX_CONCERNS: usize = 5;
const MAX_CONCERN_CHARS: usize = 200;

/// Runs the auditor's agent, within the day's budget and the turn limit.
pub async fn run_auditor_agent(
    context: &RepoContext,
    agent: &mut Agent,
) -> Result<AgentAnswer, JobError> {
    let hooks = LoggingHooks::new(context, None, ModelRole::Auditor);
    hooks.to_job_error(agent.run(&hooks).await)
}

pub(crate) struct LoggingHooks<'a> {
    context: &'a RepoContext,
    job: Option<&'a ClaimedJob>,
    role: ModelRole,
    budget: BudgetTracker<'a>,
    /// Counts turns for an agent with no task. The event log counts a task's turns.
    turns: AtomicU32,
    reservation: Mutex<Option<BudgetReservation>>,
    /// Separate, because an action can be reviewed while an external agent's call is still open.
    external_reservation: Mutex<Option<BudgetReservation>>,
    /// Masks the records of an external agent, whose own tools can read credential files.
    redactor: &'a Redactor,
    /// Recorded with the first exchange, and `None` afterwards.
    start: Mutex<Option<ConversationStart>>,
    checkpoints: Option<AsyncMutex<CheckpointWriter<'a>>>,
    /// The built-in agent's state after the call that is about to be recorded.
    progress: Mutex<Option<AgentProgress>>,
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
            budget: BudgetTracker::new(context, job),
            turns: AtomicU32::new(0),
            reservation: Mutex::default(),
            external_reservation: Mutex::default(),
            redactor: context.store.redactor(),
            start: Mutex::default(),
            checkpoints: None,
            progress: Mutex::default(),
            halted_by: OnceLock::new(),
        }
    }

    pub(crate) fn for_bug_search(self) -> Self {
        Self { budget: self.budget.for_bug_search(), ..self }
    }

    /// The hooks of a task's session, whose calls are checkpoints.
    pub(crate) fn for_session(
        context: &'a RepoContext,
        role: ModelRole,
        writer: CheckpointWriter<'a>,
        start: Option<ConversationStart>,
    ) -> Self {
        let hooks = Self::new(context, Some(writer.job), role);
        Self {
            redactor: writer.redactor,
            start: Mutex::new(start),
            checkpoints: Some(writer.into()),
            ..hooks
        }
    }

    pub(crate) async fn checkpoints(&self) -> Option<AsyncMutexGuard<'_, CheckpointWriter<'a>>> {
        Some(self.checkpoints.as_ref()?.lock().await)
    }

    /// Converts an agent's error to a job's, using the reason for which a hook halted it.
    pub(crate) fn to_job_error<T>(&self, outcome: Result<T, AgentError>) -> Result<T, JobError> {
        outcome.map_err(|error| match error {
            AgentError::Halted => self.halted_by.get().cloned().unwrap_or(JobExit::Over).into(),
            AgentError::Model(error) => error.into(),
            AgentError::Stuck(reason) => JobExit::escalate(reason).into(),
        })
    }

    fn halt(&self, JobError(exit): JobError) -> Halt {
        let _ = self.halted_by.set(exit);
        Halt
    }

    async fn reserve(&self, role: ModelRole, estimate: u64) -> Result<(), JobError> {
        let limit = self.context.settings.limits.turns;
        if self.job.is_none() && self.turns.fetch_add(1, Ordering::Relaxed) >= limit {
            let reason = format!("the model did not finish within {}", plural(limit, "turn"));
            return Err(JobExit::escalate(reason).into());
        }
        // Action review uses the agent's model if it has none of its own.
        let models = &self.context.settings.models;
        let model = models.for_role(role).or(models.for_role(self.role)).unwrap_or_default();
        let reservation = self.budget.reserve(model, estimate, role == self.role).await?;
        *lock(&self.reservation) = Some(reservation);
        Ok(())
    }

    async fn record_review(&self, verdict: &ActionVerdict) -> Result<(), JobError> {
        let is_action =
            self.role == ModelRole::Gardener && !matches!(&*verdict.tool, "finish" | "ask");
        let Some(job) = self.job.filter(|_| is_action) else { return Ok(()) };
        let feedback = match verdict.feedback() {
            Some(text) => {
                tracing::info!("\n{text}");
                Some(self.context.store.put_blob(text).await?)
            }
            None => None,
        };
        let concerns = verdict.warnings.iter().chain(&verdict.concerns).take(MAX_CONCERNS);
        let review = ActionReviewRecord {
            action: one_line(&verdict.description, MAX_CONCERN_CHARS),
            is_read: READING_TOOLS.contains(&verdict.tool.as_str()),
            approved: verdict.approved,
            by_model: verdict.decided_by == DecidedBy::Model,
            concerns: concerns.map(|concern| one_line(concern, MAX_CONCERN_CHARS)).collect(),
            feedback,
        };
        Ok(job.report(JobReport::ActionReviewed(review)).await?)
    }

    async fn settle(&self, exchange: &Exchange) -> Result<(), JobError> {
        let reservation = lock(&self.reservation).take();
        let Some(reservation) = reservation else { return Ok(()) };
        let outage = is_outage(exchange.reply.as_ref().err());
        let estimated = TokenUsage { input: exchange.tokens, ..TokenUsage::default() };
        let usage = exchange.reply.as_ref().map_or(&estimated, |reply| &reply.usage);
        let _storing = self.job.map(ClaimedJob::storing);
        let start = lock(&self.start).take();
        let progress = lock(&self.progress).take();
        let (is_turn, mut writer) = (progress.is_some(), self.checkpoints().await);
        let checkpoint = writer.as_ref().and_then(|it| it.checkpoint_for(exchange, progress));
        let mut record = ExchangeRecord { exchange, start, checkpoint };
        let id = record.put(&self.context.store).await?;
        let stored = (id.clone(), record.checkpoint.is_some());
        self.budget.settle(reservation, usage, outage, stored).await?;
        if let Some((writer, checkpoint)) = writer.as_mut().zip(record.checkpoint) {
            writer.recorded(id, checkpoint);
            if is_turn {
                writer.chain.action_reviews.clear();
            }
        }
        Ok(())
    }

    async fn settle_external(&self, call: &ExternalCall) -> Result<(), JobError> {
        let _storing = self.job.map(ClaimedJob::storing);
        let record = serde_json::to_vec(call).map_err(JobExit::crash)?;
        let exchange = self.context.store.put_blob(self.redactor.for_storage(&record)).await?;
        let outage = is_outage(call.error.as_ref());
        let reservation = lock(&self.external_reservation).take();
        if let Some(reservation) = reservation {
            if let Some(mut writer) = self.checkpoints().await {
                writer.chain.replies += u32::from(call.error.is_none());
            }
            return self.budget.settle(reservation, &call.usage, outage, (exchange, false)).await;
        }
        // A run with no model is a turn that costs nothing, and so needs no price.
        let Some(job) = self.job else { return Ok(()) };
        let (estimate, spent, is_turn) = (Spend::default(), Spend::default(), true);
        job.report(JobReport::TurnStarted { estimate, is_turn }).await?;
        Ok(job
            .report(JobReport::TurnEnded {
                estimate,
                spent,
                is_turn,
                outage,
                exchange,
                is_checkpoint: false,
            })
            .await?)
    }
}

fn is_outage(error: Option<&ModelError>) -> bool {
    error.is_some_and(ModelError::makes_job_wait)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[async_trait]
impl AgentHooks for LoggingHooks<'_> {
    async fn before_call(&self, estimate: u64) -> Result<(), Halt> {
        if let Some(mut writer) = self.checkpoints().await {
            writer.before_call().await.map_err(|error| self.halt(error))?;
        }
        self.before_tool("waiting for the model");
        self.reserve(self.role, estimate).await.map_err(|error| self.halt(error))
    }

    fn near_limit(&self, estimate: u64) -> Option<NearLimit> {
        let model = self.context.settings.models.for_role(self.role).unwrap_or_default();
        self.budget.near_limit(model, estimate, self.turns.load(Ordering::Relaxed))
    }

    fn on_progress(&self, progress: AgentProgress) {
        *lock(&self.progress) = Some(progress);
    }

    async fn after_call(&self, exchange: &Exchange) -> Result<(), Halt> {
        self.settle(exchange).await.map_err(|error| self.halt(error))
    }

    async fn after_review(&self, verdict: &ActionVerdict) -> Result<(), Halt> {
        if let Some(mut writer) = self.checkpoints().await {
            let tool = verdict.tool.as_str();
            let may_edit = !READING_TOOLS.contains(&tool) && !matches!(tool, "finish" | "ask");
            writer.chain.may_have_edits |= verdict.approved && may_edit;
            writer.chain.has_acted = true;
        }
        self.record_review(verdict).await.map_err(|error| self.halt(error))
    }

    async fn earlier_reviews(&self, question: &str) -> Vec<Reply> {
        self.checkpoints().await.map(|mut it| it.take_action_reviews(question)).unwrap_or_default()
    }

    async fn before_review_call(&self, estimate: u64) -> Result<(), Halt> {
        self.before_tool("waiting for an action's review");
        self.reserve(ModelRole::ActionReview, estimate).await.map_err(|error| self.halt(error))
    }

    async fn after_review_call(&self, exchange: &Exchange) -> Result<(), Halt> {
        self.after_call(exchange).await
    }

    async fn before_external_call(&self, model: &str, estimate: u64) -> Result<(), Halt> {
        if let Some(mut writer) = self.checkpoints().await {
            writer.before_external_call().await.map_err(|error| self.halt(error))?;
        }
        self.before_tool("waiting for the model");
        let reservation = self.budget.reserve(model, estimate, true).await;
        *lock(&self.external_reservation) = Some(reservation.map_err(|error| self.halt(error))?);
        Ok(())
    }

    async fn after_external_call(&self, call: &ExternalCall) -> Result<(), Halt> {
        self.settle_external(call).await.map_err(|error| self.halt(error))
    }

    fn before_tool(&self, description: &str) {
        self.job.inspect(|job| job.set_activity(description));
    }
}
