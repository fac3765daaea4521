//! `bench handoff`: how fast work passes from one worker to the next. A hand-off is an append, a
//! publish, a delivery and a claim, by the code and with the durability that real jobs have.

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
use tokio_util::sync::CancellationToken;

use super::hollow::{self, ACTOR, HANDOFFS};
use super::scratch::ScratchDeployment;
use super::{peak_rss_mb, percentile_ms};
use crate::show::{print, print_json};

const REPOS: usize = 10;
const SLOTS: usize = 128;
const LONE_TASKS: usize = 40;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Serialize)]
pub struct HandoffFigures {
    pub handoffs_per_s: f64,
    pub idle_p50_ms: f64,
    pub idle_p99_ms: f64,
    peak_rss_mb: Option<u64>,
}

pub async fn handoff(scratch: &ScratchDeployment, tasks: usize, json: bool) -> Result<()> {
    let log = scratch.open_log().await?;
    let figures = measure(&log, "handoff", tasks).await;
    log.close().await;
    let figures = figures?;
    if json {
        return print_json(&figures);
    }
    let HandoffFigures { handoffs_per_s, idle_p50_ms, idle_p99_ms, peak_rss_mb } = figures;
    print(format!("{tasks} tasks of {HANDOFFS} hand-offs, on {}", scratch.servers()))?;
    print(format!("hand-offs a second  {handoffs_per_s:.0}"))?;
    print(format!(
        "one, when idle      {idle_p50_ms:.2} ms median, {idle_p99_ms:.2} ms at the 99th percentile"
    ))?;
    peak_rss_mb.map_or(Ok(()), |megabytes| print(format!("peak memory         {megabytes} MB")))
}

/// `name` tells this run's repositories from those that the log already has.
pub async fn measure(log: &EventLog, name: &str, tasks: usize) -> Result<HandoffFigures> {
    let (sender, arrivals) = mpsc::unbounded_channel();
    let handler: Arc<dyn JobHandler> = Arc::new(NoopHandler(sender));
    let station = |role| RoleConfig { role, handler: Arc::clone(&handler), concurrency: SLOTS };
    let crew = WorkerPool {
        log: log.clone(),
        roles: [Role::Gardener, Role::Reviewer].map(station).into(),
        scope: JobScope::Everything,
        timing: WorkerTiming { lease: PATIENCE, poll: PATIENCE, publishes_at_once: false },
        health: Arc::default(),
    };
    let shutdown = CancellationToken::new();
    let timing = async {
        let _stop_the_crew = shutdown.clone().drop_guard();
        time(log, name, tasks, JobSignals(arrivals)).await
    };
    tokio::join!(crew.run(&shutdown), timing).1
}

async fn time(
    log: &EventLog,
    name: &str,
    tasks: usize,
    mut arrivals: JobSignals,
) -> Result<HandoffFigures> {
    let mut repos = Vec::new();
    for number in 0..=REPOS {
        repos.push(hollow::add_repo(log.store(), &format!("{name}-{number}")).await?);
    }
    let file = async |repo: &RepoId, number: usize| {
        log.execute(AppendRequest::new(ACTOR, [hollow::file(repo, format!("{name}-{number}"))]))
            .await
    };

    let mut gaps = Vec::new();
    for number in 0..=LONE_TASKS.min(tasks) {
        let mut last = Instant::now();
        file(&repos[REPOS], number).await?;
        while let JobSignal::Claimed(at) = arrivals.next().await? {
            // The first task waits for the connections to open.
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
        match arrivals.next().await? {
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
        let arrival = tokio::time::timeout(PATIENCE, self.0.recv()).await.ok().flatten();
        arrival.context("no job was claimed for a minute; `hedgerow doctor` tries the servers")
    }
}

struct NoopHandler(mpsc::UnboundedSender<JobSignal>);

#[async_trait]
impl JobHandler for NoopHandler {
    async fn run(&self, job: &ClaimedJob) -> Result<(), JobExit> {
        let _ = self.0.send(JobSignal::Claimed(Instant::now()));
        let outcome = job.execute(hollow::result(&job.task()?)).await;
        if job.task()?.job().is_none() {
            let _ = self.0.send(JobSignal::Ready);
        }
        outcome
    }
}
