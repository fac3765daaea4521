//! Jobs, their leases and their timers, all on the database's clock.

use std::time::Duration;

use hedgerow_domain::{Notice, RepoId, Role, State, Stream};
use jiff::Timestamp;

use crate::database::{Statement, sql};
use crate::{Result, Store};

/// How long an event's own message has to be claimed before the job is announced again.
const FIRST_ANNOUNCEMENT: Duration = Duration::from_secs(1);

macro_rules! now {
    () => {
        "(SELECT now_ms FROM clock)"
    };
}
macro_rules! halted {
    () => {
        "EXISTS (SELECT 1 FROM streams WHERE halts_work = 1
                     AND streams.stream IN ('fleet', 'repo:' || jobs.repo))"
    };
}
/// Takes `$1` to `$3` from `Lease::bind`.
macro_rules! held {
    () => {
        "stream = $1 AND opened_by = $2 AND epoch = $3 AND holder IS NOT NULL"
    };
}
/// Takes `$1` and `$2` from `Scope::bind`.
macro_rules! in_scope {
    () => {
        "($1 IS NULL OR repo = $1) AND ($2 IS NULL OR stream = $2)"
    };
}

/// The right to append on a job's behalf, until someone claims it with a later epoch.
#[derive(Clone, Debug)]
pub struct Lease {
    pub stream: Stream,
    pub(crate) holder: String,
    pub(crate) opened_by: i64,
    pub(crate) epoch: i64,
}

impl Lease {
    fn bind(&self, statement: Statement) -> Statement {
        statement.text(&self.stream).integer(self.opened_by).integer(self.epoch)
    }
}

#[derive(Debug)]
pub struct Claimed {
    pub lease: Lease,
    /// The worker whose lease ran out.
    pub taken_from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heartbeat {
    Held,
    Paused,
    Lost,
}

/// The jobs that a process concerns itself with.
#[derive(Clone, Debug, Default)]
pub enum Scope {
    #[default]
    Everything,
    Repo(RepoId),
    Stream(Stream),
}

impl Scope {
    fn bind(&self, statement: Statement) -> Statement {
        let (repo, stream) = match self {
            Self::Everything => (None, None),
            Self::Repo(repo) => (Some(repo), None),
            Self::Stream(stream) => (None, Some(stream)),
        };
        statement.optional_text(repo).optional_text(stream)
    }
}

/// Why a job was put down until later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    /// It is about to be tried again.
    Retry,
    Outage,
    /// It looks now and then for something that only people change.
    Poll,
}

impl Rest {
    fn as_str(self) -> &'static str {
        match self {
            Self::Retry => "retry",
            Self::Outage => "outage",
            Self::Poll => "poll",
        }
    }
}

#[derive(Clone, Debug)]
pub struct JobView {
    pub stream: Stream,
    pub role: Role,
    pub holder: Option<String>,
    pub activity: Option<String>,
    pub rest: Option<Rest>,
    /// Until its timer fires or its lease ends.
    pub due_in: Duration,
    pub paused: bool,
}

/// Puts the job that `state` calls for in place of the stream's last one.
pub(crate) fn replace(
    stream: &Stream,
    state: &State,
    version: i64,
    now: Timestamp,
    by_holder: bool,
) -> Statement {
    let Some(job) = state.job() else {
        return sql("DELETE FROM jobs WHERE stream = $1").text(stream);
    };
    // A job that is pulled from under its worker is followed only once that worker has stopped.
    sql("INSERT INTO jobs (stream, repo, role, opened_by, due_ms, announce_ms)
         VALUES ($1, $2, $3, $4, $5, $5 + $6)
         ON CONFLICT (stream) DO UPDATE SET role = $3, opened_by = $4, holder = NULL,
             activity = NULL, rest = NULL, nudged = 0, backoff_ms = $6, announce_ms = $5 + $6,
             due_ms = CASE WHEN $7 = 0 AND jobs.holder IS NOT NULL THEN jobs.due_ms ELSE $5 END")
    .text(stream)
    .optional_text(state.repo())
    .text(job.role)
    .integer(version)
    .integer(now.as_millisecond())
    .millis(FIRST_ANNOUNCEMENT)
    .integer(i64::from(by_holder))
}

/// Changes no row unless the lease still stands, and keeps it standing until the commit.
pub(crate) fn fence(lease: &Lease) -> Statement {
    lease.bind(sql(concat!("UPDATE jobs SET epoch = epoch WHERE ", held!())))
}

impl Store {
    /// Takes the stream's job if it is due, is this role's and isn't paused.
    pub async fn claim(
        &self,
        stream: &Stream,
        role: Role,
        scope: &Scope,
        holder: &str,
        term: Duration,
    ) -> Result<Option<Claimed>> {
        let claim = sql(concat!(
            "UPDATE jobs SET epoch = epoch + 1, taken_from = holder, holder = $5, rest = NULL,
                 activity = NULL, nudged = 0, backoff_ms = $7, due_ms = $6 + ",
            now!(),
            ", announce_ms = $6 + ",
            now!(),
            " WHERE stream = $3 AND role = $4 AND due_ms <= ",
            now!(),
            " AND ",
            in_scope!(),
            " AND NOT ",
            halted!(),
            " RETURNING opened_by, epoch, taken_from"
        ));
        let claim = scope.bind(claim).text(stream).text(role).text(holder).millis(term);
        let row = self.database.row(claim.millis(FIRST_ANNOUNCEMENT)).await?;
        Ok(row.map(|(opened_by, epoch, taken_from)| Claimed {
            lease: Lease { stream: stream.clone(), holder: holder.to_owned(), opened_by, epoch },
            taken_from,
        }))
    }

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
    pub async fn release(&self, lease: &Lease, rest: Rest, delay: Duration) -> Result<()> {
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
    pub async fn stand_down(&self, lease: &Lease) -> Result<()> {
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

    /// Fires the job's timer now. If the job is running, it runs once more afterwards.
    pub async fn nudge(&self, stream: &Stream) -> Result<bool> {
        let nudge = sql(concat!(
            "UPDATE jobs SET nudged = 1, rest = NULL,
                 due_ms = CASE WHEN rest IS NULL THEN due_ms ELSE ",
            now!(),
            " END,
                 announce_ms = CASE WHEN holder IS NULL THEN ",
            now!(),
            " ELSE announce_ms END
             WHERE stream = $1"
        ));
        self.database.change(nudge.text(stream)).await
    }

    /// Jobs whose timer has fired, whose lease has run out, or whose message was lost.
    /// Each comes up again, less and less often, until it is claimed.
    pub async fn announce_due(&self, roles: &[Role], scope: &Scope) -> Result<Vec<Notice>> {
        let announce =
            sql(concat!(
            "UPDATE jobs SET announce_ms = backoff_ms + ", now!(),
            ", backoff_ms = CASE WHEN backoff_ms < 30000 THEN backoff_ms * 2 ELSE backoff_ms END
             WHERE announce_ms <= ", now!(), " AND due_ms <= ", now!(),
            " AND $3 LIKE '%' || role || '%' AND ", in_scope!(), " AND NOT ", halted!(),
            " RETURNING stream, opened_by, role"
        ));
        let roles: Vec<_> = roles.iter().map(|role| role.as_str()).collect();
        let rows: Vec<(String, i64, String)> =
            self.database.rows(scope.bind(announce).text(roles.join(" "))).await?;
        let notice = |(stream, version, role): (String, i64, String)| {
            Some(Notice::job_due(stream.try_into().ok()?, version, role.parse().ok()?))
        };
        Ok(rows.into_iter().filter_map(notice).collect())
    }

    pub async fn jobs(&self, scope: &Scope) -> Result<Vec<JobView>> {
        let query = sql(concat!(
            "SELECT stream, role, holder, activity, rest, due_ms - ",
            now!(),
            ", CAST(CASE WHEN ",
            halted!(),
            " THEN 1 ELSE 0 END AS BIGINT)
             FROM jobs WHERE ",
            in_scope!(),
            " ORDER BY stream"
        ));
        type Columns = (String, String, Option<String>, Option<String>, Option<String>, i64, i64);
        let view = |(stream, role, holder, activity, rest, due_in, paused): Columns| {
            Some(JobView {
                stream: stream.try_into().ok()?,
                role: role.parse().ok()?,
                holder,
                activity,
                rest: [Rest::Retry, Rest::Outage, Rest::Poll]
                    .into_iter()
                    .find(|known| Some(known.as_str()) == rest.as_deref()),
                due_in: Duration::from_millis(due_in.max(0).cast_unsigned()),
                paused: paused != 0,
            })
        };
        Ok(self.database.rows(scope.bind(query)).await?.into_iter().filter_map(view).collect())
    }
}
