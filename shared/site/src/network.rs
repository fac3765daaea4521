//! A job's allow-list, and the record of the hosts that it used.

use std::sync::Arc;

use hedgerow_domain::{Command, Hosts, RepoCommand, Report};
use hedgerow_plan::BuildPlan;
use hedgerow_proxy::{Egress, Policy};

use crate::{Progress, Result, Site};

impl Site {
    pub(crate) async fn egress(&self, plan: &BuildPlan) -> Result<Arc<Egress>> {
        let setup = plan.units.iter().flat_map(|unit| &unit.setup).map(|it| &it.step.command);
        let tools = plan.units.iter().flat_map(|unit| &unit.tools).flat_map(|it| &it.packages);
        let words = setup.chain(tools).flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        let policy = Policy {
            remote: self.forge.remote().await?.to_string(),
            allow_hosts: self.settings.sandbox.allow_hosts.clone(),
            setup_secrets: self.settings.sandbox.setup_secrets.clone(),
            programs: words.map(str::to_owned).collect(),
        };
        Ok(Arc::new(Egress::new(self.grounds.registries.clone(), policy)))
    }
}

/// A task's hosts go into its own history, and an audit's into its repository's.
pub(crate) async fn record_hosts(egress: &Egress, progress: Progress<'_>) -> Result<()> {
    let hedgerow_proxy::Hosts { allowed, refused } = egress.take_hosts();
    let hosts = Hosts { allowed, refused };
    if hosts.is_empty() {
        return Ok(());
    }
    tracing::debug!("{hosts}");
    match progress {
        Progress::Job(job) if job.task().is_ok() => job.report(Report::UsedNetwork(hosts)).await?,
        Progress::Job(job) => {
            job.tell(Command::Repo(job.repo().clone(), RepoCommand::RecordHosts(hosts))).await?;
        }
        Progress::To(_) => {}
    }
    Ok(())
}
