//! Records what people and CI have done to each open task's pull request.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{
    ChangeRequest, ChangeRequestSource, Command, ForgeObservation, Status, Task, TaskCommand,
};
use hedgerow_formats::{is_in_task_folder, one_line};
use hedgerow_runtime::ClaimedJob;

use crate::deferred_error::DeferredError;
use crate::{poll_ci, poll_closed, poll_comments};

const MAX_SUMMARY_CHARS: usize = 200;

pub(crate) async fn poll_all(
    job: &ClaimedJob,
    context: &RepoContext,
    tasks: &[Task],
    deferred: &mut DeferredError,
) -> Result<()> {
    let mut closed = Vec::new();
    for (at, task) in tasks.iter().enumerate() {
        if task.is_open() {
            deferred.defer(task.name(), poll_one(job, context, task, &mut closed).await)?;
        } else if task.is_closed() && !is_done_afresh(task, &tasks[at + 1..]) {
            closed.push(task.clone());
        }
    }
    let polled = poll_closed::poll_all(job, context, (&closed, tasks), deferred).await;
    deferred.defer("the closed pull requests", polled)
}

/// Whether a later task was read from the same file. That one's merge must not count for both.
fn is_done_afresh(task: &Task, later: &[Task]) -> bool {
    task.has_file() && later.iter().any(|it| it.identity.path == task.identity.path)
}

pub(crate) async fn send_observation(
    job: &ClaimedJob,
    task: &Task,
    observation: ForgeObservation,
) -> Result<()> {
    let observe = TaskCommand::Observe { head: task.commit().cloned(), observation };
    if task.would_change(&observe) {
        job.send_if_current(Command::task(&task.id, observe)).await?;
    }
    Ok(())
}

/// Adds the task to `closed` if a person has just closed its pull request.
async fn poll_one(
    job: &ClaimedJob,
    context: &RepoContext,
    task: &Task,
    closed: &mut Vec<Task>,
) -> Result<()> {
    if let Some(observation) = context.observe_branch(task).await? {
        let is_closed = matches!(observation, ForgeObservation::Closed { .. });
        send_observation(job, task, observation).await?;
        if is_closed {
            closed.push(context.store.task(&task.id).await?);
        }
        return Ok(());
    }
    let Some(pull) = &task.pull else { return Ok(()) };
    poll_comments::hear(job, context, task, pull.number).await?;
    let is_ready = task.status() == Status::Ready;
    match if is_ready { conflict(context, task).await? } else { None } {
        Some(rework) => send_observation(job, task, ForgeObservation::NeedsRepair(rework)).await?,
        None => poll_ci::poll(job, context, task).await?,
    }
    if is_ready {
        // The task is still ready if repairs of that problem are turned off.
        request_merge_check(job, context, task).await?;
    }
    Ok(())
}

/// Asks for a check of the merge, if more than task files have changed since the last one.
async fn request_merge_check(job: &ClaimedJob, context: &RepoContext, task: &Task) -> Result<()> {
    let (mirror, tip) = (&context.mirror, &context.refs.tip);
    let has_tip = task.head.as_ref().is_some_and(|head| head.base == *tip);
    let Some(last) = task.last_tried_tip().filter(|last| *last != tip && !has_tip) else {
        return Ok(());
    };
    if mirror.has_commit(last).await? {
        let (before, now) = (mirror.tree_of(last).await?, mirror.tree_of(tip).await?);
        let changed = mirror.changed_paths(&before, &now).await?;
        if changed.iter().all(|path| is_in_task_folder(path)) {
            return Ok(());
        }
    }
    send_observation(job, task, ForgeObservation::BaseMoved { tip: tip.clone() }).await
}

pub(crate) async fn rework(
    context: &RepoContext,
    source: ChangeRequestSource,
    summary: &str,
    text: &str,
) -> Result<ChangeRequest> {
    let text = context.store.put_blob(text).await?;
    Ok(ChangeRequest::new(source, one_line(summary, MAX_SUMMARY_CHARS), text))
}

async fn conflict(context: &RepoContext, task: &Task) -> Result<Option<ChangeRequest>> {
    let may_conflict =
        |head: &&hedgerow_domain::BranchHead| head.base.as_str() != context.refs.tip.as_str();
    let Some(head) = task.head.as_ref().filter(may_conflict) else { return Ok(None) };
    let paths =
        context.mirror.conflicts(&context.content_of(head).await?, &context.refs.tip).await?;
    if paths.is_empty() {
        return Ok(None);
    }
    let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let text =
        format!("It conflicts with {} in {}.", context.refs.default_branch, paths.join(", "));
    rework(context, ChangeRequestSource::Conflict, &text, &text).await.map(Some)
}
