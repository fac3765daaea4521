//! One attempt at a claimed job: runs the handler and the heartbeat together, then records the
//! outcome and releases the lease.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hedgerow_domain::{Command, Job, JobKind, Stream, TaskFailure, WaitCause};
use hedgerow_store::{DelayReason, Heartbeat, JobClaim, StoreError};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::Instrument;

use crate::claimed_job::STOPPED;
use crate::exit::{FailureKind, JobFailure};
use crate::slots::JobSlot;
use crate::worker::WorkerShared;
use crate::{ClaimedJob, JobExit, JobHandler, backoff, crash_isolation};

/// A pause or a cancellation is noticed by the next heartbeat.
const SLOWEST_HEARTBEAT: Duration = Duration::from_secs(1);
/// A change of activity is written at once, but no more often than this.
const FASTEST_HEARTBEAT: Duration = Duration::from_millis(200);
/// How long a job may go on after the worker is told to stop.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// How long an isolated job is left for other workers while this process runs another one.
const ISOLATION_DELAY: Duration = Duration::from_secs(2);
/// An organisation is listed less often than a repository is polled: that takes several requests.
const POLLS_PER_LISTING: u32 = 5;

/// Returns the stream's next job, as far as this attempt knows.
pub(crate) async fn attempt(
    shared: &WorkerShared,
    claimed: JobClaim,
    slot: &Arc<JobSlot>,
) -> Result<Option<Job>, StoreError> {
    let WorkerShared { log, config, timing, health, shutdown, .. } = shared;
    let JobClaim { lease, taken_from, state } = claimed;
    let state = match state {
        Ok(state) => state,
        Err(error) => {
            log.store().release(&lease, DelayReason::Poll, timing.poll).await?;
            return Err(error);
        }
    };
    let subject = match (state.as_task(), state.repo()) {
        (Some(task), _) => task.name().to_owned(),
        (None, repo) => repo.map(ToString::to_string).unwrap_or_default(),
    };
    let job = ClaimedJob::new(log.clone(), lease.clone(), state, health.clone(), slot.clone());
    let Some(job) = job else {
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
        let stopped = async {
            shutdown.cancelled().await;
            job.ending.cancel();
            sleep(SHUTDOWN_GRACE).await;
            job.prepare_to_end().await;
        };
        let outcome = tokio::select! {
            outcome = run(&job, &*config.handler, taken_from) => outcome,
            exit = keep_lease(&job, timing.lease) => Err(exit),
            () = stopped => Err(hand_back(STOPPED)),
        };
        match outcome {
            Ok(AttemptOutcome::Deferred) => {
                log.store().release(&lease, DelayReason::Retry, ISOLATION_DELAY).await?;
            }
            _ => {
                let polls = match lease.stream {
                    Stream::Organisation(_) => POLLS_PER_LISTING,
                    _ => 1,
                };
                let settled = settle(&job, outcome.map(drop), timing.poll * polls).await;
                settled.inspect_err(|_| health.mark_unreleased(lease.stream.clone()))?;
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
        // Ignore the error: the count is only a metric.
        let _ = job.store().count_takeover(job.role()).await;
    }
    let was_unreleased = job.health.take_unreleased(job.stream());
    if let Some(worker) = taken_from.filter(|_| job.kind() != JobKind::Sync) {
        let failure = match was_unreleased {
            true => JobFailure::new(FailureKind::HandedBack, "The log could not be written."),
            false => JobFailure::new(
                FailureKind::Crashed,
                format!("The worker {worker} stopped answering."),
            ),
        };
        tracing::warn!("taking over. {}", failure.reason());
        record_failure(job, &failure).await?;
    }
    let Some(_permit) = crash_isolation::admit(job) else { return Ok(AttemptOutcome::Deferred) };
    let outcome = AssertUnwindSafe(handler.run(job)).catch_unwind().await.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(JobExit::crash(format!("hedgerow itself failed, which is a bug: {text}")))
    });
    outcome
        .map(|()| AttemptOutcome::Ran)
        .map_err(|exit| count_crash(job, job.as_wait_if_disk_full(exit)))
}

/// If several tasks in a row crash for one reason, the worker is at fault, so the task waits and
/// its crash is not counted.
fn count_crash(job: &ClaimedJob, exit: JobExit) -> JobExit {
    let (JobExit::Failed(JobFailure { kind: FailureKind::Crashed, .. }), Ok(task)) =
        (&exit, job.task())
    else {
        return exit;
    };
    let reason = job.store().redactor().redact(&exit.reason()).into_owned();
    if !job.health.count_crash(job.role(), &TaskFailure::new(task.name(), &reason)) {
        return exit;
    }
    let reason =
        format!("The job was handed back because one cause fails all its worker's tasks. {reason}");
    JobExit::wait(WaitCause::Machine, reason)
}

/// Sends heartbeats. Returns only when the job must stop.
async fn keep_lease(job: &ClaimedJob, term: Duration) -> JobExit {
    let interval = (term / 3).min(SLOWEST_HEARTBEAT);
    let floor = interval.min(FASTEST_HEARTBEAT);
    let mut activity = job.activity.subscribe();
    let mut expiry = Instant::now() + term;
    loop {
        sleep(floor).await;
        let _ = timeout(interval - floor, activity.changed()).await;
        let (sent, current_activity) = (Instant::now(), activity.borrow_and_update().clone());
        // A process that was suspended wakes up past its expiry. It tries once more before it gives
        // up.
        let deadline = expiry.max(sent + interval);
        match timeout_at(deadline, job.store().heartbeat(&job.lease, term, &current_activity)).await
        {
            Ok(Ok(Heartbeat::Held)) => expiry = sent + term,
            Ok(Ok(Heartbeat::Lost)) => return JobExit::Over,
            Ok(Ok(Heartbeat::Paused)) => {
                job.prepare_to_end().await;
                return hand_back("Work was paused.");
            }
            Ok(Err(_)) | Err(_) if Instant::now() < expiry => {}
            Ok(Err(_)) | Err(_) => {
                return hand_back("The worker could not reach the database to keep its lease.");
            }
        }
    }
}

fn hand_back(message: &str) -> JobExit {
    JobExit::failed(FailureKind::HandedBack, message)
}

/// Records a failure if there was one, and releases the lease with the delay before the next attempt.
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
        // The task's status changes for users only once it is published.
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
    let failure = match outcome {
        Ok(()) if job.kind() == JobKind::Sync => {
            let (reason, delay) = job.next_run.get().copied().unwrap_or((DelayReason::Poll, poll));
            store.release(lease, reason, delay).await?;
            return job.log.announce(job.stream()).await;
        }
        Err(JobExit::Failed(failure)) => failure,
        // If the job is really over, the store refuses this. Otherwise the handler returned without
        // a result.
        Ok(()) | Err(JobExit::Over) => {
            JobFailure::new(FailureKind::Crashed, "The job ended with no result.")
        }
    };
    if let Some(trace) = &job.trace {
        trace.fail(store.redactor().redact(&failure.reason()).into_owned());
    }
    let before = job.state.borrow().clone();
    match record_failure(job, &failure).await {
        Err(JobExit::Over) if job.is_current() => return store.confirm_stopped(lease).await,
        Err(JobExit::Failed(error)) => {
            tracing::warn!("cannot record a failed attempt: {}", error.reason());
        }
        Ok(()) | Err(JobExit::Over) => {}
    }
    tracing::debug!(code = failure.code(), "the attempt failed");
    let is_new = *job.state.borrow() != before;
    if is_new {
        tracing::warn!("{}", store.redactor().redact(&failure.reason()));
    }
    let waited = match job.task().ok().and_then(|task| task.wait) {
        Some(wait) => Some(store.now().await?.duration_since(wait.since).unsigned_abs()),
        None => None,
    };
    let (reason, delay) = match (failure.kind, job.kind()) {
        // A sync job has no crash limit, so it is retried at the poll interval.
        (FailureKind::Crashed | FailureKind::TimedOut, JobKind::Sync) => (DelayReason::Poll, poll),
        _ => backoff::after(failure.kind, failure.retry_after, waited, is_new, poll),
    };
    store.release(lease, reason, delay).await?;
    job.log.announce(job.stream()).await
}

async fn record_failure(job: &ClaimedJob, failure: &JobFailure) -> Result<(), JobExit> {
    let record = failure.to_record(job.store().redactor());
    job.execute(Command::attempt_failed(job.stream(), job.job.number, record)).await
}
