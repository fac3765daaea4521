//! Runs an agent with the log as its supervisor: each call is allowed, charged and recorded there.

use std::sync::OnceLock;

use async_trait::async_trait;
use hedgerow_agent::{Agent, AgentError, Exchange, Finished, Halt, Supervisor};
use hedgerow_domain::Report;
use hedgerow_model::ModelError;
use hedgerow_runtime::{Assignment, Stop};

use crate::Result;

pub async fn converse(job: &Assignment, agent: &mut Agent) -> Result<Finished> {
    let meter = Meter { job, stop: OnceLock::new() };
    match agent.run(&meter).await {
        Ok(finished) => Ok(finished),
        Err(AgentError::Halted) => Err(meter.stop.into_inner().unwrap_or(Stop::Finished).into()),
        Err(AgentError::Model(error)) => Err(error.into()),
        Err(AgentError::Stuck(reason)) => Err(Stop::escalate(reason).into()),
    }
}

struct Meter<'a> {
    job: &'a Assignment,
    stop: OnceLock<Stop>,
}

impl Meter<'_> {
    fn halt(&self, stop: impl Into<Stop>) -> Halt {
        let _ = self.stop.set(stop.into());
        Halt
    }
}

#[async_trait]
impl Supervisor for Meter<'_> {
    async fn before_call(&self, estimate: u64) -> std::result::Result<(), Halt> {
        self.job.note("waiting for the model");
        self.job.report(Report::TurnStarted { estimate }).await.map_err(|stop| self.halt(stop))
    }

    async fn after_call(&self, exchange: &Exchange) -> std::result::Result<(), Halt> {
        let outage =
            matches!(exchange.reply, Err(ModelError::Outage { .. } | ModelError::Denied(_)));
        let blob = self.job.store().put_json(exchange).await.map_err(|error| self.halt(error))?;
        let ended = Report::TurnEnded { tokens: exchange.tokens, outage, exchange: blob };
        self.job.report(ended).await.map_err(|stop| self.halt(stop))
    }

    fn acting(&self, description: &str) {
        self.job.note(description);
    }
}
