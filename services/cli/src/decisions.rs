//! Carries out pause, retry, allow, cancel and audit requests, for the commands and the dashboard.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use hedgerow_auditor::reread;
use hedgerow_context::RepoContext;
use hedgerow_domain::{
    AuditCommand, Command, FleetCommand, Refusal, RepoCommand, RepoId, Status, Stream, Task,
    TaskCommand, TaskId, WaitCause,
};
use hedgerow_server::{OperatorActions, OperatorRequest};
use hedgerow_store::{AppendRequest, StoreError, TaskFilter};

use crate::context::CliContext;
use crate::logging::notify;

/// Passes the dashboard's requests to a [`DecisionRecorder`].
pub struct DashboardActions(pub Arc<CliContext>);

#[async_trait]
impl OperatorActions for DashboardActions {
    async fn decide(&self, by: &str, request: OperatorRequest) -> Result<String> {
        let recorder = DecisionRecorder { app: &self.0, by };
        match request {
            OperatorRequest::Retry { task, add_tokens } => recorder.retry(&task, add_tokens).await,
            OperatorRequest::Allow { task } => recorder.allow(&task).await,
            OperatorRequest::Cancel { task } => recorder.cancel(&task).await,
            OperatorRequest::Pause { repo, paused } => recorder.pause(repo.as_ref(), paused).await,
            OperatorRequest::Audit { repo } => recorder.audit(&repo).await,
        }
    }
}

/// Records decisions with `by` as the actor. Its methods return a message for the person.
pub struct DecisionRecorder<'a> {
    pub app: &'a CliContext,
    pub by: &'a str,
}

impl DecisionRecorder<'_> {
    /// Returns whether any event was written.
    async fn record(&self, commands: impl IntoIterator<Item = Command>) -> Result<bool> {
        let request = AppendRequest::new(self.by, commands);
        Ok(!self.app.log.execute(request).await?.messages.is_empty())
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
            true => format!("Paused {what}. Running work stops within five seconds."),
            false => format!("Resumed {what}."),
        };
        if let Some(repo) = repo.filter(|_| !paused) {
            self.restart(repo).await?;
        }
        if !paused && repo.is_some() && store.fleet().await?.paused {
            message += " Everything is still paused, until `hedgerow resume`.";
        }
        if !paused && repo.is_none() {
            for still in store.halted_repos().await?.iter().filter(|repo| repo.paused) {
                message += &format!("\n{} was paused separately, and stays paused.", still.id);
            }
            for stopped in store.repos().await?.iter().filter(|repo| repo.stopped.is_some()) {
                self.restart(&stopped.id).await?;
            }
        }
        Ok(message)
    }

    pub async fn retry(&self, task: &Task, add_tokens: u64) -> Result<String> {
        let (app, repo) = (self.app, &task.identity.repo);
        if task.status() != Status::Waiting || add_tokens > 0 || task.restarts_on_retry() {
            refuse_if_replaced(app, task).await?;
            self.retry_with(self.read_again(repo).await?.as_ref(), task, add_tokens).await?;
        } else {
            app.log.wake(&Stream::Task(task.id.clone())).await?;
        }
        self.restart(repo).await?;
        Ok(format!("{} will be tried again.", task.name()))
    }

    /// For each escalated task, its id or why it cannot be retried.
    pub async fn retry_all(
        &self,
        repo: &RepoId,
        add_tokens: u64,
    ) -> Result<Vec<std::result::Result<TaskId, Refusal>>> {
        let mut tasks = self.tasks_of(repo).await?;
        tasks.retain(|task| task.status() == Status::Escalated);
        let context = if tasks.is_empty() { None } else { self.read_again(repo).await? };
        let mut outcomes = Vec::new();
        for task in tasks {
            outcomes.push(match self.retry_with(context.as_ref(), &task, add_tokens).await {
                Ok(()) => Ok(task.id),
                Err(error) => match error.downcast_ref() {
                    Some(StoreError::Refused(refusal)) => Err(refusal.clone()),
                    _ => return Err(error),
                },
            });
        }
        self.restart(repo).await?;
        Ok(outcomes)
    }

    /// Fetches the repository, so that a fix that the person has just committed is used even if no
    /// auditor has polled since. `None` if the fetch fails.
    async fn read_again(&self, repo: &RepoId) -> Result<Option<RepoContext>> {
        let context = match self.app.worker_context.open(repo, self.app.store()).await {
            Ok(context) => context,
            Err(error) => {
                notify(format!("Using the task and settings as they were last read. {error}"));
                return Ok(None);
            }
        };
        // In a fleet, only the auditor records limits: this process may have different settings.
        if !self.app.log.bus().is_shared() {
            let (default_branch, limits) = (context.refs.default_branch.clone(), context.limits());
            let read = RepoCommand::Read { default_branch, limits };
            self.record([Command::Repo(repo.clone(), read)]).await?;
        }
        Ok(Some(context))
    }

    async fn retry_with(
        &self,
        context: Option<&RepoContext>,
        task: &Task,
        add_tokens: u64,
    ) -> Result<()> {
        let mut commands = Vec::new();
        if let Some(context) = context {
            commands.extend(reread(context, task).await?);
        }
        let limits = self.app.store().repo(&task.identity.repo).await?.limits;
        commands.push(Command::task(&task.id, TaskCommand::Retry { limits, add_tokens }));
        self.record(commands).await.map(drop)
    }

    /// Restarts a stopped repository, and wakes the tasks that were waiting for that.
    async fn restart(&self, repo: &RepoId) -> Result<()> {
        self.record([Command::Repo(repo.clone(), RepoCommand::ResetStreak)]).await?;
        for task in self.tasks_of(repo).await? {
            if task.waits_for(WaitCause::Stopped) {
                self.app.log.wake(&Stream::Task(task.id)).await?;
            }
        }
        Ok(())
    }

    async fn tasks_of(&self, repo: &RepoId) -> Result<Vec<Task>> {
        let filter = TaskFilter { repo: Some(repo), ..TaskFilter::default() };
        Ok(self.app.store().tasks(filter).await?.into_iter().flatten().collect())
    }

    /// Covers the head commit of `task` as it was read, and is refused if there is a newer one.
    pub async fn allow(&self, task: &Task) -> Result<String> {
        let allow = TaskCommand::Allow { head: task.commit().cloned(), by: self.by.into() };
        self.record([Command::task(&task.id, allow)]).await?;
        let name = task.name();
        Ok(match task.allowable() {
            Some(evidence) => format!(
                "Accepted the gates' objections to {}, the first being: {}\n{name} goes to review \
                 again.",
                evidence.commit.short(),
                evidence.headline
            ),
            None => {
                let by = task.allowed_by().unwrap_or(self.by);
                format!("{by} has already allowed the latest commit of {name}.")
            }
        })
    }

    pub async fn cancel(&self, task: &Task) -> Result<String> {
        self.record([Command::task(&task.id, TaskCommand::Cancel { by: self.by.into() })]).await?;
        Ok(format!("Cancelled {}.", task.name()))
    }

    pub async fn audit(&self, repo: &RepoId) -> Result<String> {
        let store = self.app.store();
        if !store.repo(repo).await?.tended {
            bail!(Refusal::Denied(format!(
                "{repo} is not maintained; add it with `hedgerow repo add`"
            )));
        }
        self.app.log.wake(&Stream::Repo(repo.clone())).await?;
        let audit = store.audit(repo).await?;
        let request = Command::Audit(repo.clone(), AuditCommand::Request { after: audit.count });
        Ok(match self.record([request]).await? {
            true => format!("The auditor will audit {repo} now."),
            false if audit.running || audit.proposal.is_none() => {
                format!("An audit of {repo} is already running.")
            }
            false => format!("{repo} is not audited until its last proposal is merged or closed."),
        })
    }
}

async fn refuse_if_replaced(app: &CliContext, task: &Task) -> Result<()> {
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
