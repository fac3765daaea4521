//! Times the real auditor's polls of a repository, and merges in one that has a long queue.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use hedgerow_domain::{Command, JobKind, RepoCommand, RepoId, Role, Stream, TaskId};
use hedgerow_formats::BACKLOG_DIR;
use hedgerow_runtime::{ClaimedJob, JobExit, JobHandler, RoleConfig, WorkerPool, WorkerTiming};
use hedgerow_store::{AppendRequest, JobScope, JobView};
use serde::Serialize;
use tokio::sync::mpsc;

use super::history::{commands_of_jobs, merge};
use crate::host::Instance;
use crate::support::fleet::{STALL_TIMEOUT, ensure_repo_readable};
use crate::support::noop_tasks::{self, ACTOR};
use crate::support::repo::{BenchRepo, DEFAULT_FILES};
use crate::support::scratch::ScratchDeployment;
use crate::support::{percentile_ms, with_workers};

/// The first polls fetch, file the tasks and start an audit.
const WARM_UP_POLLS: usize = 2;
const REST_CHECK: Duration = Duration::from_millis(20);

/// What a queue of tasks that all name one file costs.
#[derive(Serialize)]
pub struct QueueFigures {
    pub queued_tasks: usize,
    pub queue_idle_poll_ms: f64,
    pub queue_full_poll_ms: f64,
    /// The append that records a merge and admits the next task.
    pub merge_ms: f64,
    pub merge_events: usize,
}

pub async fn time_queue(
    scratch: &ScratchDeployment,
    instance: &Instance,
    queued_tasks: usize,
    runs: usize,
) -> Result<QueueFigures> {
    let (log, name) = (&instance.log, |number: usize| format!("queued-{number:07}"));
    let repo = BenchRepo::create(scratch.folder().join("queue"), DEFAULT_FILES).await?;
    let file = |number| {
        let text = format!("# Add note {number}\n\nAdd it.\n\n## Files\n\n- `README.md`\n");
        (format!("{BACKLOG_DIR}/{}.md", name(number)), text)
    };
    repo.add_files((0..=queued_tasks).map(file)).await?;
    noop_tasks::add_repo_at(log.store(), repo.id.clone()).await?;
    let [queue_idle_poll_ms, queue_full_poll_ms] =
        time_polls(scratch, instance, &repo.id, runs).await?;

    let (mut times, mut merge_events) = (Vec::new(), 0);
    for number in 0..runs.min(queued_tasks) {
        let id = TaskId::of(&repo.id, &name(number));
        let mut state = log.store().state(&Stream::Task(id.clone())).await?;
        log.execute(AppendRequest::new(ACTOR, commands_of_jobs(&mut state)?)).await?;
        let request = AppendRequest::new(ACTOR, [merge(&log.store().task(&id).await?)]);
        let start = Instant::now();
        merge_events = merge_events.max(log.execute(request).await?.messages.len());
        times.push(start.elapsed());
    }
    // Its next task must not be taken for one of the hand-offs that are measured later.
    let pause = Command::Repo(repo.id, RepoCommand::Pause);
    log.execute(AppendRequest::new(ACTOR, [pause])).await?;
    let merge_ms = percentile_ms(&mut times, 50);
    Ok(QueueFigures {
        queued_tasks,
        queue_idle_poll_ms,
        queue_full_poll_ms,
        merge_ms,
        merge_events,
    })
}

/// The median times of a poll that the timer starts, and of one that a webhook does, which reads
/// everything. Each runs from the moment at which its job is made due.
pub async fn time_polls(
    scratch: &ScratchDeployment,
    Instance { log, context }: &Instance,
    repo: &RepoId,
    runs: usize,
) -> Result<[f64; 2]> {
    let (ended, mut ends) = mpsc::unbounded_channel();
    let auditor = (scratch.host.handler)(Role::Auditor, Arc::clone(context));
    let handler = Arc::new(WatchedAuditor { auditor, ended });
    let (scope, stream) = (JobScope::Repo(repo.clone()), Stream::Repo(repo.clone()));
    let pool = WorkerPool {
        log: log.clone(),
        roles: vec![RoleConfig { role: Role::Auditor, handler, concurrency: 2 }],
        scope: scope.clone(),
        timing: WorkerTiming { lease: STALL_TIMEOUT, poll: STALL_TIMEOUT, publishes_at_once: true },
        health: Arc::default(),
    };
    let mut poll = async |is_full: bool| {
        let is_at_rest = |job: &JobView| {
            job.role != Role::Auditor || job.delay_reason.is_some() && !job.due_in.is_zero()
        };
        while !log.store().jobs(&scope).await?.iter().all(is_at_rest) {
            tokio::time::sleep(REST_CHECK).await;
        }
        ensure_repo_readable(log, repo).await?;
        while ends.try_recv().is_ok() {}
        let start = Instant::now();
        if is_full { log.wake(&stream).await } else { log.make_due(&stream).await }?;
        let end = tokio::time::timeout(STALL_TIMEOUT, ends.recv()).await.ok().flatten();
        anyhow::Ok(end.context("the poll did not end")? - start)
    };
    let polls = async {
        let (mut idle, mut full) = (Vec::new(), Vec::new());
        for _ in 0..WARM_UP_POLLS {
            poll(true).await?;
        }
        for _ in 0..runs {
            full.push(poll(true).await?);
            idle.push(poll(false).await?);
        }
        Ok([idle, full].map(|mut times| percentile_ms(&mut times, 50)))
    };
    with_workers(pool, polls).await
}

/// The real auditor, which also says when each poll has ended.
struct WatchedAuditor {
    auditor: Arc<dyn JobHandler>,
    ended: mpsc::UnboundedSender<Instant>,
}

#[async_trait]
impl JobHandler for WatchedAuditor {
    async fn run(&self, job: &ClaimedJob) -> Result<(), JobExit> {
        let outcome = self.auditor.run(job).await;
        if job.kind() == JobKind::Sync {
            let _ = self.ended.send(Instant::now());
        }
        outcome
    }
}
