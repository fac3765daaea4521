//! Fixes that the linter makes itself, with no model and at no cost.

use std::collections::BTreeMap;

use hedgerow_context::{JobError, RepoContext, Result, findings_of};
use hedgerow_detectors::{DetectorError, Finding, still_present, unresolved};
use hedgerow_domain::{
    AuditFindings, ChangeAuthor, ChangeRequestSource, JobReport, Task, WaitCause, plural,
};
use hedgerow_runtime::{ClaimedJob, JobExit};

use crate::delivery::CheckedChange;
use crate::draft::WorkingChange;
use crate::start::StartingPoint;

/// `None` if the task takes a model.
pub(crate) async fn fix(job: &ClaimedJob, context: &RepoContext) -> Result<Option<CheckedChange>> {
    let task = job.task()?;
    let Some(findings) = autofixable_findings(&task) else { return Ok(None) };
    let mut draft = StartingPoint::from_default_branch(context, &task, &context.refs.tip)
        .await?
        .open(job, context)
        .await?;
    if task.wait.as_ref().is_some_and(|wait| wait.cause == WaitCause::BaseFailing) {
        draft.require_passing_base().await?;
    }
    job.report(JobReport::Resumed).await?;

    let reason = match attempt(job, context, &mut draft, findings).await? {
        Ok(proven) => return Ok(Some(proven)),
        Err(reason) => reason,
    };
    draft.require_passing_base().await?;
    job.report(JobReport::LinterGaveUp { reason }).await?;
    Ok(None)
}

/// A conflict with a linter's fix is repaired by making that fix again on the new base.
fn autofixable_findings(task: &Task) -> Option<&AuditFindings> {
    let has_new_base = StartingPoint::is_merge(task)
        || StartingPoint::is_revision_for(task, &ChangeRequestSource::Rewrite);
    let can_start = task.head.is_none() || (has_new_base && task.is_autofix_only());
    task.findings()
        .filter(|findings| findings.fixable && can_start && task.linter_gave_up.is_none())
}

/// The inner error says why the linter's fix won't do.
async fn attempt(
    job: &ClaimedJob,
    context: &RepoContext,
    draft: &mut WorkingChange<'_>,
    findings: &AuditFindings,
) -> Result<std::result::Result<CheckedChange, String>> {
    let (detector, wanted) = findings_of(context, findings).await?;
    let name = detector.name();
    job.set_activity(format!("applying {name}'s own fix"));
    let project = &draft.slot().project;
    let fixed = async {
        let before = detector.find(project).await?;
        let present = still_present(&wanted, &before);
        if present.is_empty() {
            return Ok(None);
        }
        let fixed = detector.fix(project, &present).await?;
        let left = unresolved(&present, &before, &detector.find(project).await?);
        Ok(Some((present, left, fixed)))
    };
    let (present, left, fixed) = match fixed.await {
        Ok(Some(found)) => found,
        Ok(None) => return Err(obsolete(job, context, name).await),
        Err(error @ (DetectorError::Failed { .. } | DetectorError::BadFix(_))) => {
            // As a sentence, since others stand before and after it.
            return Ok(Err(JobError::from(error).to_string()));
        }
        Err(error) => return Err(error.into()),
    };
    if let Some(Finding { rule, path, line, .. }) = left.first() {
        return Ok(Err(format!("After {name}'s own fix, it reports {rule} at {path}:{line}.")));
    }
    draft.keep_only(fixed.into_iter().map(Into::into).collect()).await?;
    let checked = draft.check(ChangeAuthor::Linter, &summary(name, &present)).await?;
    Ok(checked.map_err(|checks| format!("After {name}'s own fix, {}", checks.summary())))
}

pub(crate) async fn obsolete(job: &ClaimedJob, context: &RepoContext, detector: &str) -> JobError {
    let reason = context.why_obsolete(detector);
    job.report(JobReport::Obsolete { reason }).await.err().unwrap_or(JobExit::Over).into()
}

fn summary(detector: &str, fixed: &[Finding]) -> String {
    let mut by_rule = BTreeMap::<_, u32>::new();
    for finding in fixed {
        *by_rule.entry(&finding.rule).or_default() += 1;
    }
    let rules: Vec<_> = by_rule.iter().map(|(rule, count)| format!("`{rule}` ({count})")).collect();
    format!(
        "Apply {detector}'s own safe fix for {}: {}.",
        plural(fixed.len(), "finding"),
        rules.join(", ")
    )
}
