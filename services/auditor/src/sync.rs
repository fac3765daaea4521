//! The sync job: one poll of a repository, started by the timer or a webhook. A poll that finds no
//! change writes no event.

use std::sync::Arc;
use std::time::Duration;

use hedgerow_context::{RepoContext, Result, WorkerContext};
use hedgerow_domain::{Audit, AuditCommand, Command, RepoCommand, Stream, Task, WaitCause};
use hedgerow_formats::Schedule;
use hedgerow_runtime::ClaimedJob;

use crate::deferred_error::DeferredError;
use crate::gate::{AdmittedPoll, PollGate, seed_of};
use crate::task_index::TaskIndex;
use crate::{adoption, backlog, issues, poll_pull_requests, proposal, repairs};

/// After this long, a poll whose fetch has not ended lets other repositories' polls go ahead.
const FETCH_PATIENCE: Duration = Duration::from_secs(1);
/// The same for a whole poll, in case only the forge's API is silent.
pub(crate) const POLL_PATIENCE: Duration = Duration::from_secs(15);

pub(crate) async fn sync(
    job: &ClaimedJob,
    worker_context: &Arc<WorkerContext>,
    gate: &PollGate,
    pulls: &repairs::SeenPulls,
) -> Result<()> {
    let admission = job.free_slot_after(FETCH_PATIENCE, gate.admit(job, worker_context));
    let Some(mut admitted) = admission.await? else { return Ok(()) };
    let polled = Box::pin(poll(job, worker_context, &mut admitted, pulls)).await;
    admitted.count_requests(job).await?;
    if polled? { admitted.complete(job).await } else { Ok(()) }
}

/// Returns false if the fetch showed that there is nothing to do.
async fn poll(
    job: &ClaimedJob,
    worker_context: &Arc<WorkerContext>,
    admitted: &mut AdmittedPoll<'_>,
    pulls: &repairs::SeenPulls,
) -> Result<bool> {
    // Read the tasks before the fetch, so that the refs are never older than the tasks.
    let mut index = TaskIndex::without_queue(job.store(), job.repo()).await?;
    let audit = job.store().audit(job.repo()).await?;
    let fetch = worker_context.open(job.repo(), job.store());
    let mut context = job.free_slot_after(FETCH_PATIENCE, fetch).await?;
    if !admitted.begin(job, &context) {
        return Ok(false);
    }
    index.include_queue().await?;
    if admitted.must_read_everything() {
        repairs::end_turns(pulls, job.repo());
    }
    let read = RepoCommand::Read {
        default_branch: context.refs.default_branch.clone(),
        limits: context.limits(),
    };
    job.execute([Command::Repo(job.repo().clone(), read)]).await?;

    job.set_activity("looking for changes");
    let settlement = proposal::settlement(&mut context, &audit).await?;
    let mut deferred = DeferredError::default();
    if settlement.is_none() {
        deferred.defer(
            "the audit's proposal",
            proposal::replay_if_rewritten(job, &context, &audit).await,
        )?;
    }
    poll_pull_requests::poll_all(job, &context, &index.tasks, &mut deferred).await?;
    let on_pulls = issues::poll(job, &context, &mut index, &mut deferred).await?;
    let repaired =
        Box::pin(repairs::poll(job, &context, (&mut index, pulls), &on_pulls, &mut deferred)).await;
    deferred.defer("the pull requests to repair", repaired)?;
    adoption::adopt(job, &context, &mut index, &mut deferred).await?;
    backlog::sync_tasks(job, &context, &mut index, deferred.is_empty()).await?;
    if let Some(settle) = settlement {
        job.send_if_current(Command::Audit(job.repo().clone(), settle)).await?;
    }

    if admitted.has_moved_to(&context.refs.tip) {
        for task in index.tasks.iter().filter(|task| waits_on_default_branch(task)) {
            job.log().wake(&Stream::Task(task.id.clone())).await?;
        }
    }
    admitted.record_tip(job, &context.refs.tip).await?;
    request_audit_if_due(job, &context, &audit).await?;
    deferred.defer("the standing issue", issues::update_standing_issue(&context).await)?;
    deferred.into_result()?;
    job.execute([Command::Repo(job.repo().clone(), RepoCommand::Recover)]).await?;
    Ok(true)
}

fn waits_on_default_branch(task: &Task) -> bool {
    use WaitCause::{BaseFailing, CleanupPull, DirtyCheckout, Rewound, Settings, Setup};
    task.wait.as_ref().is_some_and(|wait| {
        matches!(wait.cause, BaseFailing | CleanupPull | DirtyCheckout | Rewound | Settings | Setup)
    })
}

async fn request_audit_if_due(
    job: &ClaimedJob,
    context: &RepoContext,
    audit: &Audit,
) -> Result<()> {
    if let Some(last) = audit.requested_at {
        let schedule =
            context.settings.audit.schedule.clone().unwrap_or_else(Schedule::daily_from_five);
        let next = match job.store().has_other_active_repo(job.repo()).await? {
            true => schedule.next_with_delay(last, seed_of(job.repo())),
            false => schedule.next_after(last),
        };
        let Some(next) = next else { return Ok(()) };
        if job.store().now().await? < next {
            job.note_deadline(next);
            return Ok(());
        }
    }
    let request = AuditCommand::Request { after: audit.count };
    Ok(job.send_if_current(Command::Audit(job.repo().clone(), request)).await?)
}
