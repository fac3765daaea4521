//! Runs an audit's detector again, to see that the task's findings are gone and none is new.

use hedgerow_context::{Checker, Result, findings_of};
use hedgerow_detectors::{DetectorError, Finding, unresolved};
use hedgerow_domain::{AuditFindings, CommitId};
use hedgerow_formats::{code_span, one_line};

/// A line for each finding that the change should not leave. `None` for a model's findings, which
/// no detector can look for again.
pub(crate) async fn remaining(
    checker: &mut Checker<'_>,
    head: &CommitId,
    findings: &AuditFindings,
) -> Result<Option<Vec<String>>> {
    let (detector, wanted) = findings_of(checker.slot.context, findings).await?;
    if !detector.can_judge() {
        return Ok(None);
    }
    checker.slot.progress.set_activity(format!("running {} again", findings.detector));
    let after = match detector.find(&checker.open_for_detectors(head).await?).await {
        Err(error @ DetectorError::Failed { .. }) => {
            return Ok(Some(vec![format!(
                "an error: {}",
                code_span(&one_line(&error.to_string(), 600))
            )]));
        }
        found => found?,
    };
    let (base, mut before) = (checker.base.clone(), Vec::new());
    if !after.is_empty() {
        before = detector.find(&checker.open_for_detectors(&base).await?).await?;
    }
    let line = |Finding { path, line, rule, message, .. }: Finding| {
        let (place, message) = (code_span(&format!("{path}:{line}")), one_line(&message, 300));
        format!("{place} {}: {}", code_span(&rule), code_span(&message))
    };
    Ok(Some(unresolved(&wanted, &before, &after).into_iter().map(line).collect()))
}
