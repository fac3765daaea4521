//! Applies a linter's automatic fixes, which needs no model.

use std::collections::BTreeMap;

use hedgerow_context::{JobError, RepoContext, Result, findings_of};
use hedgerow_detectors::{DetectorError, Finding, still_present, unresolved};
use hedgerow_domain::{
    AuditFindings, ChangeAuthor, ChangeRequestSource, JobReport, Task, WaitCause, plural,
};
use hedgerow_runtime::ClaimedJob;

use crate::by_source;
use crate::description::ChangeDescription;
use crate::push::CheckedChange;
use crate::starting_point::StartingPoint;
use crate::working_change::WorkingChange;

pub(crate) enum LinterOutcome {
    Fixed(Box<CheckedChange>),
    /// The findings are already gone, and the job is finished.
    Obsolete,
    NeedsModel,
}

pub(crate) async fn fix(job: &ClaimedJob, context: &RepoContext) -> Result<LinterOutcome> {
    let task = job.task()?;
    if by_source::source_of(&task).is_some() {
        return Box::pin(by_source::fix(job, context)).await;
    }
    let Some(findings) = autofixable_findings(&task) else { return Ok(LinterOutcome::NeedsModel) };
    let start = StartingPoint::from_default_branch(context, &task, &context.refs.tip).await?;
    let mut working = WorkingChange::open(job, context, start, None).await?;
    if task.waits_for(WaitCause::BaseFailing) {
        working.require_passing_base().await?;
    }
    job.report(JobReport::Resumed).await?;

    let reason = match attempt(job, context, &mut working, findings).await? {
        Ok(outcome) => return Ok(outcome),
        Err(reason) => reason,
    };
    working.require_passing_base().await?;
    job.report(JobReport::LinterGaveUp { reason }).await?;
    Ok(LinterOutcome::NeedsModel)
}

/// The task's findings, if the linter can fix them now. That includes a conflict on an automatic
/// fix, which is resolved by making the fix again on the new base.
pub(crate) fn autofixable_findings(task: &Task) -> Option<&AuditFindings> {
    let has_new_base = task.starts_from_merge()
        || StartingPoint::is_revision_for(task, &ChangeRequestSource::Rewrite);
    let can_start = task.head.is_none() || (has_new_base && task.is_autofix_only());
    task.findings()
        .filter(|findings| findings.fixable && can_start && task.linter_gave_up.is_none())
}

/// Applies the linter's fix and gathers its evidence. The inner error says why it cannot be used.
async fn attempt(
    job: &ClaimedJob,
    context: &RepoContext,
    working: &mut WorkingChange<'_>,
    findings: &AuditFindings,
) -> Result<std::result::Result<LinterOutcome, String>> {
    let (detector, wanted) = findings_of(context, findings).await?;
    let name = detector.name();
    job.set_activity(format!("applying {name}'s own fix"));
    let project = &working.slot().project;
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
        Ok(None) => {
            finish_as_obsolete(job, context, name).await?;
            return Ok(Ok(LinterOutcome::Obsolete));
        }
        Err(error @ (DetectorError::Failed { .. } | DetectorError::BadFix(_))) => {
            // Format it as a sentence, because it is shown between other sentences.
            return Ok(Err(JobError::from(error).to_string()));
        }
        Err(error) => return Err(error.into()),
    };
    if let Some(Finding { rule, path, line, .. }) = left.first() {
        return Ok(Err(format!("After {name}'s own fix, it reports {rule} at {path}:{line}.")));
    }
    working.keep_only(fixed.into_iter().map(Into::into).collect()).await?;
    let description = ChangeDescription::new(context, &summary(name, &present));
    let change = match working.check(ChangeAuthor::Linter, &description).await? {
        Ok(change) => change,
        Err(checks) => return Ok(Err(format!("After {name}'s own fix, {}", checks.summary()))),
    };
    let evidence = &working.evidence_for(&change).await?.evidence;
    if !evidence.is_enough_without_model() {
        let gap = evidence.headline();
        let gap = gap.trim_end_matches('.');
        return Ok(Err(format!(
            "The evidence does not show that {name}'s own fix is safe. {gap}."
        )));
    }
    Ok(Ok(LinterOutcome::Fixed(working.with_evidence(change).await?.into())))
}

pub(crate) async fn finish_as_obsolete(
    job: &ClaimedJob,
    context: &RepoContext,
    detector: &str,
) -> Result<()> {
    let reason = context.why_obsolete(detector);
    Ok(job.finish(JobReport::Obsolete { reason }).await?)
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
