//! Jobs and their timers, all on the database's clock.

use std::borrow::Cow;
use std::time::Duration;

use hedgerow_domain::{EventMessage, RepoId, Role, Stream};
use serde_json::Value;
use tokio::sync::watch;

use crate::database::{SqlStatement, sql};
use crate::{Result, Store};

/// How long a new job may stay unclaimed before it is announced again.
pub(crate) const FIRST_ANNOUNCEMENT_MS: i64 = 1000;

macro_rules! now {
    () => {
        "(SELECT now_ms FROM clock)"
    };
}
macro_rules! halted {
    () => {
        "(EXISTS (SELECT 1 FROM streams WHERE halts_work = 1 AND kind = 'fleet')
              OR jobs.repo IN (SELECT repo FROM streams WHERE halts_work = 1 AND kind = 'repo')
              OR (EXISTS (SELECT 1 FROM streams WHERE halts_work = 1 AND kind = 'import')
                  AND EXISTS (SELECT 1 FROM streams WHERE halts_work = 1 AND streams.stream IN
                      ('import:' || jobs.stream, 'import:repo:' || jobs.repo))))"
    };
}
/// Takes `$1` and `$2` from `JobScope::bind`. Inside a `SELECT`, a value is hidden from PostgreSQL's
/// planner, which would otherwise plan the statement anew for each call.
macro_rules! in_scope {
    () => {
        "((SELECT $1) IS NULL OR repo IN (SELECT value FROM json_each((SELECT $1))))
             AND stream = coalesce((SELECT $2), stream)"
    };
}

macro_rules! unannounced {
    () => {
        concat!(
            "announce_ms <= ",
            now!(),
            " AND due_ms <= ",
            now!(),
            " AND ",
            in_scope!(),
            " AND NOT ",
            halted!()
        )
    };
}
macro_rules! announce {
    ($locking:literal) => {
        concat!(
            "UPDATE jobs SET announce_ms = backoff_ms + ", now!(), ",
                 backoff_ms = CASE WHEN backoff_ms < 4000 THEN backoff_ms * 2 ELSE backoff_ms END
             WHERE stream IN (SELECT stream FROM jobs WHERE role = $3 AND ", unannounced!(), "
                 LIMIT 500 ", $locking, ")
             RETURNING stream, opened_by, role"
        )
    };
}
macro_rules! views {
    ($condition:expr) => {
        concat!(
            "SELECT stream, role, holder, activity, rest, due_ms - ",
            now!(),
            ", opened_ms - ",
            now!(),
            ", CAST(CASE WHEN ",
            halted!(),
            " THEN 1 ELSE 0 END AS BIGINT) FROM jobs WHERE ",
            $condition,
            " ORDER BY stream"
        )
    };
}
pub(crate) use {halted, in_scope, now};

/// Which jobs a process may claim and announce.
#[derive(Clone, Debug, Default)]
pub enum JobScope {
    #[default]
    Everything,
    Repo(RepoId),
    Repos(Vec<RepoId>),
    /// Repositories and organisations, whose list may change while the workers run.
    Changing(watch::Receiver<Vec<RepoId>>),
    Stream(Stream),
}

impl JobScope {
    /// The repositories that it is limited to, if it is.
    pub fn repos(&self) -> Option<Cow<'_, [RepoId]>> {
        match self {
            Self::Repo(repo) => Some(std::slice::from_ref(repo).into()),
            Self::Repos(repos) => Some(repos.as_slice().into()),
            Self::Changing(repos) => Some(repos.borrow().clone().into()),
            Self::Everything | Self::Stream(_) => None,
        }
    }

    /// Its repository, if it always has exactly one.
    pub fn only_repo(&self) -> Option<&RepoId> {
        match self {
            Self::Repo(repo) => Some(repo),
            Self::Repos(repos) if repos.len() == 1 => repos.first(),
            _ => None,
        }
    }

    pub fn includes(&self, repo: &RepoId) -> bool {
        match self {
            Self::Changing(repos) => repos.borrow().contains(repo),
            _ => self.repos().is_none_or(|repos| repos.contains(repo)),
        }
    }

    pub(crate) fn bind(&self, statement: SqlStatement) -> SqlStatement {
        let repos = self.repos().map(|repos| Value::from_iter(repos.iter().map(RepoId::as_str)));
        let stream = match self {
            Self::Stream(stream) => Some(stream),
            _ => None,
        };
        statement.optional_text(repos).optional_text(stream)
    }
}

/// Why a job was released with a delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DelayReason {
    /// An attempt failed, and the job will be tried again shortly.
    Retry,
    Outage,
    /// The job polls for something that only a person can change.
    Poll,
}

impl DelayReason {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Retry => "retry",
            Self::Outage => "outage",
            Self::Poll => "poll",
        }
    }
}

/// A job's current row, for status displays and metrics.
#[derive(Clone, Debug)]
pub struct JobView {
    pub stream: Stream,
    pub role: Role,
    pub holder: Option<String>,
    pub activity: Option<String>,
    pub delay_reason: Option<DelayReason>,
    /// The time until its timer fires or its lease expires.
    pub due_in: Duration,
    /// The time since the event that opened it.
    pub age: Duration,
    /// How long it has been due without being claimed.
    pub overdue: Duration,
    pub paused: bool,
}

impl Store {
    /// Fires the job's timer now. If the job is running, it runs once more afterwards.
    pub async fn wake(&self, stream: &Stream) -> Result<bool> {
        let wake = sql(concat!(
            "UPDATE jobs SET nudged = 1, rest = NULL,
                 due_ms = CASE WHEN rest IS NULL THEN due_ms ELSE ",
            now!(),
            " END,
                 announce_ms = CASE WHEN holder IS NULL THEN ",
            now!(),
            " ELSE announce_ms END
             WHERE stream = $1"
        ));
        self.database.change(wake.text(stream)).await
    }

    /// The roles with a job to announce: its timer has fired, its lease has expired, or its message
    /// did not lead to a claim.
    pub async fn roles_overdue(&self, scope: &JobScope) -> Result<Vec<Role>> {
        let query = sql(concat!("SELECT DISTINCT role FROM jobs WHERE ", unannounced!()));
        let rows: Vec<(String,)> = self.database.rows(scope.bind(query)).await?;
        Ok(Role::ALL
            .into_iter()
            .filter(|role| rows.iter().any(|row| row.0 == role.as_str()))
            .collect())
    }

    /// Messages for up to 500 of those jobs. Each job is announced again, at growing intervals,
    /// until it is claimed.
    pub async fn announce_due(&self, role: Role, scope: &JobScope) -> Result<Vec<EventMessage>> {
        let announce = self.database.pick(announce!("FOR UPDATE SKIP LOCKED"), announce!(""));
        let rows: Vec<(String, i64, String)> =
            self.database.rows(scope.bind(sql(announce)).text(role)).await?;
        let message = |(stream, version, role): (String, i64, String)| {
            Some(EventMessage::job_due(stream.try_into().ok()?, version, role.parse().ok()?))
        };
        Ok(rows.into_iter().filter_map(message).collect())
    }

    pub async fn jobs(&self, scope: &JobScope) -> Result<Vec<JobView>> {
        let query = sql(match scope {
            JobScope::Stream(_) => views!("stream = $2"),
            _ => views!(in_scope!()),
        });
        type Columns =
            (String, String, Option<String>, Option<String>, Option<String>, i64, i64, i64);
        let view = |(stream, role, holder, activity, rest, due_in, opened_in, paused): Columns| {
            Some(JobView {
                stream: stream.try_into().ok()?,
                role: role.parse().ok()?,
                holder,
                activity: activity.filter(|activity| !activity.is_empty()),
                delay_reason: [DelayReason::Retry, DelayReason::Outage, DelayReason::Poll]
                    .into_iter()
                    .find(|known| Some(known.as_str()) == rest.as_deref()),
                due_in: Duration::from_millis(due_in.max(0).cast_unsigned()),
                age: Duration::from_millis(opened_in.min(0).unsigned_abs()),
                overdue: Duration::from_millis(due_in.min(0).unsigned_abs()),
                paused: paused != 0,
            })
        };
        Ok(self.database.rows(scope.bind(query)).await?.into_iter().filter_map(view).collect())
    }
}
