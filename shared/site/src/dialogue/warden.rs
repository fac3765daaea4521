//! Holds an engine program to the same budgets, record and action review as the built-in agent.

use async_trait::async_trait;
use hedgerow_agent::{Action, Supervisor, Vetter};
use hedgerow_domain::{Report, Spend, WaitCause};
use hedgerow_engines::{Call, Decision, EngineError, ToolUse, Warden};
use hedgerow_formats::Redactor;
use hedgerow_model::ModelError;
use hedgerow_runtime::{Assignment, Stop};
use hedgerow_settings::Role;

use crate::meter::{Meter, Ticket};
use crate::overseer::Overseer;
use crate::{Result, Site, Snag};

pub(super) struct LogWarden<'a> {
    pub site: &'a Site,
    pub job: &'a Assignment,
    pub redactor: &'a Redactor,
    /// With none, nothing is allowed.
    pub vetter: Option<&'a Vetter>,
    pub ticket: Option<Ticket>,
}

#[async_trait]
impl Warden for LogWarden<'_> {
    type Stop = Snag;

    async fn before_call(&mut self, model: &str, estimate: u64) -> Result<()> {
        self.job.note("waiting for the model");
        self.ticket =
            Some(Meter::new(self.site, Some(self.job)).reserve(model, estimate, true).await?);
        Ok(())
    }

    async fn after_call(&mut self, call: &Call) -> Result<()> {
        let record = serde_json::to_vec(call).map_err(Stop::crash)?;
        let exchange = self.site.store.put_blob(self.redactor.for_storage(&record)).await?;
        let outage = matches!(call.error, Some(ModelError::Outage { .. } | ModelError::Denied(_)));
        if let Some(ticket) = self.ticket.take() {
            let meter = Meter::new(self.site, Some(self.job));
            return meter.settle(ticket, &call.usage, outage, exchange).await;
        }
        // A run with no model is a turn that costs nothing, and so needs no price.
        let (estimate, spent, is_turn) = (Spend::default(), Spend::default(), true);
        self.job.report(Report::TurnStarted { estimate, is_turn }).await?;
        Ok(self
            .job
            .report(Report::TurnEnded { estimate, spent, is_turn, outage, exchange })
            .await?)
    }

    async fn vet(&mut self, ToolUse { tool, arguments, folder }: ToolUse) -> Result<Decision> {
        let Some(vetter) = self.vetter else {
            return Ok(Decision { approved: false, feedback: None });
        };
        let overseer = Overseer::new(self.site, Some(self.job), Role::Gardener);
        let action = Action { tool, arguments };
        let vetting = overseer.explain(vetter.vet_in(&folder, &action, &overseer).await)?;
        overseer.explain(overseer.vetted(&vetting).await.map_err(Into::into))?;
        if vetting.approved {
            overseer.acting(&vetting.description);
        }
        Ok(Decision { approved: vetting.approved, feedback: vetting.feedback() })
    }
}

impl From<EngineError> for Snag {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Missing(reason) => Stop::wait(WaitCause::Settings, reason).into(),
            EngineError::Failed(reason) => Stop::escalate(reason).into(),
            EngineError::Io(reason) => Stop::crash(reason).into(),
            EngineError::Model(error) => error.into(),
        }
    }
}
