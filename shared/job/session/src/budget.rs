//! Reserves and charges the cost of every model call, against the task's budget and the day's.

use hedgerow_agent::NearLimit;
use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{
    BlobId, Command, DayCommand, JobReport, Refusal, Role, Spend, Spender, Stream, WaitCause,
};
use hedgerow_model::TokenUsage;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_store::{AppendRequest, StoreError};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::cost::cost_of;

#[derive(Clone, Copy)]
pub(crate) struct BudgetTracker<'a> {
    context: &'a RepoContext,
    /// `None` for an audit, which has no task to charge.
    job: Option<&'a ClaimedJob>,
    is_bug_search: bool,
}

/// A budget reservation for one model call. If it is never settled, the estimate is charged.
pub(crate) struct BudgetReservation {
    model: String,
    day: Date,
    estimate: Spend,
    is_turn: bool,
}

impl<'a> BudgetTracker<'a> {
    pub(crate) fn new(context: &'a RepoContext, job: Option<&'a ClaimedJob>) -> Self {
        Self { context, job, is_bug_search: false }
    }

    pub(crate) fn for_bug_search(self) -> Self {
        Self { is_bug_search: true, ..self }
    }

    /// `is_turn` says whether the call counts towards `limits.turns`. An action review's does not.
    pub(crate) async fn reserve(
        &self,
        model: &str,
        tokens: u64,
        is_turn: bool,
    ) -> Result<BudgetReservation> {
        // Charge at least one token, or a server that reports no usage would never reach a budget.
        let estimate =
            self.cost(model, &TokenUsage { input: tokens.max(1), ..TokenUsage::default() })?;
        let day = TimeZone::UTC.to_datetime(self.context.store.now().await?).date();
        let budget = &self.context.settings.budget;
        let (tokens, micro_usd) = (budget.day_tokens, budget.day_usd.map(|usd| usd.micros));
        let (by, store) = (self.spender(), &self.context.store);
        let is_shared = store.has_other_active_repo(&self.context.repo).await?;
        let reserve = DayCommand::Reserve { by, estimate, tokens, micro_usd, is_shared };
        match self.charge(day, reserve).await {
            Err(StoreError::Refused(Refusal::Denied(reason))) => {
                return Err(JobExit::wait(WaitCause::DayBudget, reason).into());
            }
            charged => charged?,
        }
        if let Some(job) = self.job
            && let Err(stop) = job.report(JobReport::TurnStarted { estimate, is_turn }).await
        {
            let refund =
                DayCommand::Settle { by: self.spender(), estimate, spent: Spend::default() };
            self.charge(day, refund).await?;
            return Err(stop.into());
        }
        Ok(BudgetReservation { model: model.to_owned(), day, estimate, is_turn })
    }

    /// Replaces the estimate with the real cost. A call that hit an outage does not count as a
    /// turn.
    pub(crate) async fn settle(
        &self,
        reservation: BudgetReservation,
        usage: &TokenUsage,
        outage: bool,
        (exchange, is_checkpoint): (BlobId, bool),
    ) -> Result<()> {
        let BudgetReservation { model, day, estimate, is_turn } = reservation;
        let spent = self.cost(&model, usage)?;
        self.charge(day, DayCommand::Settle { by: self.spender(), estimate, spent }).await?;
        let Some(job) = self.job else { return Ok(()) };
        Ok(job
            .report(JobReport::TurnEnded {
                estimate,
                spent,
                is_turn,
                outage,
                exchange,
                is_checkpoint,
            })
            .await?)
    }

    /// The limit that the next few calls would reach. `turns` counts those of an agent with no task.
    pub(crate) fn near_limit(&self, model: &str, tokens: u64, turns: u32) -> Option<NearLimit> {
        let task = self.job.and_then(|job| job.task().ok());
        let (turns, limit) = match &task {
            Some(task) => (task.progress.attempt.turns, task.limits.turns),
            None => (turns, self.context.settings.limits.turns),
        };
        let left = limit.saturating_sub(turns);
        if turns > 0 && NearLimit::TURNS_LEFT.contains(&left) {
            return Some(NearLimit::Turns { left });
        }
        let task = task?;
        let next = self.cost(model, &TokenUsage { input: tokens, ..TokenUsage::default() }).ok()?;
        let after = task.spent.plus(next);
        let is_near = |used: u64, budget: u64| used > budget - budget / 8;
        let is_spent = is_near(after.tokens, task.token_budget())
            || task.limits.micro_usd.is_some_and(|budget| is_near(after.micro_usd, budget));
        is_spent.then_some(NearLimit::Budget)
    }

    fn cost(&self, model: &str, usage: &TokenUsage) -> Result<Spend> {
        let settings = &self.context.settings;
        let price = settings.prices.of(model);
        if price.is_none() && settings.budget.task_usd.or(settings.budget.day_usd).is_some() {
            let reason =
                format!("A budget in dollars is set, but [prices] has no entry for \"{model}\".");
            return Err(JobExit::wait(WaitCause::Settings, reason).into());
        }
        let listed = cost_of(usage, price.as_ref());
        let billed = usage.billed_micro_usd.filter(|_| !settings.prices.is_set_for(model));
        Ok(Spend { micro_usd: billed.unwrap_or(listed.micro_usd), ..listed })
    }

    fn spender(&self) -> Spender {
        let repo = self.context.repo.clone();
        let (stream, role) = match self.job {
            Some(job) => (job.stream().clone(), job.role()),
            None => (Stream::Audit(repo.clone()), Role::Auditor),
        };
        Spender { stream, role, repo: Some(repo), is_bug_search: self.is_bug_search }
    }

    /// Appends without a lease, because spending must be counted even if the job's lease is lost.
    async fn charge(&self, day: Date, command: DayCommand) -> std::result::Result<(), StoreError> {
        let request =
            AppendRequest::new(self.spender().role.as_str(), [Command::Day(day, command)]);
        match self.job {
            Some(job) => job.log().execute(request).await.map(drop),
            None => self.context.store.execute(&request).await.map(drop),
        }
    }
}
