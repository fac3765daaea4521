//! Takes one message from the bus for each free slot, and claims a job for each. A message only
//! says that the role has work: the store chooses the job.

use std::sync::Arc;
use std::time::Duration;

use hedgerow_bus::{BusError, Subscription};
use hedgerow_domain::{JobKind, Role, Stream};
use hedgerow_store::{Claimant, JobClaim, JobScope, StoreError};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::attempt::attempt;
use crate::slots::{JobSlot, WorkerSlots};
use crate::{EventLog, RoleConfig, WorkerHealth, WorkerPool, WorkerTiming};

/// A worker that stays full this long unsubscribes, so that other workers get the messages.
const FULL_FOR: Duration = Duration::from_millis(250);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const UNHEALTHY_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct Worker<'a> {
    shared: Arc<WorkerShared>,
    claimant: Claimant,
    slots: Arc<WorkerSlots>,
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
            slots: WorkerSlots::new(config.concurrency),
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
        if timeout(FULL_FOR, self.slots.jobs.acquire()).await.is_err() {
            self.subscription = None;
            drop(self.slots.jobs.acquire().await);
        }
        while self.is_unhealthy() {
            // Unsubscribe, so that other workers get the messages.
            self.subscription = None;
            sleep(UNHEALTHY_PAUSE).await;
        }
        let (role, free) = (self.claimant.role, self.slots.jobs.available_permits());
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
        // A job whose remote has answered may have taken a slot since the messages were asked for.
        let reserved = self.slots.reserve(most);
        self.claimant.takes_audits = self.slots.audits.available_permits() > 0;
        self.claimant.skipped = self.slots.awaited();
        if !self.is_unhealthy() && !reserved.is_empty() {
            match self.shared.log.store().claim(&mut self.claimant, reserved.len()).await {
                Ok(jobs) => {
                    jobs.into_iter().zip(reserved).for_each(|(job, slot)| self.start(job, slot));
                }
                Err(error) => tracing::warn!("cannot claim a job: {error}"),
            }
        }
        // Whatever is left unclaimed is announced again.
        if let Some(subscription) = &mut self.subscription {
            subscription.acknowledge().await;
        }
    }

    fn start(&self, claimed: JobClaim, reserved: OwnedSemaphorePermit) {
        let is_audit = matches!(claimed.lease.stream, Stream::Audit(_));
        let slot = JobSlot::new(&self.slots, reserved, is_audit);
        let shared = Arc::clone(&self.shared);
        self.jobs.spawn(async move {
            if let Err(error) = shared.work(claimed, &slot).await {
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
    async fn work(&self, claimed: JobClaim, slot: &Arc<JobSlot>) -> Result<(), StoreError> {
        let Self { log, config, name, timing, .. } = self;
        let scope = JobScope::Stream(claimed.lease.stream.clone());
        let next = attempt(self, claimed, slot).await?;
        // Run the publish job at once. In the queue it could wait behind hours of other work.
        if timing.publishes_at_once && next.is_some_and(|next| next.kind == JobKind::Publish) {
            let mut claimant = Claimant::new(name, config.role, scope, timing.lease);
            if let Some(claimed) = log.store().claim(&mut claimant, 1).await?.pop() {
                attempt(self, claimed, slot).await?;
            }
        }
        Ok(())
    }
}
