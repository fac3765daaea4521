//! Takes notices from the bus, as many as there are free slots, and claims a job for each.
//! A notice only says that its role has work: the store chooses which job is fairest.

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

/// A worker that stays full this long leaves the queue, so that it sits on nobody's notice.
const FULL_FOR: Duration = Duration::from_millis(250);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const UNHEALTHY_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct Worker<'a> {
    shift: Arc<WorkerShared>,
    claimant: Claimant,
    slots: Arc<Semaphore>,
    /// One fewer, so that long audits always leave room to notice a merge or a comment.
    audit_slots: Arc<Semaphore>,
    subscription: Option<Box<dyn Subscription>>,
    jobs: &'a TaskTracker,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        crew: &WorkerPool,
        station: &RoleConfig,
        name: &str,
        jobs: &'a TaskTracker,
        shutdown: &CancellationToken,
    ) -> Self {
        let shift = WorkerShared {
            log: crew.log.clone(),
            station: station.clone(),
            name: name.to_owned(),
            pace: crew.timing,
            health: Arc::clone(&crew.health),
            shutdown: shutdown.clone(),
        };
        Self {
            shift: Arc::new(shift),
            claimant: Claimant::new(name, station.role, crew.scope.clone(), crew.timing.lease),
            slots: Arc::new(Semaphore::new(station.concurrency)),
            audit_slots: Arc::new(Semaphore::new(station.concurrency.saturating_sub(1).max(1))),
            subscription: None,
            jobs,
        }
    }

    pub(crate) async fn run(mut self) {
        let (shutdown, mut failing) = (self.shift.shutdown.clone(), false);
        // A claim is never cut short: it would be left to expire, and be counted as a crash.
        while let Some(notices) = shutdown.run_until_cancelled(self.await_messages()).await {
            match notices {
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

    /// Returns how many came. There is a free slot for each.
    async fn await_messages(&mut self) -> Result<usize, BusError> {
        if timeout(FULL_FOR, self.slots.acquire()).await.is_err() {
            self.subscription = None;
            drop(self.slots.acquire().await);
        }
        while self.is_unhealthy() {
            // Other workers then get the notices.
            self.subscription = None;
            sleep(UNHEALTHY_PAUSE).await;
        }
        let (role, free) = (self.claimant.role, self.slots.available_permits());
        let subscription = match &mut self.subscription {
            Some(subscription) => subscription,
            none => none.insert(self.shift.log.bus().subscribe(role, free).await?),
        };
        // One by one, as each may take the last slot that audits have.
        let most = if role == Role::Auditor { 1 } else { free };
        Ok(subscription.next(most).await?.len())
    }

    fn is_unhealthy(&self) -> bool {
        self.shift.health.problem(self.claimant.role).is_some()
    }

    async fn claim(&mut self, most: usize) {
        self.claimant.takes_audits = self.audit_slots.available_permits() > 0;
        if !self.is_unhealthy() {
            match self.shift.log.store().claim(&mut self.claimant, most).await {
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
        let shift = Arc::clone(&self.shift);
        self.jobs.spawn(async move {
            if let Err(error) = shift.work(claimed).await {
                tracing::warn!("a job is left for later: {error}");
            }
            drop(slots);
        });
    }
}

/// What one slot does between two notices.
struct WorkerShared {
    log: EventLog,
    station: RoleConfig,
    name: String,
    pace: WorkerTiming,
    health: Arc<WorkerHealth>,
    shutdown: CancellationToken,
}

impl WorkerShared {
    async fn work(&self, claimed: JobClaim) -> Result<(), StoreError> {
        let Self { log, station, name, pace, health, shutdown } = self;
        let scope = JobScope::Stream(claimed.lease.stream.clone());
        let next =
            attempt(log.clone(), claimed, &*station.handler, *pace, health, shutdown).await?;
        // A result is published at once. In the queue it would wait behind hours of other work.
        if pace.publishes_at_once && next.is_some_and(|next| next.kind == JobKind::Publish) {
            let mut claimant = Claimant::new(name, station.role, scope, pace.lease);
            if let Some(claimed) = log.store().claim(&mut claimant, 1).await?.pop() {
                attempt(log.clone(), claimed, &*station.handler, *pace, health, shutdown).await?;
            }
        }
        Ok(())
    }
}
