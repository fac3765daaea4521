//! Simulated workers, a broker and a person. The seed decides which of them acts at each step.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;

use super::script::{OPEN_PRS, SCRIPTS, TaskScript};
use super::*;

const TERM: Duration = Duration::from_secs(3);
const ROLES: [Role; 3] = [Role::Gardener, Role::Reviewer, Role::Cleanup];

struct SimulatedWorker {
    claimant: Claimant,
    job: Option<RunningJob>,
    frozen: bool,
}

struct RunningJob {
    lease: Lease,
    task: Task,
    took_over: bool,
}

pub struct Simulation {
    pub store: Store,
    /// Every event that has reached the broker.
    pub published: HashSet<(Stream, i64)>,
    pub takeovers: u32,
    pub repeats: u32,
    random: Rng,
    now_ms: i64,
    workers: Vec<SimulatedWorker>,
    broker: Vec<EventMessage>,
    /// Requests that have taken effect, any of which may arrive again.
    sent: Vec<AppendRequest>,
    /// Each stream's newest lease, and when it ends.
    leases: HashMap<Stream, (Lease, i64)>,
    loses_messages: bool,
}

impl Simulation {
    pub async fn new(location: &StoreLocation, seed: u64) -> Self {
        let store = open(location).await;
        for statement in [
            "DROP VIEW clock",
            "CREATE TABLE clock (now_ms BIGINT)",
            "INSERT INTO clock VALUES (0)",
        ] {
            store.database.change(sql(statement)).await.unwrap();
        }
        let worker = |(number, role): (usize, &Role)| SimulatedWorker {
            claimant: Claimant::new(format!("{role}-{number}"), *role, JobScope::Everything, TERM),
            job: None,
            frozen: false,
        };
        let mut world = Self {
            store,
            published: HashSet::new(),
            takeovers: 0,
            repeats: 0,
            random: Rng::with_seed(seed),
            now_ms: 0,
            workers: ROLES.iter().chain(&ROLES).enumerate().map(worker).collect(),
            broker: Vec::new(),
            sent: Vec::new(),
            leases: HashMap::new(),
            loses_messages: true,
        };
        for scripted in &SCRIPTS {
            world.send(AppendRequest::new("person", scripted.opening())).await.unwrap();
        }
        world
    }

    pub async fn step_or_fail(&mut self) {
        let worker = self.random.usize(..self.workers.len());
        match self.random.u8(..100) {
            0..4 => self.workers[worker].job = None,
            4..7 => self.workers[worker].frozen = self.workers[worker].job.is_some(),
            7..11 => self.workers[worker].frozen = false,
            11 => self.broker.clear(),
            12..16 => self.broker.extend(self.random.choice(&self.broker).cloned()),
            16..20 => self.repeat_a_request().await,
            _ => self.step().await,
        }
    }

    pub fn heal(&mut self) {
        self.loses_messages = false;
        self.workers.iter_mut().for_each(|worker| worker.frozen = false);
    }

    pub async fn step(&mut self) {
        match self.random.u8(..100) {
            0..12 => self.pass_time().await,
            12..17 => self.merge().await,
            _ => {
                let index = self.random.usize(..self.workers.len());
                match &self.workers[index] {
                    SimulatedWorker { frozen: true, .. } => {}
                    SimulatedWorker { job: None, .. } => self.take_a_message(index).await,
                    SimulatedWorker { job: Some(_), .. } => self.work(index).await,
                }
            }
        }
    }

    pub async fn is_settled(&self) -> bool {
        let left = "SELECT (SELECT count(*) FROM outbox) + (SELECT count(*) FROM streams
                        WHERE status NOT IN ('done', 'escalated'))";
        self.store.database.row(sql(left)).await.unwrap() == Some((0_i64,))
    }

    async fn send(&mut self, request: AppendRequest) -> Result<Appended> {
        let appended = self.store.execute(&request).await?;
        self.sent.push(request);
        // The writer may die before it publishes, or before it marks the events as sent.
        match if self.loses_messages { self.random.u8(..10) } else { 9 } {
            0 | 1 => {}
            2 => self.publish(&appended.messages),
            _ => self.publish_and_note(&appended.messages).await,
        }
        Ok(appended)
    }

    fn publish(&mut self, messages: &[EventMessage]) {
        self.published
            .extend(messages.iter().map(|message| (message.stream.clone(), message.version)));
        self.broker.extend(messages.iter().filter(|message| message.role.is_some()).cloned());
    }

    async fn publish_and_note(&mut self, messages: &[EventMessage]) {
        self.publish(messages);
        self.store.mark_sent(messages).await.unwrap();
    }

    async fn repeat_a_request(&mut self) {
        let request = self.random.choice(&self.sent).unwrap();
        match self.store.execute(request).await {
            Ok(appended) => assert_eq!(appended.messages, [], "{request:?} took effect twice"),
            Err(error) => panic!("{request:?} had succeeded, but its repeat says: {error}"),
        }
        self.repeats += 1;
    }

    /// Live workers renew their leases, and a dispatcher sweeps.
    async fn pass_time(&mut self) {
        self.now_ms += self.random.i64(100..1500);
        self.store
            .database
            .change(sql("UPDATE clock SET now_ms = $1").integer(self.now_ms))
            .await
            .unwrap();
        let until = self.lease_end();
        for worker in self.workers.iter_mut().filter(|worker| !worker.frozen) {
            let Some(RunningJob { lease, .. }) = &worker.job else { continue };
            match self.store.heartbeat(lease, TERM, "").await.unwrap() {
                Heartbeat::Held => {
                    drop(self.leases.insert(lease.stream.clone(), (lease.clone(), until)))
                }
                Heartbeat::Paused | Heartbeat::Lost => worker.job = None,
            }
        }
        self.publish_and_note(&self.store.unsent().await.unwrap()).await;
        for role in self.store.roles_overdue(&JobScope::Everything).await.unwrap() {
            if self.broker.iter().all(|message| message.role != Some(role)) {
                self.broker
                    .extend(self.store.announce_due(role, &JobScope::Everything).await.unwrap());
            }
        }
        // They are all alike to a worker, and the databases return them in different orders.
        self.broker.sort_by_key(|message| message.role.map(Role::as_str));
    }

    fn lease_end(&self) -> i64 {
        self.now_ms + TERM.as_millis() as i64
    }

    async fn merge(&mut self) {
        let tasks: Vec<_> =
            self.store.tasks(TaskFilter::default()).await.unwrap().into_iter().flatten().collect();
        for scripted in &SCRIPTS {
            let open =
                tasks.iter().filter(|task| task.admitted && task.identity.repo == scripted.repo());
            assert!(open.count() <= OPEN_PRS as usize, "too many are open in {}", scripted.repo());
        }
        let ready = tasks.iter().filter(|task| task.status() == Status::Ready);
        if let Some(task) = ready.min_by_key(|task| task.name()) {
            let merged = observe(task, ForgeObservation::Merged);
            self.send(AppendRequest::new("person", [merged])).await.unwrap();
        }
    }

    async fn take_a_message(&mut self, index: usize) {
        let role = Some(self.workers[index].claimant.role);
        let own: Vec<_> =
            (0..self.broker.len()).filter(|&at| self.broker[at].role == role).collect();
        let Some(at) = self.random.choice(own) else { return };
        self.broker.remove(at);
        let claimed = self.store.claim(&mut self.workers[index].claimant, 1).await.unwrap().pop();
        let Some(JobClaim { lease, taken_from, state }) = claimed else { return };

        let before = self.leases.insert(lease.stream.clone(), (lease.clone(), self.lease_end()));
        let same_job = before.filter(|(earlier, _)| earlier.opened_by == lease.opened_by);
        assert_eq!(taken_from.is_some(), same_job.is_some());
        assert!(same_job.is_none_or(|(_, until)| until <= self.now_ms), "a live lease was taken");
        self.takeovers += u32::from(taken_from.is_some());
        let task = state.unwrap().into_task().unwrap();
        self.workers[index].job = Some(RunningJob { lease, task, took_over: taken_from.is_some() });
    }

    async fn work(&mut self, index: usize) {
        let RunningJob { lease, task, took_over } = self.workers[index].job.take().unwrap();
        let (scripted, job) = (TaskScript::of(&task), task.job().unwrap());
        let report = match took_over {
            true => JobReport::AttemptFailed(AttemptFailure::Crashed { reason: "Gone.".into() }),
            false if scripted.kills_its_worker => return,
            false => scripted.next_report(&task),
        };
        let command = Command::task(&task.id, TaskCommand::Report { job: job.number, report });
        let newest = &self.leases[&lease.stream].0;
        let is_newest = (newest.opened_by, newest.epoch) == (lease.opened_by, lease.epoch);
        match self.send(AppendRequest::under(&lease, [command])).await {
            Ok(mut appended) => {
                assert!(is_newest, "a stale lease appended");
                let task = appended.states.remove(&lease.stream).unwrap().into_task().unwrap();
                let goes_on = task.job() == Some(job);
                self.workers[index].job =
                    goes_on.then_some(RunningJob { lease, task, took_over: false });
            }
            Err(StoreError::LeaseLost | StoreError::Refused(Refusal::Stale)) if !is_newest => {}
            Err(error) => panic!("the lease's holder was refused: {error}"),
        }
    }
}
