//! Acts on what CI says about a task's commit: reruns a failure, sends it back, or finds it gone.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{
    BranchHead, ChangeRequest, ChangeRequestSource, CommitId, ForgeObservation, Status, Task,
};
use hedgerow_forge::{CiRun, CiState, ForgeError};
use hedgerow_formats::{code_span, fenced, shorten};
use hedgerow_runtime::ClaimedJob;
use jiff::Timestamp;

use crate::ci_log::excerpt;
use crate::ci_outcome::{CiOutcome, is_ignored};
use crate::gate::KEEP_LOOKING;
use crate::poll_pull_requests::{rework, send_observation};

/// The gardener's prompt has room for this much, which the failures share.
const MAX_REPORT_CHARS: usize = 32_000;
const MAX_PART_CHARS: usize = 12_000;
/// The jobs of a matrix mostly fail alike.
const MAX_DETAILED_JOBS: usize = 6;

pub(crate) async fn poll(job: &ClaimedJob, context: &RepoContext, task: &Task) -> Result<()> {
    let is_watched = task.status() == Status::Ready || task.is_held_by_ci();
    let Some(head) = task.head.as_ref().filter(|_| is_watched && task.limits.ci_repairs > 0) else {
        return Ok(());
    };
    let observation = match outcome(job, context, head).await? {
        CiOutcome::Passed if task.is_held_by_ci() => ForgeObservation::CiPassed,
        CiOutcome::Failed(failed) if !task.is_held_by_ci() => {
            match rerun(context, task, &failed).await? {
                true => ForgeObservation::CiRerun,
                false => ForgeObservation::NeedsRepair(repair(context, head, &failed).await?),
            }
        }
        _ => return Ok(()),
    };
    send_observation(job, task, observation).await
}

async fn outcome(job: &ClaimedJob, context: &RepoContext, head: &BranchHead) -> Result<CiOutcome> {
    let mut runs = context.forge.ci_runs(&head.commit).await?;
    if runs.is_empty() {
        return Ok(CiOutcome::Unknown);
    }
    runs.retain(|run| !is_ignored(run, &context.settings.pull_request.ignore_ci));
    let on_base = runs_on_base(context, &runs, &head.base).await?;
    judge(job, &runs, &on_base).await
}

/// While a failure waits for other results, every poll looks again: the wait can run out, and no
/// fingerprint shows the jobs of an earlier base.
pub(crate) async fn judge(
    job: &ClaimedJob,
    runs: &[CiRun],
    on_base: &[CiRun],
) -> Result<CiOutcome> {
    let now = job.store().now().await?;
    let outcome = CiOutcome::of(runs, on_base, now);
    // Credentials that cannot read Checks may get no summary of Actions' jobs either.
    let is_running = runs.iter().any(|run| run.state == CiState::Running && run.workflow.is_some());
    if is_running || outcome != CiOutcome::of(runs, on_base, Timestamp::MAX) {
        job.note_deadline(KEEP_LOOKING);
    }
    Ok(outcome)
}

/// The commit's jobs, without those that the settings ignore.
pub(crate) async fn runs_on(context: &RepoContext, commit: &CommitId) -> Result<Vec<CiRun>> {
    let mut runs = context.forge.ci_runs(commit).await?;
    runs.retain(|run| !is_ignored(run, &context.settings.pull_request.ignore_ci));
    Ok(runs)
}

/// The default branch's jobs, which are read only if one of `runs` failed.
pub(crate) async fn runs_on_base(
    context: &RepoContext,
    runs: &[CiRun],
    base: &CommitId,
) -> Result<Vec<CiRun>> {
    let mut on_base = Vec::new();
    if runs.iter().any(|run| run.state == CiState::Failed) {
        // CI may test the branch as it is, or merged with the newest base.
        on_base = context.forge.ci_runs(base).await?;
        if context.refs.tip != *base {
            on_base.extend(context.forge.ci_runs(&context.refs.tip).await?);
        }
    }
    Ok(on_base)
}

/// Whether any of the failed jobs is now running again.
async fn rerun(context: &RepoContext, task: &Task, failed: &[CiRun]) -> Result<bool> {
    let mut is_running = false;
    if context.settings.ci.rerun && !task.ci_was_rerun() {
        for run in failed {
            is_running |= context.forge.rerun(run).await?;
        }
    }
    Ok(is_running)
}

async fn repair(
    context: &RepoContext,
    head: &BranchHead,
    failed: &[CiRun],
) -> Result<ChangeRequest> {
    let text = failure_report(context, failed).await?;
    let names = Vec::from_iter(failed.iter().map(CiRun::full_name));
    let summary = format!("CI failed on {}: {}.", head.commit.short(), names.join(", "));
    rework(context, ChangeRequestSource::Ci, &summary, &text).await
}

/// Each job's name, with the part of its log that explains the failure.
pub(crate) async fn failure_report(context: &RepoContext, failed: &[CiRun]) -> Result<String> {
    let redactor = context.repository_redactor().await?;
    let room = (MAX_REPORT_CHARS / failed.len().clamp(1, MAX_DETAILED_JOBS)).min(MAX_PART_CHARS);
    let mut text = String::new();
    for (index, run) in failed.iter().enumerate() {
        text += &format!("### {}\n\n", code_span(&run.full_name()));
        if index >= MAX_DETAILED_JOBS {
            continue;
        }
        // Secrets are removed before anything is cut, which could cut one in two.
        let details = redactor.redact(&run.text);
        let details = match context.forge.job_log(run).await {
            Ok(None) => shorten(&details, room),
            Ok(Some(log)) => {
                let log = excerpt(&redactor.redact(&log), room - room / 8);
                format!("{}\n\nFrom its log:\n{log}", shorten(&details, room / 8))
            }
            Err(limited @ ForgeError::Unavailable { retry_after: Some(_), .. }) => Err(limited)?,
            // A log may be gone, or on a host that this machine never reaches.
            Err(error) => {
                tracing::warn!("the log of {} cannot be read: {error}", run.full_name());
                format!("{}\n\nIts log could not be read: {error}", shorten(&details, room))
            }
        };
        text += &format!("{}\n\n", fenced(details.trim()));
    }
    Ok(text)
}
