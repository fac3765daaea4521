//! One look at a repository. A poll and a webhook both lead here, and a look that finds nothing
//! new writes nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use hedgerow_context::{RepoContext, Result, WorkerContext};
use hedgerow_domain::{
    Audit, AuditCommand, Command, CommitId, RepoCommand, RepoId, Stream, Task, WaitCause,
};
use hedgerow_runtime::ClaimedJob;

use crate::mishaps::DeferredError;
use crate::names::TaskIndex;
use crate::{adoption, backlog, proposal, watch};

/// Each default branch's head at this process's last look.
pub(crate) type LastSeenHeads = Mutex<HashMap<RepoId, CommitId>>;

pub(crate) async fn sync(
    job: &ClaimedJob,
    worker_context: &Arc<WorkerContext>,
    tips: &LastSeenHeads,
) -> Result<()> {
    // Read before the fetch, so that the repository is never seen as older than its tasks.
    let mut roster = TaskIndex::read(job.store(), job.repo()).await?;
    let audit = job.store().audit(job.repo()).await?;
    let mut context = worker_context.open(job.repo(), job.store()).await?;
    let read = RepoCommand::Read {
        default_branch: context.refs.default_branch.clone(),
        limits: context.limits(),
    };
    job.execute([Command::Repo(job.repo().clone(), read)]).await?;

    job.set_activity("looking for changes");
    let settlement = proposal::settlement(&mut context, &audit).await?;
    let mut mishaps = DeferredError::default();
    if settlement.is_none() {
        mishaps
            .defer("the audit's proposal", proposal::follow_rewrite(job, &context, &audit).await)?;
    }
    watch::pull_requests(job, &context, &roster.tasks, &mut mishaps).await?;
    adoption::adopt(job, &context, &mut roster, &mut mishaps).await?;
    backlog::pick_up(job, &context, &mut roster, mishaps.is_empty()).await?;
    if let Some(settle) = settlement {
        job.send_if_current(Command::Audit(job.repo().clone(), settle)).await?;
    }

    let last = tips
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(job.repo().clone(), context.refs.tip.clone());
    if last.is_some_and(|last| last != context.refs.tip) {
        for task in roster.tasks.iter().filter(|task| waits_on_default_branch(task)) {
            job.log().wake(&Stream::Task(task.id.clone())).await?;
        }
    }
    request_audit_if_due(job, &context, &audit).await?;
    mishaps.into_result()?;
    Ok(job.execute([Command::Repo(job.repo().clone(), RepoCommand::Recover)]).await?)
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
    let now = job.store().now().await?;
    let slot_has_come =
        |last| context.settings.audit.schedule.next_after(last).is_some_and(|slot| slot <= now);
    if audit.requested_at.is_none_or(slot_has_come) {
        job.send_if_current(Command::Audit(
            job.repo().clone(),
            AuditCommand::Request { after: audit.count },
        ))
        .await?;
    }
    Ok(())
}
