//! `bench ready`: what hedgerow adds to the git commands and checks that a task needs anyway.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hedgerow_domain::{Command, RepoCommand, Role, Status, Stream, TaskId, plural};
use hedgerow_settings::Environment;
use hedgerow_store::JobScope;
use serde::Serialize;

use super::fleet::{PATIENCE, ensure_on_its_way, ensure_untroubled};
use super::model::{BenchModel, SCRIPT};
use super::process::ProcessProbe;
use super::project::{BenchRepo, CHECK, finish};
use super::{ScratchDeployment, rounded};
use crate::app::CliContext;
use crate::args::GlobalOptions;
use crate::commands::bench::percentile_ms;
use crate::crew;
use crate::exit::{INTERRUPTED, usage};
use crate::logging::tell;
use crate::show::{print, print_json};

const PEER: &str = include_str!("peer.sh");
/// Each look costs hedgerow a little CPU, and the wait for one counts against it.
const LOOK_EVERY: Duration = Duration::from_millis(5);
const LOOKS_PER_CHECK_UP: u32 = 200;

#[derive(Serialize)]
struct ReadyFigures {
    servers: String,
    sandbox: bool,
    tasks: usize,
    files: usize,
    hedgerow: TaskTimes,
    script: TaskTimes,
    /// Of the medians.
    ratio: f64,
}

#[derive(Serialize)]
struct TaskTimes {
    p50_ms: f64,
    p90_ms: f64,
    /// The mean, of this process and all that it starts. The servers' is not in it.
    cpu_ms: Option<f64>,
    /// The part of that which git, the sandboxes and their commands used.
    programs_cpu_ms: Option<f64>,
}

pub async fn ready(tasks: usize, files: usize, options: GlobalOptions) -> Result<ExitCode> {
    if options.model.is_some() {
        return Err(usage("`bench ready` times hedgerow with an instant model: leave out --model"));
    }
    // The crew must stop before its folder goes, so the signal is left to it.
    let stopped = crew::stop_signal()?;
    let scratch = ScratchDeployment::create(&Environment::from_process()?).await?;
    let json = options.json;
    let figures = async {
        let config = BenchModel::Script { call: Duration::ZERO }.settings_file(scratch.folder())?;
        let options = GlobalOptions { config: Some(config), ..options };
        let app = CliContext::open(Environment::from_map(scratch.variables())?, options).await?;
        let measured = async {
            tokio::select! {
                figures = measure(&app, &scratch, tasks, files) => figures.map(Some),
                () = stopped => Ok(None),
            }
        };
        let figures = crew::work(
            &app,
            &Role::ALL.map(|role| (role, 2)),
            JobScope::Everything,
            Arc::default(),
            measured,
        )
        .await;
        app.log.close().await;
        figures.map(Option::flatten)
    };
    let figures = figures.await;
    let removed = scratch.remove().await;
    let Some(figures) = figures.and_then(|figures| removed.map(|()| figures))? else {
        return Ok(ExitCode::from(INTERRUPTED));
    };
    if json { print_json(&figures) } else { print(describe(&figures)) }?;
    Ok(ExitCode::SUCCESS)
}

/// The two take turns, on twin repositories. Filing a task and merging it are not timed, and nor
/// is the first task, for which both are cold.
async fn measure(
    app: &CliContext,
    scratch: &ScratchDeployment,
    tasks: usize,
    files: usize,
) -> Result<ReadyFigures> {
    tell(format!("taking turns at {}…", plural(tasks, "task")));
    let ours = BenchRepo::create(scratch.folder().join("hedgerow"), files).await?;
    let theirs = BenchRepo::create(scratch.folder().join("script"), files).await?;
    let clone = theirs.clone_as("work").await?;
    app.decide(Command::Repo(ours.id.clone(), RepoCommand::Add)).await?;

    let (mut hedgerow, mut script) = (Stopwatch::default(), Stopwatch::default());
    for number in 0..=tasks {
        if number == 1 {
            (hedgerow, script) = Default::default();
        }
        let name = format!("note-{number}");
        theirs.file_tasks(std::slice::from_ref(&name)).await?;
        let mut peer = theirs.command("sh");
        peer.current_dir(&clone).args(["-c", PEER, "peer", &name, SCRIPT, CHECK]);
        script.time(finish(&mut peer)).await?;
        theirs.merge(&name).await?;

        ours.file_tasks(std::slice::from_ref(&name)).await?;
        hedgerow.time(sync_until(app, &ours, &name, Status::Ready)).await?;
        ours.merge(&name).await?;
        sync_until(app, &ours, &name, Status::Done).await?;
        ours.pull().await?;
    }
    let (hedgerow, script) = (hedgerow.times(), script.times());
    let (ratio, sandbox) = (rounded(hedgerow.p50_ms / script.p50_ms), app.settings.sandbox.enabled);
    Ok(ReadyFigures { servers: scratch.servers(), sandbox, tasks, files, hedgerow, script, ratio })
}

/// Has the auditor look now, as a webhook does, and waits for the task to get there.
async fn sync_until(
    app: &CliContext,
    project: &BenchRepo,
    name: &str,
    wanted: Status,
) -> Result<()> {
    let (stream, started) = (Stream::Task(TaskId::of(&project.id, name)), Instant::now());
    app.log.wake(&Stream::Repo(project.id.clone())).await?;
    loop {
        for _ in 0..LOOKS_PER_CHECK_UP {
            tokio::time::sleep(LOOK_EVERY).await;
            match app.store().state(&stream).await?.as_task() {
                Some(task) if task.status() == wanted => return Ok(()),
                Some(task) => ensure_on_its_way(task)?,
                None => {}
            }
        }
        ensure_untroubled(&app.log, &project.id).await?;
        ensure!(started.elapsed() < PATIENCE, "{name} is not {wanted} after {PATIENCE:?}");
    }
}

#[derive(Default)]
struct Stopwatch {
    laps: Vec<Duration>,
    /// In all, and in the programs that were started.
    cpu: [Option<Duration>; 2],
}

impl Stopwatch {
    async fn time(&mut self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let this = ProcessProbe(std::process::id());
        let cpu_time = || [this.cpu_time().ok(), this.childrens_cpu_time().ok()];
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
