//! Commits on PostgreSQL. Changes that arrive during one round trip are batched into the next, and
//! share its disk flush. A batch is a single statement, so a frozen worker never keeps a lock.

use std::collections::HashSet;

use hedgerow_domain::RepoId;
use sqlx::PgPool;
use tokio::sync::{mpsc, oneshot};

use super::{CommitOutcome, CommitSet, JobChange};
use crate::database::{PooledConnection, with_timeout};
use crate::history::EventRow;
use crate::jobs::FIRST_ANNOUNCEMENT_MS;
use crate::outbox::GRACE_MS;
use crate::projection::StreamRow;
use crate::{Result, StoreError};

const MAX_BATCH: usize = 256;

struct QueuedCommit {
    change: CommitSet,
    reply: oneshot::Sender<Result<CommitOutcome>>,
}

#[derive(Clone)]
pub(crate) struct Batcher(mpsc::UnboundedSender<QueuedCommit>);

impl Batcher {
    pub(super) fn start(pool: PgPool) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        tokio::spawn(commit_all(pool, receiver));
        Self(sender)
    }

    pub(super) async fn commit(&self, change: CommitSet) -> Result<CommitOutcome> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.0.send(QueuedCommit { change, reply });
        outcome.await.map_err(|_| StoreError::Failed("the log is closed".to_owned()))?
    }
}

async fn commit_all(pool: PgPool, mut arrivals: mpsc::UnboundedReceiver<QueuedCommit>) {
    let mut waiting = Vec::new();
    while !waiting.is_empty() || arrivals.recv_many(&mut waiting, MAX_BATCH).await > 0 {
        waiting.retain(|one| !one.reply.is_closed());
        let batch = take_disjoint(&mut waiting);
        let changes: Vec<_> = batch.iter().map(|one| &one.change).collect();
        let outcomes = match with_timeout(write(&pool, &changes)).await {
            Ok(outcomes) => outcomes.into_iter().map(Ok).collect(),
            Err(error) if error.is_transient() || batch.len() == 1 => vec![Err(error); batch.len()],
            // One change must not fail the others.
            Err(_) => write_singly(&pool, &changes).await,
        };
        for (one, outcome) in batch.into_iter().zip(outcomes) {
            let _ = one.reply.send(outcome);
        }
        let remaining = MAX_BATCH.saturating_sub(waiting.len());
        if !waiting.is_empty() && !arrivals.is_empty() {
            arrivals.recv_many(&mut waiting, remaining).await;
        }
    }
}

/// Takes changes that share no stream, because one statement can write a stream only once.
fn take_disjoint(waiting: &mut Vec<QueuedCommit>) -> Vec<QueuedCommit> {
    let mut taken = HashSet::new();
    let is_free = |one: &mut QueuedCommit| {
        let streams = one.change.streams.iter().map(|stream| &stream.row.stream);
        let free = streams.clone().all(|stream| !taken.contains(stream));
        taken.extend(streams.filter(|_| free).cloned());
        free
    };
    waiting.extract_if(.., is_free).collect()
}

async fn write_singly(pool: &PgPool, changes: &[&CommitSet]) -> Vec<Result<CommitOutcome>> {
    let mut outcomes = Vec::new();
    for change in changes {
        outcomes.push(with_timeout(write(pool, &[change])).await.map(|outcomes| outcomes[0]));
    }
    outcomes
}

/// What a change requires of one stream: its version, or a lease on its job.
struct Guard {
    change: i32,
    stream: String,
    expected: Option<i64>,
    opened_by: Option<i64>,
    epoch: Option<i64>,
}

struct Projected<'a> {
    change: i32,
    row: &'a StreamRow,
    job: JobChange,
}

struct OutboxEvent<'a> {
    change: i32,
    row: &'a EventRow,
    role: Option<&'static str>,
}

/// Binds an array for each column. As JSON, every state would be escaped, and then parsed twice.
macro_rules! with_columns {
    ($query:expr, $rows:expr, |$row:ident| $($column:expr),+) => {
        $query$(.bind(Vec::from_iter($rows.iter().map(|$row| $column))))+
    };
}

async fn write(pool: &PgPool, changes: &[&CommitSet]) -> Result<Vec<CommitOutcome>> {
    let (mut guards, mut streams, mut events) = (Vec::new(), Vec::new(), Vec::new());
    for (change, CommitSet { lease, streams: written }) in (0..).zip(changes.iter().copied()) {
        let guard = |stream| Guard { change, stream, expected: None, opened_by: None, epoch: None };
        let first = guards.len();
        for one in written {
            guards.push(Guard { expected: Some(one.expected), ..guard(one.row.stream.clone()) });
            streams.push(Projected { change, row: &one.row, job: one.job });
            events.extend(one.outgoing().map(|(row, role)| OutboxEvent { change, row, role }));
        }
        if let Some(lease) = lease {
            let stream = lease.stream.to_string();
            let own = (first..guards.len()).find(|&index| guards[index].stream == stream);
            let index = own.unwrap_or_else(|| {
                guards.push(guard(stream));
                guards.len() - 1
            });
            guards[index].opened_by = Some(lease.opened_by);
            guards[index].epoch = Some(lease.epoch);
        }
    }
    // Every writer locks rows in this order, which prevents deadlocks.
    guards.sort_by(|a, b| (&a.stream, b.expected).cmp(&(&b.stream, a.expected)));

    let query = sqlx::query_as::<_, (i32, bool)>(include_str!("postgres.sql"));
    let query = query.bind(FIRST_ANNOUNCEMENT_MS).bind(GRACE_MS);
    let query = with_columns! { query, guards, |it|
        it.change, it.stream.as_str(), it.expected, it.opened_by, it.epoch
    };
    let query = with_columns! { query, streams, |it|
        it.change, it.row.stream.as_str(), it.row.kind, it.row.repo.as_ref().map(RepoId::as_str),
        it.row.name.as_deref(), it.row.title.as_deref(), it.row.status.map(|it| it.to_string()),
        it.row.pull_number, it.row.tokens, it.row.halts_work, it.row.version, it.row.format,
        it.row.hash.as_str(), it.row.created_ms, it.row.changed_ms, it.row.state.as_str(),
        matches!(it.job, JobChange::Drop), it.job.opened_for(),
        matches!(it.job, JobChange::Open { by_holder: true, .. })
    };
    let query = with_columns! { query, events, |it|
        it.change, it.row.stream.as_str(), it.row.version, it.row.event_type.as_str(), it.row.format,
        it.row.at_ms, it.row.actor.as_str(), it.row.cause.as_deref(), it.row.command_key.as_deref(),
        it.row.data.as_str(), it.row.previous_hash.as_str(), it.row.hash.as_str(), it.role
    };
    let mut connection = PooledConnection::from(pool).await?;
    let refusals = query.fetch_all(&mut *connection.0);
    let mut outcomes = vec![CommitOutcome::Committed; changes.len()];
    match refusals.await {
        Ok(refusals) => refusals.into_iter().for_each(|(change, moved)| {
            outcomes[change.unsigned_abs() as usize] =
                if moved { CommitOutcome::StreamMoved } else { CommitOutcome::LeaseLost };
        }),
        // A new stream has no row to lock, so concurrent first writers conflict on the primary key
        // of `events`.
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() && changes.len() == 1 => {
            outcomes[0] = CommitOutcome::StreamMoved;
        }
        Err(error) => return Err(error.into()),
    }
    Ok(outcomes)
}
