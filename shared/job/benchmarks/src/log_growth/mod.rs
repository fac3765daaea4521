//! `bench log`: whether anything slows down as the log, the queue and the backlog of jobs grow
//! tenfold. Each size has a deployment of its own, with the same recent work on top of its history.

mod history;
mod polls;
mod reads;

use std::time::Instant;

use anyhow::{Result, ensure};
use hedgerow_domain::Role;
use hedgerow_settings::Environment;
use hedgerow_store::{AppendRequest, Claimant, JobScope, Store};
use serde::Serialize;

use self::polls::QueueFigures;
use self::reads::ReadFigures;
use crate::host::Instance;
use crate::support::fleet::STALL_TIMEOUT;
use crate::support::noop_tasks::{self, ACTOR};
use crate::support::repo::{BenchRepo, DEFAULT_FILES};
use crate::support::scratch::ScratchDeployment;
use crate::support::{peak_rss_mb, percentile_ms};
use crate::{BenchHost, BenchOutcome, handoff};

const RUNS: usize = 21;
const HANDOFF_TASKS: usize = 500;
/// There is one queued task, and one waiting job, for this many events.
const EVENTS_PER_WAITING: usize = 200;
const JOBS_PER_REPO: usize = 5;

#[derive(Serialize)]
struct LogFigures {
    servers: String,
    events: u64,
    /// In the repository that is polled.
    finished_tasks: u64,
    idle_poll_ms: f64,
    full_poll_ms: f64,
    #[serde(flatten)]
    queue: QueueFigures,
    #[serde(flatten)]
    reads: ReadFigures,
    handoffs_per_s: f64,
    idle_p50_ms: f64,
    waiting_jobs: usize,
    claim_ms: f64,
    rebuilt_per_s: f64,
    peak_rss_mb: Option<u64>,
}

pub async fn run(host: &BenchHost, events: usize) -> Result<BenchOutcome> {
    // A small log means a quick trial, so take fewer samples.
    let (tasks, runs) = (HANDOFF_TASKS.min(events / 200 + 1), RUNS.min(events / 1000 + 1));
    let mut sizes = Vec::new();
    for size in [events / 10, events] {
        let at_size = async |scratch: &ScratchDeployment| {
            let instance = host.open(Environment::from_map(scratch.variables())?, None).await?;
            let figures = measure(scratch, &instance, size, tasks, runs).await;
            instance.log.close().await;
            figures.map(|figures| sizes.push(figures))
        };
        if let BenchOutcome::Interrupted = ScratchDeployment::with(host, at_size).await? {
            return Ok(BenchOutcome::Interrupted);
        }
    }
    host.report(&sizes, describe(&sizes))?;
    Ok(BenchOutcome::Finished)
}

async fn measure(
    scratch: &ScratchDeployment,
    instance: &Instance,
    size: usize,
    tasks: usize,
    runs: usize,
) -> Result<LogFigures> {
    let (store, waiting) = (instance.log.store(), size / EVENTS_PER_WAITING + 2);
    scratch.host.progress(format!("writing {size} events…"));
    let old = BenchRepo::create(scratch.folder().join("old"), DEFAULT_FILES).await?;
    history::write(store, &old, size).await?;
    scratch.vacuum().await?;

    scratch.host.progress("measuring…");
    let start = Instant::now();
    let events = store.rebuild().await?.events;
    let rebuilt_per_s = (events as f64 / start.elapsed().as_secs_f64()).round();
    let [idle_poll_ms, full_poll_ms] = polls::time_polls(scratch, instance, &old.id, runs).await?;

    // The queue is as old as the history, so that both sizes have the same recent events.
    store.set_scratch_clock_back(history::AGE_DAYS).await?;
    let queue = polls::time_queue(scratch, instance, waiting, runs).await?;
    store.set_scratch_clock_back(0).await?;
    scratch.vacuum().await?;

    let handoff = handoff::measure(&instance.log, "recent", tasks).await?;
    scratch.vacuum().await?;
    let reads = reads::time(scratch, runs).await?;
    Ok(LogFigures {
        servers: scratch.servers(),
        events,
        finished_tasks: store.finished_totals(&old.id).await?.tasks,
        idle_poll_ms,
        full_poll_ms,
        queue,
        reads,
        handoffs_per_s: handoff.handoffs_per_s,
        idle_p50_ms: handoff.idle_p50_ms,
        waiting_jobs: waiting,
        claim_ms: time_claims(scratch, store, waiting, runs).await?,
        rebuilt_per_s,
        peak_rss_mb: peak_rss_mb(),
    })
}

/// Adds `waiting` jobs for the gardener, and times claims of one.
async fn time_claims(
    scratch: &ScratchDeployment,
    store: &Store,
    waiting: usize,
    runs: usize,
) -> Result<f64> {
    for first in (0..waiting).step_by(JOBS_PER_REPO) {
        let repo = noop_tasks::add_repo(store, &format!("waiting-{first}")).await?;
        let numbers = (first..waiting).take(JOBS_PER_REPO);
        let tasks = numbers.map(|number| noop_tasks::file(&repo, format!("waiting-{number}")));
        store.execute(&AppendRequest::new(ACTOR, tasks)).await?;
    }
    scratch.vacuum().await?;
    let mut claimant = Claimant::new(ACTOR, Role::Gardener, JobScope::Everything, STALL_TIMEOUT);
    let mut times = Vec::new();
    for _ in 0..runs.min(waiting) {
        let start = Instant::now();
        ensure!(store.claim(&mut claimant, 1).await?.len() == 1, "no waiting job was claimed");
        times.push(start.elapsed());
    }
    Ok(percentile_ms(&mut times, 50))
}

fn describe(sizes: &[LogFigures]) -> String {
    let row = |label: &str, decimals: usize, figure: &dyn Fn(&LogFigures) -> f64| {
        let cells = Vec::from_iter(sizes.iter().map(|it| format!("{:>10.decimals$}", figure(it))));
        format!("{label:32}{}", cells.concat())
    };
    let mut lines = Vec::from_iter(sizes.first().map(|it| format!("On {}", it.servers)));
    lines.extend([
        row("events", 0, &|it| it.events as f64),
        row("  show, ms", 1, &|it| it.reads.show_ms),
        row("  a page of status, ms", 1, &|it| it.reads.status_page_ms),
        row("  stats --since 12h, ms", 1, &|it| it.reads.stats_ms),
    ]);
    lines.extend(
        reads::PAGES
            .map(|path| row(&format!("  GET {path}, ms"), 1, &|it| it.reads.pages_ms[path])),
    );
    lines.extend([
        row("  hand-offs a second", 0, &|it| it.handoffs_per_s),
        row("  an idle hand-off, ms", 2, &|it| it.idle_p50_ms),
        row("  events rebuilt a second", 0, &|it| it.rebuilt_per_s),
        row("finished tasks in a repository", 0, &|it| it.finished_tasks as f64),
        row("  an idle poll, ms", 1, &|it| it.idle_poll_ms),
        row("  a full poll, ms", 1, &|it| it.full_poll_ms),
        row("tasks queued for one file", 0, &|it| it.queue.queued_tasks as f64),
        row("  an idle poll, ms", 1, &|it| it.queue.queue_idle_poll_ms),
        row("  a full poll, ms", 1, &|it| it.queue.queue_full_poll_ms),
        row("  a merge, ms", 1, &|it| it.queue.merge_ms),
        row("  a merge, events", 0, &|it| it.queue.merge_events as f64),
        row("waiting jobs", 0, &|it| it.waiting_jobs as f64),
        row("  a claim, ms", 2, &|it| it.claim_ms),
        row("peak memory so far, MB", 0, &|it| it.peak_rss_mb.map_or(f64::NAN, |mb| mb as f64)),
    ]);
    lines.join("\n")
}
