//! Fills a log with tasks that finished long ago.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use futures_util::future::try_join_all;
use hedgerow_domain::{Command, ForgeObservation, RepoId, State, Task, TaskCommand};
use hedgerow_formats::DONE_DIR;
use hedgerow_store::{AppendRequest, Store};
use jiff::Timestamp;

use crate::support::noop_tasks::{self, ACTOR};
use crate::support::repo::BenchRepo;

/// Older than any period that the benchmark asks about.
pub const AGE_DAYS: u16 = 40;
const OTHER_REPOS: usize = 3;
const TASKS_AT_ONCE: usize = 25;
/// One task in this many is cancelled once it is ready. The others are merged.
const CANCELLED_EVERY: u64 = 10;

/// Writes `size` events. A quarter of the tasks are `real`'s, and leave files in its done folder.
pub async fn write(store: &Store, real: &BenchRepo, size: usize) -> Result<()> {
    store.set_scratch_clock_back(AGE_DAYS).await?;
    let mut repos = vec![noop_tasks::add_repo_at(store, real.id.clone()).await?];
    for number in 0..OTHER_REPOS {
        repos.push(noop_tasks::add_repo(store, &format!("past-{number}")).await?);
    }
    let writer = HistoryWriter::default();
    try_join_all(repos.iter().map(|repo| writer.grow(store, repo, size))).await?;
    store.set_scratch_clock_back(0).await?;
    let done = |number| (format!("{DONE_DIR}/past-{number}.md"), "# Done\n".to_owned());
    real.add_files((0..store.finished_totals(&real.id).await?.merged).map(done)).await
}

/// Counts what it has written.
#[derive(Default)]
struct HistoryWriter {
    tasks: AtomicUsize,
    events: AtomicUsize,
}

impl HistoryWriter {
    /// Takes tasks from filed to finished, until the log has `size` events.
    async fn grow(&self, store: &Store, repo: &RepoId, size: usize) -> Result<()> {
        let append = async |commands: Vec<Command>| {
            let appended = store.execute(&AppendRequest::new(ACTOR, commands)).await?;
            self.events.fetch_add(appended.messages.len(), Ordering::Relaxed);
            store.mark_sent(&appended.messages).await?;
            anyhow::Ok(appended.states.into_values())
        };
        while self.events.load(Ordering::Relaxed) < size {
            let first = self.tasks.fetch_add(TASKS_AT_ONCE, Ordering::Relaxed);
            let file = |number| noop_tasks::file(repo, format!("past-{number}"));
            let filed = append((first..first + TASKS_AT_ONCE).map(file).collect()).await?;
            let batches: Result<Vec<_>> = filed.map(commands_until_finished).collect();
            drop(append(batches?.concat()).await?);
        }
        Ok(())
    }
}

fn commands_until_finished(mut state: State) -> Result<Vec<Command>> {
    let mut commands = commands_of_jobs(&mut state)?;
    let Some(task) = state.as_task() else { return Ok(commands) };
    let ending = match task.serial % CANCELLED_EVERY {
        0 => Command::task(&task.id, TaskCommand::Cancel { by: ACTOR.to_owned() }),
        _ => merge(task),
    };
    state.execute(ending.clone(), Timestamp::UNIX_EPOCH)?;
    commands.push(ending);
    commands.extend(commands_of_jobs(&mut state)?);
    Ok(commands)
}

/// The reports of a task's jobs, until it has none. They are applied to `state`.
pub fn commands_of_jobs(state: &mut State) -> Result<Vec<Command>> {
    let mut commands = Vec::new();
    while let Some(task) = state.as_task().filter(|task| task.job().is_some()) {
        for command in noop_tasks::result(task) {
            state.execute(command.clone(), Timestamp::UNIX_EPOCH)?;
            commands.push(command);
        }
    }
    Ok(commands)
}

pub fn merge(task: &Task) -> Command {
    let (head, observation) = (task.commit().cloned(), ForgeObservation::Merged);
    Command::task(&task.id, TaskCommand::Observe { head, observation })
}
