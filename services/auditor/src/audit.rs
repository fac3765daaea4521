//! The audit job: files the planned tasks, and ends those whose findings are gone.

use hedgerow_context::{CheckPurpose, JobError, ProgressSink, RepoContext, Result};
use hedgerow_domain::{
    AuditFindings, AuditReport, Command, RepoId, TaskCommand, TaskId, TaskKey, TaskOrigin, TaskSpec,
};
use hedgerow_forge::PullRequestState;
use hedgerow_formats::{BACKLOG_DIR, TaskFile};
use hedgerow_runtime::{ClaimedJob, JobExit};
use hedgerow_session::open_checker;
use hedgerow_settings::ApprovalMode;

use crate::audit_plan::{AuditPlan, TaskCandidate, plan_audit_with};
use crate::backlog::spec_of;

pub(crate) async fn audit(job: &ClaimedJob, context: &RepoContext) -> Result<()> {
    tracing::info!("auditing {}", context.refs.default_branch);
    // Take the baseline first: the audit's tasks need it, and it shows the maintainer what already
    // fails.
    let mut build_plan = None;
    if context.settings.audit.detectors.as_ref().is_none_or(|named| !named.is_empty()) {
        match open_checker(context, &context.refs.tip, CheckPurpose::Audit, ProgressSink::Job(job))
            .await
        {
            Err(JobError(JobExit::Over)) => return Err(JobExit::Over.into()),
            Err(error) => tracing::warn!("the default branch was not checked. {error}"),
            Ok(checker) => build_plan = Some(checker.planned),
        }
    }
    let AuditPlan { outcome, candidates, stale, .. } =
        plan_audit_with(context, job.repo(), build_plan, &|activity| job.set_activity(activity))
            .await?;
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
    let TaskCandidate { name, detector, files, findings, text, .. } = candidate;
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
    });
    Ok((
        TaskKey { repo: repo.clone(), name, path, origin },
        TaskSpec { files, ..spec_of(&context.store, &file) },
    ))
}
