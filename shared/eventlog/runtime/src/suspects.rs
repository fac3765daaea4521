//! Keeps apart the jobs that may have killed a worker. Those that died together are taken over
//! together, so one that is fatal would otherwise take its neighbours along until all escalate.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::ClaimedJob;

/// One death says little, as a whole machine may have gone.
const ISOLATE_AFTER_CRASHES: u32 = 2;

static ROOM: Semaphore = Semaphore::const_new(1);

/// Held while a job runs.
pub(crate) struct IsolationPermit {
    _room: Option<SemaphorePermit<'static>>,
}

/// `None` if the job is a suspect, and this process is running another.
pub(crate) fn admit(job: &ClaimedJob) -> Option<IsolationPermit> {
    let crashes = job.state.borrow().as_task().map_or(0, |task| task.progress.crashes);
    let room = if crashes < ISOLATE_AFTER_CRASHES { None } else { Some(ROOM.try_acquire().ok()?) };
    Some(IsolationPermit { _room: room })
}
