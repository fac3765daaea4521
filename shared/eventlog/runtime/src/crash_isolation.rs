//! Runs jobs that may have killed a worker one at a time. Jobs that died together are taken over
//! together, so one fatal job would otherwise crash the others until they all escalate.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::ClaimedJob;

/// One crash proves little, because the whole machine may have gone down.
const ISOLATE_AFTER_CRASHES: u32 = 2;

static ISOLATED_JOB: Semaphore = Semaphore::const_new(1);

/// Kept for as long as the job runs.
pub(crate) struct IsolationPermit {
    _permit: Option<SemaphorePermit<'static>>,
}

/// `None` if the job must be isolated, and this process is already running another such job.
pub(crate) fn admit(job: &ClaimedJob) -> Option<IsolationPermit> {
    let crashes = job.state.borrow().as_task().map_or(0, |task| task.progress.crashes);
    let permit =
        if crashes < ISOLATE_AFTER_CRASHES { None } else { Some(ISOLATED_JOB.try_acquire().ok()?) };
    Some(IsolationPermit { _permit: permit })
}
