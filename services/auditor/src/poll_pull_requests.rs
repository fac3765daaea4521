//! Records what people and CI have done to each open task's pull request.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{
    ChangeRequest, ChangeRequestSource, Command, ForgeObservation, Status, Task, TaskCommand,
    UserCommand,
};
use hedgerow_forge::MaintainerRequest;
use hedgerow_formats::{SlashCommand, is_in_task_folder, one_line};
use hedgerow_publish::comment_key;
use hedgerow_runtime::ClaimedJob;

use crate::deferred_error::DeferredError;
use crate::poll_ci::failing_ci;

const MAX_SUMMARY_CHARS: usize = 200;

pub(crate) async fn poll_all(
    job: &ClaimedJob,
    context: &RepoContext,
    tasks: &[Task],
    deferred: &mut DeferredError,
) -> Result<()> {
    for task in tasks.iter().filter(|task| task.is_open()) {
        deferred.defer(task.name(), poll_one(job, context, task).await)?;
    }
    Ok(())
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

async fn poll_one(job: &ClaimedJob, context: &RepoContext, task: &Task) -> Result<()> {
    if let Some(observation) = context.observe_branch(task).await? {
        return send_observation(job, task, observation).await;
    }
    let Some(pull) = &task.pull else { return Ok(()) };
    for request in context.forge.requests(pull.number).await? {
        if !task.heard.contains(&request.id) {
            send_observation(job, task, observe_request(context, task, request).await?).await?;
        }
    }
    if task.status() == Status::Ready {
        let problem = match conflict(context, task).await? {
            Some(conflict) => Some(conflict),
            None => failing_ci(context, task).await?,
        };
        if let Some(rework) = problem {
            send_observation(job, task, ForgeObservation::NeedsRepair(rework)).await?;
        }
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
    Ok(ChangeRequest { source, summary: one_line(summary, MAX_SUMMARY_CHARS), text })
}

async fn observe_request(
    context: &RepoContext,
    task: &Task,
    MaintainerRequest { id, author, action: ask, follows }: MaintainerRequest,
) -> Result<ForgeObservation> {
    let user_command = match ask {
        SlashCommand::Retry => UserCommand::Retry { limits: context.limits() },
        SlashCommand::Allow => {
            let is_before = |index: &usize| follows.contains(&comment_key(task, *index));
            let latest = (0..task.notes.len()).rfind(is_before);
            UserCommand::Allow { comments_before: latest.map_or(0, |index| index + 1) }
        }
        SlashCommand::Cancel => UserCommand::Cancel,
        SlashCommand::Revise(text) => {
            let text = Some(text.trim()).filter(|text| !text.is_empty());
            let text = text.unwrap_or("No details were given. Check the change against the task.");
            let summary = format!("{author} asked for changes: {text}");
            UserCommand::Revise(
                rework(
                    context,
                    ChangeRequestSource::Person { name: author.clone() },
                    &summary,
                    text,
                )
                .await?,
            )
        }
    };
    Ok(ForgeObservation::UserCommand { id, by: author, user_command })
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
