//! Holds an engine program to the same budgets, record and action review as the built-in agent.

use async_trait::async_trait;
use hedgerow_agent::{Action, AgentHooks, Vetter};
use hedgerow_domain::{JobReport, Spend};
use hedgerow_engines::{ExternalAgentHooks, ExternalCall, ToolDecision, ToolUse};
use hedgerow_formats::Redactor;
use hedgerow_model::ModelError;
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::ModelRole;

use crate::budget::{BudgetReservation, BudgetTracker};
use crate::hooks::LoggingHooks;
use hedgerow_context::{JobError, RepoContext, Result};

pub(crate) struct ExternalLoggingHooks<'a> {
    pub context: &'a RepoContext,
    pub job: &'a ClaimedJob,
    pub redactor: &'a Redactor,
    /// With none, nothing is allowed.
    pub vetter: Option<&'a Vetter>,
    pub ticket: Option<BudgetReservation>,
}

#[async_trait]
impl ExternalAgentHooks for ExternalLoggingHooks<'_> {
    type Stop = JobError;

    async fn before_call(&mut self, model: &str, estimate: u64) -> Result<()> {
        self.job.set_activity("waiting for the model");
        self.ticket = Some(
            BudgetTracker::new(self.context, Some(self.job)).reserve(model, estimate, true).await?,
        );
        Ok(())
    }

    async fn after_call(&mut self, call: &ExternalCall) -> Result<()> {
        let record = serde_json::to_vec(call).map_err(JobExit::crash)?;
        let exchange = self.context.store.put_blob(self.redactor.for_storage(&record)).await?;
        let outage = matches!(call.error, Some(ModelError::Outage { .. } | ModelError::Denied(_)));
        if let Some(ticket) = self.ticket.take() {
            let meter = BudgetTracker::new(self.context, Some(self.job));
            return meter.settle(ticket, &call.usage, outage, exchange).await;
        }
        // A run with no model is a turn that costs nothing, and so needs no price.
        let (estimate, spent, is_turn) = (Spend::default(), Spend::default(), true);
        self.job.report(JobReport::TurnStarted { estimate, is_turn }).await?;
        Ok(self
            .job
            .report(JobReport::TurnEnded { estimate, spent, is_turn, outage, exchange })
            .await?)
    }

    async fn vet(&mut self, ToolUse { tool, arguments, folder }: ToolUse) -> Result<ToolDecision> {
        let Some(vetter) = self.vetter else {
            return Ok(ToolDecision { approved: false, feedback: None });
        };
        let overseer = LoggingHooks::new(self.context, Some(self.job), ModelRole::Gardener);
        let action = Action { tool, arguments };
        let vetting = overseer.to_job_error(vetter.vet_in(&folder, &action, &overseer).await)?;
        overseer.to_job_error(overseer.after_review(&vetting).await.map_err(Into::into))?;
        if vetting.approved {
            overseer.before_tool(&vetting.description);
        }
        Ok(ToolDecision { approved: vetting.approved, feedback: vetting.feedback() })
    }
}
