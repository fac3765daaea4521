//! Files a run of each recurring task that is due. The task's file stays in the backlog.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{
    Command, ParsedTask, Status, Task, TaskCommand, TaskId, TaskKey, TaskOrigin, TaskSpec,
};
use hedgerow_formats::{Schedule, TaskFile, task_name};
use hedgerow_runtime::ClaimedJob;
use hedgerow_store::TaskLookup;

use crate::backlog::spec_of;
use crate::task_index::TaskIndex;

/// A file may have been an ordinary task before it got a schedule. Work that has a commit ends first.
pub(crate) fn may_replace(earlier: &Task) -> bool {
    earlier.is_over() || earlier.head.is_none()
}

/// The command that ends the ordinary task of a file that now has a schedule.
pub(crate) fn supersede(earlier: &Task) -> Option<Command> {
    let reason = format!("{} is now a recurring task.", earlier.identity.path);
    (!earlier.is_over()).then(|| Command::task(&earlier.id, TaskCommand::Supersede { reason }))
}

/// The command that files the next run, if one is due. Missed times make one run between them.
pub(crate) async fn next_run(
    job: &ClaimedJob,
    context: &RepoContext,
    index: &mut TaskIndex,
    path: &str,
    (file, schedule): (&TaskFile, &Schedule),
) -> Result<Option<Command>> {
    // A run is one step, because a step with nothing to do says nothing about the later ones.
    let spec = TaskSpec { steps: Vec::new(), ..spec_of(&context.store, file) };
    index.include(TaskLookup::LatestRunOf(path)).await?;
    let started_at = |task: &Task| task.scheduled_run().filter(|run| run.0 == path).map(|it| it.1);
    let runs = index.tasks.iter().filter_map(|task| Some((started_at(task)?, task)));
    let last = runs.max_by_key(|(at, _)| *at);
    if last.is_some_and(|(_, task)| blocks_next_run(task, &spec)) {
        return Ok(None);
    }
    let at = context.store.now().await?;
    if !schedule.is_due(last.map(|(at, _)| at), at) {
        if let Some(next) = last.and_then(|(at, _)| schedule.next_after(at)) {
            job.note_deadline(next);
        }
        return Ok(None);
    }
    context.store.put_blob(&file.text).await?;
    let wanted = format!("{}-{}", task_name(path), at.strftime("%Y-%m-%d"));
    index.reserve_done_names(context).await?;
    let name = index.take_name(context, &wanted, None).await?;
    let (id, repo) = (TaskId::of(job.repo(), &name), job.repo().clone());
    let origin = TaskOrigin::Scheduled { file: path.to_owned(), at };
    let identity = TaskKey { repo, name, path: String::new(), origin };
    Ok(Some(Command::task(&id, TaskCommand::File { identity, reading: ParsedTask::Valid(spec) })))
}

/// Runs never overlap, and one that was turned down is not repeated until the file is edited.
fn blocks_next_run(last: &Task, spec: &TaskSpec) -> bool {
    match last.status() {
        Status::Closed | Status::Cancelled => last.latest_text() == Some(&spec.text),
        _ => !last.is_over(),
    }
}
