//! The workers of one process, from their start to their end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use hedgerow_domain::Role;
use hedgerow_store::{ROLL_CALL, Scope};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::dispatcher::dispatch;
use crate::worker::Worker;
use crate::{Handler, Health, Log, Trouble};

const CHECK_OUT_PATIENCE: Duration = Duration::from_secs(1);
const MEASURE_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub lease: Duration,
    pub poll: Duration,
    /// Whether a worker publishes its own result without waiting for the notice. Only the
    /// benchmark does without, so that each hand-off that it counts goes through the bus.
    pub publishes_at_once: bool,
}

/// One role, and how many of its jobs may run at once.
#[derive(Clone)]
pub struct Station {
    pub role: Role,
    pub handler: Arc<dyn Handler>,
    pub concurrency: usize,
}

pub struct Crew {
    pub log: Log,
    pub stations: Vec<Station>,
    pub scope: Scope,
    pub pace: Pace,
    pub health: Arc<Health>,
}

impl Crew {
    /// Works until `shutdown`, then lets short jobs finish and hands back the rest.
    pub async fn run(&self, shutdown: &CancellationToken) {
        let jobs = TaskTracker::new();
        let id = Uuid::new_v4().simple().to_string();
        let roll: Vec<_> = (self.stations.iter())
            .map(|station| (format!("{}-{}", station.role, &id[..6]), station))
            .collect();
        let roles: Vec<_> = self.stations.iter().map(|station| station.role).collect();
        let workers =
            roll.iter().map(|(name, station)| Worker::new(self, station, name, &jobs, shutdown));
        tokio::select! {
            // Workers first, so that a bus in memory has its queues before anything is announced.
            biased;
            _ = join_all(workers.map(Worker::run)) => {}
            () = dispatch(&self.log, &roles, &self.scope) => {}
            () = self.keep_logging_trouble(&roles) => {}
            () = self.keep_checking_in(&roll) => {}
        }
        jobs.close();
        jobs.wait().await;
        let check_outs = roll.iter().map(|(name, _)| self.log.store().check_out(name));
        let _ = timeout(CHECK_OUT_PATIENCE, join_all(check_outs)).await;
    }

    async fn keep_checking_in(&self, roll: &[(String, &Station)]) {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let troubles = || Vec::from_iter(roll.iter().map(|(_, it)| self.health.trouble(it.role)));
        loop {
            let (told, at) = (troubles(), Instant::now());
            for ((name, Station { role, concurrency, .. }), trouble) in roll.iter().zip(&told) {
                let (store, trouble) = (self.log.store(), trouble.as_ref().map(Trouble::to_string));
                // The dispatcher speaks of an outage.
                let _ = store.check_in(name, *role, &host, *concurrency, trouble.as_deref()).await;
            }
            while at.elapsed() < ROLL_CALL && troubles() == told {
                sleep(MEASURE_EVERY).await;
            }
        }
    }

    /// Apart from the check-in, which a full disk can hold up.
    async fn keep_logging_trouble(&self, roles: &[Role]) {
        let mut said = Vec::new();
        loop {
            let mut troubles =
                Vec::from_iter(roles.iter().filter_map(|role| self.health.trouble(*role)));
            troubles.dedup();
            for trouble in troubles.iter().filter(|trouble| !said.contains(*trouble)) {
                tracing::warn!("{trouble}");
            }
            if troubles.is_empty() && !said.is_empty() {
                tracing::info!("claiming jobs again");
            }
            said = troubles;
            sleep(MEASURE_EVERY).await;
        }
    }
}
