//! Runs workers for a benchmark, as child processes of this program.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hedgerow_domain::{self as domain, RepoCommand, RepoId, Role, Status, Stream, Task, TaskId};
use hedgerow_runtime::EventLog;
use hedgerow_store::{AppendRequest, JobScope, JobView};
use rustix::process::{Pid, Signal, kill_process};

use super::model::BenchModel;
use super::noop_tasks::ACTOR;
use super::process::ProcessProbe;
use super::repo::BenchRepo;
use super::scratch::ScratchDeployment;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How long a benchmark waits without progress before it fails.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// A benchmark's worker processes. Dropping it stops them.
pub struct BenchFleet<'a> {
    pub log: EventLog,
    scratch: &'a ScratchDeployment,
    config: PathBuf,
    workers: Vec<WorkerProcess>,
}

struct WorkerProcess {
    role: Role,
    child: Child,
    output: PathBuf,
}

impl<'a> BenchFleet<'a> {
    pub async fn open(scratch: &'a ScratchDeployment, model: &BenchModel) -> Result<Self> {
        let (config, log) = (model.settings_file(scratch.folder())?, scratch.open_log().await?);
        Ok(Self { log, scratch, config, workers: Vec::new() })
    }

    /// Starts a worker, and waits until it has checked in.
    pub async fn start_worker(&mut self, role: Role, concurrency: usize) -> Result<ProcessProbe> {
        let folder = self.scratch.folder().join(format!("{role}-{}", self.workers.len()));
        std::fs::create_dir(&folder)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["worker", role.as_str(), "--concurrency", &concurrency.to_string()]);
        command.args(self.scratch.host.flags.no_sandbox.then_some("--no-sandbox"));
        command.arg("--config").arg(&self.config);
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"HEDGEROW_")) {
            command.env_remove(name);
        }
        let variables = self.scratch.variables();
        let is_fleet = variables.iter().any(|(name, _)| *name == "HEDGEROW_DATABASE_URL");
        // On SQLite the workers must share the data folder, which contains the database.
        command.envs(variables).envs(is_fleet.then(|| ("HEDGEROW_HOME", folder.join("home"))));
        let output = folder.join("output");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&output)?);
        let child = command.spawn().context("cannot start a worker")?;
        let process = ProcessProbe(child.id());
        self.workers.push(WorkerProcess { role, child, output });

        let started = Instant::now();
        while self.log.store().workers().await?.len() < self.workers.len() {
            self.pause(started).await?;
        }
        Ok(process)
    }

    pub async fn execute(&self, repo: &RepoId, command: RepoCommand) -> Result<()> {
        let command = domain::Command::Repo(repo.clone(), command);
        Ok(self.log.execute(AppendRequest::new(ACTOR, [command])).await.map(drop)?)
    }

    /// Files `count` tasks, and waits until all are ready. `watch` gets their jobs at each poll.
    pub async fn work_through(
        &mut self,
        repo: &BenchRepo,
        count: usize,
        mut watch: impl FnMut(&[JobView]),
    ) -> Result<Vec<Task>> {
        let names: Vec<_> = (1..=count).map(|number| format!("note-{number}")).collect();
        let ids: Vec<_> = names.iter().map(|name| TaskId::of(&repo.id, name)).collect();
        repo.file_tasks(&names).await?;
        self.execute(&repo.id, RepoCommand::Add).await?;
        self.log.wake(&Stream::Repo(repo.id.clone())).await?;

        let (store, scope) = (self.log.store().clone(), JobScope::Repo(repo.id.clone()));
        let (mut moved, mut filed, mut left) = (Instant::now(), 0, 0);
        loop {
            self.pause(moved).await?;
            ensure_repo_readable(&self.log, &repo.id).await?;
            while let Some(id) = ids.get(filed)
                && store.state(&Stream::Task(id.clone())).await?.as_task().is_some()
            {
                filed += 1;
            }
            let mut jobs = store.jobs(&scope).await?;
            jobs.retain(|job| matches!(job.stream, Stream::Task(_)));
            watch(&jobs);
            for job in jobs.iter().filter(|job| job.delay_reason.is_some()) {
                store.state(&job.stream).await?.as_task().map(ensure_progressing).transpose()?;
            }
            if filed == count && jobs.is_empty() {
                break;
            }
            if std::mem::replace(&mut left, jobs.len()) != left {
                moved = Instant::now();
            }
        }
        let mut tasks = Vec::new();
        for id in ids {
            let task = store.task(&id).await?;
            ensure_progressing(&task)?;
            ensure!(task.status() == Status::Ready, "{} is {}", task.name(), task.status());
            tasks.push(task);
        }
        Ok(tasks)
    }

    pub fn ensure_alive(&mut self) -> Result<()> {
        for WorkerProcess { role, child, output } in &mut self.workers {
            if let Some(status) = child.try_wait()? {
                let stderr = std::fs::read_to_string(output).unwrap_or_default();
                bail!("the {role} ended ({status}): {}", stderr.lines().last().unwrap_or_default());
            }
        }
        Ok(())
    }

    async fn pause(&mut self, last_progress: Instant) -> Result<()> {
        tokio::time::sleep(POLL_INTERVAL).await;
        ensure!(last_progress.elapsed() < STALL_TIMEOUT, "nothing has moved for {STALL_TIMEOUT:?}");
        self.ensure_alive()
    }
}

/// Stops the workers before their folders and schema are removed.
impl Drop for BenchFleet<'_> {
    fn drop(&mut self) {
        self.workers.retain_mut(WorkerProcess::is_running);
        for worker in &self.workers {
            let _ = kill_process(Pid::from_child(&worker.child), Signal::TERM);
        }
        let asked = Instant::now();
        for worker in &mut self.workers {
            while worker.is_running() && asked.elapsed() < STOP_TIMEOUT {
                std::thread::sleep(Duration::from_millis(20));
            }
            let _ = worker.child.kill().and_then(|()| worker.child.wait());
        }
    }
}

impl WorkerProcess {
    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

/// Fails if the task is blocked or has ended, which would make the measurement meaningless.
pub fn ensure_progressing(task: &Task) -> Result<()> {
    use Status::{Cancelled, Closed, Escalated, Invalid, Stale, Waiting};
    if let status @ (Waiting | Escalated | Invalid | Closed | Cancelled | Stale) = task.status() {
        bail!("the task {} is {status}. {}", task.name(), task.reason().unwrap_or_default());
    }
    Ok(())
}

pub async fn ensure_repo_readable(log: &EventLog, repo: &RepoId) -> Result<()> {
    match log.store().repo(repo).await?.trouble {
        Some(trouble) => bail!("the auditor cannot read the repository. {}", trouble.reason),
        None => Ok(()),
    }
}
