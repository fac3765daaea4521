//! Reserves and charges the cost of every model call, against the task's budget and the day's.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{
    BlobId, Command, DayCommand, JobReport, Refusal, Role, Spend, Spender, Stream, WaitCause,
};
use hedgerow_model::TokenUsage;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_store::{AppendRequest, StoreError};
use jiff::civil::Date;
use jiff::tz::TimeZone;

#[derive(Clone, Copy)]
pub(crate) struct BudgetTracker<'a> {
    context: &'a RepoContext,
    /// `None` for an audit, which has no task to charge.
    job: Option<&'a ClaimedJob>,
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
        Self { context, job }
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
        match self
            .charge(day, DayCommand::Reserve { by: self.spender(), estimate, tokens, micro_usd })
            .await
        {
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
        exchange: BlobId,
    ) -> Result<()> {
        let BudgetReservation { model, day, estimate, is_turn } = reservation;
        let spent = self.cost(&model, usage)?;
        self.charge(day, DayCommand::Settle { by: self.spender(), estimate, spent }).await?;
        let Some(job) = self.job else { return Ok(()) };
        Ok(job.report(JobReport::TurnEnded { estimate, spent, is_turn, outage, exchange }).await?)
    }

    fn cost(&self, model: &str, usage: &TokenUsage) -> Result<Spend> {
        let (settings, tokens) = (&self.context.settings, usage.total());
        let Some(price) = settings.prices.of(model) else {
            if settings.budget.task_usd.or(settings.budget.day_usd).is_some() {
                let reason = format!(
                    "A budget in dollars is set, but [prices] has no entry for \"{model}\"."
                );
                return Err(JobExit::wait(WaitCause::Settings, reason).into());
            }
            return Ok(Spend { tokens, micro_usd: 0 });
        };
        let fresh = usage.input.saturating_sub(usage.cache_read.saturating_add(usage.cache_write));
        let parts = [
            (fresh, price.input),
            (usage.cache_read, price.cache_read.unwrap_or(price.input)),
            (usage.cache_write, price.cache_write.unwrap_or(price.input)),
            (usage.output, price.output),
        ];
        let total: u128 =
            parts.iter().map(|(count, usd)| u128::from(*count) * u128::from(usd.micros)).sum();
        Ok(Spend { tokens, micro_usd: total.div_ceil(1_000_000).try_into().unwrap_or(u64::MAX) })
    }

    fn spender(&self) -> Spender {
        match self.job {
            Some(job) => Spender { stream: job.stream().clone(), role: job.role() },
            None => {
                Spender { stream: Stream::Audit(self.context.repo.clone()), role: Role::Auditor }
            }
        }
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
