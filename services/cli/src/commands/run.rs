//! `run`: every role in one process, until no job can progress.

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hedgerow_context::sandbox_for;
use hedgerow_domain::{
    AuditCommand, Command, RepoCommand, RepoId, Role, Status, Stream, WaitCause,
};
use hedgerow_runtime::{HealthProblem, WorkerHealth};
use hedgerow_store::{DelayReason, JobScope, JobView, StoreError};
use hedgerow_views::next_steps;

use super::status::views;
use crate::context::CliContext;
use crate::error::{CommandError, INTERRUPTED, NEEDS_ATTENTION, Result};
use crate::logging::notify;
use crate::output::progress::LiveProgress;
use crate::output::{print, print_json, tasks};
use crate::{notices, workers};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub async fn run(
    app: &CliContext,
    repo: &RepoId,
    watch: bool,
    concurrency: usize,
) -> Result<ExitCode> {
    let (store, health) = (app.store(), workers::health(app));
    // Even the first fetch needs free space.
    let mut shortage = health.problem(Role::Auditor);
    if let Some(trouble) = &shortage {
        if !watch {
            return Err(CommandError::failure(trouble));
        }
        notify(trouble.to_string());
    }
    while shortage.is_some() {
        tokio::time::sleep(10 * POLL_INTERVAL).await;
        shortage = health.problem(Role::Auditor);
    }
    let was_read_before = store.repo(repo).await?.default_branch.is_some();
    let mut has_standing_issue = app.settings.issues.standing;
    let outage_wait = match app.worker_context.open(repo, store).await {
        Ok(context) => {
            has_standing_issue = context.settings.issues.standing;
            sandbox_for(&context.settings).map(|_| context.settings.fleet.outage_wait)?
        }
        // An address that has never worked is more likely wrong than down.
        Err(error) if was_read_before && error.0.wait_cause() == Some(WaitCause::Outage) => {
            app.settings.fleet.outage_wait
        }
        Err(error) => return Err(error.into()),
    };
    let audits_before = store.audit(repo).await?.count;
    app.decide(Command::Repo(repo.clone(), RepoCommand::Add)).await?;
    // Wake every waiting job: this run may have the key or setting that it was waiting for.
    let scope = JobScope::Repo(repo.clone());
    for job in store.jobs(&scope).await? {
        app.log.wake(&job.stream).await?;
    }

    let mut watcher = IdleWatcher::start(app, repo, Arc::clone(&health), outage_wait).await?;
    watcher.is_watching = watch;
    let until_idle = async {
        let is_sync = |job: &JobView| matches!(job.stream, Stream::Repo(_));
        // Poll the repository first, so that the audit knows of merges and hand-written tasks.
        watcher.wait_until_idle(is_sync).await?;
        if store.repo(repo).await?.trouble.is_none_or(|trouble| trouble.cause.is_none()) {
            app.decide(Command::Audit(
                repo.clone(),
                AuditCommand::Request { after: audits_before },
            ))
            .await?;
        }
        watcher.wait_until_idle(|job| !is_sync(job)).await?;
        if has_standing_issue {
            // A poll writes that issue, which should say where the work ended.
            app.log.wake(&Stream::Repo(repo.clone())).await?;
            watcher.wait_until_idle(|_| true).await?;
        }
        if !watch {
            return Ok(());
        }
        loop {
            tokio::time::sleep(10 * POLL_INTERVAL).await;
            watcher.wait_until_idle(|_| true).await?;
        }
    };
    let roles = [
        (Role::Auditor, 2),
        (Role::Gardener, concurrency),
        (Role::Reviewer, concurrency),
        (Role::Cleanup, 1),
    ];
    let work = workers::run_until(app, &roles, scope, Arc::clone(&health), until_idle);
    let finished = notices::send_during(app, Some(repo), work).await?.is_some();
    let problems = std::mem::take(&mut watcher.problems);
    drop(watcher);

    let status = report(app, repo, &problems).await?;
    Ok(match (finished, watch) {
        (true, _) => status,
        (false, true) => ExitCode::SUCCESS,
        (false, false) => {
            notify("Interrupted. The next run continues from here.");
            ExitCode::from(INTERRUPTED)
        }
    })
}

/// Polls the repository's jobs until none can progress, and updates the live display meanwhile.
pub(super) struct IdleWatcher<'a> {
    app: &'a CliContext,
    scope: JobScope,
    health: Arc<WorkerHealth>,
    /// What kept this process from claiming the jobs that were due at the last poll.
    pub problems: Vec<HealthProblem>,
    outage_wait: Duration,
    is_watching: bool,
    /// A role that has no worker here. Its jobs are neither shown nor waited for.
    pub absent_role: Option<Role>,
    /// When this run first saw each job blocked by an outage.
    outages: HashMap<Stream, Instant>,
    live: LiveProgress,
}

impl<'a> IdleWatcher<'a> {
    pub(super) async fn start(
        app: &'a CliContext,
        repo: &RepoId,
        health: Arc<WorkerHealth>,
        outage_wait: Duration,
    ) -> Result<Self> {
        Ok(Self {
            app,
            scope: JobScope::Repo(repo.clone()),
            health,
            outage_wait,
            is_watching: false,
            absent_role: None,
            outages: HashMap::new(),
            problems: Vec::new(),
            live: LiveProgress::start(app.store(), repo).await?,
        })
    }

    pub(super) async fn wait_until_idle(
        &mut self,
        counts: impl Fn(&JobView) -> bool,
    ) -> Result<()> {
        let mut last_answer = Instant::now();
        loop {
            match self.is_busy(&counts).await {
                Ok(false) => return Ok(()),
                Ok(true) => last_answer = Instant::now(),
                // The workers wait for the database to come back, so do not stop them.
                Err(error)
                    if error.downcast_ref().is_some_and(StoreError::is_transient)
                        && (self.is_watching || last_answer.elapsed() < self.outage_wait) => {}
                Err(error) => return Err(error),
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn is_busy(&mut self, counts: &impl Fn(&JobView) -> bool) -> Result<bool> {
        let mut jobs = self.app.store().jobs(&self.scope).await?;
        jobs.retain(|job| Some(job.role) != self.absent_role);
        self.live.update(&jobs).await?;
        let mut is_busy = false;
        self.problems.clear();
        for job in jobs.iter().filter(|job| counts(job)) {
            is_busy |= self.can_progress(job).await?;
        }
        Ok(is_busy)
    }

    async fn can_progress(&mut self, job: &JobView) -> Result<bool> {
        let is_unclaimed =
            job.holder.is_none() && !job.paused && job.delay_reason != Some(DelayReason::Poll);
        if let Some(trouble) = self.health.problem(job.role).filter(|_| is_unclaimed) {
            let since = self.outages.entry(job.stream.clone()).or_insert_with(Instant::now);
            let may_clear =
                matches!(trouble, HealthProblem::Shortage(_)) && since.elapsed() < self.outage_wait;
            if !self.problems.contains(&trouble) {
                self.problems.push(trouble);
            }
            return Ok(may_clear);
        }
        Ok(match job.delay_reason {
            _ if job.paused => job.holder.is_some() && !job.due_in.is_zero(),
            Some(DelayReason::Poll) => false,
            Some(DelayReason::Outage) => {
                let since = self.outages.entry(job.stream.clone()).or_insert_with(Instant::now);
                since.elapsed() + job.due_in < self.outage_wait
            }
            Some(DelayReason::Retry) | None => {
                if self.outages.contains_key(&job.stream) {
                    let state = self.app.store().state(&job.stream).await?;
                    if state.as_task().is_some_and(|task| task.wait.is_none()) {
                        self.outages.remove(&job.stream);
                    }
                }
                true
            }
        })
    }
}

async fn report(app: &CliContext, repo: &RepoId, problems: &[HealthProblem]) -> Result<ExitCode> {
    let views = views(app, Some(repo)).await?;
    let mut next =
        next_steps::after_run(app.store(), repo, app.worker_context.operator.arguments()).await?;
    next.extend(problems.iter().map(|trouble| format!("\n{trouble}")));
    if app.json {
        print_json(&views)?;
        next.iter().for_each(notify);
    } else {
        tasks::table(&views)?;
        next.iter().try_for_each(print)?;
    }
    let needs_attention = [Status::Escalated, Status::Waiting, Status::Invalid];
    Ok(if views.iter().any(|view| needs_attention.contains(&view.state)) {
        ExitCode::from(NEEDS_ATTENTION)
    } else if !problems.is_empty() || app.store().repo(repo).await?.trouble.is_some() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
