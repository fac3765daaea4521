//! Keeps apart the jobs that may have killed a worker. Those that died together are taken over
//! together, so one that is fatal would otherwise take its neighbours along until all escalate.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Assignment;

/// One death says little, as a whole machine may have gone.
const SUSPECT_FROM_CRASHES: u32 = 2;

static ROOM: Semaphore = Semaphore::const_new(1);

/// Held while a job runs.
pub(crate) struct Admission {
    _room: Option<SemaphorePermit<'static>>,
}

/// `None` if the job is a suspect, and this process is running another.
pub(crate) fn admit(job: &Assignment) -> Option<Admission> {
    let crashes = job.state.borrow().as_task().map_or(0, |task| task.progress.crashes);
    let room = if crashes < SUSPECT_FROM_CRASHES { None } else { Some(ROOM.try_acquire().ok()?) };
    Some(Admission { _room: room })
}
