//! A job's allow-list, and the record of the hosts that it used.

use std::sync::Arc;

use hedgerow_domain::{Command, JobReport, RepoCommand};
use hedgerow_plan::BuildPlan;
use hedgerow_proxy::{Egress, EgressPolicy};

use crate::{ProgressSink, RepoContext, Result, WorkerContext};

impl WorkerContext {
    /// A route to the network for a program that belongs to no repository.
    pub fn default_egress(&self) -> Arc<Egress> {
        Arc::new(Egress::new(self.registries.clone(), EgressPolicy::default()))
    }
}

impl RepoContext {
    /// Why a fork's code may not run here, if it may not. The proxy adds both kinds of secret to a
    /// change's downloads, and the default branch's environment has what they downloaded.
    pub fn reason_to_refuse_forks(&self) -> Option<&'static str> {
        let has_secrets = self.worker_context.registries.has_credentials()
            || !self.settings.sandbox.setup_secrets.is_empty();
        has_secrets.then_some(
            "hedgerow has registry credentials or setup secrets here, so it does not repair a fork: \
             the fork's code could copy a private package into the patch.",
        )
    }

    /// The route to the network for this plan's setup, and for look-ups in its registries.
    pub async fn egress(&self, plan: &BuildPlan) -> Result<Arc<Egress>> {
        let setup = plan.units.iter().flat_map(|unit| &unit.setup).map(|it| &it.step.command);
        let tools = plan.units.iter().flat_map(|unit| &unit.tools).flat_map(|it| &it.packages);
        let words = setup.chain(tools).flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        let policy = EgressPolicy {
            remote: self.forge.remote().await?.to_string(),
            allow_hosts: self.settings.sandbox.allow_hosts.clone(),
            setup_secrets: self.settings.sandbox.setup_secrets.clone(),
            programs: words.map(str::to_owned).collect(),
        };
        Ok(Arc::new(Egress::new(self.worker_context.registries.clone(), policy)))
    }
}

/// Records the hosts that the job contacted: in its task's history, or its repository's for an
/// audit.
pub async fn record_hosts(egress: &Egress, progress: ProgressSink<'_>) -> Result<()> {
    let hosts = egress.take_hosts();
    if hosts.is_empty() {
        return Ok(());
    }
    tracing::debug!("{hosts}");
    match progress {
        ProgressSink::Job(job) if job.task().is_ok() => {
            job.report(JobReport::UsedNetwork(hosts)).await?
        }
        ProgressSink::Job(job) => {
            job.send_if_current(Command::Repo(job.repo().clone(), RepoCommand::RecordHosts(hosts)))
                .await?;
        }
        ProgressSink::Callback(_) => {}
    }
    Ok(())
}
