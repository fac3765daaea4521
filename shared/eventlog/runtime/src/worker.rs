//! Takes one message from the bus for each free slot, and claims a job for each. A message only
//! says that the role has work: the store chooses the job.

use std::sync::Arc;
use std::time::Duration;

use hedgerow_bus::{BusError, Subscription};
use hedgerow_domain::{JobKind, Role, Stream};
use hedgerow_store::{Claimant, JobClaim, JobScope, StoreError};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::attempt::attempt;
use crate::{EventLog, RoleConfig, WorkerHealth, WorkerPool, WorkerTiming};

/// A worker that stays full this long unsubscribes, so that other workers get the messages.
const FULL_FOR: Duration = Duration::from_millis(250);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const UNHEALTHY_PAUSE: Duration = Duration::from_millis(500);
/// How many jobs may go on without a slot. Each keeps a few processes waiting.
const MAX_STALLED: usize = 64;

pub(crate) struct Worker<'a> {
    shared: Arc<WorkerShared>,
    claimant: Claimant,
    slots: Arc<Semaphore>,
    /// One fewer than `slots`, so that long audits cannot keep a poll from running.
    audit_slots: Arc<Semaphore>,
    /// What a job takes in place of its slot, when a remote keeps it waiting.
    stalled_slots: Arc<Semaphore>,
    subscription: Option<Box<dyn Subscription>>,
    jobs: &'a TaskTracker,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        pool: &WorkerPool,
        config: &RoleConfig,
        name: &str,
        jobs: &'a TaskTracker,
        shutdown: &CancellationToken,
    ) -> Self {
        let shared = WorkerShared {
            log: pool.log.clone(),
            config: config.clone(),
            name: name.to_owned(),
            timing: pool.timing,
            health: Arc::clone(&pool.health),
            shutdown: shutdown.clone(),
        };
        Self {
            shared: Arc::new(shared),
            claimant: Claimant::new(name, config.role, pool.scope.clone(), pool.timing.lease),
            slots: Arc::new(Semaphore::new(config.concurrency)),
            audit_slots: Arc::new(Semaphore::new(config.concurrency.saturating_sub(1).max(1))),
            stalled_slots: Arc::new(Semaphore::new(MAX_STALLED)),
            subscription: None,
            jobs,
        }
    }

    pub(crate) async fn run(mut self) {
        let (shutdown, mut failing) = (self.shared.shutdown.clone(), false);
        // A claim is never cancelled: its lease would expire, and that counts as a crash.
        while let Some(messages) = shutdown.run_until_cancelled(self.await_messages()).await {
            match messages {
                Ok(count) => {
                    failing = false;
                    self.claim(count).await;
                }
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::warn!("{error}; trying again");
                    }
                    self.subscription = None;
                    shutdown.run_until_cancelled(sleep(RECONNECT_PAUSE)).await;
                }
            }
        }
    }

    /// Returns how many messages arrived. There is a free slot for each.
    async fn await_messages(&mut self) -> Result<usize, BusError> {
        if timeout(FULL_FOR, self.slots.acquire()).await.is_err() {
            self.subscription = None;
            drop(self.slots.acquire().await);
        }
        while self.is_unhealthy() {
            // Unsubscribe, so that other workers get the messages.
            self.subscription = None;
            sleep(UNHEALTHY_PAUSE).await;
        }
        let (role, free) = (self.claimant.role, self.slots.available_permits());
        let subscription = match &mut self.subscription {
            Some(subscription) => subscription,
            none => none.insert(self.shared.log.bus().subscribe(role, free).await?),
        };
        // The auditor takes one at a time, because each job may use the last audit slot.
        let most = if role == Role::Auditor { 1 } else { free };
        Ok(subscription.next(most).await?.len())
    }

    fn is_unhealthy(&self) -> bool {
        self.shared.health.problem(self.claimant.role).is_some()
    }

    async fn claim(&mut self, most: usize) {
        self.claimant.takes_audits = self.audit_slots.available_permits() > 0;
        if !self.is_unhealthy() {
            match self.shared.log.store().claim(&mut self.claimant, most).await {
                Ok(jobs) => jobs.into_iter().for_each(|claimed| self.start(claimed)),
                Err(error) => tracing::warn!("cannot claim a job: {error}"),
            }
        }
        // Whatever is left unclaimed is announced again.
        if let Some(subscription) = &mut self.subscription {
            subscription.acknowledge().await;
        }
    }

    fn start(&self, claimed: JobClaim) {
        let take = |slots: &Arc<Semaphore>| Arc::clone(slots).try_acquire_owned().ok();
        let is_audit = matches!(claimed.lease.stream, Stream::Audit(_));
        let slots = (take(&self.slots), is_audit.then(|| take(&self.audit_slots)));
        let (shared, stalled_slots) = (Arc::clone(&self.shared), Arc::clone(&self.stalled_slots));
        self.jobs.spawn(async move {
            let stalled = CancellationToken::new();
            let hold_slots = async {
                stalled.cancelled().await;
                let _instead = stalled_slots.acquire().await;
                drop(slots);
                std::future::pending().await
            };
            let worked = tokio::select! {
                worked = shared.work(claimed, &stalled) => worked,
                never = hold_slots => never,
            };
            if let Err(error) = worked {
                tracing::warn!("cannot finish a job, so it will be retried: {error}");
            }
        });
    }
}

/// The state that all of a worker's running jobs share.
pub(crate) struct WorkerShared {
    pub log: EventLog,
    pub config: RoleConfig,
    pub name: String,
    pub timing: WorkerTiming,
    pub health: Arc<WorkerHealth>,
    pub shutdown: CancellationToken,
}

impl WorkerShared {
    async fn work(&self, claimed: JobClaim, stalled: &CancellationToken) -> Result<(), StoreError> {
        let Self { log, config, name, timing, .. } = self;
        let scope = JobScope::Stream(claimed.lease.stream.clone());
        let next = attempt(self, claimed, stalled).await?;
        // Run the publish job at once. In the queue it could wait behind hours of other work.
        if timing.publishes_at_once && next.is_some_and(|next| next.kind == JobKind::Publish) {
            let mut claimant = Claimant::new(name, config.role, scope, timing.lease);
            if let Some(claimed) = log.store().claim(&mut claimant, 1).await?.pop() {
                attempt(self, claimed, stalled).await?;
            }
        }
        Ok(())
    }
}
