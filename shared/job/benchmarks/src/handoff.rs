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
use serde::Serialize;
use tokio::sync::mpsc;

use crate::support::noop_tasks::{self, ACTOR, HANDOFFS};
use crate::support::scratch::ScratchDeployment;
use crate::support::{peak_rss_mb, percentile_ms, with_workers};

const REPOS: usize = 10;
const SLOTS: usize = 128;
const IDLE_TASKS: usize = 40;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Throughput under load, and the latency of one hand-off in an idle system.
#[derive(Serialize)]
pub struct HandoffFigures {
    pub handoffs_per_s: f64,
    pub idle_p50_ms: f64,
    pub idle_p99_ms: f64,
    peak_rss_mb: Option<u64>,
}

pub async fn run(scratch: &ScratchDeployment, tasks: usize) -> Result<()> {
    let log = scratch.open_log().await?;
    let figures = measure(&log, "handoff", tasks).await;
    log.close().await;
    let figures = figures?;
    let HandoffFigures { handoffs_per_s, idle_p50_ms, idle_p99_ms, peak_rss_mb } = figures;
    let mut lines = vec![
        format!("{tasks} tasks of {HANDOFFS} hand-offs, on {}", scratch.servers()),
        format!("hand-offs a second  {handoffs_per_s:.0}"),
        format!(
            "one, when idle      {idle_p50_ms:.2} ms median, {idle_p99_ms:.2} ms at the 99th percentile"
        ),
    ];
    lines.extend(peak_rss_mb.map(|megabytes| format!("peak memory         {megabytes} MB")));
    scratch.host.report(&figures, lines.join("\n"))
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
    let file = async |repo: &RepoId, number: usize| {
        log.execute(AppendRequest::new(ACTOR, [noop_tasks::file(repo, format!("{name}-{number}"))]))
            .await
    };

    let mut gaps = Vec::new();
    for number in 0..=IDLE_TASKS.min(tasks) {
        let mut last = Instant::now();
        file(&repos[REPOS], number).await?;
        while let JobSignal::Claimed(at) = signals.next().await? {
            // Skip the first task, which also waits for connections to open.
            gaps.extend((number > 0).then(|| at - last));
            last = at;
        }
    }

    let start = Instant::now();
    let file_share = async |share: usize| {
        for number in (share..tasks).step_by(REPOS) {
            file(&repos[share], number).await?;
        }
        anyhow::Ok(())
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
        peak_rss_mb: peak_rss_mb(),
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
