//! Tells `run` and `trial` when their workers have nothing more to do.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hedgerow_domain::{Role, Stream};
use hedgerow_runtime::{HealthProblem, WorkerHealth};
use hedgerow_store::{DelayReason, JobScope, JobView, StoreError};

use crate::context::CliContext;
use crate::error::Result;
use crate::logging::DISPLAY;
use crate::output::progress::LiveProgress;

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How often a watch reads the jobs when there is no display to show them on.
const UNSEEN_INTERVAL: Duration = Duration::from_secs(10);

/// Whether it is one of the jobs that never finish: a repository's poll or an organisation's listing.
pub(super) fn is_sync(job: &JobView) -> bool {
    matches!(job.stream, Stream::Repo(_) | Stream::Organisation(_))
}

/// Polls the scope's jobs until none can progress, and updates the live display meanwhile.
pub(super) struct IdleWatcher<'a> {
    app: &'a CliContext,
    scope: JobScope,
    health: Arc<WorkerHealth>,
    /// What kept this process from claiming the jobs that were due at the last poll.
    pub problems: Vec<HealthProblem>,
    outage_wait: Duration,
    pub is_watching: bool,
    /// A role that has no worker here. Its jobs are neither shown nor waited for.
    pub absent_role: Option<Role>,
    /// When this run first saw each job blocked by an outage.
    outages: HashMap<Stream, Instant>,
    /// The polls that have ended during this wait. With many repositories, the first are due again
    /// before the last have run, so there may be no moment at which all are at rest.
    polled: HashSet<Stream>,
    /// Whether, at the last look, a job other than a poll could progress.
    has_more_than_polls: bool,
    live: LiveProgress,
}

impl<'a> IdleWatcher<'a> {
    pub(super) async fn start(
        app: &'a CliContext,
        scope: JobScope,
        health: Arc<WorkerHealth>,
        outage_wait: Duration,
    ) -> Result<Self> {
        Ok(Self {
            app,
            health,
            outage_wait,
            is_watching: false,
            absent_role: None,
            outages: HashMap::new(),
            problems: Vec::new(),
            live: LiveProgress::start(app.store(), &scope).await?,
            polled: HashSet::new(),
            has_more_than_polls: false,
            scope,
        })
    }

    pub(super) async fn wait_until_idle(
        &mut self,
        counts: impl Fn(&JobView) -> bool,
    ) -> Result<()> {
        let mut last_answer = Instant::now();
        self.polled.clear();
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

    /// Keeps the display and `problems` current. Returns only if the store fails for good.
    pub(super) async fn keep_watching(&mut self) -> Result<()> {
        loop {
            self.polled.clear();
            // With many repositories some poll is always due, and that is not worth following closely.
            let is_busy = match self.is_busy(&|_| true).await {
                Ok(_) => self.has_more_than_polls,
                Err(error) if error.downcast_ref().is_some_and(StoreError::is_transient) => false,
                Err(error) => return Err(error),
            };
            tokio::time::sleep(match (DISPLAY.is_hidden(), is_busy) {
                (true, _) => UNSEEN_INTERVAL,
                (false, true) => POLL_INTERVAL,
                (false, false) => 10 * POLL_INTERVAL,
            })
            .await;
        }
    }

    async fn is_busy(&mut self, counts: &impl Fn(&JobView) -> bool) -> Result<bool> {
        let mut jobs = self.app.store().jobs(&self.scope).await?;
        jobs.retain(|job| Some(job.role) != self.absent_role);
        self.live.update(&jobs).await?;
        let mut is_busy = false;
        self.problems.clear();
        self.has_more_than_polls = false;
        for job in jobs.iter().filter(|job| counts(job)) {
            if is_sync(job) && job.delay_reason == Some(DelayReason::Poll) {
                self.polled.insert(job.stream.clone());
            }
            let can_progress = !self.polled.contains(&job.stream) && self.can_progress(job).await?;
            self.has_more_than_polls |= can_progress && !is_sync(job);
            is_busy |= can_progress;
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
