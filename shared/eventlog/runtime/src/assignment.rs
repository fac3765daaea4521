//! A claimed job, as its handler sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hedgerow_domain::{
    AttemptFailure, AuditCommand, AuditReport, Command, ForgeObservation, Job, JobKind, JobReport,
    Refusal, RepoId, Review, Role, State, Stream, Task, TaskCommand, WaitCause,
};
use hedgerow_store::{AppendRequest, Lease, Store, StoreError};
use tokio::sync::watch;

use crate::health::mentions_full_disk;
use crate::{EventLog, JobExit, WorkerHealth};

pub struct ClaimedJob {
    pub(crate) log: EventLog,
    pub(crate) lease: Lease,
    pub(crate) job: Job,
    repo: RepoId,
    pub(crate) health: Arc<WorkerHealth>,
    began: Instant,
    /// The stream as of this job's latest append.
    pub(crate) state: watch::Sender<State>,
    pub(crate) activity: watch::Sender<String>,
}

impl ClaimedJob {
    pub(crate) fn new(
        log: EventLog,
        lease: Lease,
        state: State,
        health: Arc<WorkerHealth>,
    ) -> Option<Self> {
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

    pub fn log(&self) -> &EventLog {
        &self.log
    }

    pub fn store(&self) -> &Store {
        self.log.store()
    }

    pub fn task(&self) -> Result<Task, JobExit> {
        let task = self.state.borrow().as_task().cloned();
        task.ok_or_else(|| JobExit::crash(Refusal::NoSuchTask))
    }

    /// Says what is going on, for whoever watches. It is not kept.
    pub fn set_activity(&self, activity: impl Into<String>) {
        let activity = activity.into();
        tracing::debug!("{}", self.store().redactor().redact(&activity));
        self.activity.send_replace(activity);
    }

    /// Appends under this job's lease. Fails with `JobExit::Over` if the job is over afterwards,
    /// so that `?` ends a handler the moment that a limit is reached.
    pub async fn execute(
        &self,
        commands: impl IntoIterator<Item = Command>,
    ) -> Result<(), JobExit> {
        self.append(AppendRequest::under(&self.lease, commands)).await?;
        if self.is_current() { Ok(()) } else { Err(JobExit::Over) }
    }

    /// Tells another stream what was seen, unless that stream has moved on since the look.
    pub async fn send_if_current(&self, command: Command) -> Result<(), JobExit> {
        match self.append(AppendRequest::under(&self.lease, [command])).await {
            Ok(()) | Err(StoreError::Refused(Refusal::Stale)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn report(&self, report: JobReport) -> Result<(), JobExit> {
        // A full disk is not held against the task, and no model is paid to work on one.
        match &report {
            JobReport::ChecksFailed { summary, .. }
            | JobReport::Unchanged { summary }
            | JobReport::LinterGaveUp { reason: summary }
            | JobReport::Obsolete { reason: summary }
            | JobReport::Reviewed(Review { passed: false, model: None, summary, .. }) => {
                self.require_disk_space(summary)?;
            }
            JobReport::TurnStarted { .. } => self.require_disk_space("")?,
            _ => {}
        }
        let command = TaskCommand::Report { job: self.job.number, report };
        self.execute([Command::task(&self.task()?.id, command)]).await
    }

    /// Hands the job back if the disk is full, or was and a failed command `printed` that.
    pub fn require_disk_space(&self, printed: &str) -> Result<(), JobExit> {
        self.health.disk_fault(self.began, printed).map_or(Ok(()), |what| {
            Err(JobExit::wait(WaitCause::Machine, format!("A worker handed it back, as {what}")))
        })
    }

    /// Turns a failure that a full disk caused into a wait, which counts for nothing.
    pub fn as_wait_if_disk_full(&self, stop: JobExit) -> JobExit {
        let JobExit::Failed { setback, .. } = &stop else { return stop };
        let excused = match setback {
            // These are hedgerow's own words, or git's. A quota shows in no other way.
            AttemptFailure::Crashed { reason } if mentions_full_disk(reason) => {
                let said =
                    || JobExit::wait(WaitCause::Machine, format!("A disk is full. {reason}"));
                Some(self.require_disk_space(reason).err().unwrap_or_else(said))
            }
            AttemptFailure::Crashed { reason }
            | AttemptFailure::TimedOut { reason }
            | AttemptFailure::NeedsPerson { reason } => self.require_disk_space(reason).err(),
            AttemptFailure::HandedBack { .. } | AttemptFailure::Waiting { .. } => None,
        };
        excused.unwrap_or(stop)
    }

    pub async fn record_observation(&self, sighting: ForgeObservation) -> Result<(), JobExit> {
        let task = self.task()?;
        let command = TaskCommand::Observe { head: task.commit().cloned(), sighting };
        self.execute([Command::task(&task.id, command)]).await
    }

    pub async fn report_audit(&self, report: AuditReport) -> Result<(), JobExit> {
        let command = AuditCommand::Report { job: self.job.number, report };
        self.execute([Command::Audit(self.repo.clone(), command)]).await
    }

    /// Ends `work`, and the commands that it runs, once `limit` has passed.
    pub async fn with_timeout(
        &self,
        limit: Duration,
        setting: &str,
        work: impl Future<Output = Result<(), impl Into<JobExit>>>,
    ) -> Result<(), JobExit> {
        let work = async { work.await.map_err(Into::into) };
        tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            let (limit, activity) = (humantime::format_duration(limit), self.activity.borrow());
            Err(JobExit::timeout(format!(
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

    async fn append(&self, request: AppendRequest) -> Result<(), StoreError> {
        if let Some(state) = self.log.execute(request).await?.states.remove(self.stream()) {
            self.state.send_replace(state);
        }
        Ok(())
    }
}
