//! Carries out a person's requests, for the commands and the dashboard alike.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use hedgerow_auditor::{DirectTaskError, file_direct_task, reread};
use hedgerow_context::RepoContext;
use hedgerow_domain::{
    AuditCommand, Command, FleetCommand, Guidance, Priority, Refusal, RepoCommand, RepoId, Status,
    Stream, Task, TaskCommand, TaskId, WaitCause,
};
use hedgerow_formats::strip_control;
use hedgerow_server::{InvalidInput, OperatorActions, OperatorRequest};
use hedgerow_store::{AppendRequest, StoreError, TaskFilter, TaskLookup};

use crate::context::CliContext;
use crate::logging::notify;

/// A note is stored in its event, and events are small.
const MAX_NOTE_CHARS: usize = 8000;

/// Passes the dashboard's requests to a [`DecisionRecorder`].
pub struct DashboardActions(pub Arc<CliContext>);

#[async_trait]
impl OperatorActions for DashboardActions {
    async fn decide(&self, by: &str, request: OperatorRequest) -> Result<String> {
        let recorder = DecisionRecorder { app: &self.0, by };
        match request {
            OperatorRequest::Retry { task, add_tokens, note } => {
                recorder.retry(&task, add_tokens, note.as_deref()).await
            }
            OperatorRequest::Prioritise { task, priority } => {
                recorder.prioritise(&task, priority).await
            }
            OperatorRequest::Allow { task } => recorder.allow(&task).await,
            OperatorRequest::Cancel { task } => recorder.cancel(&task).await,
            OperatorRequest::Pause { repo, paused } => recorder.pause(repo.as_ref(), paused).await,
            OperatorRequest::Audit { repo } => recorder.audit(&repo).await,
        }
    }

    async fn file(&self, by: &str, repo: &RepoId, text: &str) -> Result<(Task, String)> {
        DecisionRecorder { app: &self.0, by }.file(repo, text.as_bytes()).await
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

    pub async fn retry(&self, task: &Task, add_tokens: u64, note: Option<&str>) -> Result<String> {
        let (app, repo) = (self.app, &task.identity.repo);
        let note = note.map(|text| self.guidance(text)).transpose()?;
        let outcome = match (&note, &task.question) {
            (Some(_), Some(_)) => "goes on with your answer",
            (Some(_), None) => "will be tried again, with your note",
            (None, _) => "will be tried again",
        };
        let is_plain = add_tokens == 0 && note.is_none();
        if task.status() == Status::Waiting && is_plain && !task.restarts_on_retry() {
            app.log.wake(&Stream::Task(task.id.clone())).await?;
        } else {
            refuse_if_replaced(app, task).await?;
            self.retry_with(self.read_again(repo).await?.as_ref(), task, add_tokens, note).await?;
        }
        self.restart(repo).await?;
        Ok(format!("{} {outcome}.", task.name()))
    }

    fn guidance(&self, note: &str) -> Result<Guidance, InvalidInput> {
        let text = strip_control(note).trim().to_owned();
        match text.chars().count() {
            0 => Err(InvalidInput("the note is empty".to_owned())),
            1..=MAX_NOTE_CHARS => Ok(Guidance { by: self.by.to_owned(), text }),
            length => Err(InvalidInput(format!(
                "the note has {length} characters, and the limit is {MAX_NOTE_CHARS}"
            ))),
        }
    }

    /// For each escalated task, its id or why it cannot be retried.
    pub async fn retry_all(
        &self,
        repo: &RepoId,
        add_tokens: u64,
    ) -> Result<Vec<std::result::Result<TaskId, Refusal>>> {
        let mut tasks = self.unfinished_tasks(repo).await?;
        tasks.retain(|task| task.status() == Status::Escalated);
        let context = if tasks.is_empty() { None } else { self.read_again(repo).await? };
        let mut outcomes = Vec::new();
        for task in tasks {
            outcomes.push(match self.retry_with(context.as_ref(), &task, add_tokens, None).await {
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
        self.record_limits(&context).await?;
        Ok(Some(context))
    }

    async fn record_limits(&self, context: &RepoContext) -> Result<()> {
        // In a fleet, only the auditor records limits: this process may have different settings.
        if !self.app.log.bus().is_shared() {
            let (default_branch, limits) = (context.refs.default_branch.clone(), context.limits());
            let read = RepoCommand::Read { default_branch, limits };
            self.record([Command::Repo(context.repo.clone(), read)]).await?;
        }
        Ok(())
    }

    async fn retry_with(
        &self,
        context: Option<&RepoContext>,
        task: &Task,
        add_tokens: u64,
        note: Option<Guidance>,
    ) -> Result<()> {
        let mut commands = Vec::new();
        if let Some(context) = context {
            commands.extend(reread(context, task).await?);
        }
        let limits = self.app.store().repo(&task.identity.repo).await?.limits;
        commands.push(Command::task(&task.id, TaskCommand::Retry { limits, add_tokens, note }));
        self.record(commands).await.map(drop)
    }

    /// Restarts a stopped repository, and wakes the tasks that were waiting for that.
    async fn restart(&self, repo: &RepoId) -> Result<()> {
        self.record([Command::Repo(repo.clone(), RepoCommand::ResetStreak)]).await?;
        for task in self.unfinished_tasks(repo).await? {
            if task.waits_for(WaitCause::Stopped) {
                self.app.log.wake(&Stream::Task(task.id)).await?;
            }
        }
        Ok(())
    }

    async fn unfinished_tasks(&self, repo: &RepoId) -> Result<Vec<Task>> {
        let tasks = self.app.store().find_tasks(repo, TaskLookup::Unfinished).await?;
        Ok(tasks.into_iter().flatten().collect())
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

    /// On one machine, the repository need not be known yet: the next `run` adds it.
    pub async fn file(&self, repo: &RepoId, text: &[u8]) -> Result<(Task, String)> {
        let app = self.app;
        if app.log.bus().is_shared() {
            self.refuse_unless_maintained(repo).await?;
        }
        let context = app.worker_context.open(repo, app.store()).await?;
        // A task takes its limits when it gets a slot, which may be at once.
        self.record_limits(&context).await?;
        let filed = match file_direct_task(&app.log, &context, self.by, text).await {
            Ok(filed) => filed,
            Err(DirectTaskError::Invalid(cause)) => bail!(InvalidInput(cause)),
            Err(DirectTaskError::Job(error)) => bail!(error),
        };
        let message = match filed.is_new {
            true => format!("Filed {}.", filed.task.name()),
            false => format!("{} already has this text.", filed.task.name()),
        };
        Ok((filed.task, message))
    }

    pub async fn prioritise(&self, task: &Task, priority: Priority) -> Result<String> {
        self.record([Command::task(&task.id, TaskCommand::Prioritise(priority))]).await?;
        Ok(format!("{} has {priority} priority.", task.name()))
    }

    async fn refuse_unless_maintained(&self, repo: &RepoId) -> Result<()> {
        if !self.app.store().repo(repo).await?.tended {
            bail!(Refusal::Denied(format!(
                "{repo} is not maintained; add it with `hedgerow repo add`"
            )));
        }
        Ok(())
    }

    pub async fn audit(&self, repo: &RepoId) -> Result<String> {
        let store = self.app.store();
        self.refuse_unless_maintained(repo).await?;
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
