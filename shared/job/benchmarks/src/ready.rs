//! `bench ready`: how much time hedgerow adds to the git commands and checks that any task needs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hedgerow_domain::{Command, RepoCommand, Role, Status, Stream, TaskId, plural};
use hedgerow_runtime::{EventLog, RoleConfig, WorkerPool, WorkerTiming};
use hedgerow_settings::{Environment, Settings};
use hedgerow_store::{AppendRequest, JobScope};
use serde::Serialize;

use crate::host::Instance;
use crate::support::fleet::{STALL_TIMEOUT, ensure_progressing, ensure_repo_readable};
use crate::support::model::{BenchModel, SCRIPT};
use crate::support::noop_tasks::ACTOR;
use crate::support::process::ProcessProbe;
use crate::support::repo::{BenchRepo, CHECK, run_to_success};
use crate::support::scratch::ScratchDeployment;
use crate::support::{percentile_ms, rounded, with_workers};
use crate::{BenchHost, BenchOutcome, BenchUsageError};

const BASELINE_SCRIPT: &str = include_str!("baseline.sh");
/// A trade-off: each poll costs hedgerow some CPU time, and the delay is added to its result.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const POLLS_PER_HEALTH_CHECK: u32 = 200;

#[derive(Serialize)]
struct ReadyFigures {
    servers: String,
    sandbox: bool,
    tasks: usize,
    files: usize,
    hedgerow: TaskTimes,
    script: TaskTimes,
    /// hedgerow's median divided by the script's.
    ratio: f64,
}

#[derive(Serialize)]
struct TaskTimes {
    p50_ms: f64,
    p90_ms: f64,
    /// The mean CPU time of this process and its children. It excludes the servers.
    cpu_ms: Option<f64>,
    /// The part of `cpu_ms` that git, the sandboxes and their commands used.
    programs_cpu_ms: Option<f64>,
}

pub async fn run(host: &BenchHost, tasks: usize, files: usize) -> Result<BenchOutcome> {
    if host.flags.model.is_some() {
        let message = "`bench ready` times hedgerow with an instant model: leave out --model";
        return Err(BenchUsageError(message.to_owned()).into());
    }
    // Not `ScratchDeployment::with`: the workers must stop before their folder is removed.
    let stopped = (host.stop_signal)()?;
    let scratch = ScratchDeployment::create(host).await?;
    let figures = async {
        let config = BenchModel::Script { call: Duration::ZERO }.settings_file(scratch.folder())?;
        let instance = host.open(Environment::from_map(scratch.variables())?, Some(config)).await?;
        let settings = instance.context.operator.settings(&[], None)?;
        let measured = async {
            tokio::select! {
                figures = measure(&instance, &settings, &scratch, tasks, files) => figures.map(Some),
                () = stopped => Ok(None),
            }
        };
        let figures = with_workers(pool(host, &instance, &settings), measured).await;
        instance.log.close().await;
        figures
    };
    let figures = figures.await;
    let removed = scratch.remove().await;
    let Some(figures) = figures.and_then(|figures| removed.map(|()| figures))? else {
        return Ok(BenchOutcome::Interrupted);
    };
    host.report(&figures, describe(&figures))?;
    Ok(BenchOutcome::Finished)
}

fn pool(host: &BenchHost, instance: &Instance, settings: &Settings) -> WorkerPool {
    let config = |role| {
        let handler = (host.handler)(role, Arc::clone(&instance.context));
        RoleConfig { role, handler, concurrency: 2 }
    };
    let (lease, poll) = (settings.fleet.lease, settings.fleet.poll);
    WorkerPool {
        log: instance.log.clone(),
        roles: Role::ALL.map(config).into(),
        scope: JobScope::Everything,
        timing: WorkerTiming { lease, poll, publishes_at_once: true },
        health: Arc::default(),
    }
}

/// hedgerow and the script take turns, on identical repositories. Filing and merging are not timed.
/// Nor is the first task, for which the caches are cold.
async fn measure(
    instance: &Instance,
    settings: &Settings,
    scratch: &ScratchDeployment,
    tasks: usize,
    files: usize,
) -> Result<ReadyFigures> {
    scratch.host.progress(format!("taking turns at {}…", plural(tasks, "task")));
    let ours = BenchRepo::create(scratch.folder().join("hedgerow"), files).await?;
    let theirs = BenchRepo::create(scratch.folder().join("script"), files).await?;
    let clone = theirs.clone_as("work").await?;
    let add = Command::Repo(ours.id.clone(), RepoCommand::Add);
    instance.log.execute(AppendRequest::new(ACTOR, [add])).await?;

    let (mut hedgerow, mut script) = (Stopwatch::default(), Stopwatch::default());
    for number in 0..=tasks {
        if number == 1 {
            (hedgerow, script) = Default::default();
        }
        let name = format!("note-{number}");
        theirs.file_tasks(std::slice::from_ref(&name)).await?;
        let mut baseline = theirs.command("sh");
        baseline.current_dir(&clone).args([
            "-c",
            BASELINE_SCRIPT,
            "baseline",
            &name,
            SCRIPT,
            CHECK,
        ]);
        script.time(run_to_success(&mut baseline)).await?;
        theirs.merge(&name).await?;

        ours.file_tasks(std::slice::from_ref(&name)).await?;
        hedgerow.time(sync_until(&instance.log, &ours, &name, Status::Ready)).await?;
        ours.merge(&name).await?;
        sync_until(&instance.log, &ours, &name, Status::Done).await?;
        ours.pull().await?;
    }
    let (hedgerow, script) = (hedgerow.times(), script.times());
    let (ratio, sandbox) = (rounded(hedgerow.p50_ms / script.p50_ms), settings.sandbox.enabled);
    Ok(ReadyFigures { servers: scratch.servers(), sandbox, tasks, files, hedgerow, script, ratio })
}

/// Triggers a poll, as a webhook does, and waits until the task's state is `wanted`.
async fn sync_until(log: &EventLog, repo: &BenchRepo, name: &str, wanted: Status) -> Result<()> {
    let (stream, started) = (Stream::Task(TaskId::of(&repo.id, name)), Instant::now());
    log.wake(&Stream::Repo(repo.id.clone())).await?;
    loop {
        for _ in 0..POLLS_PER_HEALTH_CHECK {
            tokio::time::sleep(POLL_INTERVAL).await;
            match log.store().state(&stream).await?.as_task() {
                Some(task) if task.status() == wanted => return Ok(()),
                Some(task) => ensure_progressing(task)?,
                None => {}
            }
        }
        ensure_repo_readable(log, &repo.id).await?;
        ensure!(
            started.elapsed() < STALL_TIMEOUT,
            "{name} is not {wanted} after {STALL_TIMEOUT:?}"
        );
    }
}

#[derive(Default)]
struct Stopwatch {
    laps: Vec<Duration>,
    /// The total CPU time, and the part of it used by child processes.
    cpu: [Option<Duration>; 2],
}

impl Stopwatch {
    async fn time(&mut self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let this = ProcessProbe(std::process::id());
        let cpu_time = || [this.cpu_time().ok(), this.children_cpu_time().ok()];
        let (before, started) = (cpu_time(), Instant::now());
        work.await?;
        self.laps.push(started.elapsed());
        for ((total, before), after) in self.cpu.iter_mut().zip(before).zip(cpu_time()) {
            let used = after.zip(before).map(|(after, before)| after.saturating_sub(before));
            *total = used.map(|used| used + total.unwrap_or_default());
        }
        Ok(())
    }

    fn times(mut self) -> TaskTimes {
        let mean = |cpu: Duration| rounded(cpu.as_secs_f64() * 1e3 / self.laps.len() as f64);
        let [cpu_ms, programs_cpu_ms] = self.cpu.map(|cpu| cpu.map(mean));
        TaskTimes {
            p50_ms: percentile_ms(&mut self.laps, 50),
            p90_ms: percentile_ms(&mut self.laps, 90),
            cpu_ms,
            programs_cpu_ms,
        }
    }
}

fn describe(figures: &ReadyFigures) -> String {
    let ReadyFigures { servers, sandbox, tasks, files, hedgerow, script, ratio } = figures;
    let row = |name: &str, TaskTimes { p50_ms, p90_ms, cpu_ms, programs_cpu_ms }: &TaskTimes| {
        let cpu = cpu_ms.zip(*programs_cpu_ms).map_or(String::new(), |(cpu, programs)| {
            format!(", {cpu:.0} ms of CPU, {programs:.0} in the programs that it started")
        });
        format!("{name:8}  median {p50_ms:.0} ms, 90th percentile {p90_ms:.0} ms{cpu}")
    };
    let sandbox = if *sandbox { "on" } else { "off" };
    let (tasks, files) = (plural(*tasks, "task"), plural(*files, "file"));
    [
        format!("{servers}, sandbox {sandbox}; {tasks}, in a repository of {files}"),
        row("hedgerow", hedgerow),
        row("script", script),
        format!("hedgerow takes {ratio:.2} times as long"),
    ]
    .join("\n")
}
