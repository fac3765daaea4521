//! A claimed job, as its handler sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hedgerow_domain::{
    AuditCommand, AuditReport, Command, Job, JobKind, Refusal, RepoId, Report, Review, Role,
    Setback, Sighting, State, Stream, Task, TaskCommand, WaitCause,
};
use hedgerow_store::{Lease, Request, Store, StoreError};
use tokio::sync::watch;

use crate::health::names_full_disk;
use crate::{Health, Log, Stop};

pub struct Assignment {
    pub(crate) log: Log,
    pub(crate) lease: Lease,
    pub(crate) job: Job,
    repo: RepoId,
    pub(crate) health: Arc<Health>,
    began: Instant,
    /// The stream as of this job's latest append.
    pub(crate) state: watch::Sender<State>,
    pub(crate) activity: watch::Sender<String>,
}

impl Assignment {
    pub(crate) fn new(log: Log, lease: Lease, state: State, health: Arc<Health>) -> Option<Self> {
        let (job, repo) = (state.job()?, state.repo()?.clone());
        let (state, activity) = (watch::Sender::new(state), watch::Sender::default());
        Some(Self { log, lease, job, repo, health, began: Instant::now(), state, activity })
    }

    pub fn kind(&self) -> JobKind {
        self.job.kind
    }

    pub fn role(&self) -> Role {
        self.job.role
    }

    pub fn repo(&self) -> &RepoId {
        &self.repo
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn store(&self) -> &Store {
        self.log.store()
    }

    pub fn task(&self) -> Result<Task, Stop> {
        let task = self.state.borrow().as_task().cloned();
        task.ok_or_else(|| Stop::crash(Refusal::NoSuchTask))
    }

    /// Says what is going on, for whoever watches. It is not kept.
    pub fn note(&self, activity: impl Into<String>) {
        let activity = activity.into();
        tracing::debug!("{}", self.store().redactor().redact(&activity));
        self.activity.send_replace(activity);
    }

    /// Appends under this job's lease. Fails with `Stop::Finished` if the job is over afterwards,
    /// so that `?` ends a handler the moment that a limit is reached.
    pub async fn execute(&self, commands: impl IntoIterator<Item = Command>) -> Result<(), Stop> {
        self.append(Request::under(&self.lease, commands)).await?;
        if self.is_current() { Ok(()) } else { Err(Stop::Finished) }
    }

    /// Tells another stream what was seen, unless that stream has moved on since the look.
    pub async fn tell(&self, command: Command) -> Result<(), Stop> {
        match self.append(Request::under(&self.lease, [command])).await {
            Ok(()) | Err(StoreError::Refused(Refusal::Stale)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn report(&self, report: Report) -> Result<(), Stop> {
        // A full disk is not held against the task, and no model is paid to work on one.
        match &report {
            Report::ChecksFailed { summary, .. }
            | Report::Unchanged { summary }
            | Report::LinterGaveUp { reason: summary }
            | Report::Obsolete { reason: summary }
            | Report::Judged(Review { passed: false, model: None, summary, .. }) => {
                self.require_disk(summary)?;
            }
            Report::TurnStarted { .. } => self.require_disk("")?,
            _ => {}
        }
        let command = TaskCommand::Report { job: self.job.number, report };
        self.execute([Command::task(&self.task()?.id, command)]).await
    }

    /// Hands the job back if the disk is full, or was and a failed command `printed` that.
    pub fn require_disk(&self, printed: &str) -> Result<(), Stop> {
        self.health.disk_fault(self.began, printed).map_or(Ok(()), |what| {
            Err(Stop::wait(WaitCause::Machine, format!("A worker handed it back, as {what}")))
        })
    }

    /// Turns a failure that a full disk caused into a wait, which counts for nothing.
    pub fn excuse(&self, stop: Stop) -> Stop {
        let Stop::Setback { setback, .. } = &stop else { return stop };
        let excused = match setback {
            // These are hedgerow's own words, or git's. A quota shows in no other way.
            Setback::Crashed { reason } if names_full_disk(reason) => {
                let said = || Stop::wait(WaitCause::Machine, format!("A disk is full. {reason}"));
                Some(self.require_disk(reason).err().unwrap_or_else(said))
            }
            Setback::Crashed { reason }
            | Setback::TimedOut { reason }
            | Setback::NeedsPerson { reason } => self.require_disk(reason).err(),
            Setback::HandedBack { .. } | Setback::Waiting { .. } => None,
        };
        excused.unwrap_or(stop)
    }

    pub async fn saw(&self, sighting: Sighting) -> Result<(), Stop> {
        let task = self.task()?;
        let command = TaskCommand::Saw { head: task.commit().cloned(), sighting };
        self.execute([Command::task(&task.id, command)]).await
    }

    pub async fn report_audit(&self, report: AuditReport) -> Result<(), Stop> {
        let command = AuditCommand::Report { job: self.job.number, report };
        self.execute([Command::Audit(self.repo.clone(), command)]).await
    }

    /// Ends `work`, and the commands that it runs, once `limit` has passed.
    pub async fn within(
        &self,
        limit: Duration,
        setting: &str,
        work: impl Future<Output = Result<(), impl Into<Stop>>>,
    ) -> Result<(), Stop> {
        let work = async { work.await.map_err(Into::into) };
        tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            let (limit, activity) = (humantime::format_duration(limit), self.activity.borrow());
            Err(Stop::timeout(format!(
                "it took longer than {limit} ({setting}), and was {}",
                *activity
            )))
        })
    }

    pub fn stream(&self) -> &Stream {
        &self.lease.stream
    }

    pub(crate) fn is_current(&self) -> bool {
        self.state.borrow().job() == Some(self.job)
    }

    async fn append(&self, request: Request) -> Result<(), StoreError> {
        if let Some(state) = self.log.execute(request).await?.states.remove(self.stream()) {
            self.state.send_replace(state);
        }
        Ok(())
    }
}
