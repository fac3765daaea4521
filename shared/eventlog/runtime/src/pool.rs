//! Starts and stops the workers of one process.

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

/// How long a worker's leases last, and how often it polls a repository.
#[derive(Clone, Copy, Debug)]
pub struct WorkerTiming {
    pub lease: Duration,
    pub poll: Duration,
    /// Whether a worker runs the publish job for its own result without waiting for the bus. Only
    /// the benchmark turns this off, so that every hand-off that it measures uses the bus.
    pub publishes_at_once: bool,
}

/// One role's handler, and how many of its jobs may run at once.
#[derive(Clone)]
pub struct RoleConfig {
    pub role: Role,
    pub handler: Arc<dyn JobHandler>,
    pub concurrency: usize,
}

/// The workers of one process, one for each role, with a dispatcher.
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
        let workers_by_name: Vec<_> = (self.roles.iter())
            .map(|config| (format!("{}-{}", config.role, &id[..6]), config))
            .collect();
        let roles: Vec<_> = self.roles.iter().map(|config| config.role).collect();
        let workers = workers_by_name
            .iter()
            .map(|(name, config)| Worker::new(self, config, name, &jobs, shutdown));
        tokio::select! {
            // Workers start first, so that an in-memory bus has its queues before the first
            // message.
            biased;
            _ = join_all(workers.map(Worker::run)) => {}
            () = dispatch(&self.log, &roles, &self.scope) => {}
            () = self.keep_logging_problems(&roles) => {}
            () = self.keep_checking_in(&workers_by_name) => {}
        }
        jobs.close();
        jobs.wait().await;
        let check_outs = workers_by_name.iter().map(|(name, _)| self.log.store().check_out(name));
        let _ = timeout(CHECK_OUT_TIMEOUT, join_all(check_outs)).await;
    }

    async fn keep_checking_in(&self, workers_by_name: &[(String, &RoleConfig)]) {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let problems =
            || Vec::from_iter(workers_by_name.iter().map(|(_, it)| self.health.problem(it.role)));
        loop {
            let (reported, at) = (problems(), Instant::now());
            for ((name, RoleConfig { role, concurrency, .. }), problem) in
                workers_by_name.iter().zip(&reported)
            {
                let (store, problem) =
                    (self.log.store(), problem.as_ref().map(HealthProblem::to_string));
                // Ignore the error: the dispatcher already logs database outages.
                let _ = store.check_in(name, *role, &host, *concurrency, problem.as_deref()).await;
            }
            while at.elapsed() < CHECK_IN_INTERVAL && problems() == reported {
                sleep(MEASURE_EVERY).await;
            }
        }
    }

    /// Separate from the check-in, which a full disk can block.
    async fn keep_logging_problems(&self, roles: &[Role]) {
        let mut logged = Vec::new();
        loop {
            let mut problems =
                Vec::from_iter(roles.iter().filter_map(|role| self.health.problem(*role)));
            problems.dedup();
            for problem in problems.iter().filter(|problem| !logged.contains(*problem)) {
                tracing::warn!("{problem}");
            }
            if problems.is_empty() && !logged.is_empty() {
                tracing::info!("claiming jobs again");
            }
            logged = problems;
            sleep(MEASURE_EVERY).await;
        }
    }
}
