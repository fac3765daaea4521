//! `bench log`: whether anything slows down as the log grows tenfold.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use hedgerow_domain::{Command, ForgeObservation, Phase, RepoId, State, TaskCommand};
use hedgerow_runtime::EventLog;
use hedgerow_store::{AppendRequest, Store};
use jiff::Timestamp;
use serde::Serialize;

use crate::handoff;
use crate::support::noop_tasks::{self, ACTOR};
use crate::support::scratch::ScratchDeployment;
use crate::support::{peak_rss_mb, percentile_ms};

const REPOS: usize = 4;
const TASKS_AT_ONCE: usize = 25;
const COMMAND_RUNS: usize = 31;
const HANDOFF_TASKS: usize = 500;

#[derive(Serialize)]
struct LogFigures {
    events: u64,
    handoffs_per_s: f64,
    idle_p50_ms: f64,
    show_ms: f64,
    status_page_ms: f64,
    rebuilt_per_s: f64,
    peak_rss_mb: Option<u64>,
}

pub async fn run(scratch: &ScratchDeployment, events: usize) -> Result<()> {
    let log = scratch.open_log().await?;
    let figures = measure_both(scratch, &log, events).await;
    log.close().await;
    let [small, large] = figures?;
    let row = |label: &str, decimals: usize, figure: fn(&LogFigures) -> f64| {
        format!("{label:24}{:>10.decimals$}{:>10.decimals$}", figure(&small), figure(&large))
    };
    let lines = [
        format!("On {}", scratch.servers()),
        row("events", 0, |it| it.events as f64),
        row("hand-offs a second", 0, |it| it.handoffs_per_s),
        row("an idle hand-off, ms", 2, |it| it.idle_p50_ms),
        row("show, ms", 1, |it| it.show_ms),
        row("a page of status, ms", 1, |it| it.status_page_ms),
        row("events rebuilt a second", 0, |it| it.rebuilt_per_s),
        row("peak memory so far, MB", 0, |it| it.peak_rss_mb.map_or(f64::NAN, |mb| mb as f64)),
    ];
    scratch.host.report(&[small, large], lines.join("\n"))
}

async fn measure_both(
    scratch: &ScratchDeployment,
    log: &EventLog,
    events: usize,
) -> Result<[LogFigures; 2]> {
    let mut repos = Vec::new();
    for number in 0..REPOS {
        repos.push(noop_tasks::add_repo(log.store(), &format!("past-{number}")).await?);
    }
    let writer = HistoryWriter::default();
    let measure_at = async |size: usize| {
        scratch.host.progress(format!("writing {size} events…"));
        try_join_all(repos.iter().map(|repo| writer.grow(log.store(), repo, size))).await?;
        scratch.vacuum().await?;
        measure(scratch, log, size).await
    };
    Ok([measure_at(events / 10).await?, measure_at(events).await?])
}

async fn measure(scratch: &ScratchDeployment, log: &EventLog, size: usize) -> Result<LogFigures> {
    let start = Instant::now();
    let events = log.store().rebuild().await?.events;
    let rebuilt_per_s = (events as f64 / start.elapsed().as_secs_f64()).round();
    // A small log means a quick trial, so take fewer samples.
    let (tasks, runs) = (HANDOFF_TASKS.min(size / 20 + 1), COMMAND_RUNS.min(size / 100 + 1));
    let handoff = handoff::measure(log, &format!("at-{size}"), tasks).await?;
    Ok(LogFigures {
        events,
        handoffs_per_s: handoff.handoffs_per_s,
        idle_p50_ms: handoff.idle_p50_ms,
        show_ms: median_ms(scratch, &["show", "past-0"], runs).await?,
        status_page_ms: median_ms(scratch, &["status", "--page", "1"], runs).await?,
        rebuilt_per_s,
        peak_rss_mb: peak_rss_mb(),
    })
}

/// Times the whole command, including the start of its process.
async fn median_ms(scratch: &ScratchDeployment, arguments: &[&str], runs: usize) -> Result<f64> {
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.args(arguments).env_clear().envs(scratch.variables()).kill_on_drop(true);
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        let output = command.output().await?;
        times.push(start.elapsed());
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(percentile_ms(&mut times, 50))
}

/// Fills the log with finished tasks, and counts what it has written.
#[derive(Default)]
struct HistoryWriter {
    tasks: AtomicUsize,
    events: AtomicUsize,
}

impl HistoryWriter {
    /// Takes tasks from filed to done, until the log has `size` events.
    async fn grow(&self, store: &Store, repo: &RepoId, size: usize) -> Result<()> {
        let append = async |commands: Vec<Command>| {
            let appended = store.execute(&AppendRequest::new(ACTOR, commands)).await?;
            self.events.fetch_add(appended.messages.len(), Ordering::Relaxed);
            store.mark_sent(&appended.messages).await?;
            anyhow::Ok(appended.states.into_values())
        };
        while self.events.load(Ordering::Relaxed) < size {
            let first = self.tasks.fetch_add(TASKS_AT_ONCE, Ordering::Relaxed);
            let file = |number| noop_tasks::file(repo, format!("past-{number}"));
            let filed = append((first..first + TASKS_AT_ONCE).map(file).collect()).await?;
            let batches: Result<Vec<_>> = filed.map(commands_until_done).collect();
            drop(append(batches?.concat()).await?);
        }
        Ok(())
    }
}

fn commands_until_done(mut state: State) -> Result<Vec<Command>> {
    let mut commands = Vec::new();
    while let Some(task) = state.as_task().filter(|task| task.phase != Phase::Done) {
        let mut next = noop_tasks::result(task);
        if next.is_empty() {
            let merged = TaskCommand::Observe {
                head: task.commit().cloned(),
                observation: ForgeObservation::Merged,
            };
            next.push(Command::task(&task.id, merged));
        }
        for command in next {
            state.execute(command.clone(), Timestamp::UNIX_EPOCH)?;
            commands.push(command);
        }
    }
    Ok(commands)
}
