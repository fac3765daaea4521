//! Leases on jobs: renewing them and releasing them.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hedgerow_domain::Stream;

use crate::database::{SqlStatement, sql};
use crate::jobs::{halted, now};
use crate::projection::LoadedStream;
use crate::{DelayReason, Result, Store};

/// After this long, the cached state is dropped and the database's clock is read again.
const MAX_CACHE_AGE: Duration = Duration::from_secs(5);

/// Takes `$1` to `$3` from `Lease::bind`.
macro_rules! held {
    () => {
        "stream = $1 AND opened_by = $2 AND epoch = $3 AND holder IS NOT NULL"
    };
}

/// A worker's right to append events for a job. It ends when the job is claimed again with a later
/// epoch.
#[derive(Clone, Debug)]
pub struct Lease {
    pub stream: Stream,
    pub(crate) holder: String,
    pub(crate) opened_by: i64,
    pub(crate) epoch: i64,
    pub(crate) cached: Arc<Mutex<Option<LoadedStream>>>,
}

/// The result of renewing a lease: whether the worker should continue, pause or stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heartbeat {
    Held,
    Paused,
    Lost,
}

impl Lease {
    /// The version of the event that opened the job.
    pub fn opened_by(&self) -> i64 {
        self.opened_by
    }

    fn bind(&self, statement: SqlStatement) -> SqlStatement {
        statement.text(&self.stream).integer(self.opened_by).integer(self.epoch)
    }

    /// A statement that changes a row only if the lease is still valid.
    pub(crate) fn fence(&self) -> SqlStatement {
        self.bind(sql(concat!("UPDATE jobs SET epoch = epoch WHERE ", held!())))
    }

    pub(crate) fn cache(&self, loaded: LoadedStream) {
        *self.cached.lock().unwrap_or_else(PoisonError::into_inner) = Some(loaded);
    }

    /// Takes the cached state of the job's stream. The next successful append caches it again.
    pub(crate) fn take_cached(&self) -> Option<LoadedStream> {
        let loaded = self.cached.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        (loaded.clock.1.elapsed() < MAX_CACHE_AGE).then(|| loaded.with_current_time())
    }
}

impl Store {
    /// Extends the lease, and records what the worker is doing for status displays.
    pub async fn heartbeat(
        &self,
        lease: &Lease,
        term: Duration,
        activity: &str,
    ) -> Result<Heartbeat> {
        let beat = sql(concat!(
            "UPDATE jobs SET activity = $5, due_ms = $4 + ",
            now!(),
            ", announce_ms = $4 + ",
            now!(),
            " WHERE ",
            held!(),
            " RETURNING CAST(CASE WHEN ",
            halted!(),
            " THEN 1 ELSE 0 END AS BIGINT)"
        ));
        let activity = hedgerow_formats::one_line(&self.redactor.redact(activity), 200);
        Ok(
            match self.database.row::<(i64,)>(lease.bind(beat).millis(term).text(activity)).await? {
                Some((0,)) => Heartbeat::Held,
                Some(_) => Heartbeat::Paused,
                None => Heartbeat::Lost,
            },
        )
    }

    /// Releases the job, to be claimed again after `delay`, or at once if it was woken while it
    /// ran.
    pub async fn release(&self, lease: &Lease, rest: DelayReason, delay: Duration) -> Result<()> {
        let release = sql(concat!(
            "UPDATE jobs SET holder = NULL, activity = NULL,
                 rest = CASE WHEN nudged = 0 THEN $4 END,
                 due_ms = $5 * (1 - nudged) + ",
            now!(),
            ", announce_ms = $5 * (1 - nudged) + ",
            now!(),
            " WHERE ",
            held!()
        ));
        self.database.change(lease.bind(release).text(rest.as_str()).millis(delay)).await?;
        Ok(())
    }

    /// Records that the worker of a replaced job has stopped, so that the next job need not wait
    /// for the lease to expire.
    pub async fn confirm_stopped(&self, lease: &Lease) -> Result<()> {
        let make_due = sql(concat!(
            "UPDATE jobs SET due_ms = ",
            now!(),
            ", announce_ms = ",
            now!(),
            " WHERE stream = $1 AND opened_by > $2 AND epoch = $3 AND holder IS NULL"
        ));
        self.database.change(lease.bind(make_due)).await?;
        Ok(())
    }
}
