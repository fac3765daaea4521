//! `bench handoff`: how fast work passes from one worker to the next. A hand-off is an append, a
//! publish, a delivery and a claim. It uses the same code and durability as real jobs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use hedgerow_domain::{RepoId, Role};
use hedgerow_runtime::{
    ClaimedJob, EventLog, JobExit, JobHandler, RoleConfig, WorkerPool, WorkerTiming,
};
use hedgerow_store::{AppendRequest, JobScope};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::pgqueuer::{self, PeerFigures, PeerPlan};
use crate::support::noop_tasks::{self, ACTOR, HANDOFFS};
use crate::support::scratch::ScratchDeployment;
use crate::support::{peak_rss_mb, percentile_ms, rounded, with_workers};

const REPOS: usize = 10;
const SLOTS: usize = 128;
const IDLE_TASKS: usize = 40;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Throughput under load, and the latency of one hand-off in an idle system.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct HandoffFigures {
    pub handoffs_per_s: f64,
    pub idle_p50_ms: f64,
    pub idle_p99_ms: f64,
}

/// The figures are the medians of the rounds.
#[derive(Serialize)]
struct HandoffReport {
    #[serde(flatten)]
    hedgerow: HandoffFigures,
    peak_rss_mb: Option<u64>,
    /// Whether the database waits for the disk at each commit.
    durable: bool,
    pgqueuer: Option<PeerFigures>,
    /// hedgerow's throughput divided by PgQueuer's.
    ratio: Option<f64>,
}

/// hedgerow and PgQueuer take turns, so that a change in the machine's load affects both.
pub async fn run(scratch: &ScratchDeployment, tasks: usize, rounds: usize) -> Result<()> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for round in 1..=rounds {
        scratch.host.progress(format!("round {round} of {rounds}…"));
        let log = scratch.open_log().await?;
        let figures = measure(&log, &format!("handoff-{round}"), tasks).await;
        log.close().await;
        ours.push(figures?);
        if let Some(schema) = scratch.schema() {
            let idle_tasks = IDLE_TASKS.min(tasks);
            let plan = PeerPlan { tasks, idle_tasks, handoffs: HANDOFFS, batch: SLOTS };
            theirs.extend(pgqueuer::measure(schema, plan).await?);
        }
    }
    let hedgerow = medians(&ours);
    let figures = medians(&Vec::from_iter(theirs.iter().map(|it| it.figures)));
    let pgqueuer = theirs.pop().map(|last| PeerFigures { figures, ..last });
    let ratio =
        pgqueuer.as_ref().map(|_| rounded(hedgerow.handoffs_per_s / figures.handoffs_per_s));
    let durable = match scratch.schema() {
        Some(schema) => schema.is_durable().await?,
        None => true,
    };
    let report = HandoffReport { hedgerow, peak_rss_mb: peak_rss_mb(), durable, pgqueuer, ratio };
    let heading = format!("{tasks} tasks of {HANDOFFS} hand-offs, on {}", scratch.servers());
    scratch.host.report(&report, describe(heading, &report))
}

fn medians(rounds: &[HandoffFigures]) -> HandoffFigures {
    let median = |figure: fn(&HandoffFigures) -> f64| {
        let mut values = Vec::from_iter(rounds.iter().map(figure));
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or_default()
    };
    HandoffFigures {
        handoffs_per_s: median(|it| it.handoffs_per_s),
        idle_p50_ms: median(|it| it.idle_p50_ms),
        idle_p99_ms: median(|it| it.idle_p99_ms),
    }
}

fn describe(heading: String, report: &HandoffReport) -> String {
    let row = |name: &str, HandoffFigures { handoffs_per_s, idle_p50_ms, idle_p99_ms }| {
        format!(
            "{name:16}{handoffs_per_s:>6.0} a second; when idle, {idle_p50_ms:.2} ms median and \
             {idle_p99_ms:.2} ms at the 99th percentile"
        )
    };
    let peer = match &report.pgqueuer {
        Some(peer) => row(&format!("PgQueuer {}", peer.version), peer.figures),
        None => format!("{:16}not run: {}", "PgQueuer", pgqueuer::REQUIREMENTS),
    };
    let mut lines = vec![heading, row("hedgerow", report.hedgerow), peer];
    lines.extend(report.ratio.map(|ratio| format!("hedgerow makes {ratio:.2} times as many.")));
    lines.extend(report.peak_rss_mb.map(|mb| format!("hedgerow's peak memory was {mb} MB.")));
    if !report.durable {
        lines.push("These are not durable: the server has fsync or synchronous_commit off.".into());
    }
    lines.join("\n")
}

/// `name` distinguishes this run's repositories from those already in the log.
pub async fn measure(log: &EventLog, name: &str, tasks: usize) -> Result<HandoffFigures> {
    let (sender, signals) = mpsc::unbounded_channel();
    let handler: Arc<dyn JobHandler> = Arc::new(NoopHandler(sender));
    let config = |role| RoleConfig { role, handler: Arc::clone(&handler), concurrency: SLOTS };
    let pool = WorkerPool {
        log: log.clone(),
        roles: [Role::Gardener, Role::Reviewer].map(config).into(),
        scope: JobScope::Everything,
        timing: WorkerTiming { lease: TIMEOUT, poll: TIMEOUT, publishes_at_once: false },
        health: Arc::default(),
    };
    with_workers(pool, time(log, name, tasks, JobSignals(signals))).await
}

async fn time(
    log: &EventLog,
    name: &str,
    tasks: usize,
    mut signals: JobSignals,
) -> Result<HandoffFigures> {
    let mut repos = Vec::new();
    for number in 0..=REPOS {
        repos.push(noop_tasks::add_repo(log.store(), &format!("{name}-{number}")).await?);
    }
    let command = |repo: &RepoId, number: usize| noop_tasks::file(repo, format!("{name}-{number}"));

    let mut gaps = Vec::new();
    for number in 0..=IDLE_TASKS.min(tasks) {
        let mut last = Instant::now();
        log.execute(AppendRequest::new(ACTOR, [command(&repos[REPOS], number)])).await?;
        while let JobSignal::Claimed(at) = signals.next().await? {
            // Skip the first task, which also waits for connections to open.
            gaps.extend((number > 0).then(|| at - last));
            last = at;
        }
    }

    let start = Instant::now();
    // A poll, too, files a repository's tasks together.
    let file_share = |share: usize| {
        let commands = (share..tasks).step_by(REPOS).map(|number| command(&repos[share], number));
        log.execute(AppendRequest::new(ACTOR, commands))
    };
    try_join_all((0..REPOS).map(file_share)).await?;
    let (mut claims, mut ready) = (0_u32, 0);
    while ready < tasks {
        match signals.next().await? {
            JobSignal::Claimed(_) => claims += 1,
            JobSignal::Ready => ready += 1,
        }
    }
    Ok(HandoffFigures {
        handoffs_per_s: (f64::from(claims) / start.elapsed().as_secs_f64()).round(),
        idle_p50_ms: percentile_ms(&mut gaps, 50),
        idle_p99_ms: percentile_ms(&mut gaps, 99),
    })
}

enum JobSignal {
    Claimed(Instant),
    Ready,
}

struct JobSignals(mpsc::UnboundedReceiver<JobSignal>);

impl JobSignals {
    async fn next(&mut self) -> Result<JobSignal> {
        let signal = tokio::time::timeout(TIMEOUT, self.0.recv()).await.ok().flatten();
        signal.context("no job was claimed for a minute; check the servers with `hedgerow doctor`")
    }
}

struct NoopHandler(mpsc::UnboundedSender<JobSignal>);

#[async_trait]
impl JobHandler for NoopHandler {
    async fn run(&self, job: &ClaimedJob) -> Result<(), JobExit> {
        let _ = self.0.send(JobSignal::Claimed(Instant::now()));
        let outcome = job.execute(noop_tasks::result(&job.task()?)).await;
        if job.task()?.job().is_none() {
            let _ = self.0.send(JobSignal::Ready);
        }
        outcome
    }
}
