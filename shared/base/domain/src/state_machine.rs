//! One interface to the state machines of all streams. The store drives them through it.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::consequences::consequences;
use crate::{
    AttemptFailure, Audit, AuditCommand, AuditEvent, AuditReport, BlobId, Day, DayCommand,
    DayEvent, Fleet, FleetCommand, FleetEvent, Job, JobNumber, JobReport, Organisation,
    OrganisationCommand, OrganisationEvent, Repo, RepoCommand, RepoEvent, RepoId, Stream,
    SyncError, Task, TaskCommand, TaskEvent, TaskId, task,
};

/// Why a command was rejected. A rejected command writes no event.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the task has changed since this request was made")]
    Stale,
    #[error("there is no such task")]
    NoSuchTask,
    /// The command is not allowed in this state. The text is shown to the person who sent it.
    #[error("{0}")]
    Denied(String),
}

/// A request to change one stream. [`State::decide`] turns it into events.
#[derive(Clone, Debug)]
pub enum Command {
    Task(TaskId, Box<TaskCommand>),
    Repo(RepoId, RepoCommand),
    Audit(RepoId, AuditCommand),
    Organisation(RepoId, OrganisationCommand),
    Day(Date, DayCommand),
    Fleet(FleetCommand),
    /// Lets work start on a task or repository that was imported.
    ReleaseImport(Stream),
}

impl Command {
    pub fn task(id: &TaskId, command: TaskCommand) -> Self {
        Self::Task(id.clone(), Box::new(command))
    }

    /// The command that tells `stream` that an attempt at its job failed, if the stream records
    /// that.
    pub fn attempt_failed(
        stream: &Stream,
        job: JobNumber,
        failure: AttemptFailure,
    ) -> Option<Self> {
        Some(match (stream, failure) {
            (Stream::Task(id), failure) => Self::task(
                id,
                TaskCommand::Report { job, report: JobReport::AttemptFailed(failure) },
            ),
            (Stream::Audit(id), failure) => {
                let report = AuditReport::AttemptFailed(failure);
                Self::Audit(id.clone(), AuditCommand::Report { job, report })
            }
            (Stream::Repo(_) | Stream::Organisation(_), AttemptFailure::HandedBack { .. })
            | (Stream::Day(_) | Stream::Fleet | Stream::Import(_), _) => return None,
            (Stream::Repo(id), failure) => {
                Self::Repo(id.clone(), RepoCommand::RecordSyncError(failure.into()))
            }
            (Stream::Organisation(id), failure) => {
                Self::Organisation(id.clone(), OrganisationCommand::RecordSyncError(failure.into()))
            }
        })
    }

    pub fn stream(&self) -> Stream {
        match self {
            Self::Task(id, _) => Stream::Task(id.clone()),
            Self::Repo(id, _) => Stream::Repo(id.clone()),
            Self::Audit(id, _) => Stream::Audit(id.clone()),
            Self::Organisation(id, _) => Stream::Organisation(id.clone()),
            Self::Day(date, _) => Stream::Day(*date),
            Self::Fleet(_) => Stream::Fleet,
            Self::ReleaseImport(held) => Stream::Import(Box::new(held.clone())),
        }
    }
}

impl From<AttemptFailure> for SyncError {
    fn from(failure: AttemptFailure) -> Self {
        let cause = match failure {
            AttemptFailure::Waiting { cause, .. } => Some(cause),
            _ => None,
        };
        Self { cause, reason: failure.reason().to_owned() }
    }
}

/// Something that happened on one stream. The log stores these, and all state derives from them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Event {
    Task(Box<TaskEvent>),
    Repo(RepoEvent),
    Audit(Box<AuditEvent>),
    Organisation(OrganisationEvent),
    Day(DayEvent),
    Fleet(FleetEvent),
}

impl Event {
    pub fn from_json(stream: &Stream, json: serde_json::Value) -> serde_json::Result<Self> {
        match stream {
            Stream::Task(_) => serde_json::from_value(json).map(Self::Task),
            Stream::Repo(_) => serde_json::from_value(json).map(Self::Repo),
            Stream::Audit(_) => serde_json::from_value(json).map(Self::Audit),
            Stream::Organisation(_) => serde_json::from_value(json).map(Self::Organisation),
            Stream::Day(_) => serde_json::from_value(json).map(Self::Day),
            Stream::Fleet | Stream::Import(_) => serde_json::from_value(json).map(Self::Fleet),
        }
    }

    pub fn blobs(&self) -> Vec<&BlobId> {
        match self {
            Self::Task(event) => event.blobs().into_iter().map(|(_, id)| id).collect(),
            Self::Audit(event) => match &**event {
                AuditEvent::Found { brief, .. } => vec![&brief.text],
                AuditEvent::ProposalOpened { opened } => vec![&opened.head.patch],
                _ => vec![],
            },
            Self::Repo(RepoEvent::PlanRead { plan, .. }) => vec![plan],
            Self::Repo(_) | Self::Organisation(_) | Self::Day(_) | Self::Fleet(_) => vec![],
        }
    }
}

/// The current state of one stream: the result of applying its events in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// A task that has not been filed.
    Blank,
    Task(Box<Task>),
    Repo(Box<Repo>),
    Audit(Box<Audit>),
    Organisation(Box<Organisation>),
    Day(Day),
    Fleet(Fleet),
}

impl State {
    pub fn initial(stream: &Stream) -> Self {
        match stream {
            Stream::Task(_) => Self::Blank,
            Stream::Repo(id) => Self::Repo(Box::new(Repo::new(id.clone()))),
            Stream::Audit(id) => Self::Audit(Box::new(Audit::new(id.clone()))),
            Stream::Organisation(id) => Self::Organisation(Box::new(Organisation::new(id.clone()))),
            Stream::Day(_) => Self::Day(Day::default()),
            Stream::Fleet | Stream::Import(_) => Self::Fleet(Fleet::default()),
        }
    }

    /// Decides a command and applies its events. Returns the resulting commands for other streams.
    pub fn execute(&mut self, command: Command, at: Timestamp) -> Result<Vec<Command>, Refusal> {
        let events = self.decide(command)?;
        Ok(self.apply_events(&events, at))
    }

    /// Applies one command's events, and returns the resulting commands for other streams. The
    /// caller must execute those in the same transaction.
    pub fn apply_events(&mut self, events: &[Event], at: Timestamp) -> Vec<Command> {
        let slot_before = self.as_task().map(Task::slot_state);
        for event in events {
            self.evolve(event, at);
        }
        consequences(slot_before, self, events)
    }

    pub fn decide(&self, command: Command) -> Result<Vec<Event>, Refusal> {
        Ok(match (self, command) {
            (Self::Blank | Self::Task(_), Command::Task(_, command)) => {
                let events = task::decide(self.as_task(), *command)?;
                events.into_iter().map(Box::new).map(Event::Task).collect()
            }
            (Self::Repo(repo), Command::Repo(_, command)) => {
                repo.decide(command).into_iter().map(Event::Repo).collect()
            }
            (Self::Audit(audit), Command::Audit(_, command)) => {
                audit.decide(command)?.into_iter().map(Box::new).map(Event::Audit).collect()
            }
            (Self::Day(day), Command::Day(_, command)) => vec![Event::Day(day.decide(command)?)],
            (Self::Organisation(organisation), Command::Organisation(_, command)) => {
                organisation.decide(command).into_iter().map(Event::Organisation).collect()
            }
            (Self::Fleet(fleet), Command::Fleet(command)) => {
                fleet.decide(command).into_iter().map(Event::Fleet).collect()
            }
            (Self::Fleet(pause), Command::ReleaseImport(_)) => {
                pause.decide(FleetCommand::Resume).into_iter().map(Event::Fleet).collect()
            }
            _ => return Err(Refusal::Stale),
        })
    }

    pub fn evolve(&mut self, event: &Event, at: Timestamp) {
        match (&mut *self, event) {
            (Self::Blank | Self::Task(_), Event::Task(event)) => {
                let before = std::mem::replace(self, Self::Blank).into_task();
                let after = task::evolve(before, event, at);
                *self = after.map_or(Self::Blank, |task| Self::Task(Box::new(task)));
            }
            (Self::Repo(repo), Event::Repo(event)) => repo.evolve(event),
            (Self::Audit(audit), Event::Audit(event)) => audit.evolve(event, at),
            (Self::Day(day), Event::Day(event)) => day.evolve(event),
            (Self::Organisation(it), Event::Organisation(event)) => it.evolve(event),
            (Self::Fleet(fleet), Event::Fleet(event)) => fleet.evolve(event),
            _ => {}
        }
    }

    pub fn job(&self) -> Option<Job> {
        match self {
            Self::Task(task) => task.job(),
            Self::Repo(repo) => repo.job(),
            Self::Audit(audit) => audit.job(),
            Self::Organisation(organisation) => organisation.job(),
            Self::Blank | Self::Day(_) | Self::Fleet(_) => None,
        }
    }

    pub fn repo(&self) -> Option<&RepoId> {
        match self {
            Self::Task(task) => Some(&task.identity.repo),
            Self::Repo(repo) => Some(&repo.id),
            Self::Audit(audit) => Some(&audit.repo),
            Self::Organisation(organisation) => Some(&organisation.id),
            Self::Blank | Self::Day(_) | Self::Fleet(_) => None,
        }
    }

    /// Whether this stream pauses jobs: those of one repository, or of the whole fleet.
    pub fn halts_work(&self) -> bool {
        match self {
            Self::Repo(repo) => repo.paused || !repo.tended,
            Self::Fleet(fleet) => fleet.paused,
            Self::Blank | Self::Task(_) | Self::Audit(_) | Self::Organisation(_) | Self::Day(_) => {
                false
            }
        }
    }

    pub fn as_task(&self) -> Option<&Task> {
        match self {
            Self::Task(task) => Some(task),
            _ => None,
        }
    }

    pub fn into_task(self) -> Option<Task> {
        match self {
            Self::Task(task) => Some(*task),
            _ => None,
        }
    }
}
