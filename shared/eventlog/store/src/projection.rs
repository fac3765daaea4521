//! Projections: each stream's current state, stored in one row so that a read need not replay
//! events.

use std::collections::BTreeSet;
use std::time::Instant;

use hedgerow_domain::{Audit, Fleet, Refusal, Repo, RepoId, State, Status, Stream, Task, TaskId};
use jiff::Timestamp;
use serde::Serialize;

use crate::database::{SqlStatement, sql};
use crate::history::timestamp;
use crate::{FORMAT, Result, Store, StoreError};

/// A stream's state, version and hash at the time of one read.
#[derive(Clone, Debug)]
pub(crate) struct LoadedStream {
    pub state: State,
    pub version: i64,
    pub hash: String,
    pub now: Timestamp,
    /// The database's time in milliseconds, and the local instant at which it was read.
    pub clock: (i64, Instant),
    /// Whether the current request has already been applied to this stream.
    pub repeat: bool,
}

impl LoadedStream {
    pub(crate) fn new(state: State, version: i64, hash: String, now_ms: i64) -> Self {
        let (now, clock) = (timestamp(now_ms), (now_ms, Instant::now()));
        Self { state, version, hash, now, clock, repeat: false }
    }

    /// Advances `now` by the local time that has passed since the read.
    pub(crate) fn with_current_time(self) -> Self {
        let passed = i64::try_from(self.clock.1.elapsed().as_millis()).unwrap_or_default();
        Self { now: timestamp(self.clock.0 + passed), repeat: false, ..self }
    }
}

/// A row of the table `streams`.
#[derive(Serialize)]
pub(crate) struct StreamRow {
    pub stream: String,
    pub kind: &'static str,
    pub repo: Option<RepoId>,
    pub name: Option<String>,
    /// A task's title, or the present address of a repository that has moved.
    pub title: Option<String>,
    pub status: Option<Status>,
    pub pull_number: Option<i64>,
    pub tokens: i64,
    pub halts_work: i64,
    pub version: i64,
    pub format: i64,
    pub hash: String,
    /// Written only when the row is new.
    pub created_ms: i64,
    pub changed_ms: i64,
    pub state: String,
}

impl StreamRow {
    /// `version`, `hash` and `at` are those of the stream's last event.
    pub(crate) fn of(
        stream: &Stream,
        state: &State,
        version: i64,
        hash: &str,
        at: Timestamp,
    ) -> Result<Self> {
        let task = state.as_task();
        let pull = task.and_then(|task| task.pull.as_ref());
        Ok(Self {
            stream: stream.to_string(),
            kind: stream.kind(),
            repo: state.repo().cloned(),
            name: task.map(|task| task.name().to_owned()),
            title: match state {
                State::Repo(repo) => repo.membership.moved_to.as_ref().map(RepoId::to_string),
                _ => task.map(|task| task.title().to_owned()),
            },
            status: task.map(Task::status),
            pull_number: pull.map(|pull| pull.number.cast_signed()),
            tokens: task.map_or(0, |task| task.spent.tokens.cast_signed()),
            halts_work: i64::from(state.halts_work()),
            version,
            format: FORMAT,
            hash: hash.to_owned(),
            created_ms: at.as_millisecond(),
            changed_ms: at.as_millisecond(),
            state: serde_json::to_string(state)?,
        })
    }
}

/// A task that this version cannot read, because its events are damaged or have a newer format.
#[derive(Clone, Debug)]
pub struct UnreadableTask {
    pub id: TaskId,
    pub repo: RepoId,
    pub name: String,
    pub reason: String,
}

/// A task in a listing. One unreadable task does not fail the whole listing.
pub type ListedTask = std::result::Result<Task, UnreadableTask>;

/// Selects tasks for [`Store::tasks`]. Every field that is set must match.
#[derive(Clone, Copy, Debug, Default)]
pub struct TaskFilter<'a> {
    pub repo: Option<&'a RepoId>,
    pub name: Option<&'a str>,
    pub id_prefix: Option<&'a str>,
    pub pull_number: Option<u64>,
}

/// `stream`, `repo`, `name`, `version`, `format` and `state`.
type TaskColumns = (String, String, String, i64, i64, String);

/// The time, `version`, `format`, `hash` and `state`, and how many events the request has written.
type LoadedColumns = (i64, Option<i64>, Option<i64>, Option<String>, Option<String>, i64);

impl TaskFilter<'_> {
    /// Puts the most selective field first, in a form that can use an index.
    pub(crate) fn sql(&self) -> &'static str {
        macro_rules! led_by {
            ($condition:literal) => {
                concat!(
                    "SELECT stream, repo, name, version, format, state FROM streams WHERE ",
                    $condition,
                    " AND ($1 IS NULL OR repo = $1) AND ($2 IS NULL OR name = $2)
                      AND ($3 IS NULL OR substr(stream, 6, length($3)) = $3)
                      AND ($4 IS NULL OR pull_number = $4)
                      ORDER BY created_ms, name"
                )
            };
        }
        match self {
            Self { id_prefix: Some(_), .. } => led_by!("stream BETWEEN $5 AND $6"),
            Self { name: Some(_), .. } => led_by!("name = $2"),
            Self { pull_number: Some(_), .. } => led_by!("pull_number = $4"),
            Self { repo: Some(_), .. } => led_by!("kind = 'task' AND repo = $1"),
            _ => led_by!("kind = 'task'"),
        }
    }
}

/// Pads an id prefix to the first or last stream that it could match. Complete ids sort the same
/// way in every collation, but a bare prefix does not.
fn padded_stream(prefix: &str, digit: char) -> String {
    let rest = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx".chars().skip(prefix.len());
    let rest: String = rest.map(|place| if place == 'x' { digit } else { place }).collect();
    format!("task:{prefix}{rest}")
}

impl Store {
    pub(crate) async fn load(
        &self,
        stream: &Stream,
        command_key: Option<&str>,
    ) -> Result<LoadedStream> {
        let query = sql("SELECT now_ms, version, format, hash, state,
                             (SELECT count(*) FROM events WHERE stream = $1 AND command_key = $2)
                         FROM clock LEFT JOIN streams ON stream = $1");
        let row = self.database.row(query.text(stream).optional_text(command_key)).await?;
        self.loaded(stream, row.unwrap_or_default()).await
    }

    /// Like [`Self::load`], in one round trip.
    pub(crate) async fn load_all(
        &self,
        streams: BTreeSet<Stream>,
        command_key: &str,
    ) -> Result<Vec<(Stream, LoadedStream)>> {
        let query = sql("SELECT value, now_ms, version, format, hash, state,
                             (SELECT count(*) FROM events WHERE stream = value AND command_key = $2)
                         FROM clock CROSS JOIN json_each($1) LEFT JOIN streams ON stream = value");
        type Columns = (String, i64, Option<i64>, Option<i64>, Option<String>, Option<String>, i64);
        let rows: Vec<Columns> = self
            .database
            .rows(query.text(serde_json::to_string(&streams)?).text(command_key))
            .await?;
        let mut loaded = Vec::with_capacity(rows.len());
        for (stream, now, version, format, hash, json, repeats) in rows {
            if let Ok(stream) = Stream::try_from(stream) {
                let one = self.loaded(&stream, (now, version, format, hash, json, repeats)).await?;
                loaded.push((stream, one));
            }
        }
        Ok(loaded)
    }

    async fn loaded(&self, stream: &Stream, row: LoadedColumns) -> Result<LoadedStream> {
        let (now, version, format, hash, json, repeats) = row;
        let version = version.unwrap_or(0);
        let state = match json.zip(format) {
            Some((json, format)) => self.unpack(stream, version, format, &json).await?,
            None => State::initial(stream),
        };
        Ok(LoadedStream {
            repeat: repeats > 0,
            ..LoadedStream::new(state, version, hash.unwrap_or_default(), now)
        })
    }

    /// Decodes a projection. It is only a cache, so an outdated or damaged one is replaced by a
    /// replay of the events.
    pub(crate) async fn unpack(
        &self,
        stream: &Stream,
        version: i64,
        format: i64,
        json: &str,
    ) -> Result<State> {
        if format > FORMAT {
            return Err(StoreError::NewerFormat { format });
        }
        match serde_json::from_str(json) {
            Ok(state) if format == FORMAT => Ok(state),
            _ => self.replay(stream, version).await,
        }
    }

    pub async fn state(&self, stream: &Stream) -> Result<State> {
        Ok(self.load(stream, None).await?.state)
    }

    pub async fn task(&self, id: &TaskId) -> Result<Task> {
        let state = self.state(&Stream::Task(id.clone())).await?;
        Ok(state.into_task().ok_or(Refusal::NoSuchTask)?)
    }

    pub async fn repo(&self, id: &RepoId) -> Result<Repo> {
        Ok(match self.state(&Stream::Repo(id.clone())).await? {
            State::Repo(repo) => *repo,
            _ => Repo::new(id.clone()),
        })
    }

    pub async fn audit(&self, id: &RepoId) -> Result<Audit> {
        Ok(match self.state(&Stream::Audit(id.clone())).await? {
            State::Audit(audit) => *audit,
            _ => Audit::new(id.clone()),
        })
    }

    pub async fn fleet(&self) -> Result<Fleet> {
        Ok(match self.state(&Stream::Fleet).await? {
            State::Fleet(fleet) => fleet,
            _ => Fleet::default(),
        })
    }

    /// The matching tasks, oldest first.
    pub async fn tasks(&self, filter: TaskFilter<'_>) -> Result<Vec<ListedTask>> {
        let bound = |digit| filter.id_prefix.map(|prefix| padded_stream(prefix, digit));
        let query = sql(filter.sql())
            .optional_text(filter.repo)
            .optional_text(filter.name)
            .optional_text(filter.id_prefix)
            .integer(filter.pull_number.map(u64::cast_signed))
            .optional_text(bound('0'))
            .optional_text(bound('f'));
        self.list(query).await
    }

    /// Runs a query that returns [`TaskColumns`].
    pub(crate) async fn list(&self, query: SqlStatement) -> Result<Vec<ListedTask>> {
        let mut tasks = Vec::new();
        for row in self.database.rows(query).await? {
            tasks.extend(self.listed(row).await?);
        }
        Ok(tasks)
    }

    pub(crate) async fn listed(&self, row: TaskColumns) -> Result<Option<ListedTask>> {
        let (stream, repo, name, version, format, json) = row;
        let id = TaskId::new(stream.trim_start_matches("task:"));
        match self.unpack(&Stream::Task(id.clone()), version, format, &json).await {
            Ok(state) => Ok(state.into_task().map(Ok)),
            Err(error) if error.is_unreadable_stream() => {
                let reason = error.to_string();
                Ok(Some(Err(UnreadableTask { id, repo: RepoId::new(repo), name, reason })))
            }
            Err(error) => Err(error),
        }
    }

    pub async fn now(&self) -> Result<Timestamp> {
        let row: Option<(i64,)> = self.database.row(sql("SELECT now_ms FROM clock")).await?;
        Ok(timestamp(row.unwrap_or_default().0))
    }
}
