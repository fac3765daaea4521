//! Limits how many jobs a worker runs at once. A job that only waits for a remote does not count.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hedgerow_domain::RepoId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many jobs may wait without a slot. Each keeps a few processes waiting.
const MAX_STALLED: usize = 64;

pub(crate) struct WorkerSlots {
    pub(crate) jobs: Arc<Semaphore>,
    /// One fewer than `jobs`, so that long audits cannot keep a poll from running.
    pub(crate) audits: Arc<Semaphore>,
    /// What a job holds in place of its slot, when a remote keeps it waiting.
    stalled: Arc<Semaphore>,
    /// A repository is here once for each such job. Its other jobs are left for other workers.
    awaited: Mutex<Vec<RepoId>>,
}

impl WorkerSlots {
    pub(crate) fn new(concurrency: usize) -> Arc<Self> {
        Arc::new(Self {
            jobs: Arc::new(Semaphore::new(concurrency)),
            audits: Arc::new(Semaphore::new(concurrency.saturating_sub(1).max(1))),
            stalled: Arc::new(Semaphore::new(MAX_STALLED)),
            awaited: Mutex::default(),
        })
    }

    /// Up to `most` slots that are free now.
    pub(crate) fn reserve(&self, most: usize) -> Vec<OwnedSemaphorePermit> {
        std::iter::from_fn(|| try_take(&self.jobs)).take(most).collect()
    }

    pub(crate) fn awaited(&self) -> Vec<RepoId> {
        lock(&self.awaited).clone()
    }
}

/// One job's slot, which is free again when this is dropped.
pub(crate) struct JobSlot {
    slots: Arc<WorkerSlots>,
    is_audit: bool,
    held: Mutex<[Option<OwnedSemaphorePermit>; 2]>,
}

impl JobSlot {
    pub(crate) fn new(
        slots: &Arc<WorkerSlots>,
        reserved: OwnedSemaphorePermit,
        is_audit: bool,
    ) -> Arc<Self> {
        let audit = is_audit.then(|| try_take(&slots.audits)).flatten();
        let held = Mutex::new([Some(reserved), audit]);
        Arc::new(Self { slots: Arc::clone(slots), is_audit, held })
    }

    /// Lets the worker start another job in this one's place.
    pub(crate) async fn free(&self) {
        let instead = take(&self.slots.stalled).await;
        *lock(&self.held) = [instead, None];
    }

    /// After [`Self::free`], waits for the next slot, ahead of any job that is not claimed yet.
    pub(crate) async fn take_again(&self) {
        let audit = if self.is_audit { take(&self.slots.audits).await } else { None };
        let job = take(&self.slots.jobs).await;
        *lock(&self.held) = [job, audit];
    }

    /// Until the result is dropped, the worker claims no other job of `repo`.
    pub(crate) fn skip<'a>(&'a self, repo: &'a RepoId) -> SkippedRepo<'a> {
        lock(&self.slots.awaited).push(repo.clone());
        SkippedRepo(&self.slots, repo)
    }
}

pub(crate) struct SkippedRepo<'a>(&'a WorkerSlots, &'a RepoId);

impl Drop for SkippedRepo<'_> {
    fn drop(&mut self) {
        let mut awaited = lock(&self.0.awaited);
        if let Some(index) = awaited.iter().position(|repo| repo == self.1) {
            awaited.swap_remove(index);
        }
    }
}

fn try_take(slots: &Arc<Semaphore>) -> Option<OwnedSemaphorePermit> {
    Arc::clone(slots).try_acquire_owned().ok()
}

async fn take(slots: &Arc<Semaphore>) -> Option<OwnedSemaphorePermit> {
    Arc::clone(slots).acquire_owned().await.ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
