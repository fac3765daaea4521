//! A claimed job, as its handler sees it.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use hedgerow_domain::{
    AuditCommand, AuditReport, Command, ForgeObservation, Job, JobKind, JobReport, Refusal, RepoId,
    Review, Role, State, Stream, Task, TaskCommand, WaitCause,
};
use hedgerow_store::{AppendRequest, DelayReason, Lease, Store, StoreError};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::exit::FailureKind;
use crate::health::mentions_full_disk;
use crate::slots::JobSlot;
use crate::traces::JobTrace;
use crate::{EventLog, JobExit, WorkerHealth};

pub(crate) const STOPPED: &str = "The worker was stopped.";
/// How long a job that must end is given to store what it has paid for.
const STORING_GRACE: Duration = Duration::from_secs(5);
/// Longer than an ordinary fetch, because a job that gives up its slot must wait for another.
const REMOTE_PATIENCE: Duration = Duration::from_secs(10);

/// A job that this worker has a lease on. A handler reads its task and reports through it.
pub struct ClaimedJob {
    pub(crate) log: EventLog,
    pub(crate) lease: Lease,
    pub(crate) job: Job,
    repo: RepoId,
    pub(crate) health: Arc<WorkerHealth>,
    began: Instant,
    /// The stream's state after this job's latest append.
    pub(crate) state: watch::Sender<State>,
    pub(crate) activity: watch::Sender<String>,
    /// Cancelled once this attempt is about to be ended.
    pub(crate) ending: CancellationToken,
    /// Each [`StoringGuard`] is a receiver.
    storing: watch::Sender<()>,
    slot: Arc<JobSlot>,
    pub(crate) trace: Option<JobTrace>,
    pub(crate) next_run: OnceLock<(DelayReason, Duration)>,
    deadline: Mutex<Option<Timestamp>>,
}

/// While this exists, a shutdown, a pause or a time limit waits a few seconds to end the attempt.
pub struct StoringGuard {
    _held: watch::Receiver<()>,
}

impl ClaimedJob {
    pub(crate) fn new(
        log: EventLog,
        lease: Lease,
        state: State,
        health: Arc<WorkerHealth>,
        slot: Arc<JobSlot>,
    ) -> Option<Self> {
        let (job, repo) = (state.job()?, state.repo()?.clone());
        let trace = JobTrace::start(&lease.stream, job, &state);
        let (state, activity) = (watch::Sender::new(state), watch::Sender::default());
        let (began, (ending, storing)) = (Instant::now(), Default::default());
        Some(Self {
            log,
            lease,
            job,
            repo,
            health,
            began,
            state,
            activity,
            ending,
            storing,
            slot,
            trace,
            next_run: OnceLock::new(),
            deadline: Mutex::default(),
        })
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

    /// For a sync job, where its repository is now, which differs from the id after a rename.
    pub fn address(&self) -> RepoId {
        match &*self.state.borrow() {
            State::Repo(repo) => repo.address().clone(),
            _ => self.repo.clone(),
        }
    }

    /// If this sync job succeeds, it runs again after `delay` in place of the usual interval.
    pub fn run_again_after(&self, reason: DelayReason, delay: Duration) {
        self.next_run.get_or_init(|| (reason, delay));
    }

    /// Notes that this sync job has work at that time, even if nothing changes until then.
    pub fn note_deadline(&self, at: Timestamp) {
        let mut deadline = self.deadline.lock().unwrap_or_else(PoisonError::into_inner);
        *deadline = Some(deadline.map_or(at, |earlier| earlier.min(at)));
    }

    /// The earliest time that was noted.
    pub fn deadline(&self) -> Option<Timestamp> {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner)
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

    /// Sets the activity that `status` and the dashboard show. It is not written to the event log.
    pub fn set_activity(&self, activity: impl Into<String>) {
        let activity = activity.into();
        let redacted = self.store().redactor().redact(&activity);
        tracing::debug!("{redacted}");
        self.trace.iter().for_each(|trace| trace.start_activity(&redacted));
        self.activity.send_replace(activity);
    }

    /// Appends under this job's lease. Fails with [`JobExit::Over`] if that ends the job, so `?`
    /// stops a handler as soon as a limit is reached.
    pub async fn execute(
        &self,
        commands: impl IntoIterator<Item = Command>,
    ) -> Result<(), JobExit> {
        self.append(AppendRequest::under(&self.lease, commands)).await?;
        if self.is_current() { Ok(()) } else { Err(JobExit::Over) }
    }

    /// Sends a command to another stream. It is ignored if that stream has changed since it was
    /// read.
    pub async fn send_if_current(&self, command: Command) -> Result<(), JobExit> {
        match self.append(AppendRequest::under(&self.lease, [command])).await {
            Ok(()) | Err(StoreError::Refused(Refusal::Stale)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Reports progress. The job continues, unless this reaches a limit: see [`Self::execute`].
    pub async fn report(&self, report: JobReport) -> Result<(), JobExit> {
        // A failure on a full disk does not count against the task, and no model call starts on
        // one.
        match &report {
            JobReport::ChecksFailed { summary, .. }
            | JobReport::Unchanged { summary, .. }
            | JobReport::LinterGaveUp { reason: summary }
            | JobReport::Obsolete { reason: summary }
            | JobReport::Reviewed(Review { passed: false, model: None, summary, .. }) => {
                self.require_disk_space(summary)?;
            }
            // The call would be cut short, and bought again.
            JobReport::TurnStarted { .. } if self.ending.is_cancelled() => {
                return Err(JobExit::failed(FailureKind::HandedBack, STOPPED));
            }
            JobReport::TurnStarted { .. } => self.require_disk_space("")?,
            _ => {}
        }
        let command = TaskCommand::Report { job: self.job.number, report };
        self.execute([Command::task(&self.task()?.id, command)]).await
    }

    /// Hold this while there is something to store that would be costly to lose.
    pub fn storing(&self) -> StoringGuard {
        StoringGuard { _held: self.storing.subscribe() }
    }

    /// Returns when a shutdown, a pause or a time limit is about to end this attempt.
    pub async fn ending(&self) {
        self.ending.cancelled().await;
    }

    pub(crate) async fn prepare_to_end(&self) {
        self.ending.cancel();
        let _ = tokio::time::timeout(STORING_GRACE, self.storing.closed()).await;
    }

    /// Reports the job's result, which ends it.
    pub async fn finish(&self, report: JobReport) -> Result<(), JobExit> {
        self.finished(self.report(report).await)
    }

    /// Like [`Self::finish`], for an audit or a proposal.
    pub async fn finish_audit(&self, report: AuditReport) -> Result<(), JobExit> {
        let command = AuditCommand::Report { job: self.job.number, report };
        self.finished(self.execute([Command::Audit(self.repo.clone(), command)]).await)
    }

    /// `Over` is a success if this job's own append ended it, and not if the append was refused.
    fn finished(&self, reported: Result<(), JobExit>) -> Result<(), JobExit> {
        match reported {
            Err(JobExit::Over) if !self.is_current() => Ok(()),
            reported => reported,
        }
    }

    /// Hands the job back if the disk is full, or if it was low during the job and `printed`, a
    /// failed command's output, says that it was full.
    pub fn require_disk_space(&self, printed: &str) -> Result<(), JobExit> {
        self.health.disk_problem(self.began, printed).map_or(Ok(()), |what| {
            Err(JobExit::wait(
                WaitCause::Machine,
                format!("The job was handed back because {what}"),
            ))
        })
    }

    /// Turns a failure that a full disk caused into a wait, which counts towards no limit.
    pub fn as_wait_if_disk_full(&self, exit: JobExit) -> JobExit {
        let JobExit::Failed(failure) = &exit else { return exit };
        let reason = failure.reason();
        let wait = match failure.kind {
            // The message comes from hedgerow or git, so it is trusted. It is the only sign of an
            // exceeded quota.
            FailureKind::Crashed if mentions_full_disk(&reason) => {
                let wait = JobExit::wait(WaitCause::Machine, format!("A disk is full. {reason}"));
                self.require_disk_space(&reason).err().or(Some(wait))
            }
            FailureKind::Crashed | FailureKind::TimedOut | FailureKind::NeedsPerson => {
                self.require_disk_space(&reason).err()
            }
            FailureKind::HandedBack | FailureKind::Waiting(_) => None,
        };
        wait.unwrap_or(exit)
    }

    /// Records what someone else did to the task's branch or pull request.
    pub async fn record_observation(&self, observation: ForgeObservation) -> Result<(), JobExit> {
        let task = self.task()?;
        let command = TaskCommand::Observe { head: task.commit().cloned(), observation };
        self.execute([Command::task(&task.id, command)]).await
    }

    /// Cancels `work`, and the commands that it runs, after `limit`. `setting` names the limit in
    /// the error.
    pub async fn with_timeout(
        &self,
        limit: Duration,
        setting: &str,
        work: impl Future<Output = Result<(), impl Into<JobExit>>>,
    ) -> Result<(), JobExit> {
        let work = async { work.await.map_err(Into::into) };
        let expired = async {
            tokio::time::sleep(limit).await;
            self.prepare_to_end().await;
            let (limit, activity) = (humantime::format_duration(limit), self.activity.borrow());
            let message = format!("it took longer than {limit} ({setting}), and was {}", *activity);
            JobExit::failed(FailureKind::TimedOut, message)
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            exit = expired => Err(exit),
        }
    }

    /// Runs `work`, which waits for a remote. If it takes longer than `patience`, the rest of this
    /// job does not count towards the worker's concurrency, so it must need little of the machine.
    pub async fn free_slot_after<T>(&self, patience: Duration, work: impl Future<Output = T>) -> T {
        let free_slot = async {
            tokio::time::sleep(patience).await;
            self.slot.free().await;
            std::future::pending().await
        };
        tokio::select! {
            outcome = work => outcome,
            never = free_slot => never,
        }
    }

    /// Runs a job's first fetch. While the remote keeps it waiting, the worker serves other
    /// repositories in its place.
    pub async fn await_remote<T, E>(
        &self,
        fetch: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let mut is_freed = false;
        let free_slot = async {
            tokio::time::sleep(REMOTE_PATIENCE).await;
            let _skipped = self.slot.skip(&self.repo);
            self.slot.free().await;
            is_freed = true;
            std::future::pending().await
        };
        let fetched = tokio::select! {
            fetched = fetch => fetched?,
            never = free_slot => never,
        };
        if is_freed {
            self.set_activity("waiting for another job to end");
            self.slot.take_again().await;
        }
        Ok(fetched)
    }

    pub fn stream(&self) -> &Stream {
        &self.lease.stream
    }

    pub(crate) fn is_current(&self) -> bool {
        self.state.borrow().job() == Some(self.job)
    }

    async fn append(&self, request: AppendRequest) -> Result<(), StoreError> {
        let mut appended = self.log.execute_in(self.trace.as_ref(), request).await?;
        if let Some(state) = appended.states.remove(self.stream()) {
            self.state.send_replace(state);
        }
        Ok(())
    }
}
