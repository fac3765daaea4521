//! The workers of one process, from their start to their end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use hedgerow_domain::Role;
use hedgerow_store::{CHECK_IN_INTERVAL, JobScope};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::dispatcher::dispatch;
use crate::worker::Worker;
use crate::{EventLog, HealthProblem, JobHandler, WorkerHealth};

const CHECK_OUT_TIMEOUT: Duration = Duration::from_secs(1);
const MEASURE_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct WorkerTiming {
    pub lease: Duration,
    pub poll: Duration,
    /// Whether a worker publishes its own result without waiting for the notice. Only the
    /// benchmark does without, so that each hand-off that it counts goes through the bus.
    pub publishes_at_once: bool,
}

/// One role, and how many of its jobs may run at once.
#[derive(Clone)]
pub struct RoleConfig {
    pub role: Role,
    pub handler: Arc<dyn JobHandler>,
    pub concurrency: usize,
}

pub struct WorkerPool {
    pub log: EventLog,
    pub roles: Vec<RoleConfig>,
    pub scope: JobScope,
    pub timing: WorkerTiming,
    pub health: Arc<WorkerHealth>,
}

impl WorkerPool {
    /// Works until `shutdown`, then lets short jobs finish and hands back the rest.
    pub async fn run(&self, shutdown: &CancellationToken) {
        let jobs = TaskTracker::new();
        let id = Uuid::new_v4().simple().to_string();
        let roll: Vec<_> = (self.roles.iter())
            .map(|station| (format!("{}-{}", station.role, &id[..6]), station))
            .collect();
        let roles: Vec<_> = self.roles.iter().map(|station| station.role).collect();
        let workers =
            roll.iter().map(|(name, station)| Worker::new(self, station, name, &jobs, shutdown));
        tokio::select! {
            // Workers first, so that a bus in memory has its queues before anything is announced.
            biased;
            _ = join_all(workers.map(Worker::run)) => {}
            () = dispatch(&self.log, &roles, &self.scope) => {}
            () = self.keep_logging_problems(&roles) => {}
            () = self.keep_checking_in(&roll) => {}
        }
        jobs.close();
        jobs.wait().await;
        let check_outs = roll.iter().map(|(name, _)| self.log.store().check_out(name));
        let _ = timeout(CHECK_OUT_TIMEOUT, join_all(check_outs)).await;
    }

    async fn keep_checking_in(&self, roll: &[(String, &RoleConfig)]) {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let troubles = || Vec::from_iter(roll.iter().map(|(_, it)| self.health.problem(it.role)));
        loop {
            let (told, at) = (troubles(), Instant::now());
            for ((name, RoleConfig { role, concurrency, .. }), trouble) in roll.iter().zip(&told) {
                let (store, trouble) =
                    (self.log.store(), trouble.as_ref().map(HealthProblem::to_string));
                // The dispatcher speaks of an outage.
                let _ = store.check_in(name, *role, &host, *concurrency, trouble.as_deref()).await;
            }
            while at.elapsed() < CHECK_IN_INTERVAL && troubles() == told {
                sleep(MEASURE_EVERY).await;
            }
        }
    }

    /// Apart from the check-in, which a full disk can hold up.
    async fn keep_logging_problems(&self, roles: &[Role]) {
        let mut said = Vec::new();
        loop {
            let mut troubles =
                Vec::from_iter(roles.iter().filter_map(|role| self.health.problem(*role)));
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
