//! `run`: every role in one process, until nothing can move.

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use hedgerow_context::sandbox_for;
use hedgerow_domain::{
    AuditCommand, Command, RepoCommand, RepoId, Role, Status, Stream, WaitCause,
};
use hedgerow_runtime::{HealthProblem, WorkerHealth};
use hedgerow_store::{DelayReason, JobScope, JobView, StoreError};

use super::inspect::views;
use crate::app::CliContext;
use crate::crew;
use crate::exit::{INTERRUPTED, NEEDS_ATTENTION};
use crate::logging::tell;
use crate::show::live::LiveProgress;
use crate::show::{advice, print, print_json, tasks};

const LOOK_EVERY: Duration = Duration::from_millis(100);

pub async fn run(
    app: &CliContext,
    repo: &RepoId,
    watch: bool,
    concurrency: usize,
) -> Result<ExitCode> {
    let (store, health) = (app.store(), crew::health(app));
    // Even the first fetch needs room.
    let mut shortage = health.problem(Role::Auditor);
    if let Some(trouble) = &shortage {
        if !watch {
            bail!("{trouble}");
        }
        tell(trouble.to_string());
    }
    while shortage.is_some() {
        tokio::time::sleep(10 * LOOK_EVERY).await;
        shortage = health.problem(Role::Auditor);
    }
    let was_read_before = store.repo(repo).await?.default_branch.is_some();
    let outage_wait = match app.worker_context.open(repo, store).await {
        Ok(context) => {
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
    // Whatever they wait for, this run may be the one that has it.
    let scope = JobScope::Repo(repo.clone());
    for job in store.jobs(&scope).await? {
        app.log.wake(&job.stream).await?;
    }

    let mut vigil = IdleWatcher {
        app,
        scope: scope.clone(),
        health: Arc::clone(&health),
        outage_wait,
        stays_up: watch,
        outages: HashMap::new(),
        troubles: Vec::new(),
        live: LiveProgress::start(store, repo).await?,
    };
    let until_still = async {
        let is_sync = |job: &JobView| matches!(job.stream, Stream::Repo(_));
        // Merges and people's tasks are seen first, so that the audit knows of them.
        vigil.while_moving(is_sync).await?;
        if store.repo(repo).await?.trouble.is_none_or(|trouble| trouble.cause.is_none()) {
            app.decide(Command::Audit(
                repo.clone(),
                AuditCommand::Request { after: audits_before },
            ))
            .await?;
        }
        vigil.while_moving(|job| !is_sync(job)).await?;
        if !watch {
            return Ok(());
        }
        loop {
            tokio::time::sleep(10 * LOOK_EVERY).await;
            vigil.while_moving(|_| true).await?;
        }
    };
    let roles = [
        (Role::Auditor, 2),
        (Role::Gardener, concurrency),
        (Role::Reviewer, concurrency),
        (Role::Cleanup, 1),
    ];
    let finished =
        crew::work(app, &roles, scope, Arc::clone(&health), until_still).await?.is_some();
    let troubles = std::mem::take(&mut vigil.troubles);
    drop(vigil);

    let status = report(app, repo, &troubles).await?;
    Ok(match (finished, watch) {
        (true, _) => status,
        (false, true) => ExitCode::SUCCESS,
        (false, false) => {
            tell("Interrupted. The next run goes on from here.");
            ExitCode::from(INTERRUPTED)
        }
    })
}

struct IdleWatcher<'a> {
    app: &'a CliContext,
    scope: JobScope,
    health: Arc<WorkerHealth>,
    /// What kept this process from claiming the jobs that were due at the last look.
    troubles: Vec<HealthProblem>,
    outage_wait: Duration,
    stays_up: bool,
    /// When this run first found each job held up by an outage.
    outages: HashMap<Stream, Instant>,
    live: LiveProgress,
}

impl IdleWatcher<'_> {
    async fn while_moving(&mut self, counts: impl Fn(&JobView) -> bool) -> Result<()> {
        let mut last_answer = Instant::now();
        loop {
            match self.is_moving(&counts).await {
                Ok(false) => return Ok(()),
                Ok(true) => last_answer = Instant::now(),
                // The workers ride out the database's outage, so they are not stopped for it.
                Err(error)
                    if error.downcast_ref().is_some_and(StoreError::is_transient)
                        && (self.stays_up || last_answer.elapsed() < self.outage_wait) => {}
                Err(error) => return Err(error),
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn is_moving(&mut self, counts: &impl Fn(&JobView) -> bool) -> Result<bool> {
        let jobs = self.app.store().jobs(&self.scope).await?;
        self.live.update(&jobs).await?;
        let mut moving = false;
        self.troubles.clear();
        for job in jobs.iter().filter(|job| counts(job)) {
            moving |= self.can_move(job).await?;
        }
        Ok(moving)
    }

    async fn can_move(&mut self, job: &JobView) -> Result<bool> {
        let is_left =
            job.holder.is_none() && !job.paused && job.delay_reason != Some(DelayReason::Poll);
        if let Some(trouble) = self.health.problem(job.role).filter(|_| is_left) {
            let since = self.outages.entry(job.stream.clone()).or_insert_with(Instant::now);
            let may_pass =
                matches!(trouble, HealthProblem::Shortage(_)) && since.elapsed() < self.outage_wait;
            if !self.troubles.contains(&trouble) {
                self.troubles.push(trouble);
            }
            return Ok(may_pass);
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

async fn report(app: &CliContext, repo: &RepoId, troubles: &[HealthProblem]) -> Result<ExitCode> {
    let views = views(app, Some(repo)).await?;
    let mut next =
        advice::after_run(app.store(), repo, app.worker_context.operator.arguments()).await?;
    next.extend(troubles.iter().map(|trouble| format!("\n{trouble}")));
    if app.json {
        print_json(&views)?;
        next.iter().for_each(tell);
    } else {
        tasks::table(&views)?;
        next.iter().try_for_each(print)?;
    }
    let needs_attention = [Status::Escalated, Status::Waiting, Status::Invalid];
    Ok(if views.iter().any(|view| needs_attention.contains(&view.state)) {
        ExitCode::from(NEEDS_ATTENTION)
    } else if !troubles.is_empty() || app.store().repo(repo).await?.trouble.is_some() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
