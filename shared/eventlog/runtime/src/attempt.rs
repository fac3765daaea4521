//! One attempt at a claimed job: run the handler beside its heartbeat, then settle the lease.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hedgerow_domain::{AttemptFailure, Command, Job, JobKind, TaskFailure, WaitCause};
use hedgerow_store::{DelayReason, Heartbeat, JobClaim, StoreError};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::stop::redacted;
use crate::{
    ClaimedJob, EventLog, JobExit, JobHandler, WorkerHealth, WorkerTiming, rest, suspects,
};

/// A pause or a cancellation is noticed by the next heartbeat.
const SLOWEST_HEARTBEAT: Duration = Duration::from_secs(1);
/// A change of activity is written at once, but no more often than this.
const FASTEST_HEARTBEAT: Duration = Duration::from_millis(200);
/// How long a job may go on after the worker is told to stop.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// How long a job that must not run beside another is left to other workers.
const ISOLATION_DELAY: Duration = Duration::from_secs(2);

/// Returns the stream's next job, as far as this attempt knows.
pub(crate) async fn attempt(
    log: EventLog,
    claimed: JobClaim,
    handler: &dyn JobHandler,
    pace: WorkerTiming,
    health: &Arc<WorkerHealth>,
    shutdown: &CancellationToken,
) -> Result<Option<Job>, StoreError> {
    let JobClaim { lease, taken_from, state } = claimed;
    let state = match state {
        Ok(state) => state,
        Err(error) => {
            log.store().release(&lease, DelayReason::Poll, pace.poll).await?;
            return Err(error);
        }
    };
    let subject = match (state.as_task(), state.repo()) {
        (Some(task), _) => task.name().to_owned(),
        (None, repo) => repo.map(ToString::to_string).unwrap_or_default(),
    };
    let Some(job) = ClaimedJob::new(log.clone(), lease.clone(), state, Arc::clone(health)) else {
        return log.store().confirm_stopped(&lease).await.map(|()| None);
    };
    let span = tracing::info_span!(
        "job",
        kind = ?job.kind(),
        task = subject,
        repo = %job.repo(),
        id = %format_args!("{}@{}", lease.stream, lease.opened_by()),
    );
    async {
        let outcome = tokio::select! {
            outcome = run(&job, handler, taken_from) => outcome,
            stop = keep_lease(&job, pace.lease) => Err(stop),
            () = shutdown.cancelled().then(|()| sleep(SHUTDOWN_GRACE)) => {
                Err(AttemptFailure::HandedBack { reason: "The worker was stopped.".to_owned() }.into())
            }
        };
        match outcome {
            Ok(AttemptOutcome::Deferred) => log.store().release(&lease, DelayReason::Retry, ISOLATION_DELAY).await?,
            _ => {
                let settled = settle(&job, outcome.map(drop), pace.poll).await;
                settled.inspect_err(|_| health.note_unreleased(lease.stream.clone()))?;
            }
        }
        Ok(job.state.borrow().job().filter(|next| *next != job.job))
    }
    .instrument(span)
    .await
}

enum AttemptOutcome {
    Ran,
    Deferred,
}

async fn run(
    job: &ClaimedJob,
    handler: &dyn JobHandler,
    taken_from: Option<String>,
) -> Result<AttemptOutcome, JobExit> {
    if taken_from.is_some() {
        // It only feeds a metric.
        let _ = job.store().count_takeover(job.role()).await;
    }
    let was_given_up = job.health.take_unreleased(job.stream());
    if let Some(worker) = taken_from.filter(|_| job.kind() != JobKind::Sync) {
        let setback = match was_given_up {
            true => {
                AttemptFailure::HandedBack { reason: "The log could not be written.".to_owned() }
            }
            false => AttemptFailure::Crashed {
                reason: format!("The worker {worker} stopped answering."),
            },
        };
        tracing::warn!("taking over. {}", setback.reason());
        job.execute(Command::attempt_failed(job.stream(), job.job.number, setback)).await?;
    }
    let Some(_admission) = suspects::admit(job) else { return Ok(AttemptOutcome::Deferred) };
    let outcome = AssertUnwindSafe(handler.run(job)).catch_unwind().await.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(JobExit::crash(format!("hedgerow itself failed, which is a bug: {text}")))
    });
    outcome
        .map(|()| AttemptOutcome::Ran)
        .map_err(|stop| count_crash(job, job.as_wait_if_disk_full(stop)))
}

/// A crash that has met several of this worker's tasks in a row is counted against the worker.
fn count_crash(job: &ClaimedJob, stop: JobExit) -> JobExit {
    let (JobExit::Failed { setback: AttemptFailure::Crashed { reason }, .. }, Ok(task)) =
        (&stop, job.task())
    else {
        return stop;
    };
    let reason = job.store().redactor().redact(reason);
    if !job.health.count_crash(job.role(), &TaskFailure::new(task.name(), &reason)) {
        return stop;
    }
    let reason = format!("A worker handed it back, as one cause fails all its tasks. {reason}");
    JobExit::wait(WaitCause::Machine, reason)
}

/// Returns only when the work must stop.
async fn keep_lease(job: &ClaimedJob, term: Duration) -> JobExit {
    let interval = (term / 3).min(SLOWEST_HEARTBEAT);
    let floor = interval.min(FASTEST_HEARTBEAT);
    let mut activity = job.activity.subscribe();
    let mut expiry = Instant::now() + term;
    loop {
        sleep(floor).await;
        let _ = timeout(interval - floor, activity.changed()).await;
        let (sent, doing) = (Instant::now(), activity.borrow_and_update().clone());
        // A thawed process is past its expiry, and asks once before it gives up.
        let deadline = expiry.max(sent + interval);
        match timeout_at(deadline, job.store().heartbeat(&job.lease, term, &doing)).await {
            Ok(Ok(Heartbeat::Held)) => expiry = sent + term,
            Ok(Ok(Heartbeat::Lost)) => return JobExit::Over,
            Ok(Ok(Heartbeat::Paused)) => {
                return AttemptFailure::HandedBack { reason: "Work was paused.".to_owned() }.into();
            }
            Ok(Err(_)) | Err(_) if Instant::now() < expiry => {}
            Ok(Err(_)) | Err(_) => {
                let reason =
                    "The worker could not reach the database to keep its lease.".to_owned();
                return AttemptFailure::HandedBack { reason }.into();
            }
        }
    }
}

async fn settle(
    job: &ClaimedJob,
    outcome: Result<(), JobExit>,
    poll: Duration,
) -> Result<(), StoreError> {
    let (store, lease) = (job.store(), &job.lease);
    if !job.is_current() {
        if matches!(outcome, Ok(()) | Err(JobExit::Over)) {
            job.health.count_success(job.role());
        }
        // Until it is published, the task is still reported as it was.
        if let Ok(task) = job.task()
            && task.unpublished.is_none()
        {
            tracing::info!(
                "{}: {}",
                task.status(),
                task.reason().as_deref().unwrap_or(task.title())
            );
        }
        return Ok(());
    }
    let (setback, retry_after) = match outcome {
        Ok(()) if job.kind() == JobKind::Sync => {
            store.release(lease, DelayReason::Poll, poll).await?;
            return job.log.announce(job.stream()).await;
        }
        Err(JobExit::Failed { setback, retry_after }) => (setback, retry_after),
        // Refused below if the job is indeed over. Otherwise its handler has dropped it.
        Ok(()) | Err(JobExit::Over) => {
            (AttemptFailure::Crashed { reason: "The job ended with no result.".to_owned() }, None)
        }
    };
    let setback = redacted(setback, store.redactor());
    let before = job.state.borrow().clone();
    match job.execute(Command::attempt_failed(job.stream(), job.job.number, setback.clone())).await
    {
        Err(JobExit::Over) if job.is_current() => return store.confirm_stopped(lease).await,
        Err(JobExit::Failed { setback, .. }) => {
            tracing::warn!("cannot record a setback: {}", setback.reason())
        }
        Ok(()) | Err(JobExit::Over) => {}
    }
    let is_news = *job.state.borrow() != before;
    if is_news {
        tracing::warn!("{}", setback.reason());
    }
    let waited = match job.task().ok().and_then(|task| task.wait) {
        Some(wait) => Some(store.now().await?.duration_since(wait.since).unsigned_abs()),
        None => None,
    };
    let (rest, delay) = match (&setback, job.kind()) {
        // It has no count to run out of, so it comes round at its usual pace.
        (AttemptFailure::Crashed { .. } | AttemptFailure::TimedOut { .. }, JobKind::Sync) => {
            (DelayReason::Poll, poll)
        }
        _ => rest::after(&setback, retry_after, waited, is_news, poll),
    };
    store.release(lease, rest, delay).await?;
    job.log.announce(job.stream()).await
}
