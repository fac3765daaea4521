//! One run: polls the work's progress, and injects each fault when it is due.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, mpsc};
use std::thread::{Scope, ScopedJoinHandle, sleep};
use std::time::{Duration, Instant};

use hedgerow_testkit::forge::TestForge;
use hedgerow_testkit::model::ModelServer;
use sqlx::postgres::{PgPool, PgPoolOptions};
use tokio::runtime::Runtime;

use super::ChaosConfig;
use super::fleet::Fleet;
use super::growth::{self, SAMPLE_INTERVAL, Snapshot};
use super::outcome::{Outcome, forge_differences};
use super::plan::{Fault, Outage, Plan, Task, task_in};
use super::repos::Repos;
use super::servers::Servers;
use super::takeovers::{LeasedJob, Takeovers};
use crate::harness::{Answer, runtime};

const TICK: Duration = Duration::from_millis(200);
const TAKEOVER_ALLOWANCE: Duration = Duration::from_secs(5);
/// Only a broken run goes this long with no progress.
const STALL_TIMEOUT: Duration = Duration::from_secs(150);

/// RabbitMQ takes a moment to put a new quorum queue on disk. Killed before that, it comes back
/// with a queue that takes no messages. That can be the tap or one of hedgerow's.
const BROKER_SETTLE_TIME: Duration = Duration::from_secs(10);

/// Owns one run's workers and servers, and injects the plan's faults into them.
pub struct FaultScheduler<'a> {
    config: &'a ChaosConfig,
    plan: &'a Plan,
    folder: &'a Path,
    fleet: Fleet,
    /// The keys of the workers that have called the model for the poison task.
    poisoned: mpsc::Receiver<String>,
    takeovers: Takeovers,
    fault_log: File,
    database: PgPool,
    runtime: Runtime,
    shared: Option<SharedParts>,
}

/// The parts that other threads use.
struct SharedParts {
    repos: Repos,
    servers: Mutex<Servers>,
    model: ModelServer,
}

#[derive(PartialEq)]
struct Progress {
    reviews: i64,
    ended: i64,
    /// Events still to be published, and tasks that still have a job.
    pending: i64,
    ready: Vec<String>,
}

const PROGRESS: &str = "SELECT
    (SELECT count(*) FROM events WHERE type = 'reviewed') AS reviews,
    (SELECT count(*) FROM streams WHERE status IN ('done', 'escalated')) AS ended,
    (SELECT count(*) FROM outbox) + (SELECT count(*) FROM jobs WHERE stream LIKE 'task:%') AS loose_ends,
    ARRAY(SELECT name FROM streams WHERE status = 'ready' ORDER BY name) AS ready";
const LEASED_JOBS: &str =
    "SELECT stream, epoch, role, now_ms - due_ms FROM jobs, clock WHERE holder IS NOT NULL";

impl<'a> FaultScheduler<'a> {
    pub fn new(config: &'a ChaosConfig, plan: &'a Plan, folder: &'a Path) -> Self {
        let (servers, repos) = (Servers::start(), Repos::create(&plan.tasks, config, folder));
        let (tasks, (poison, poisoned)) = (plan.tasks.clone(), mpsc::channel());
        let model = ModelServer::start(move |request| match task_in(&tasks, request) {
            task if task.is_poison() => {
                let _ = poison.send(request.key.clone().unwrap());
                Answer::hang()
            }
            task => task.answer(request),
        });
        let env = model.env().into_iter().chain(repos.github().env()).chain([
            ("HEDGEROW_DATABASE_URL".to_owned(), servers.database.url.clone()),
            ("HEDGEROW_AMQP_URL".to_owned(), servers.broker_url.clone()),
        ]);
        let fleet = Fleet::new(config, folder, env.collect());
        config.soak.iter().for_each(|soak| repos.github().set_limits(soak.limits()));
        repos.addresses().for_each(|address| drop(fleet.cli(&["repo", "add", &address])));

        let runtime = runtime();
        let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(Duration::from_secs(2));
        let database = runtime.block_on(pool.connect(&servers.database.url)).unwrap();
        let shared = Some(SharedParts { repos, servers: Mutex::new(servers), model });
        let (takeovers, fault_log) =
            (Takeovers::default(), File::create(folder.join("faults")).unwrap());
        Self {
            config,
            plan,
            folder,
            fleet,
            poisoned,
            takeovers,
            fault_log,
            database,
            runtime,
            shared,
        }
    }

    /// Returns the run's figures, and every problem found.
    pub fn run(mut self) -> (String, Vec<String>) {
        let shared = self.shared.take().unwrap();
        let (soak, github) = (self.config.soak.as_ref(), shared.repos.github());
        let (stalled, samples) = std::thread::scope(|scope| {
            let (to_sample, snapshots) = mpsc::channel();
            let sampler = soak.map(|_| scope.spawn(move || growth::sample_all(&snapshots, github)));
            let stalled = self.drive(scope, &shared, to_sample).err();
            (stalled, sampler.map(|sampler| sampler.join().unwrap()).unwrap_or_default())
        });
        let outcome = self.runtime.block_on(Outcome::read(&self.database, self.folder));
        let mut findings = Vec::from_iter(stalled);
        findings.extend(soak.and_then(|soak| soak.judge(&github.usage())));
        if let Some(soak) = soak.filter(|soak| soak.checks_growth) {
            findings.extend(growth::still_growing(&samples, soak.max_cache));
        }
        findings.extend(outcome.lost_events(shared.servers.lock().unwrap().published()));
        findings.extend(outcome.outcome_differences(&self.plan.tasks, &self.fleet, &shared.repos));
        findings.extend(forge_differences(&self.plan.tasks, &shared.repos));
        findings.append(&mut self.fleet.unexpected_exits);
        let requests = shared.model.requests();
        let (repeated, by_task) = outcome.repeated_calls(&self.plan.tasks, &requests);
        findings.extend(by_task);
        if repeated > self.plan.faults.len() {
            findings.push(format!("{repeated} calls were repeated, more than one for each fault"));
        }

        let (job, worst) = self.takeovers.worst().unwrap_or_default();
        if self.config.checks_takeover_time && worst > TAKEOVER_ALLOWANCE {
            findings.push(format!("{job} was left for {worst:.1?} beside a free worker"));
        }
        let figures = format!(
            "{} faults, {repeated} of {} model calls repeated, {} writes held back, {} events, {} takeovers of tasks, the latest {worst:.1?} after the lease \
             ({:.1?} with outages and busy workers)",
            self.plan.faults.len(),
            requests.len(),
            self.fleet.triggered_cuts,
            outcome.events.len(),
            outcome.events.iter().filter(|event| event.data.contains("stopped answering")).count(),
            self.takeovers.longest_overdue,
        );
        drop(self);
        (figures, findings)
    }

    fn drive<'s>(
        &mut self,
        scope: &'s Scope<'s, '_>,
        shared: &'s SharedParts,
        to_sample: mpsc::Sender<Snapshot>,
    ) -> Result<(), String> {
        let (to_merge, ready) = mpsc::channel();
        scope.spawn(move || merge_all(&shared.repos, &ready));
        let (mut faults, mut offered) = (self.plan.faults.clone(), HashSet::new());
        let mut outage: Option<ScopedJoinHandle<()>> = None;
        let (mut last_change, mut up_since) = ((Instant::now(), None), Instant::now());
        // A wait for the quota can take an hour.
        let patience =
            STALL_TIMEOUT + self.config.soak.as_ref().map_or(Duration::ZERO, |soak| soak.hour);
        let steps: usize = self.plan.tasks.iter().map(|task| task.verdicts.len() + 1).sum();
        let mut next_sample = Instant::now();
        loop {
            sleep(TICK);
            self.poisoned.try_iter().for_each(|key| self.fleet.kill_caller(&key));
            self.fleet.supervise();
            let was_up = outage.is_none();
            if let Some(over) = outage.take_if(|outage| outage.is_finished()) {
                over.join().unwrap();
                self.record("the server is up");
                up_since = Instant::now();
            }
            if last_change.0.elapsed() > patience {
                return Err("the work stalled".to_owned());
            }
            let Ok((progress, leased)) = self.poll() else { continue };
            self.takeovers
                .observe(&leased, |role| if was_up { self.fleet.capacity(role) } else { 0 });

            if self.config.soak.is_some() && next_sample <= Instant::now() {
                next_sample = Instant::now() + SAMPLE_INTERVAL;
                let done = (progress.reviews + progress.ended) as f64 / steps as f64;
                to_sample.send(Snapshot { done, workers: self.fleet.running() }).unwrap();
            }

            let is_new = |task: &&Task| {
                progress.ready.binary_search(&task.name).is_ok()
                    && offered.insert(task.name.clone())
            };
            let newly_ready = self.plan.tasks.iter().filter(is_new);
            newly_ready.for_each(|task| to_merge.send(task.clone()).unwrap());

            let has_ended = progress.ended == self.plan.tasks.len() as i64;
            // A fault waits for the next poll if it finds no healthy worker, or a server is down.
            faults.retain(|&(due_at, fault)| {
                let target = match fault {
                    _ if progress.reviews < due_at as i64 && !has_ended => None,
                    Fault::Worker { role, which, kind } => self.fleet.inject(role, which, kind),
                    Fault::Server(_) if outage.is_some() => None,
                    Fault::Server(Outage::BrokerRestart)
                        if up_since.elapsed() < BROKER_SETTLE_TIME =>
                    {
                        None
                    }
                    Fault::Server(kind) => {
                        outage =
                            Some(scope.spawn(move || shared.servers.lock().unwrap().inject(kind)));
                        Some("server".to_owned())
                    }
                };
                target.map(|target| self.record(&format!("{target}: {fault:?}"))).is_none()
            });

            let is_fault_free = faults.is_empty() && outage.is_none() && self.fleet.is_healthy();
            // A late write is undone in the background, and that writes no event.
            let is_restored = || forge_differences(&self.plan.tasks, &shared.repos).is_empty();
            let has_had_time = last_change.0.elapsed() > STALL_TIMEOUT / 3;
            if has_ended
                && is_fault_free
                && progress.pending == 0
                && (has_had_time || is_restored())
            {
                return Ok(());
            }
            if last_change.1.as_ref() != Some(&progress) {
                last_change = (Instant::now(), Some(progress));
            }
        }
    }

    fn poll(&self) -> sqlx::Result<(Progress, Vec<LeasedJob>)> {
        self.runtime.block_on(async {
            let (reviews, ended, pending, ready) =
                sqlx::query_as(PROGRESS).fetch_one(&self.database).await?;
            let progress = Progress { reviews, ended, pending, ready };
            Ok((progress, sqlx::query_as(LEASED_JOBS).fetch_all(&self.database).await?))
        })
    }

    fn record(&mut self, line: &str) {
        writeln!(self.fault_log, "{:.3} {line}", jiff::Timestamp::now()).unwrap();
    }
}

/// Acts as the maintainer, and merges every task that becomes ready.
fn merge_all(repos: &Repos, ready: &mpsc::Receiver<Task>) {
    let mut waiting = Vec::new();
    loop {
        match ready.recv_timeout(TICK) {
            Ok(task) => waiting.push(task),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
        waiting.retain(|task| !repos.merge(task));
    }
}
