//! Holding a job: renewing the lease, and giving it up.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hedgerow_domain::Stream;

use crate::database::{SqlStatement, sql};
use crate::jobs::{halted, now};
use crate::projection::LoadedStream;
use crate::{DelayReason, Result, Store};

/// Beyond this, the database's clock is read again and not reckoned from this machine's.
const LONGEST_MEMORY: Duration = Duration::from_secs(5);

/// Takes `$1` to `$3` from `Lease::bind`.
macro_rules! held {
    () => {
        "stream = $1 AND opened_by = $2 AND epoch = $3 AND holder IS NOT NULL"
    };
}

/// The right to append on a job's behalf, until someone claims it with a later epoch.
#[derive(Clone, Debug)]
pub struct Lease {
    pub stream: Stream,
    pub(crate) holder: String,
    pub(crate) opened_by: i64,
    pub(crate) epoch: i64,
    pub(crate) memory: Arc<Mutex<Option<LoadedStream>>>,
}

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

    /// Changes no row unless the lease still stands.
    pub(crate) fn fence(&self) -> SqlStatement {
        self.bind(sql(concat!("UPDATE jobs SET epoch = epoch WHERE ", held!())))
    }

    pub(crate) fn remember(&self, loaded: LoadedStream) {
        *self.memory.lock().unwrap_or_else(PoisonError::into_inner) = Some(loaded);
    }

    /// The stream as the holder last saw it. It is known again only once an append has succeeded.
    pub(crate) fn recall(&self) -> Option<LoadedStream> {
        let loaded = self.memory.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        (loaded.clock.1.elapsed() < LONGEST_MEMORY).then(|| loaded.reckoned())
    }
}

impl Store {
    /// Extends the lease, and notes what the worker is doing for anyone who is watching.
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

    /// Puts the job down for `delay`, or for no time if it was nudged while it ran.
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

    /// Says that the worker whose job was replaced has stopped, so that the next need not wait.
    pub async fn confirm_stopped(&self, lease: &Lease) -> Result<()> {
        let hasten = sql(concat!(
            "UPDATE jobs SET due_ms = ",
            now!(),
            ", announce_ms = ",
            now!(),
            " WHERE stream = $1 AND opened_by > $2 AND epoch = $3 AND holder IS NULL"
        ));
        self.database.change(lease.bind(hasten)).await?;
        Ok(())
    }
}
