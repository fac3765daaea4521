//! Decides whether a poll has anything to do, and whether the forge's quota allows it now.
//!
//! A poll's result depends on the forge, the log, the settings and the time. `last_poll` records all
//! four as they were *before* the last poll that ran to its end. So a change during a poll, or a poll
//! that fails part way, leads to another one.
//!
//! - `fingerprints` reads the forge's side, for many repositories at once.
//! - `quota` keeps polls within the forge's limits.
//! - `replies` keeps what a poll read, so that the next one costs no quota.

mod fingerprints;
mod last_poll;
mod quota;
mod replies;

use std::sync::Arc;
use std::time::{Duration, Instant};

use hedgerow_context::{RepoContext, Result, WorkerContext};
use hedgerow_domain::{BlobId, CommitId, RepoId};
use hedgerow_forge::{ChangeSignal, RepoAddress};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::Settings;
use hedgerow_store::{DelayReason, PollState};

use self::last_poll::{LastPoll, PollInputs, PollReason};
use self::quota::PollPace;
pub(crate) use self::replies::PollReplies;
use crate::task_index::TaskIndex;

/// A forge's times are in whole seconds, and its APIs can lag behind one another. So a poll that
/// begins this soon after its fingerprint changed is made once more.
const SETTLING_TIME: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(10));
/// A repository with no fingerprint is polled less often once it has been idle this long.
const IDLE_AFTER: Duration = Duration::from_mins(10);
/// This leaves half a minute for the poll, within the two minutes in which a change is seen.
const IDLE_INTERVAL: Duration = Duration::from_secs(90);

/// The deadline of a poll that has to look again, because no fingerprint shows what it waits for.
pub(crate) const KEEP_LOOKING: jiff::Timestamp = jiff::Timestamp::UNIX_EPOCH;

/// What all of a process's polls share.
pub(crate) struct PollGate {
    /// `fleet.poll`.
    interval: Duration,
    may_slow_down: bool,
    /// A hash of the program's version and the operator's settings.
    settings: String,
    started: Instant,
}

/// A poll that may go ahead.
pub(crate) struct AdmittedPoll<'a> {
    gate: &'a PollGate,
    signal: ChangeSignal,
    state: PollState,
    inputs: PollInputs,
    last: Option<LastPoll>,
    replies: Arc<PollReplies>,
}

impl PollGate {
    pub(crate) fn new(context: &WorkerContext) -> Self {
        let operator = &context.operator;
        let settings = format!("{} {}", env!("CARGO_PKG_VERSION"), operator.repository_layers());
        Self {
            interval: operator
                .settings(&[], None)
                .unwrap_or_else(|_| Settings::default())
                .fleet
                .poll,
            may_slow_down: !operator.sets_poll_interval(),
            settings: BlobId::of(settings.as_bytes()).to_string(),
            started: Instant::now(),
        }
    }

    /// `None` if nothing has changed, or if the poll has been put off.
    pub(crate) async fn admit(
        &self,
        job: &ClaimedJob,
        context: &WorkerContext,
    ) -> Result<Option<AdmittedPoll<'_>>> {
        let (store, repo) = (job.store(), job.repo());
        let address = RepoAddress::from_canonical(job.address().as_str());
        let forge = context.open_forge(&address, store)?;
        let signal = forge.change_signal();
        let watched_as = match &signal {
            ChangeSignal::Fingerprint { quota } => Some((quota.clone(), address.key().to_owned())),
            _ => None,
        };
        let mut state = match store.poll_state(repo).await? {
            Some(state) if state.watched_as == watched_as => state,
            _ => {
                store.start_polling(repo, watched_as.as_ref()).await?;
                read_state(job).await?
            }
        };
        let last: Option<LastPoll> =
            state.last_poll.as_deref().and_then(|text| serde_json::from_str(text).ok());
        let pace = watched_as.as_ref().map(|(quota, _)| PollPace::new(quota, self.interval));
        // This comes first, so that those that wait have their fingerprints read together.
        if let (Some(pace), None) = (&pace, &last)
            && !pace.admit(job, first_reason(job, &state).await?).await?
        {
            return Ok(None);
        }
        // A poll that was asked for runs whatever the fingerprint says, and should not wait for it.
        let is_asked_for = last.as_ref().is_some_and(|last| last.inputs.wakes != state.wakes);
        // A new process does not rely on what was read before it started.
        let max_age = self.interval.min(self.started.elapsed());
        if let Some((quota, _)) = &watched_as
            && !is_asked_for
            && state.read_ago >= max_age
        {
            fingerprints::refresh(job, &*forge, quota, max_age).await?;
            state = read_state(job).await?;
        }
        let inputs = PollInputs {
            forge: state.fingerprint.clone(),
            log: store.repo_change_token(repo).await?,
            settings: self.settings.clone(),
            wakes: state.wakes,
        };
        let replies = Arc::new(PollReplies::new(store, repo));
        let poll = AdmittedPoll { gate: self, signal, state, inputs, last, replies };
        let is_allowed = match (pace, poll.reason(repo)) {
            (None, _) | (_, Some(PollReason::First)) => true,
            (Some(pace), Some(reason)) => pace.admit(job, reason).await?,
            (Some(_), None) => false,
        };
        Ok(is_allowed.then_some(poll))
    }
}

impl AdmittedPoll<'_> {
    /// Call this after the fetch. Returns whether the rest of the poll is needed.
    pub(crate) fn begin(&mut self, job: &ClaimedJob, context: &RepoContext) -> bool {
        if self.has_fingerprint() {
            context.forge.start_poll(self.replies.clone());
            return true;
        }
        let refs = format!("{} {:?}", context.refs.default_branch, context.refs.branches);
        self.inputs.forge = Some(BlobId::of(refs.as_bytes()).to_string());
        let idle_for = self.state.now.duration_since(self.unchanged_since()).unsigned_abs();
        if self.gate.may_slow_down && idle_for >= IDLE_AFTER {
            job.run_again_after(DelayReason::Poll, IDLE_INTERVAL);
        }
        self.signal != ChangeSignal::Branches || self.reason(job.repo()).is_some()
    }

    /// Whether later polls may be skipped on the strength of this one, so that it must not leave
    /// anything for them to read.
    pub(crate) fn must_read_everything(&self) -> bool {
        self.has_fingerprint() && self.inputs.forge.is_some() && self.is_settled()
    }

    /// Whether the default branch has moved since [`Self::record_tip`], by any worker.
    pub(crate) fn has_moved_to(&self, tip: &CommitId) -> bool {
        self.state.tip.as_ref().is_some_and(|last| last != tip.as_str())
    }

    /// This is apart from the poll's record, because the rest of the poll may keep failing.
    pub(crate) async fn record_tip(&self, job: &ClaimedJob, tip: &CommitId) -> Result<()> {
        if self.state.tip.as_deref() != Some(tip.as_str()) {
            job.store().record_tip(job.repo(), tip.as_str()).await?;
        }
        Ok(())
    }

    /// Call this whether or not the poll succeeded.
    pub(crate) async fn count_requests(&self, job: &ClaimedJob) -> Result<()> {
        let ChangeSignal::Fingerprint { quota } = &self.signal else { return Ok(()) };
        PollPace::new(quota, self.gate.interval)
            .count(job.store(), self.replies.reads().await)
            .await
    }

    /// Records a poll that ran to its end.
    pub(crate) async fn complete(self, job: &ClaimedJob) -> Result<()> {
        if self.must_read_everything() || self.replies.are_mostly_unread().await {
            self.replies.delete_unread().await?;
        }
        let record = LastPoll {
            is_settled: self.is_settled(),
            unchanged_since: self.unchanged_since(),
            at: self.state.now,
            deadline: job.deadline(),
            inputs: self.inputs,
        };
        let record = serde_json::to_string(&record).map_err(JobExit::crash)?;
        Ok(job.store().record_poll(job.repo(), &record).await?)
    }

    fn reason(&self, repo: &RepoId) -> Option<PollReason> {
        let Some(last) = &self.last else { return Some(PollReason::First) };
        last.reason_to_poll(&self.inputs, self.state.now, self.gate.interval, seed_of(repo))
    }

    fn has_fingerprint(&self) -> bool {
        matches!(self.signal, ChangeSignal::Fingerprint { .. })
    }

    /// A poll that was asked for may have seen a state that no fingerprint shows.
    fn is_settled(&self) -> bool {
        let settling = (self.gate.interval / 6).clamp(SETTLING_TIME.0, SETTLING_TIME.1);
        let is_asked_for =
            self.last.as_ref().is_some_and(|it| it.inputs.wakes != self.inputs.wakes);
        !self.has_fingerprint() || (self.state.changed_ago >= settling && !is_asked_for)
    }

    fn unchanged_since(&self) -> jiff::Timestamp {
        let unchanged = self.last.as_ref().filter(|last| last.inputs == self.inputs);
        unchanged.map_or(self.state.now, |last| last.unchanged_since)
    }
}

/// Only a first poll that nobody is waiting for gives way to others.
async fn first_reason(job: &ClaimedJob, state: &PollState) -> Result<PollReason> {
    let is_awaited = state.wakes > 0
        || TaskIndex::read(job.store(), job.repo()).await?.tasks.iter().any(|it| !it.is_over());
    Ok(if is_awaited { PollReason::Change } else { PollReason::First })
}

async fn read_state(job: &ClaimedJob) -> Result<PollState> {
    // It is gone only if the repository has just been removed.
    Ok(job.store().poll_state(job.repo()).await?.ok_or(JobExit::Over)?)
}

/// A number that is fixed for a repository, to spread out work that all of them have.
pub(crate) fn seed_of(repo: &RepoId) -> u32 {
    let hash = BlobId::of(repo.as_str().as_bytes());
    u32::from_str_radix(&hash.as_str()[..8], 16).unwrap_or_default()
}

/// Between half of `time` and all of it, by `seed`.
fn spread(time: Duration, seed: u32) -> Duration {
    time.mul_f64(0.5 + f64::from(seed) / f64::from(u32::MAX) / 2.0)
}
