//! The workers' processes, each with a disk and a network of its own, and a supervisor that
//! restarts them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use hedgerow_testkit::servers::Network;
use rustix::process::Signal;

use super::ChaosConfig;
use super::growth::RunningWorker;
use super::plan::WorkerFault;
use super::soak::Soak;
use crate::harness::{CliOutput, Process};

/// Each role, its workers, and how many jobs each of them runs at once.
const WORKERS: [(&str, usize, usize); 4] =
    [("auditor", 2, 2), ("gardener", 3, 2), ("reviewer", 3, 2), ("cleanup", 2, 1)];
const RESTART_DELAY: Duration = Duration::from_secs(1);

type Variables = BTreeMap<String, String>;

/// The run's workers.
pub struct Fleet {
    program: PathBuf,
    folder: PathBuf,
    env: Variables,
    workers: Vec<Worker>,
    launched: usize,
    /// A message for each worker that exited unexpectedly.
    pub unexpected_exits: Vec<String>,
    /// How many `CutAt` faults were triggered.
    pub triggered_cuts: usize,
}

struct Worker {
    role: &'static str,
    concurrency: usize,
    network: Network,
    env: Variables,
    home: String,
    /// Its model key is its name, so that the model knows who is calling.
    name: String,
    process: Option<Process>,
    started: Instant,
    /// The active fault, and when it ends.
    fault: Option<(WorkerFault, Instant)>,
    /// How long its network stays cut, once a `CutAt` fault is triggered.
    cut_duration: Duration,
}

impl Fleet {
    /// `env` names the servers.
    pub fn new(config: &ChaosConfig, folder: &Path, mut env: Variables) -> Self {
        let settings = format!(
            "models = {{ gardener = 'anthropic/gardener', reviewer = 'openai/reviewer' }}\n\
             fleet.poll = '{}ms'\nfleet.lease = '{}s'\n{}",
            config.poll.as_millis(),
            config.lease.as_secs(),
            config.soak.as_ref().map(Soak::settings).unwrap_or_default()
        );
        std::fs::write(folder.join("config.toml"), settings).unwrap();
        env.insert("HEDGEROW_CONFIG".into(), folder.join("config.toml").display().to_string());
        env.insert("GIT_CONFIG_GLOBAL".into(), "/dev/null".into());
        env.insert("HEDGEROW_OSV_URL".into(), hedgerow_testkit::closed_url());
        env.insert("PATH".into(), std::env::var("PATH").unwrap());
        env.insert("HOME".into(), folder.display().to_string());
        let each = WORKERS.iter().flat_map(|&(role, count, slots)| vec![(role, slots); count]);
        let workers = each.map(|(role, slots)| Worker::new(role, slots, env.clone())).collect();
        let (program, folder) = (config.program.clone(), folder.to_owned());
        Self {
            program,
            folder,
            env,
            workers,
            launched: 0,
            unexpected_exits: Vec::new(),
            triggered_cuts: 0,
        }
    }

    pub fn cli(&self, arguments: &[&str]) -> CliOutput {
        self.launch(&self.env, "cli", "cli", arguments).finish().exits(0)
    }

    fn launch(&self, env: &Variables, home: &str, name: &str, arguments: &[&str]) -> Process {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(&self.folder).env_clear().envs(env);
        command.env("HEDGEROW_HOME", self.folder.join("homes").join(home));
        command
            .envs(["ANTHROPIC_API_KEY", "OPENAI_API_KEY"].map(|key| (key, format!("key-{name}"))));
        Process::start(command, self.folder.join(name), b"")
    }

    /// Returns the name of the affected worker, or `None` if none of that role is healthy.
    pub fn inject(&mut self, role: &str, which: usize, fault: WorkerFault) -> Option<String> {
        let healthy = |worker: &&mut Worker| worker.role == role && worker.is_healthy();
        let mut healthy: Vec<_> = self.workers.iter_mut().filter(healthy).collect();
        let which = which.checked_rem(healthy.len())?;
        healthy[which].inject(fault);
        Some(healthy[which].name.clone())
    }

    pub fn kill_caller(&mut self, key: &str) {
        let is_caller = |worker: &&mut Worker| key.strip_prefix("key-") == Some(&worker.name);
        if let Some(worker) = self.workers.iter_mut().find(is_caller) {
            worker.inject(WorkerFault::Kill { keeps_disk: true });
        }
    }

    /// Ends the faults whose time is up, and starts the workers that are not running.
    pub fn supervise(&mut self) {
        for index in 0..self.workers.len() {
            self.unexpected_exits.extend(self.workers[index].reap());
            let worker = &mut self.workers[index];
            if worker.fault.is_none() && worker.network.is_cut() {
                worker
                    .inject(WorkerFault::Cut { duration: worker.cut_duration, arrives_late: true });
                self.triggered_cuts += 1;
            }
            worker.recover();
            if worker.process.is_none() && worker.fault.is_none() {
                self.launched += 1;
                worker.started = Instant::now();
                worker.name = format!("{}-{}", worker.role, self.launched);
                if worker.home.is_empty() {
                    worker.home.clone_from(&worker.name);
                }
                let Worker { env, home, name, role, concurrency, .. } = &self.workers[index];
                let arguments = ["worker", role, "--concurrency", &concurrency.to_string()];
                self.workers[index].process = Some(self.launch(env, home, name, &arguments));
            }
        }
    }

    pub fn running(&self) -> Vec<RunningWorker> {
        let running = |worker: &Worker| {
            let (pid, age) = (worker.process.as_ref()?.id(), worker.started.elapsed());
            let home = self.folder.join("homes").join(&worker.home);
            Some(RunningWorker { role: worker.role, pid, age, home })
        };
        self.workers.iter().filter_map(running).collect()
    }

    pub fn is_healthy(&self) -> bool {
        self.workers.iter().all(Worker::is_healthy)
    }

    /// How many jobs of the role its healthy workers can run at once.
    pub fn capacity(&self, role: &str) -> usize {
        let healthy =
            self.workers.iter().filter(|worker| worker.role == role && worker.is_healthy());
        healthy.map(|worker| worker.concurrency).sum()
    }
}

impl Worker {
    fn new(role: &'static str, concurrency: usize, mut env: Variables) -> Self {
        let network = Network::default();
        for (_, url) in env.iter_mut().filter(|(name, _)| name.ends_with("_URL")) {
            *url = network.relay(url);
        }
        let (home, name, cut_duration) = Default::default();
        Self {
            role,
            concurrency,
            network,
            env,
            home,
            name,
            process: None,
            started: Instant::now(),
            fault: None,
            cut_duration,
        }
    }

    fn is_healthy(&self) -> bool {
        self.process.is_some() && self.fault.is_none() && !self.network.is_cut()
    }

    fn inject(&mut self, fault: WorkerFault) {
        let Some(process) = &self.process else { return };
        let duration = match fault {
            WorkerFault::Kill { keeps_disk } => {
                self.process = None;
                self.network.restore();
                if !keeps_disk {
                    self.home.clear();
                }
                RESTART_DELAY
            }
            WorkerFault::Terminate => {
                process.signal(Signal::TERM);
                RESTART_DELAY
            }
            WorkerFault::Freeze(duration) => {
                process.signal(Signal::STOP);
                duration
            }
            WorkerFault::Cut { duration, .. } => {
                self.network.cut();
                duration
            }
            WorkerFault::CutAt { text, duration } => {
                self.cut_duration = duration;
                return self.network.cut_at(text);
            }
        };
        self.fault = Some((fault, Instant::now() + duration));
    }

    fn recover(&mut self) {
        let Some((fault, _)) = self.fault.filter(|(_, end)| *end <= Instant::now()) else { return };
        match (fault, &self.process) {
            (WorkerFault::Terminate, Some(_)) => return,
            (WorkerFault::Freeze(_), Some(process)) => process.signal(Signal::CONT),
            (WorkerFault::Cut { arrives_late: false, .. }, _) => self.network.close(),
            _ => {}
        }
        self.network.restore();
        self.fault = None;
    }

    /// Collects the process if it has exited. Returns a message if the exit was unexpected.
    fn reap(&mut self) -> Option<String> {
        let CliOutput { code, stderr, .. } = self.process.take_if(Process::has_ended)?.finish();
        // A signal that comes before its handler is set leaves no exit status.
        let was_asked = matches!(self.fault, Some((WorkerFault::Terminate, _))) && code <= 0;
        let never_began = stderr.starts_with("error: cannot open the database");
        self.network.restore();
        self.fault = Some((WorkerFault::Terminate, Instant::now() + RESTART_DELAY));
        (!was_asked && !never_began).then(|| format!("{} ended with status {code}", self.name))
    }
}
