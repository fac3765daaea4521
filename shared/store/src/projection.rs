//! Each stream's folded state, kept beside the events so that reading it takes one row.

use hedgerow_domain::{Audit, Fleet, Refusal, Repo, RepoId, State, Stream, Task, TaskId};
use jiff::Timestamp;

use crate::database::{Statement, sql};
use crate::history::timestamp;
use crate::{FORMAT, Result, Store, StoreError};

/// A stream as one read found it.
pub(crate) struct Loaded {
    pub state: State,
    pub version: i64,
    pub hash: String,
    pub now: Timestamp,
    /// The command that is being executed has already been.
    pub repeat: bool,
}

/// A task that this program cannot read.
#[derive(Clone, Debug)]
pub struct Parked {
    pub id: TaskId,
    pub repo: RepoId,
    pub name: String,
    pub reason: String,
}

pub type Listed = std::result::Result<Task, Parked>;

/// Every field that is set must match.
#[derive(Clone, Copy, Debug, Default)]
pub struct TaskFilter<'a> {
    pub repo: Option<&'a RepoId>,
    pub name: Option<&'a str>,
    pub id_prefix: Option<&'a str>,
    pub pull_number: Option<u64>,
}

impl Store {
    pub(crate) async fn load(&self, stream: &Stream, command_key: Option<&str>) -> Result<Loaded> {
        let query = sql("SELECT now_ms, version, format, hash, state,
                             (SELECT count(*) FROM events WHERE stream = $1 AND command_key = $2)
                         FROM clock LEFT JOIN streams ON stream = $1");
        type Columns = (i64, Option<i64>, Option<i64>, Option<String>, Option<String>, i64);
        let row: Option<Columns> =
            self.database.row(query.text(stream).optional_text(command_key)).await?;
        let (now, version, format, hash, json, repeats) = row.unwrap_or_default();
        let version = version.unwrap_or(0);
        let state = match json.zip(format) {
            Some((json, format)) => self.unpack(stream, version, format, &json).await?,
            None => State::initial(stream),
        };
        let hash = hash.unwrap_or_default();
        Ok(Loaded { state, version, hash, now: timestamp(now), repeat: repeats > 0 })
    }

    /// A projection is only a cache: one that is out of date or damaged is folded afresh.
    async fn unpack(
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

    /// Every repository that the log knows of, tended or not.
    pub async fn repos(&self) -> Result<Vec<Repo>> {
        let query = sql("SELECT repo FROM streams WHERE kind = 'repo' ORDER BY repo");
        let mut repos = Vec::new();
        for (id,) in self.database.rows::<(String,)>(query).await? {
            repos.push(self.repo(&RepoId::new(id)).await?);
        }
        Ok(repos)
    }

    /// Oldest first.
    pub async fn tasks(&self, filter: TaskFilter<'_>) -> Result<Vec<Listed>> {
        let query = sql("SELECT stream, repo, name, version, format, state FROM streams
                         WHERE kind = 'task' AND ($1 IS NULL OR repo = $1)
                             AND ($2 IS NULL OR name = $2)
                             AND ($3 IS NULL OR substr(stream, 6, length($3)) = $3)
                             AND ($4 IS NULL OR pull_number = $4)
                         ORDER BY created_ms, name")
        .optional_text(filter.repo)
        .optional_text(filter.name)
        .optional_text(filter.id_prefix)
        .integer(filter.pull_number.map(u64::cast_signed));
        let rows: Vec<(String, String, String, i64, i64, String)> =
            self.database.rows(query).await?;
        let mut tasks = Vec::with_capacity(rows.len());
        for (stream, repo, name, version, format, json) in rows {
            let id = TaskId::new(stream.trim_start_matches("task:"));
            match self.unpack(&Stream::Task(id.clone()), version, format, &json).await {
                Ok(state) => tasks.extend(state.into_task().map(Ok)),
                Err(error) if error.parks_stream() => {
                    let reason = error.to_string();
                    tasks.push(Err(Parked { id, repo: RepoId::new(repo), name, reason }));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(tasks)
    }

    pub async fn now(&self) -> Result<Timestamp> {
        let row: Option<(i64,)> = self.database.row(sql("SELECT now_ms FROM clock")).await?;
        Ok(timestamp(row.unwrap_or_default().0))
    }
}

/// Changes no row if the stream has moved on from version `expected`.
pub(crate) fn save(stream: &Stream, after: &Loaded, expected: i64) -> Result<Statement> {
    let task = after.state.as_task();
    Ok(sql("INSERT INTO streams (stream, kind, repo, name, status, pull_number, halts_work,
                version, format, hash, created_ms, state)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
            ON CONFLICT (stream) DO UPDATE SET status = $5, pull_number = $6, halts_work = $7,
                version = $8, format = $9, hash = $10, state = $12
            WHERE streams.version = $13")
    .text(stream)
    .text(stream.kind())
    .optional_text(after.state.repo())
    .optional_text(task.map(Task::name))
    .optional_text(task.map(Task::status))
    .integer(task.and_then(|task| task.pull.as_ref()).map(|pull| pull.number.cast_signed()))
    .integer(i64::from(after.state.halts_work()))
    .integer(after.version)
    .integer(FORMAT)
    .text(&after.hash)
    .integer(after.now.as_millisecond())
    .text(serde_json::to_string(&after.state)?)
    .integer(expected))
}
