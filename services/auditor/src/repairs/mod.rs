//! Other people's pull requests as a source of tasks: an upgrade bot's that fails (`unasked`), and
//! any on which a writer comments `/hedgerow fix` (`asked`). `filing` makes the task for both.

mod asked;
mod filing;
mod unasked;

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{Command, Phase, RepairOrigin, Task, TaskCommand};
use hedgerow_forge::{CiState, IssueStart, ProposedBranch};
use hedgerow_runtime::ClaimedJob;
pub(crate) use unasked::{SeenPulls, end_turns};

use crate::deferred_error::DeferredError;
use crate::task_index::TaskIndex;
use crate::{issues, poll_ci};

/// `starts` are writers' commands on pull requests. With none, no model and no repair under way,
/// this asks the forge nothing.
pub(crate) async fn poll(
    job: &ClaimedJob,
    context: &RepoContext,
    (index, seen): (&mut TaskIndex, &SeenPulls),
    starts: &[IssueStart],
    deferred: &mut DeferredError,
) -> Result<()> {
    let under_way =
        Vec::from_iter(index.tasks.iter().filter(|it| is_under_way(it)).map(|it| it.id.clone()));
    let watches_bots = unasked::is_on(context);
    if under_way.is_empty() && starts.is_empty() && !watches_bots {
        return Ok(());
    }
    let pulls = context.forge.proposed_branches().await?;
    let pull = |number| pulls.iter().find(|pull| pull.number == number);
    for start in starts {
        if let Some(pull) = pull(start.number) {
            let outcome = asked::consider(job, context, index, (pull, start)).await;
            deferred.defer(&format!("pull request {}", pull.number), outcome)?;
        }
    }
    for id in under_way {
        let task = context.store.task(&id).await?;
        let Some(repair) = task.repair().filter(|_| is_under_way(&task)) else { continue };
        let has_command = starts.iter().any(|start| start.number == repair.number);
        let outcome = follow(job, context, (&task, repair), pull(repair.number), has_command).await;
        deferred.defer(task.name(), outcome)?;
    }
    if watches_bots {
        unasked::consider_all(job, context, (index, seen), &pulls, deferred).await?;
    }
    Ok(())
}

fn is_under_way(task: &Task) -> bool {
    task.repair().is_some() && !task.is_over() && task.phase != Phase::Merged
}

async fn follow(
    job: &ClaimedJob,
    context: &RepoContext,
    (task, repair): (&Task, &RepairOrigin),
    pull: Option<&ProposedBranch>,
    has_command: bool,
) -> Result<()> {
    let what = match pull {
        None => "was closed or merged",
        Some(pull) if is_green(context, repair, pull).await? => "passes its checks now",
        // The bot has moved on to another version before any work was spent on this one.
        Some(pull)
            if task.is_unasked_repair()
                && !task.admitted
                && task.head.is_none()
                && task.escalation.is_none()
                && filing::title(context, pull) != task.title() =>
        {
            "has changed"
        }
        // Once the repair has a pull request, people answer there.
        Some(_) if task.head.is_none() || has_command => {
            return issues::follow(job, context, &task.id).await;
        }
        Some(_) => return Ok(()),
    };
    // Merging the repair also ends the pull request that it repairs. The next poll sees that.
    if task.head.is_some() && context.observe_branch(task).await?.is_some() {
        return Ok(());
    }
    supersede(job, task, format!("Pull request {} {what}.", repair.number)).await
}

async fn supersede(job: &ClaimedJob, task: &Task, reason: String) -> Result<()> {
    Ok(job.send_if_current(Command::task(&task.id, TaskCommand::Supersede { reason })).await?)
}

/// Each job that failed has to have passed: just after a push, only the quickest have reported.
async fn is_green(
    context: &RepoContext,
    repair: &RepairOrigin,
    pull: &ProposedBranch,
) -> Result<bool> {
    if repair.failed_jobs.is_empty() {
        return Ok(false);
    }
    let runs = poll_ci::runs_on(context, &pull.commit).await?;
    Ok(repair.failed_jobs.iter().all(|name| {
        let states =
            Vec::from_iter(runs.iter().filter(|run| run.job_name() == *name).map(|run| run.state));
        states.contains(&CiState::Passed)
            && !states.contains(&CiState::Failed)
            && !states.contains(&CiState::Running)
    }))
}
