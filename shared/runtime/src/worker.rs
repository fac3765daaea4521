//! Takes notices from the bus, as many as there are free slots, and claims their jobs.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hedgerow_bus::{BusError, Subscription};
use hedgerow_domain::{JobKind, Role, Stream};
use hedgerow_store::{Claimed, Scope, StoreError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::attempt::attempt;
use crate::dispatcher::dispatch;
use crate::{Handler, Log};

/// A worker that stays full this long leaves the queue, so that it sits on nobody's notice.
const FULL_FOR: Duration = Duration::from_millis(250);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub lease: Duration,
    pub poll: Duration,
}

/// One role, and how many of its jobs may run at once.
#[derive(Clone)]
pub struct Station {
    pub role: Role,
    pub handler: Arc<dyn Handler>,
    pub concurrency: usize,
}

/// The workers of one process.
pub struct Crew {
    pub log: Log,
    pub stations: Vec<Station>,
    pub scope: Scope,
    pub pace: Pace,
}

impl Crew {
    /// Works until `shutdown`, then lets short jobs finish and hands back the rest.
    pub async fn run(&self, shutdown: &CancellationToken) {
        let jobs = TaskTracker::new();
        let id = Uuid::new_v4().simple().to_string();
        let roles: Vec<_> = self.stations.iter().map(|station| station.role).collect();
        let workers = self.stations.iter().map(|station| Worker {
            crew: self,
            station,
            name: format!("{}-{}", station.role, &id[..6]),
            slots: Arc::new(Semaphore::new(station.concurrency)),
            audit_slots: Arc::new(Semaphore::new(station.concurrency.saturating_sub(1).max(1))),
            jobs: &jobs,
            shutdown,
        });
        tokio::select! {
            // Workers first, so that a bus in memory has its queues before anything is announced.
            biased;
            _ = join_all(workers.map(Worker::run)) => {}
            () = dispatch(&self.log, &roles, &self.scope) => {}
        }
        jobs.close();
        jobs.wait().await;
    }
}

struct Worker<'a> {
    crew: &'a Crew,
    station: &'a Station,
    name: String,
    slots: Arc<Semaphore>,
    /// One fewer, so that long audits always leave room to notice a merge or a comment.
    audit_slots: Arc<Semaphore>,
    jobs: &'a TaskTracker,
    shutdown: &'a CancellationToken,
}

impl Worker<'_> {
    async fn run(self) {
        let mut subscription = None;
        let mut failing = false;
        while !self.shutdown.is_cancelled() {
            let Err(error) = self.take_one(&mut subscription).await else {
                failing = false;
                continue;
            };
            if !std::mem::replace(&mut failing, true) {
                tracing::warn!("{error}; trying again");
            }
            subscription = None;
            self.shutdown.run_until_cancelled(sleep(RECONNECT_PAUSE)).await;
        }
    }

    async fn take_one(
        &self,
        subscription: &mut Option<Box<dyn Subscription>>,
    ) -> Result<(), BusError> {
        let Crew { log, scope, pace, .. } = self.crew;
        let next = async {
            let slot = self.free_slot(subscription).await;
            let subscription = match subscription {
                Some(subscription) => subscription,
                None => subscription.insert(log.bus().subscribe(self.station.role).await?),
            };
            Ok::<_, BusError>((slot, subscription.next().await?))
        };
        // A claim is never cut short: it would be left to expire, and be counted as a crash.
        let Some(next) = self.shutdown.run_until_cancelled(next).await else { return Ok(()) };
        let (slot, delivery) = next?;
        let stream = &delivery.notice.stream;
        let audit_slot = matches!(stream, Stream::Audit(_))
            .then(|| Arc::clone(&self.audit_slots).try_acquire_owned());
        let Ok(audit_slot) = audit_slot.transpose() else {
            // It is announced again.
            delivery.acknowledge().await;
            return Ok(());
        };
        match log.store().claim(stream, self.station.role, scope, &self.name, pace.lease).await {
            Ok(Some(claimed)) => {
                let shift = Shift {
                    log: log.clone(),
                    station: self.station.clone(),
                    name: self.name.clone(),
                    pace: *pace,
                    shutdown: self.shutdown.clone(),
                };
                self.jobs.spawn(async move {
                    if let Err(error) = shift.work(claimed).await {
                        tracing::warn!("a job is left for later: {error}");
                    }
                    drop((slot, audit_slot));
                });
            }
            Ok(None) => {}
            Err(error) => tracing::warn!("cannot claim {stream}: {error}"),
        }
        delivery.acknowledge().await;
        Ok(())
    }

    async fn free_slot(
        &self,
        subscription: &mut Option<Box<dyn Subscription>>,
    ) -> Option<OwnedSemaphorePermit> {
        let acquire = || Arc::clone(&self.slots).acquire_owned();
        if let Ok(slot) = timeout(FULL_FOR, acquire()).await {
            return slot.ok();
        }
        *subscription = None;
        acquire().await.ok()
    }
}

/// What one slot does between two notices.
struct Shift {
    log: Log,
    station: Station,
    name: String,
    pace: Pace,
    shutdown: CancellationToken,
}

impl Shift {
    async fn work(&self, claimed: Claimed) -> Result<(), StoreError> {
        let Self { log, station, name, pace, shutdown } = self;
        let stream = claimed.lease.stream.clone();
        let next = attempt(log.clone(), claimed, &*station.handler, *pace, shutdown).await?;
        // A result is published at once. In the queue it would wait behind hours of other work.
        if next.is_some_and(|next| next.kind == JobKind::Publish)
            && let Some(claimed) = log
                .store()
                .claim(&stream, station.role, &Scope::Everything, name, pace.lease)
                .await?
        {
            attempt(log.clone(), claimed, &*station.handler, *pace, shutdown).await?;
        }
        Ok(())
    }
}
