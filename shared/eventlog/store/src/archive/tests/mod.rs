//! The archive's guarantees, on both databases.

use std::time::Duration;

use hedgerow_domain::*;
use tempfile::TempDir;

use super::connection::DedicatedConnection;
use super::*;
use crate::database::sql;
use crate::tests::{LONG, id, on_both, open, repo, report, send, stream};
use crate::{AppendRequest, Claimant, JobClaim, JobScope, StoreLocation};

mod maintenance;
mod properties;
mod transfer;

struct TestLog {
    store: Store,
    _folder: Option<TempDir>,
}

impl std::ops::Deref for TestLog {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl TestLog {
    async fn at(location: StoreLocation) -> Self {
        Self { store: open(&location).await, _folder: None }
    }

    async fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let log = Self::at(StoreLocation::Sqlite(folder.path().join("log.db"))).await;
        Self { _folder: Some(folder), ..log }
    }

    async fn with_tasks() -> Self {
        let log = Self::sqlite().await;
        log.add_tasks().await;
        log
    }

    async fn send(&self, command: Command) {
        send(self, command).await;
    }

    async fn file_from(&self, origin: TaskOrigin, name: &str) {
        let identity = TaskKey { repo: repo(), name: name.into(), path: "a.md".into(), origin };
        let text = self.put_blob(format!("# {name} 🌱")).await.unwrap();
        let brief = TaskSpec {
            title: format!("\"{name}\" \\ 🌱"),
            text,
            steps: vec![],
            files: vec![],
            instructions: None,
            priority: hedgerow_domain::Priority::Normal,
        };
        let file = TaskCommand::File { identity, reading: ParsedTask::Valid(brief) };
        self.send(Command::task(&id(name), file)).await;
    }

    async fn file(&self, name: &str) {
        self.file_from(TaskOrigin::Backlog, name).await;
    }

    async fn report(&self, name: &str, outcome: JobReport) {
        report(self, &id(name), outcome).await;
    }

    async fn fail_checks(&self, name: &str, output: &[u8]) -> BlobId {
        let output = self.put_blob(output).await.unwrap();
        let summary = "They fail.".to_owned();
        self.report(name, JobReport::ChecksFailed { summary, output: output.clone() }).await;
        output
    }

    async fn cancel(&self, name: &str) {
        self.send(Command::task(&id(name), TaskCommand::Cancel { by: "test".into() })).await;
    }

    /// Task `a` has a job that has outlasted an event, and `b` is over.
    async fn add_tasks(&self) {
        self.send(Command::Repo(repo(), RepoCommand::Add)).await;
        self.file("a").await;
        self.fail_checks("a", b"\xff\x00 is not text").await;
        self.file("b").await;
        self.cancel("b").await;
    }

    async fn spend(&self, tokens: u64) {
        let by =
            Spender { stream: stream("a"), role: Role::Gardener, repo: None, is_bug_search: false };
        let (estimate, spent) = (Spend::default(), Spend { tokens, micro_usd: 0 });
        let day = jiff::civil::date(2026, 1, 2);
        self.send(Command::Day(day, DayCommand::Settle { by, estimate, spent })).await;
    }

    async fn claim_all(&self, role: Role) -> Vec<JobClaim> {
        self.claim(&mut Claimant::new("worker", role, JobScope::Everything, LONG), 99)
            .await
            .unwrap()
    }

    async fn exported(&self, name: Option<&str>) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.export(name.map(id).as_ref(), &mut bytes).await.unwrap();
        bytes
    }

    async fn take(&self, export: &[u8]) -> ImportReport {
        self.import(export, "test").await.unwrap()
    }

    async fn refusal(&self, export: &[u8]) -> (u64, String) {
        match self.import(export, "test").await {
            Err(ArchiveError::Refused { line, cause }) => (line, cause),
            other => panic!("{other:?}"),
        }
    }

    /// Runs SQL as an administrator would, after dropping the triggers that protect the events.
    async fn tamper(&self, script: &'static str) {
        let mut connection = DedicatedConnection::open(&self.database).await.unwrap();
        let postgres = "DROP TRIGGER IF EXISTS events_are_append_only ON events";
        let sqlite = "DROP TRIGGER IF EXISTS events_refuse_update;
                      DROP TRIGGER IF EXISTS events_refuse_delete";
        connection.run(postgres, sqlite).await.unwrap();
        connection.run(script, script).await.unwrap();
    }

    /// Every column of `streams`, and those of `jobs` that follow from the events.
    async fn derived(&self) -> Vec<String> {
        type Text = Option<String>;
        type Columns = (
            Text,
            Text,
            Text,
            Text,
            Text,
            Text,
            Option<i64>,
            i64,
            i64,
            i64,
            i64,
            Text,
            i64,
            i64,
            Text,
        );
        let streams = sql("SELECT * FROM streams WHERE kind <> 'import'");
        let streams = self.database.rows::<Columns>(streams).await.unwrap();
        let jobs = sql("SELECT stream, repo, role, opened_by, opened_ms FROM jobs");
        let jobs = self.database.rows::<(Text, Text, Text, i64, i64)>(jobs).await.unwrap();
        let mut rows: Vec<_> = (streams.iter().map(|row| serde_json::to_string(row).unwrap()))
            .chain(jobs.iter().map(|row| format!("{row:?}")))
            .collect();
        rows.sort();
        rows
    }
}
