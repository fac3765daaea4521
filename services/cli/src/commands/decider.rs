//! Records a person's decisions, for the terminal and the dashboard alike.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use hedgerow_auditor::reread;
use hedgerow_domain::{
    AuditCommand, Command, FleetCommand, Refusal, RepoCommand, RepoId, Status, Stream, Task,
    TaskCommand,
};
use hedgerow_server::{Decision, Desk};
use hedgerow_store::{Request, TaskFilter};

use crate::app::App;
use crate::logging::tell;

/// Takes down the dashboard's decisions.
pub struct Clerk(pub Arc<App>);

#[async_trait]
impl Desk for Clerk {
    async fn decide(&self, by: &str, decision: Decision) -> Result<String> {
        let decider = Decider { app: &self.0, by };
        match decision {
            Decision::Retry { task, add_tokens } => decider.retry(&task, add_tokens).await,
            Decision::Cancel { task } => decider.cancel(&task).await,
            Decision::Pause { repo, paused } => decider.pause(repo.as_ref(), paused).await,
            Decision::Audit { repo } => decider.audit(&repo).await,
        }
    }
}

/// Each method records one decision, and says what comes of it.
pub struct Decider<'a> {
    pub app: &'a App,
    pub by: &'a str,
}

impl Decider<'_> {
    /// Whether it changed anything.
    async fn record(&self, commands: impl IntoIterator<Item = Command>) -> Result<bool> {
        let request = Request::new(self.by, commands);
        Ok(!self.app.log.execute(request).await?.notices.is_empty())
    }

    pub async fn pause(&self, repo: Option<&RepoId>, paused: bool) -> Result<String> {
        self.record([match (repo.cloned(), paused) {
            (Some(repo), true) => Command::Repo(repo, RepoCommand::Pause),
            (Some(repo), false) => Command::Repo(repo, RepoCommand::Resume),
            (None, true) => Command::Fleet(FleetCommand::Pause),
            (None, false) => Command::Fleet(FleetCommand::Resume),
        }])
        .await?;

        let (store, what) = (self.app.store(), repo.map_or("everything", RepoId::as_str));
        let mut message = match paused {
            true => format!("Paused {what}. Work under way stops within five seconds."),
            false => format!("Resumed {what}."),
        };
        if !paused && repo.is_some() && store.fleet().await?.paused {
            message += " Everything is still paused, until `hedgerow resume`.";
        }
        if !paused && repo.is_none() {
            for still in store.halted_repos().await?.iter().filter(|repo| repo.paused) {
                message += &format!("\n{} has a pause of its own, which stays.", still.id);
            }
        }
        Ok(message)
    }

    pub async fn retry(&self, task: &Task, add_tokens: u64) -> Result<String> {
        let (app, message) = (self.app, format!("{} will be tried again.", task.name()));
        if task.status() == Status::Waiting && add_tokens == 0 {
            app.log.nudge(&Stream::Task(task.id.clone())).await?;
            return Ok(message);
        }
        refuse_if_replaced(app, task).await?;
        let mut commands = Vec::new();
        // What the person has just mended must count, and no auditor may have looked since.
        match app.grounds.open(&task.identity.repo, app.store()).await {
            Ok(site) => {
                let (default_branch, limits) = (site.refs.default_branch.clone(), site.limits());
                // In a fleet the auditor's settings rule, and this process's may be others.
                if !app.log.bus().is_shared() {
                    let read = RepoCommand::Read { default_branch, limits };
                    self.record([Command::Repo(site.repo.clone(), read)]).await?;
                }
                commands.extend(reread(&site, task).await?);
            }
            Err(snag) => {
                tell(format!("Going by the task and settings as they were last read. {snag}"));
            }
        }
        let limits = app.store().repo(&task.identity.repo).await?.limits;
        commands.push(Command::task(&task.id, TaskCommand::Retry { limits, add_tokens }));
        self.record(commands).await?;
        Ok(message)
    }

    pub async fn cancel(&self, task: &Task) -> Result<String> {
        self.record([Command::task(&task.id, TaskCommand::Cancel { by: self.by.into() })]).await?;
        Ok(format!("Cancelled {}.", task.name()))
    }

    pub async fn audit(&self, repo: &RepoId) -> Result<String> {
        let store = self.app.store();
        if !store.repo(repo).await?.tended {
            bail!(Refusal::Denied(format!(
                "{repo} is not tended; `hedgerow repo add` starts that"
            )));
        }
        self.app.log.nudge(&Stream::Repo(repo.clone())).await?;
        let audit = store.audit(repo).await?;
        let request = Command::Audit(repo.clone(), AuditCommand::Request { after: audit.count });
        Ok(match self.record([request]).await? {
            true => format!("The auditor will audit {repo} now."),
            false if audit.running || audit.proposal.is_none() => {
                format!("An audit of {repo} is under way already.")
            }
            false => format!("{repo} is not audited until its last proposal is merged or closed."),
        })
    }
}

async fn refuse_if_replaced(app: &App, task: &Task) -> Result<()> {
    if !task.is_over() || task.identity.path.is_empty() {
        return Ok(());
    }
    let filter = TaskFilter { repo: Some(&task.identity.repo), ..TaskFilter::default() };
    let tasks = app.store().tasks(filter).await?;
    match tasks.iter().flatten().rfind(|other| other.identity.path == task.identity.path) {
        Some(latest) if latest.id != task.id => bail!(Refusal::Denied(format!(
            "the file of {} now belongs to the task {}",
            task.name(),
            latest.name()
        ))),
        _ => Ok(()),
    }
}
