//! One run: follows the work's progress, and deals out the faults as their moments come.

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

use super::fleet::Fleet;
use super::orchard::Repos;
use super::outcome::{Outcome, wrong_on_the_forge};
use super::plan::{Fault, Outage, Plan, Task, task_in};
use super::servers::Servers;
use super::takeovers::{Held, Takeovers};
use super::{ChaosConfig, runtime};
use crate::harness::Answer;

const TICK: Duration = Duration::from_millis(200);
const TAKEOVER_ALLOWANCE: Duration = Duration::from_secs(5);
/// Only a broken run goes this long with no progress.
const STALL: Duration = Duration::from_secs(150);

/// RabbitMQ takes a moment to put a new quorum queue on disk. Killed before that, it comes back
/// with a queue that takes no messages, be it the tap or one of hedgerow's.
const BROKER_SETTLES: Duration = Duration::from_secs(10);

pub struct FaultScheduler<'a> {
    form: &'a ChaosConfig,
    plan: &'a Plan,
    folder: &'a Path,
    fleet: Fleet,
    /// The keys of the workers that have touched the poisonous task.
    poisoned: mpsc::Receiver<String>,
    takeovers: Takeovers,
    diary: File,
    database: PgPool,
    runtime: Runtime,
    stage: Option<Stage>,
}

/// What other threads work on.
struct Stage {
    orchard: Repos,
    servers: Mutex<Servers>,
    _model: ModelServer,
}

#[derive(PartialEq)]
struct Progress {
    reviews: i64,
    ended: i64,
    /// Events still to be published, and tasks that still have a job.
    loose_ends: i64,
    ready: Vec<String>,
}

const PROGRESS: &str = "SELECT
    (SELECT count(*) FROM events WHERE type = 'reviewed') AS reviews,
    (SELECT count(*) FROM streams WHERE status IN ('done', 'escalated')) AS ended,
    (SELECT count(*) FROM outbox) + (SELECT count(*) FROM jobs WHERE stream LIKE 'task:%') AS loose_ends,
    ARRAY(SELECT name FROM streams WHERE status = 'ready' ORDER BY name) AS ready";
const HELD: &str =
    "SELECT stream, epoch, role, now_ms - due_ms FROM jobs, clock WHERE holder IS NOT NULL";

impl<'a> FaultScheduler<'a> {
    pub fn new(form: &'a ChaosConfig, plan: &'a Plan, folder: &'a Path) -> Self {
        let (servers, orchard) =
            (Servers::start(), Repos::plant(&plan.tasks, form.repositories, folder));
        let (tasks, (poison, poisoned)) = (plan.tasks.clone(), mpsc::channel());
        let model = ModelServer::start(move |seen| match task_in(&tasks, seen) {
            task if task.is_poison() => {
                let _ = poison.send(seen.key.clone().unwrap());
                Answer::hang()
            }
            task => task.answer(seen),
        });
        let env = model.env().into_iter().chain(orchard.github.env()).chain([
            ("HEDGEROW_DATABASE_URL".to_owned(), servers.database.url.clone()),
            ("HEDGEROW_AMQP_URL".to_owned(), servers.broker_url.clone()),
        ]);
        let fleet = Fleet::new(form, folder, env.collect());
        orchard.addresses().for_each(|address| drop(fleet.cli(&["repo", "add", &address])));

        let runtime = runtime();
        let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(Duration::from_secs(2));
        let database = runtime.block_on(pool.connect(&servers.database.url)).unwrap();
        let stage = Some(Stage { orchard, servers: Mutex::new(servers), _model: model });
        let (takeovers, diary) =
            (Takeovers::default(), File::create(folder.join("faults")).unwrap());
        Self { form, plan, folder, fleet, poisoned, takeovers, diary, database, runtime, stage }
    }

    /// Returns the run's figures, and all that went wrong.
    pub fn run(mut self) -> (String, Vec<String>) {
        let stage = self.stage.take().unwrap();
        let stalled = std::thread::scope(|scope| self.direct(scope, &stage)).err();
        let outcome = self.runtime.block_on(Outcome::read(&self.database, self.folder));
        let mut findings = Vec::from_iter(stalled);
        findings.extend(outcome.lost_events(stage.servers.lock().unwrap().heard()));
        findings.extend(outcome.wrong_endings(&self.plan.tasks, &self.fleet, &stage.orchard));
        findings.extend(wrong_on_the_forge(&self.plan.tasks, &stage.orchard));
        findings.append(&mut self.fleet.deaths);

        let (job, worst) = self.takeovers.worst().unwrap_or_default();
        if self.form.asserts_on_time && worst > TAKEOVER_ALLOWANCE {
            findings.push(format!("{job} was left for {worst:.1?} beside a free worker"));
        }
        let figures = format!(
            "{} faults, {} writes held back, {} events, {} takeovers of tasks, the latest {worst:.1?} after the lease \
             ({:.1?} with outages and busy workers)",
            self.plan.faults.len(),
            self.fleet.ambushes,
            outcome.events.len(),
            outcome.events.iter().filter(|event| event.data.contains("stopped answering")).count(),
            self.takeovers.longest_overdue,
        );
        drop(self);
        (figures, findings)
    }

    fn direct<'s>(&mut self, scope: &'s Scope<'s, '_>, stage: &'s Stage) -> Result<(), String> {
        let (to_merge, ready) = mpsc::channel();
        scope.spawn(move || merge_all(&stage.orchard, &ready));
        let (mut faults, mut offered) = (self.plan.faults.clone(), HashSet::new());
        let mut outage: Option<ScopedJoinHandle<()>> = None;
        let (mut last_change, mut up_since) = ((Instant::now(), None), Instant::now());
        loop {
            sleep(TICK);
            self.poisoned.try_iter().for_each(|key| self.fleet.kill_caller(&key));
            self.fleet.supervise();
            let was_up = outage.is_none();
            if let Some(over) = outage.take_if(|outage| outage.is_finished()) {
                over.join().unwrap();
                self.note("the server is up");
                up_since = Instant::now();
            }
            if last_change.0.elapsed() > STALL {
                return Err("the work stalled".to_owned());
            }
            let Ok((progress, held)) = self.look() else { continue };
            self.takeovers.look(&held, |role| if was_up { self.fleet.capacity(role) } else { 0 });

            let is_new = |task: &&Task| {
                progress.ready.contains(&task.name) && offered.insert(task.name.clone())
            };
            let newly_ready = self.plan.tasks.iter().filter(is_new);
            newly_ready.for_each(|task| to_merge.send(task.clone()).unwrap());

            let has_ended = progress.ended == self.plan.tasks.len() as i64;
            // A fault that finds no victim, or a server already down, waits for the next look.
            faults.retain(|&(moment, fault)| {
                let victim = match fault {
                    _ if progress.reviews < moment as i64 && !has_ended => None,
                    Fault::Worker { role, which, harm } => self.fleet.harm(role, which, harm),
                    Fault::Server(_) if outage.is_some() => None,
                    Fault::Server(Outage::BrokerRestart) if up_since.elapsed() < BROKER_SETTLES => {
                        None
                    }
                    Fault::Server(kind) => {
                        outage =
                            Some(scope.spawn(move || stage.servers.lock().unwrap().suffer(kind)));
                        Some("server".to_owned())
                    }
                };
                victim.map(|victim| self.note(&format!("{victim}: {fault:?}"))).is_none()
            });

            let is_calm = faults.is_empty() && outage.is_none() && self.fleet.is_sound();
            // A late write is undone in the background, with nothing in the log to show for it.
            let is_restored = || wrong_on_the_forge(&self.plan.tasks, &stage.orchard).is_empty();
            let has_had_time = last_change.0.elapsed() > STALL / 3;
            if has_ended && is_calm && progress.loose_ends == 0 && (has_had_time || is_restored()) {
                return Ok(());
            }
            if last_change.1.as_ref() != Some(&progress) {
                last_change = (Instant::now(), Some(progress));
            }
        }
    }

    fn look(&self) -> sqlx::Result<(Progress, Vec<Held>)> {
        self.runtime.block_on(async {
            let (reviews, ended, loose_ends, ready) =
                sqlx::query_as(PROGRESS).fetch_one(&self.database).await?;
            let progress = Progress { reviews, ended, loose_ends, ready };
            Ok((progress, sqlx::query_as(HELD).fetch_all(&self.database).await?))
        })
    }

    fn note(&mut self, line: &str) {
        writeln!(self.diary, "{:.3} {line}", jiff::Timestamp::now()).unwrap();
    }
}

/// The person, who merges whatever hedgerow calls ready.
fn merge_all(orchard: &Repos, ready: &mpsc::Receiver<Task>) {
    let mut waiting = Vec::new();
    loop {
        match ready.recv_timeout(TICK) {
            Ok(task) => waiting.push(task),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        }
        waiting.retain(|task| !orchard.merge(task));
    }
}
