//! The audit job: files the planned tasks, and ends those whose findings are gone.

use std::time::Instant;

use hedgerow_context::{JobError, ProgressSink, RepoContext, Result};
use hedgerow_domain::{
    AuditFindings, AuditReport, Command, RepoId, TaskCommand, TaskId, TaskKey, TaskOrigin, TaskSpec,
};
use hedgerow_forge::PullRequestState;
use hedgerow_formats::{BACKLOG_DIR, TaskFile};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_settings::ApprovalMode;
use hedgerow_sources::Experimenter;

use crate::audit_plan::{AuditPlan, TaskCandidate, plan_audit_with};
use crate::backlog::spec_of;

pub(crate) async fn audit(job: &ClaimedJob, context: &RepoContext) -> Result<()> {
    tracing::info!("auditing {}", context.refs.default_branch);
    let (started, mut experimenter) =
        (Instant::now(), Experimenter::new(context, ProgressSink::Job(job)));
    // Take the baseline first: the audit's tasks need it, and it shows the maintainer what already
    // fails.
    if context.settings.audit.detectors.as_ref().is_none_or(|named| !named.is_empty()) {
        match record_baseline(&mut experimenter).await {
            Err(JobError(JobExit::Over)) => return Err(JobExit::Over.into()),
            Err(error) => tracing::warn!("the default branch was not checked. {error}"),
            Ok(()) => {}
        }
        experimenter.release_checker();
    }
    let on_activity = |activity| job.set_activity(activity);
    let AuditPlan { outcome, candidates, stale, .. } =
        Box::pin(plan_audit_with(experimenter, job.repo(), started, &on_activity)).await?;
    for failure in &outcome.failures {
        job.require_disk_space(failure)?;
        tracing::warn!("{}", context.store.redactor().redact(failure));
    }
    for (id, detector) in stale {
        if !may_still_be_valid(context, &id).await? {
            let reason = context.why_obsolete(&detector);
            job.send_if_current(Command::task(&id, TaskCommand::Supersede { reason })).await?;
        }
    }
    let needs_approval = context.settings.audit.approval == ApprovalMode::PullRequest;
    let mut tasks = Vec::new();
    for candidate in candidates {
        tasks.push(task_of(job.repo(), context, candidate, needs_approval).await?);
    }
    let proposal_branch = match needs_approval {
        true => Some(format!("auditor/{}", context.store.now().await?.strftime("%Y-%m-%d-%H%M%S"))),
        false => None,
    };
    Ok(job.finish_audit(AuditReport::Finished { outcome, tasks, proposal_branch }).await?)
}

/// Runs no check if any worker has already recorded this commit's results.
async fn record_baseline(experimenter: &mut Experimenter<'_>) -> Result<()> {
    let context = experimenter.context;
    let recorded = context.store.repo(&context.repo).await?.build.baseline;
    if recorded.is_none_or(|baseline| baseline.commit != context.refs.tip) {
        experimenter.checker().await?;
    }
    experimenter.base_report().await.map(drop)
}

/// Whether a task should be kept although its findings are gone. Its own merge removes them, and
/// may not have been polled yet. So does a rewind, which may be undone.
async fn may_still_be_valid(context: &RepoContext, id: &TaskId) -> Result<bool> {
    let task = context.store.task(id).await?;
    let Some(head) = &task.head else { return Ok(false) };
    let number = task.pull.as_ref().map(|pull| pull.number);
    // Only a forge can tell a merge from someone else's commit that makes the same change.
    Ok(!context.mirror.has_commit(&head.commit).await?
        || context.has_dropped_base_of(head).await?
        || context.mirror.is_ancestor(&head.commit, &context.refs.tip).await?
        || context.pull_request_state(&task.branch(), number, head).await?
            == PullRequestState::Merged)
}

pub(crate) async fn task_of(
    repo: &RepoId,
    context: &RepoContext,
    candidate: TaskCandidate,
    needs_approval: bool,
) -> Result<(TaskKey, TaskSpec)> {
    let TaskCandidate { name, detector, files, findings, text, work, .. } = candidate;
    let path = if needs_approval { format!("{BACKLOG_DIR}/{name}.md") } else { String::new() };
    // Parse it like a backlog file, so that it is the same task when it reaches the backlog.
    let file = TaskFile::parse(&path, text.as_bytes()).map_err(JobExit::crash)?;
    context.store.put_blob(&file.text).await?;
    let origin = TaskOrigin::Audit(AuditFindings {
        detector,
        fingerprints: findings.iter().map(|finding| finding.fingerprint.clone()).collect(),
        details: context.store.put_json(&findings).await?,
        fixable: findings.iter().all(|finding| finding.fixable),
        needs_approval,
        work,
    });
    Ok((
        TaskKey { repo: repo.clone(), name, path, origin },
        TaskSpec { files, ..spec_of(&context.store, &file) },
    ))
}
