//! `bench ready`: how much time hedgerow adds to the git commands and checks that any task needs.

use std::collections::BTreeSet;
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
const SCRIPT_CLONE: &str = "work";
/// A trade-off: each poll costs hedgerow some CPU time, and the delay is added to its result.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const POLLS_PER_HEALTH_CHECK: u32 = 200;

#[derive(Serialize)]
struct ReadyFigures {
    servers: String,
    sandbox: bool,
    tasks: usize,
    /// The first of `sizes`, where a program that asks for one size finds it.
    #[serde(flatten)]
    smallest: Option<SizeFigures>,
    sizes: Vec<SizeFigures>,
}

#[derive(Clone, Serialize)]
struct SizeFigures {
    files: usize,
    hedgerow: TaskTimes,
    script: TaskTimes,
    /// hedgerow's median divided by the script's.
    ratio: f64,
}

#[derive(Clone, Serialize)]
struct TaskTimes {
    /// The first task, with the clone and the checkouts. The other figures leave it out.
    first_ms: f64,
    first_cpu_ms: Option<f64>,
    p50_ms: f64,
    p90_ms: f64,
    /// The mean CPU time of this process and its children. It excludes the servers.
    cpu_ms: Option<f64>,
    /// The part of `cpu_ms` that git, the sandboxes and their commands used.
    programs_cpu_ms: Option<f64>,
}

pub async fn run(host: &BenchHost, tasks: usize, sizes: &[usize]) -> Result<BenchOutcome> {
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
            let measure_each = async {
                let mut measured = Vec::new();
                for files in BTreeSet::from_iter(sizes) {
                    measured.push(measure(&instance, &scratch, tasks, *files).await?);
                }
                let (servers, sandbox) = (scratch.servers(), settings.sandbox.enabled);
                let smallest = measured.first().cloned();
                anyhow::Ok(ReadyFigures { servers, sandbox, tasks, smallest, sizes: measured })
            };
            tokio::select! {
                figures = measure_each => figures.map(Some),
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
async fn measure(
    instance: &Instance,
    scratch: &ScratchDeployment,
    tasks: usize,
    files: usize,
) -> Result<SizeFigures> {
    let (count, size) = (plural(tasks, "task"), plural(files, "file"));
    scratch.host.progress(format!("taking turns at {count}, with {size}…"));
    let ours = BenchRepo::create(scratch.folder().join(format!("hedgerow-{files}")), files).await?;
    let theirs = BenchRepo::create(scratch.folder().join(format!("script-{files}")), files).await?;
    let send = |command| {
        let command = Command::Repo(ours.id.clone(), command);
        instance.log.execute(AppendRequest::new(ACTOR, [command]))
    };

    let (mut hedgerow, mut script) = (Stopwatch::default(), Stopwatch::default());
    for number in 0..=tasks {
        let name = format!("note-{number}");
        theirs.file_tasks(std::slice::from_ref(&name)).await?;
        let by_script = async {
            if number == 0 {
                theirs.clone_as(SCRIPT_CLONE).await?;
            }
            let mut baseline = theirs.command("sh");
            baseline.current_dir(theirs.folder().join(SCRIPT_CLONE));
            baseline.args(["-c", BASELINE_SCRIPT, "baseline", &name, SCRIPT, CHECK]);
            run_to_success(&mut baseline).await
        };
        script.time(by_script).await?;
        theirs.merge(&name).await?;

        ours.file_tasks(std::slice::from_ref(&name)).await?;
        let by_hedgerow = async {
            if number == 0 {
                send(RepoCommand::Add).await?;
            }
            sync_until(&instance.log, &ours, &name, Status::Ready).await
        };
        hedgerow.time(by_hedgerow).await?;
        ours.merge(&name).await?;
        sync_until(&instance.log, &ours, &name, Status::Done).await?;
        ours.pull().await?;
    }
    send(RepoCommand::Remove).await?;
    let (hedgerow, script) = (hedgerow.times(), script.times());
    let ratio = rounded(hedgerow.p50_ms / script.p50_ms);
    Ok(SizeFigures { files, hedgerow, script, ratio })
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

/// For each task: its time, its CPU time, and the part of that used by child processes.
#[derive(Default)]
struct Stopwatch(Vec<(Duration, [Option<Duration>; 2])>);

impl Stopwatch {
    async fn time(&mut self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let this = ProcessProbe(std::process::id());
        let cpu_time = || [this.cpu_time().ok(), this.children_cpu_time().ok()];
        let (before, started) = (cpu_time(), Instant::now());
        work.await?;
        let (lap, after) = (started.elapsed(), cpu_time());
        self.0.push((lap, [0, 1].map(|at| Some(after[at]?.saturating_sub(before[at]?)))));
        Ok(())
    }

    fn times(mut self) -> TaskTimes {
        let in_ms = |time: Duration| rounded(time.as_secs_f64() * 1e3);
        let (first, [first_cpu, _]) = self.0.remove(0);
        let [cpu_ms, programs_cpu_ms] = [0, 1].map(|at| {
            let total: Duration = self.0.iter().map(|(_, cpu)| cpu[at]).sum::<Option<_>>()?;
            Some(in_ms(total.div_f64(self.0.len() as f64)))
        });
        let mut laps = Vec::from_iter(self.0.iter().map(|(lap, _)| *lap));
        TaskTimes {
            first_ms: in_ms(first),
            first_cpu_ms: first_cpu.map(in_ms),
            p50_ms: percentile_ms(&mut laps, 50),
            p90_ms: percentile_ms(&mut laps, 90),
            cpu_ms,
            programs_cpu_ms,
        }
    }
}

fn describe(ReadyFigures { servers, sandbox, tasks, sizes, .. }: &ReadyFigures) -> String {
    let row = |name: &str, times: &TaskTimes| {
        let TaskTimes { first_ms, first_cpu_ms, p50_ms, p90_ms, cpu_ms, programs_cpu_ms } = times;
        let [first_cpu, cpu, programs] = [first_cpu_ms, cpu_ms, programs_cpu_ms]
            .map(|ms| ms.map_or("-".to_owned(), |ms| format!("{ms:.0}")));
        format!(
            "{name:8}  {p50_ms:6.0}  {p90_ms:6.0}  {cpu:>6}  {programs:>11}  {first_ms:10.0}  {first_cpu:>7}"
        )
    };
    let (sandbox, tasks) = (if *sandbox { "on" } else { "off" }, plural(*tasks, "task"));
    let mut lines = vec![format!(
        "{servers}, sandbox {sandbox}; {tasks} after the first, with the clean check and the evidence"
    )];
    for SizeFigures { files, hedgerow, script, ratio } in sizes {
        lines.extend([
            format!("\n{}: hedgerow takes {ratio:.2} times as long", plural(*files, "file")),
            "ms        median    90th     CPU  in programs  first task  its CPU".to_owned(),
            row("hedgerow", hedgerow),
            row("script", script),
        ]);
    }
    lines.join("\n")
}
